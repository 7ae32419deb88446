// plans/mscclpp/revise.h: changes a plan's synchronisation in its own text, dialect and layout.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "plans/mscclpp/json_tree.h"
#include "plans/mscclpp/plan.h"
#include "plans/place.h"

namespace planverify::plans::mscclpp {

/// Places are those of the plan as it was read.
struct Revision {
  /// Sync ops to put before a place. In the first generation, an op's channels must share their buffers.
  /// Blocks get the channels that they lack.
  std::map<Place, std::vector<Op>> inserted;
  std::set<Place> removed;
  std::map<Place, Code> renamed;
  std::map<Place, std::set<std::size_t>> droppedEntries;
  std::map<Rank, std::array<std::vector<Channel>, 2>> channels;  ///< Appended to RankPlan::channels.
  std::map<Rank, std::vector<std::int64_t>> semaphores;          ///< Appended to RankPlan::semaphores.
  bool doublesScratch = false;
  std::optional<Bytes> maxSize;
};

/// `plan` and `tree` are what `source` holds.
[[nodiscard]] std::string revise(const Source& source, const JsonTree& tree, const Plan& plan,
                                 const Revision& revision);

}  // namespace planverify::plans::mscclpp
