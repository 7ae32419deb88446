// Iteration i touches only column i (Program::columns), and each counter is posted and waited on at equal
// rates. So the wait of iteration i takes the post of iteration i - d, for a lag d that the trip count n does
// not change, and the order between two iterations depends only on their distance, unless one is near an end
// of the loop. A shortest path or a wait cycle crosses each counter at most once, so "near" is at most D, the
// sum of the lags, and every n above 2 D + 2 looks like 2 D + 3.
//
// Where lags come from initial values alone, none is negative and no op outside a loop stands in for an
// iteration. More trips then only add paths, so a race shows at the fewest trips that have its conflict, and
// a deadlock at the most: the trip counts in between need no run.
//
// A scratch ring of R columns adds conflicts between iterations i and i + R, for which all this holds from
// n = R on. It also brings the start of one loop or launch near the end of the one before: nearest where n is
// just above a multiple of R.
//
// Loops of different shapes (Program::sweeps) that share no counter order each other only through their ends,
// so towards each other, and towards ops outside loops, each acts as one op over its whole range. Within a
// shape, two operands that start together meet only in equal iterations, in the order that one trip gives
// them. So one collapsed pass decides races and results, unless operands of one shape overlap at different
// starts, and one long run decides deadlock.
#include "verify/pipelines.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

namespace planverify::verify {
namespace {

using plans::SizeRange;

using Pace = std::pair<std::int64_t, plans::ExprId>;  ///< Uses in each iteration, and the loop's trips.

/// How one thread, or one block for a barrier, uses one side of a counter.
struct Usage {
  std::map<std::uint32_t, Pace> perIteration;  ///< By the position of the Repeat.
  std::int64_t outsideLoops = 0;

