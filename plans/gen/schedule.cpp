#include "plans/gen/schedule.h"

#include <fmt/core.h>

namespace planverify::plans::gen {

std::vector<std::int32_t> Schedule::peers() const {
  std::vector<std::int32_t> peers;
  for (std::int32_t distance = 1; distance < recipe_.ranks; ++distance)
    peers.push_back(wrapped(rank_ + distance));
  return peers;
}

bool Schedule::reduces() const { return sharesSums() || recipe_.collective == Collective::ReduceScatter; }

std::int32_t Schedule::chunksOf(Buffer buffer) const {
  return shareBuffer(recipe_.collective) == buffer ? recipe_.chunks / recipe_.ranks : recipe_.chunks;
}

Place Schedule::inInstance(Place place, std::int32_t instance, std::int32_t scratchChunks) const {
  if (!keepsRanges()) return {place.buffer, place.index * recipe_.instances + instance};
  return place + instance * (place.buffer == Buffer::Scratch ? scratchChunks : chunksOf(place.buffer));
}

std::vector<Hop> Schedule::ringHops() const {
  const std::int32_t lap = recipe_.ranks - 1;
  const std::int32_t last = sharesSums() ? 2 * lap : lap;
  // A sum starts one rank after its owner, so that it is complete when it gets there.
  const std::int32_t firstChunk = reduces() ? rank_ - 1 : rank_;
  std::vector<Hop> hops;
  for (std::int32_t hop = 0; hop <= last && lap > 0; ++hop) {
    hops.push_back({.chunk = wrapped(firstChunk - hop),
                    .receives = hop > 0,
                    .adds = reduces() && hop > 0 && hop <= lap,
                    .complete = !reduces() || hop >= lap,
                    .sends = hop < last});
  }
  return hops;
}

std::string Schedule::planName() const {
  return fmt::format("{}_{}{}_{}", nameOf(recipe_.collective), nameOf(recipe_.algorithm),
                     recipe_.protocol == Protocol::Simple ? "" : fmt::format("_{}", nameOf(recipe_.protocol)),
                     recipe_.ranks);
}

std::int32_t Schedule::wrapped(std::int32_t position) const {
  return (position % recipe_.ranks + recipe_.ranks) % recipe_.ranks;
}

}  // namespace planverify::plans::gen
