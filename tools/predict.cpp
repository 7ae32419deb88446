#include "tools/predict.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "tools/why_report.h"

namespace planverify::tools {
namespace {

using plans::Kind;

// Plans with uneven chunks load at some multiples of the step only, at worst one in every so many as chunks.
constexpr std::int64_t kStepsSearched = 65'536;

enum class Direction : std::int8_t { Down = -1, Up = 1 };

std::optional<Bytes> nearestLoading(const plans::Program& program, Bytes from, Direction direction) {
  const std::int64_t step = program.sizes.step.count;
  Bytes size{(from.count + (direction == Direction::Up ? step - 1 : 0)) / step * step};
  for (std::int64_t i = 0; i < kStepsSearched && size.count > 0 && size <= kLargestMessage; ++i) {
    if (program.loadsAt(size)) return size;
    size.count += static_cast<std::int64_t>(direction) * step;
  }
  return std::nullopt;
}

Bytes sizeToTime(const plans::Program& program, Bytes asked) {
  if (const auto below = nearestLoading(program, asked, Direction::Down)) return *below;
  if (const auto above = nearestLoading(program, asked, Direction::Up)) return *above;
  throw std::invalid_argument(fmt::format(
      "the plan loads at no size near {}; planverify verify says which it admits", toString(asked)));
}

std::vector<Bytes> defaultSizes(const plans::Program& program) {
  std::vector<Bytes> sizes;
  const auto add = [&](Bytes near, Direction direction) {
    const std::optional<Bytes> size = nearestLoading(program, near, direction);
    if (size && program.sizes.contains(*size) && *size <= program.largestAddressable &&
        (sizes.empty() || sizes.back() != *size)) {
      sizes.push_back(*size);
    }
  };
  for (Bytes size{kKiB}; size.count <= kGiB; size.count *= 4) add(size, Direction::Down);
  if (sizes.empty()) {
    add(program.sizes.min, Direction::Up);
    if (program.sizes.max < kLargestMessage) add(program.sizes.max, Direction::Down);
  }
  return sizes;
}

std::string listSizes(const std::vector<Bytes>& sizes) {
  constexpr std::size_t kListed = 4;
  if (sizes.size() > kListed) {
    const auto [smallest, largest] = std::ranges::minmax(sizes);
    return fmt::format("{} sizes from {} to {}", sizes.size(), toString(smallest), toString(largest));
  }
  std::vector<std::string> words(sizes.size());
  std::ranges::transform(sizes, words.begin(), [](Bytes size) { return toString(size); });
  return fmt::format("{}", fmt::join(words, ", "));
}

class Predictor {
 public:
  Predictor(const plans::Program& program, const TimingRequest& request, PlanReport& report)
      : program_(program), request_(request), report_(report), prediction_(*report.prediction) {}

  void run(const models::Topology& topology, const std::vector<Bytes>& asked, const sim::Options& options) {
    if (!report_.proof) addLoadFindings();
    if (!program_.hasMeaning) return warn("not timed: the faults above leave open what the plan does");
    const std::vector<Bytes> sizes = asked.empty() ? defaultSizes(program_) : asked;
    if (sizes.empty()) return warn("not timed: the plan admits no size; --bytes times one regardless");

    sim::Simulator simulator(program_, topology, options);
    const std::optional<Bytes> hangsFrom = smallestHangFound();
    for (const Bytes size : sizes) {
      const Bytes timed = sizeToTime(program_, size);
      if (hangsFrom && timed >= *hangsFrom) {
        hanging_.push_back(timed);
      } else {
        time(simulator, size, timed);
      }
    }
    warnOfSizes();
    if (prediction_.rows.empty()) return;
    if (request_.trace) trace(simulator, *request_.trace);
    for (std::string& warning : simulator.warnings()) warn(std::move(warning));
    if (report_.proof && plans::hasError(report_.findings)) {
      warn("these are the times of a faulty plan; mending it may change them");
    }
  }

 private:
  void warn(std::string warning) { prediction_.warnings.push_back(std::move(warning)); }

  // Timing alone judges nothing, so what a runtime would refuse is only a warning.
  void addLoadFindings() {
    for (plans::Finding finding : program_.findings) {
      if (program_.hasMeaning || finding.kind == Kind::Limit || finding.kind == Kind::Runtime) {
        finding.severity = plans::Severity::Warning;
      }
      report_.findings.push_back(std::move(finding));
    }
    if (!program_.hasMeaning && !plans::hasError(report_.findings)) report_.findings = program_.findings;
  }