  [[nodiscard]] std::vector<Pace> rates() const {
    std::vector<Pace> inOrder;
    for (const auto& [loop, uses] : perIteration) inOrder.push_back(uses);
    return inOrder;
  }
};

using Users = std::map<std::tuple<std::size_t, plans::Thread, bool>, Usage>;  ///< By block, thread and side.

struct Census {
  std::map<plans::CounterId, Users> counters;
  std::map<std::pair<Rank, std::uint32_t>, Users> barriers;
};

Census takeCensus(const plans::Program& program) {
  Census census;
  for (std::size_t index = 0; index < program.blocks.size(); ++index) {
    const plans::Block& block = program.blocks[idAt<plans::BlockId>(index)];
    std::uint32_t loop = 0;
    std::uint32_t loopEnd = 0;
    for (std::uint32_t at = block.firstPrimitive; at < block.firstPrimitive + block.primitiveCount; ++at) {
      const plans::Primitive& primitive = program.primitives[at];
      const auto count = [&](Users& users, bool posts) {
        Usage& usage = users[{index, primitive.thread, posts}];
        ++(at < loopEnd ? usage.perIteration[loop].first : usage.outsideLoops);
        if (at < loopEnd)
          usage.perIteration[loop].second = std::get<plans::Repeat>(program.primitives[loop].action).trips;
      };
      if (const auto* repeat = std::get_if<plans::Repeat>(&primitive.action)) {
        loop = at;
        loopEnd = at + 1 + repeat->length;
      } else if (const auto* post = std::get_if<plans::Post>(&primitive.action)) {
        count(census.counters[post->counter], true);
      } else if (const auto* wait = std::get_if<plans::Wait>(&primitive.action)) {
        count(census.counters[wait->counter], false);
      } else if (const auto* barrier = std::get_if<plans::Barrier>(&primitive.action)) {
        count(census.barriers[{block.rank, barrier->id}], false);
      }
    }
  }
  return census;
}

struct Lags {
  std::int64_t sum = 0;
  bool fromInitialValuesAlone = true;
};

// Nothing unless the loops keep step with each other.
std::optional<Lags> findLags(const plans::Program& program) {
  const Census census = takeCensus(program);
  Lags lags;
  const auto keepStep = [&](const Users& users, std::int64_t initial, bool isCounter) {
    const auto inLoops = [](const auto& user) { return !user.second.perIteration.empty(); };
    if (std::ranges::none_of(users, inLoops)) return true;
    const std::vector<Pace> rates = users.begin()->second.rates();
    std::int64_t outside = std::abs(initial);
    for (const auto& [user, usage] : users) {
      if (usage.rates() != rates) return false;
      outside += usage.outsideLoops;
      lags.fromInitialValuesAlone &= usage.outsideLoops == 0;
    }
    lags.fromInitialValuesAlone &= initial >= 0;
    lags.sum += (outside + std::ranges::min(rates).first - 1) / std::ranges::min(rates).first;
    return !isCounter || (users.size() == 2 &&
                          std::get<bool>(users.begin()->first) != std::get<bool>(users.rbegin()->first));
  };
  for (const auto& [counter, users] : census.counters) {
    if (!keepStep(users, program.counters[counter].initial, true)) return std::nullopt;
  }
  for (const auto& [barrier, users] : census.barriers) {
    if (!keepStep(users, 0, false)) return std::nullopt;
  }
  return lags;
}

}  // namespace

std::vector<Window> windowsFor(const plans::Program& program, const SizeRange& range) {
  const auto repeats = [](const plans::Primitive& primitive) {
    return std::holds_alternative<plans::Repeat>(primitive.action);
  };
  if (program.lockstep || std::ranges::none_of(program.primitives, repeats)) return {{range}};
  const std::optional<Lags> lags = program.columns ? findLags(program) : std::nullopt;
  if (!lags) return {{range, true}};

  const plans::Columns& columns = *program.columns;
  const std::int64_t perTrip =
      std::min(columns.columnBytes.count, kLargestMessage.count / columns.rowsPerMessage + 1) *
      columns.rowsPerMessage;
  if (range.step.count > perTrip) return {{range, true}};
  const std::int64_t mostTrips = range.max.count / perTrip + 1;
  const std::int64_t settled = std::min(2 * std::min(lags->sum, mostTrips) + 3, mostTrips);
  const std::int64_t dense = lags->fromInitialValuesAlone ? 3 : settled;
  std::vector<Window> windows;
  const auto add = [&](std::int64_t firstTrips, std::int64_t lastTrips, bool endless) {
    const Bytes covered = windows.empty() ? Bytes{range.min.count - 1} : windows.back().sizes.max;
    const Bytes from{std::max(covered.count, (std::min(firstTrips, mostTrips + 1) - 1) * perTrip) + 1};
    const SizeRange sizes = SizeRange::within(
        from, std::min(range.max, Bytes{std::min(lastTrips, mostTrips) * perTrip}), range.step);
    if (!sizes.empty()) windows.push_back({sizes, endless});
  };

  const std::int64_t fewestTrips = (range.min.count + perTrip - 1) / perTrip;
  const std::int64_t wrap = columns.tripsWrapAt.value_or(mostTrips + 1);
  const std::int64_t ring = std::min(columns.ringColumns.value_or(wrap), wrap);
  const std::int64_t regularUpTo = columns.ringKeepsColumns ? wrap - 1 : std::min(ring, wrap - 1);
  const std::int64_t longest = std::min({settled, regularUpTo - 1, mostTrips - 1});
  std::vector<std::pair<std::int64_t, std::int64_t>> spans{{fewestTrips, std::max(fewestTrips + 1, dense)},
                                                           {longest, longest + 1}};
  if (ring < wrap && ring > 0) {
    const std::int64_t firstWrap = (fewestTrips + ring - 1) / ring * ring;
    spans.emplace_back(firstWrap, firstWrap + dense);
  }
  std::ranges::sort(spans);
  for (const auto& [first, last] : spans) add(first, std::min(last, regularUpTo), false);
  add(regularUpTo + 1, mostTrips, true);
  return windows;
}

std::optional<Collapse> collapseFor(const plans::Program& program, const SizeRange& range) {
  const std::optional<Lags> lags = program.sweeps ? findLags(program) : std::nullopt;
  if (!lags || !lags->fromInitialValuesAlone) return std::nullopt;
  const SizeRange sizes = SizeRange::within(range.min, std::min(range.max, program.sweeps->upTo), range.step);
  if (sizes.empty()) return std::nullopt;
  const std::int64_t perTrip = program.sweeps->longestTrip.count;
  const Bytes longRun{std::min(2 * lags->sum + 3, sizes.max.count / perTrip + 1) * perTrip};
  return Collapse{sizes,
                  SizeRange::within(std::clamp(longRun, sizes.min, sizes.max), sizes.max, sizes.step).min};
}

std::vector<std::optional<plans::ExprId>> loopShapes(const plans::Program& program) {
  std::vector<std::optional<plans::ExprId>> shapes(program.primitives.size());
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    if (const auto* repeat = std::get_if<plans::Repeat>(&program.primitives[index].action))
      std::fill_n(shapes.begin() + index + 1, repeat->length, repeat->trips);
  }
  return shapes;
}

}  // namespace planverify::verify
