// plans/gen/schedule.h: which chunks one rank moves and to whom, apart from any format.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plans/gen/settings.h"

namespace planverify::plans::gen {

struct Place {
  Buffer buffer = Buffer::Input;
  std::int32_t index = 0;
  [[nodiscard]] Place operator+(std::int32_t chunks) const { return {buffer, index + chunks}; }
  friend bool operator==(const Place&, const Place&) = default;
};

/// One rank's part in passing a chunk round the ring.
struct Hop {
  std::int32_t chunk = 0;
  bool receives = false;
  bool adds = false;      ///< Adds this rank's input to what it receives.
  bool complete = false;  ///< The chunk then holds its final value.
  bool sends = false;
};

/// Chunks are those of one instance.
class Schedule {
 public:
  /// Throws std::invalid_argument if there is no such plan.
  Schedule(const Recipe& recipe, std::int32_t rank) : recipe_(settle(recipe)), rank_(rank) {}

  [[nodiscard]] Schedule ofRank(std::int32_t rank) const {
    Schedule other = *this;
    other.rank_ = rank;
    return other;
  }

  [[nodiscard]] const Settings& recipe() const { return recipe_; }
  [[nodiscard]] std::int32_t rank() const { return rank_; }
  [[nodiscard]] std::int32_t next() const { return wrapped(rank_ + 1); }
  [[nodiscard]] std::int32_t previous() const { return wrapped(rank_ - 1); }
  /// The other ranks, from the next one on, so that no rank is everyone's first.
  [[nodiscard]] std::vector<std::int32_t> peers() const;

  /// Whether ranks exchange their inputs to add them, rather than to keep them.
  [[nodiscard]] bool reduces() const;
  [[nodiscard]] bool sharesSums() const { return recipe_.collective == Collective::AllReduce; }
  /// Whether the rank's own chunk reaches the output by a plain copy.
  [[nodiscard]] bool copiesOwnChunk() const { return !reduces() || recipe_.ranks == 1; }

  [[nodiscard]] std::int32_t chunksOf(Buffer buffer) const;
  /// Where an instance has its copy of a place. Those of an algorithm that moves ranges of an allreduce lie
  /// one after another; others take turns chunk by chunk, which keeps a rank's share together.
  [[nodiscard]] Place inInstance(Place place, std::int32_t instance, std::int32_t scratchChunks) const;
  [[nodiscard]] bool keepsRanges() const {
    return recipe_.inRounds && (sharesSums() || recipe_.instances == 1);
  }
  [[nodiscard]] Place input(std::int32_t chunk) const { return place(Buffer::Input, chunk); }
  [[nodiscard]] Place output(std::int32_t chunk) const { return place(Buffer::Output, chunk); }

  /// Hop h receives what the previous rank sent in its hop h - 1. Empty for a single rank.
  [[nodiscard]] std::vector<Hop> ringHops() const;

  [[nodiscard]] std::string planName() const;

 private:
  [[nodiscard]] std::int32_t wrapped(std::int32_t position) const;
  [[nodiscard]] Place place(Buffer buffer, std::int32_t chunk) const {
    return {buffer, chunk % chunksOf(buffer)};
  }

  Settings recipe_;
  std::int32_t rank_;
};

}  // namespace planverify::plans::gen