  [[nodiscard]] std::optional<Bytes> smallestHangFound() const {
    std::optional<Bytes> smallest;
    for (const plans::Finding& finding : report_.findings) {
      const Bytes from = finding.minBytes.value_or(Bytes{0});
      if (finding.kind == Kind::Deadlock) smallest = std::min(smallest.value_or(from), from);
    }
    return smallest;
  }

  void time(sim::Simulator& simulator, Bytes asked, Bytes size) {
    try {
      TimingRow row{asked, simulator.run(size)};
      if (request_.explains) row.why = simulator.explain(row.timing);
      prediction_.rows.push_back(std::move(row));
    } catch (const sim::Stalled& stalled) {
      hanging_.push_back(size);
      if (!stall_ || stalled.size < stall_->minBytes) stall_ = findingOf(stalled);
    } catch (const std::range_error& error) {
      throw std::invalid_argument(
          fmt::format("at {}, {}; give a smaller --bytes", toString(size), error.what()));
    }
  }

  void trace(sim::Simulator& simulator, const std::filesystem::path& file) {
    const Bytes size = prediction_.rows.back().timing.size;
    const sim::Timeline timeline = simulator.trace(size);
    writeTrace(file, timeline, report_.subject);
    if (timeline.size != size) {
      warn(fmt::format("the trace is of {}, since later rounds only repeat; --exact traces all of {}",
                       toString(timeline.size), toString(size)));
    } else if (prediction_.rows.size() > 1) {
      warn(fmt::format("the trace is of the last size, {}", toString(size)));
    }
  }

  [[nodiscard]] plans::Finding findingOf(const sim::Stalled& stalled) const {
    plans::Finding finding{
        .kind = Kind::Deadlock,
        .message = stalled.what(),
        .why = "in the simulation, every block that has not ended waits for something that never comes",
        .help = fmt::format("planverify verify --bytes {} shows the wait cycle or the missing signal",
                            stalled.size.count),
        .minBytes = stalled.size};
    for (const plans::OpId op : stalled.ops)
      finding.locations.push_back({program_.ops[op], "waits for ever"});
    return finding;
  }

  void warnOfSizes() {
    std::vector<Bytes> roundedDown;
    std::vector<Bytes> roundedUp;
    std::vector<Bytes> undeclared;
    std::vector<Bytes> unaddressable;
    for (const TimingRow& row : prediction_.rows) {
      const sim::Timing& timing = row.timing;
      if (row.asked != timing.size) (timing.size < row.asked ? roundedDown : roundedUp).push_back(row.asked);
      if (!program_.sizes.contains(timing.size)) undeclared.push_back(timing.size);
      if (timing.size > program_.largestAddressable) unaddressable.push_back(timing.size);
    }
    const auto warnOf = [&](const std::vector<Bytes>& sizes, std::string_view what) {
      if (!sizes.empty()) warn(fmt::format("{}: {}", listSizes(sizes), what));
    };
    warnOf(roundedDown,
           "rounded down to a size that the plan loads at, a multiple of " + toString(program_.sizes.step));
    warnOf(roundedUp, "rounded up to the smallest size that the plan loads at");
    warnOf(undeclared,
           fmt::format("outside the plan's declared range, {} to {}, so {} would not run it",
                       toString(program_.sizes.min), toString(program_.sizes.max), program_.runtime.name));
    warnOf(unaddressable, fmt::format("above {}, the most that {} can address",
                                      toString(program_.largestAddressable), program_.runtime.name));
    warnOf(hanging_, "not timed, since the plan can hang");
    if (stall_) report_.findings.insert(report_.findings.begin(), *stall_);
  }

  const plans::Program& program_;
  const TimingRequest& request_;
  PlanReport& report_;
  Prediction& prediction_;
  std::vector<Bytes> hanging_;
  std::optional<plans::Finding> stall_;  ///< At the smallest size that stalled.
};

}  // namespace

void addPrediction(const plans::Program& program, const models::Topology& topology,
                   const Examination& examination, PlanReport& report) {
  const TimingRequest& request = *examination.timing;
  report.prediction = Prediction{topology.name(), topology.nodeCount(), request.element.name};
  Predictor(program, request, report)
      .run(topology, examination.sizes,
           {request.element.size, request.exact, request.delays, request.groups});
}

}  // namespace planverify::tools
