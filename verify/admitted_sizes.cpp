#include "verify/admitted_sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace planverify::verify {
namespace {

using plans::Kind;
using plans::SizeRange;

std::string inWords(const SizeRange& range) {
  if (range.min == range.max) return toString(range.min);
  // The limit is shown as the round number that it falls short of.
  const Bytes beyond{range.max.count + range.step.count};
  const bool justBelow = range.max.count >= kMiB && range.max.count % kMiB != 0 &&
                         (beyond.count / kMiB > range.max.count / kMiB);
  const std::string top =
      justBelow ? "below " + toString(Bytes{beyond.count / kMiB * kMiB}) : "up to " + toString(range.max);
  return fmt::format(
      "{} {}{}", range.step == Bytes{1} ? "all sizes" : "multiples of " + toString(range.step),
      range.min == range.step ? "" : fmt::format("from {} {}", toString(range.min), justBelow ? "and " : ""),
      top);
}

std::string nearestAdmitted(const plans::Program& program, const SizeRange& range, Bytes size) {
  constexpr int kMostTried = 1 << 16;
  std::vector<std::string> nearest;
  for (const std::int64_t stride : {-range.step.count, range.step.count}) {
    Bytes candidate{std::clamp(
        size.count / range.step.count * range.step.count + std::max<std::int64_t>(stride, 0),
        stride > 0 ? range.min.count : 0, stride > 0 ? kLargestMessage.count + stride : range.max.count)};
    for (int tried = 0; tried < kMostTried && range.contains(candidate); ++tried, candidate.count += stride) {
      if (!program.loadsAt(candidate)) continue;
      nearest.push_back(toString(candidate));
      break;
    }
  }
  return nearest.empty() ? ""
                         : fmt::format(" (the nearest {} {})", nearest.size() > 1 ? "are" : "is",
                                       fmt::join(nearest, " and "));
}

bool hasMultipleOf(const Progression& sizes, std::int64_t factor) {
  for (std::int64_t k = 0; k <= sizes.last && k < factor / std::gcd(factor, sizes.stride); ++k) {
    if ((sizes.first + k * sizes.stride) % factor == 0) return true;
  }
  return false;
}

}  // namespace

SizeRange rangeToProve(const plans::Program& program, std::vector<plans::Finding>& findings) {
  SizeRange range = program.sizes;
  if (range.empty()) {
    addFolded(findings,
              {.kind = Kind::Runtime,
               .message = "the plan admits no message size",
               .locations = {{}},
               .why = fmt::format("its chunks need a multiple of {}, and none lies in its declared range",
                                  toString(range.step)),
               .help = "widen the range from min_message_size to max_message_size"});
    range = SizeRange::within(Bytes{1}, kLargestMessage, range.step);
  }
  if (!range.empty() && program.largestAddressable < range.min) {
    addFolded(findings,
              {.kind = Kind::Limit,
               .message = fmt::format("{} cannot address the plan's buffers at any size that it admits",
                                      program.runtime.name),
               .locations = {{}},
               .why = "offsets and lengths have 32 bits",
               .help = "lower min_message_size, or use fewer scratch chunks"});
    return range;
  }
  return SizeRange::within(range.min, std::min(range.max, program.largestAddressable), range.step);
}

void selectSizes(const plans::Program& program, const SizeRange& range, std::vector<Bytes> asked,
                 Proof& proof) {
  std::ranges::sort(asked);
  asked.erase(std::unique(asked.begin(), asked.end()), asked.end());
  std::vector<std::string> skipped;
  std::vector<std::string> taken;
  for (const Bytes size : asked) {
    if (range.contains(size) && program.loadsAt(size)) {
      proof.sizes.push_back(size);
      taken.push_back(toString(size));
    } else if (program.sizes.contains(size) && size > program.largestAddressable) {
      addFolded(proof.findings,
                {.kind = Kind::Limit,
                 .message = fmt::format("{} addresses this plan's buffers only up to a message of {}",
                                        program.runtime.name, toString(program.largestAddressable)),
                 .locations = {{}},
                 .why = "offsets and lengths have 32 bits, and wrap at 4 GiB",
                 .help = "split the message, and set max_message_size",
                 .minBytes = size});
    } else {
      skipped.push_back(toString(size) + nearestAdmitted(program, range, size));
    }
  }
  proof.sizesInWords = fmt::format("{}", fmt::join(taken, ", "));
  if (skipped.empty()) return;
  const std::string note = fmt::format("the plan does not admit {}; it takes {}{}", fmt::join(skipped, ", "),
                                       program.equalAtLoad.empty() ? "" : "only some ", inWords(range));
  if (proof.sizes.empty() && !hasError(proof.findings)) throw std::invalid_argument(note);
  proof.notes.push_back(note);
}

void stateRange(const SizeRange& range, const SizeWalk& walk, Proof& proof) {
  // Uneven chunks load only at some sizes. Name the smallest step at which all do.
  std::int64_t period = range.step.count;
  for (const Progression& sizes : walk.refused) period = std::max(period, sizes.stride);
  std::int64_t step = range.step.count;
  const auto refusedAt = [&](const Progression& sizes) { return hasMultipleOf(sizes, step); };
  const auto fits = [&] {
    return (period % step == 0 || step > period) && std::ranges::none_of(walk.refused, refusedAt);
  };
  while (step < range.max.count && !fits())
    step += step < period || period == range.step.count ? range.step.count : period;

  proof.range = SizeRange::within(range.min, range.max, Bytes{step});
  const bool others = std::ranges::any_of(walk.loaded, [&](const Progression& sizes) {
    return sizes.first % step != 0 || (sizes.last > 0 && sizes.stride % step != 0);
  });
  if (proof.range->empty() || range.empty()) {
    proof.range.reset();
    proof.sizesInWords = range.empty() ? "no size" : fmt::format("the {} that load", inWords(range));
    return;
  }
  proof.sizesInWords = inWords(*proof.range);
  if (others)
    proof.sizesInWords += fmt::format(", and the other multiples of {} that load", toString(range.step));
}

}  // namespace planverify::verify
