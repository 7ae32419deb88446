// sim/packet_board.h: which bytes hold this launch's packets, and which blocks poll for more.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "sim/extents.h"
#include "sim/script.h"

namespace planverify::sim {

class PacketBoard {
 public:
  explicit PacketBoard(const Script& script) : ranks_(script.hasPolls ? script.program.ranks.size() : 0) {}

  /// Whether all of the region is marked. If not, a later mark() that may complete it hands back the poller.
  [[nodiscard]] bool poll(const Region& region, ActorId poller);

  /// Appends to `woken` the blocks that should poll again.
  void mark(const Region& region, std::vector<ActorId>& woken);

 private:
  struct Memory {
    std::map<std::int64_t, std::int64_t> marked;   ///< Begin to end; no two ranges touch.
    std::multimap<std::int64_t, ActorId> pollers;  ///< By the first byte they lack.
  };
  [[nodiscard]] Memory& memoryOf(const Region& region) {
    return ranks_[region.rank].at(indexOf(region.buffer));
  }

  Table<Rank, std::array<Memory, 3>> ranks_;
};

}  // namespace planverify::sim
