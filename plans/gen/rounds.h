// plans/gen/rounds.h: algorithms as rounds of transfers between ranks, from which either format is written.
#pragma once

#include <utility>
#include <vector>

#include "plans/gen/schedule.h"

namespace planverify::plans::gen {

/// Neighbouring chunks of a transfer.
struct Run {
  std::int32_t chunk = 0;
  std::int32_t count = 1;
  std::int32_t slot = 0;  ///< Where they wait at the receiver, if they cannot go straight to their place.
};

/// The two ends of a transfer differ only in `peer`.
struct Transfer {
  std::int32_t peer = 0;
  std::vector<Run> runs;
  bool adds = false;      ///< The receiver adds the chunks to its own, rather than replace them.
  std::int32_t lane = 0;  ///< Transfers on different lanes do not depend on each other.
};

/// What is sent in a round depends only on earlier rounds.
struct Round {
  std::vector<Transfer> sends;
  std::vector<Transfer> receives;
};

/// The counts of slots are the same on all ranks.
struct Rounds {
  std::vector<Round> rounds;
  std::int32_t slots = 0;
  std::int32_t addingSlots = 0;  ///< The first so many serve all transfers that add.
};

[[nodiscard]] Rounds roundsOf(const Schedule& schedule);

/// The transfer's runs, none longer than `longest` or than the layout of instances allows.
[[nodiscard]] std::vector<Run> runsOf(const Transfer& transfer, const Schedule& schedule,
                                      std::int32_t longest);

/// Where a rank has the latest value of each chunk. All chunks of a run lie side by side.
class Holdings {
 public:
  explicit Holdings(const Schedule& schedule) : schedule_(schedule), stored_(schedule.recipe().chunks) {}

  [[nodiscard]] Place placeOf(std::int32_t chunk) const {
    return stored_[chunk] ? homeOf(chunk) : schedule_.input(chunk);
  }
  /// Where any rank keeps a chunk that `sender` gives it for good.
  [[nodiscard]] Place finalPlace(std::int32_t chunk, std::int32_t sender) const {
    return schedule_.output(schedule_.recipe().collective == Collective::AllToAll ? sender : chunk);
  }
  /// Notes that a run was received, and returns where it, or its sum, goes.
  Place store(const Transfer& transfer, const Run& run);

  /// The scratch chunks at the start that hold partial sums, where the output has no room for them.
  [[nodiscard]] std::int32_t workChunks() const {
    return schedule_.recipe().collective == Collective::ReduceScatter ? schedule_.recipe().chunks : 0;
  }
  /// After the last round: the chunks that have yet to be copied to the output.
  [[nodiscard]] std::vector<std::pair<Place, Place>> ownCopies() const;

 private:
  [[nodiscard]] Place homeOf(std::int32_t chunk) const;

  const Schedule& schedule_;
  std::vector<bool> stored_;
};

}  // namespace planverify::plans::gen
