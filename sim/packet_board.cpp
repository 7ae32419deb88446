#include "sim/packet_board.h"

#include <algorithm>
#include <iterator>

namespace planverify::sim {

bool PacketBoard::poll(const Region& region, ActorId poller) {
  Memory& memory = memoryOf(region);
  const auto after = memory.marked.upper_bound(region.begin);
  const std::int64_t firstLacking =
      after == memory.marked.begin() ? region.begin : std::max(region.begin, std::prev(after)->second);
  if (firstLacking >= region.end) return true;
  memory.pollers.emplace(firstLacking, poller);
  return false;
}

void PacketBoard::mark(const Region& region, std::vector<ActorId>& woken) {
  Memory& memory = memoryOf(region);
  auto range = memory.marked.upper_bound(region.begin);
  if (range != memory.marked.begin() && std::prev(range)->second >= region.begin) {
    --range;
  } else {
    range = memory.marked.emplace_hint(range, region.begin, region.end);
  }
  range->second = std::max(range->second, region.end);
  for (auto next = std::next(range); next != memory.marked.end() && next->first <= range->second;) {
    range->second = std::max(range->second, next->second);
    next = memory.marked.erase(next);
  }

  auto poller = memory.pollers.lower_bound(region.begin);
  while (poller != memory.pollers.end() && poller->first < region.end) {
    woken.push_back(poller->second);
    poller = memory.pollers.erase(poller);
  }
}

}  // namespace planverify::sim
