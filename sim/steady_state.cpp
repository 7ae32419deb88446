#include "sim/steady_state.h"

#include <algorithm>
#include <cmath>

#include "sim/extents.h"
#include "sim/launch.h"
#include "sim/stalled.h"

namespace planverify::sim {
namespace {

/// Shorter probes can end before a connection's slots have filled, and agree by chance.
constexpr std::int64_t kFirstTrusted = 16;
/// A plan whose rounds never settle gets their mean over this many.
constexpr std::int64_t kLastProbe = 4096;

/// How far a time may be from the least and the most that it can be.
constexpr double kBracket = 1.015;

/// How well two lines in a row must agree, at the size asked for. Long probes of a crowded network never stop
/// scattering.
constexpr double agreementAfter(std::int64_t rounds) { return rounds < 64 ? 0.002 : 0.005; }

/// What time grows in step with. A loop may hold nothing but synchronisation.
double workOf(const Census& census, std::int64_t rounds) {
  return census.bytes > 0 ? census.bytes : static_cast<double>(rounds);
}

}  // namespace

std::optional<Duration> SteadyState::extrapolate(Bytes size, const Census& census) {
  const std::int64_t rounds = roundsAt(size);
  // The probes that a line needs would cost as much as the launch itself.
  if (rounds < 2 * kFirstTrusted) return std::nullopt;
  if (rounds > kLastProbe && !census.starved.empty()) throw Stalled(size, census.starved);
  if (!census.starved.empty()) return std::nullopt;

  const double work = workOf(census, rounds);
  const auto launch = static_cast<double>(script_.launchCost.count());
  const auto least = static_cast<double>(census.bound.count());
  std::optional<Probe> shorter;
  double previous = NAN;
  for (std::int64_t probed = 1; probed <= rounds / 2; probed *= 2) {
    const std::optional<Probe> longer = probe(probed, size);
    if (!longer || (shorter && longer->work <= shorter->work)) continue;
    if (shorter) {
      const double slope = (longer->ticks - shorter->ticks) / (longer->work - shorter->work);
      const double ticks = longer->ticks + slope * (work - longer->work);
      // As if the probe ran again and again, with nothing overlapping.
      const double most = launch + (longer->ticks - launch) * work / longer->work;
      const bool isBracketed = ticks <= least * kBracket && most <= std::max(ticks, least) * kBracket;
      // While filling takes most of a probe, late stages have not yet competed with early ones.
      const bool isFull = probed >= kFirstTrusted && slope * longer->work >= (longer->ticks - launch) / 2;
      const bool isSteady = isFull && std::abs(ticks - previous) <= agreementAfter(probed) * ticks;
      if (isBracketed || isSteady || probed >= kLastProbe) return fromTicks(std::max(ticks, least));
      previous = ticks;
    }
    shorter = longer;
  }
  return std::nullopt;
}

std::int64_t SteadyState::roundsAt(Bytes size) const {
  Extents extents(script_.program, size);
  // With tiles, a Repeat only cuts a step into messages.
  if (script_.program.tiling) return extents.tileCount();
  std::int64_t rounds = 1;
  for (const plans::ExprId trips : script_.tripCounts) rounds = std::max(rounds, extents.trips(trips));
  return rounds;
}

std::optional<Bytes> SteadyState::shortened(Bytes size, std::int64_t rounds) const {
  if (roundsAt(size) <= rounds) return size;
  const std::int64_t step = script_.program.sizes.step.count;
  std::int64_t fits = 0;
  for (std::int64_t exceeds = size.count / step; exceeds - fits > 1;) {
    const std::int64_t middle = fits + (exceeds - fits) / 2;
    (roundsAt(Bytes{middle * step}) <= rounds ? fits : exceeds) = middle;
  }
  if (fits == 0 || !script_.program.loadsAt(Bytes{fits * step})) return std::nullopt;
  return Bytes{fits * step};
}

/// Runs the largest size that has at most so many rounds. Nothing if there is none, or if it stalls.
std::optional<SteadyState::Probe> SteadyState::probe(std::int64_t rounds, Bytes below) {
  if (const auto known = probes_.find(rounds); known != probes_.end()) return known->second;
  const std::optional<Bytes> size = shortened(below, rounds);
  if (!size) return probes_[rounds];
  try {
    const Duration time = timeLaunch(script_, *size, options_);
    return probes_[rounds] =
               Probe{workOf(takeCensus(script_, *size), roundsAt(*size)), static_cast<double>(time.count())};
  } catch (const Stalled&) {
    // That says nothing of other sizes. But it is a fault, and the full run would take minutes to meet one.
    if (rounds >= kLastProbe && roundsAt(below) > 16 * kLastProbe && script_.program.sizes.contains(*size))
      throw;
    return probes_[rounds];
  }
}

}  // namespace planverify::sim
