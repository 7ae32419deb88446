// test/oracle/json_hazards.h: adds data ops to a generated plan, each after the accesses it conflicts with.
#pragma once

#include <deque>
#include <set>

#include "test/oracle/json_blocks.h"
#include "test/oracle/shipment.h"

namespace planverify::oracle {

/// Leans on the subtle rules where it can (one thread, packet dependence, double scratch), to test them.
class JsonHazards {
 public:
  /// Each ordering that is needed is left out with a chance of `lapsePercent`.
  JsonHazards(const JsonPlan& plan, const Shipment& shipment, JsonBlocks& blocks, Dice& dice,
              int lapsePercent);

  /// Adds `op` to random blocks of `rank`, cut into at most `mostSlices`. A packet slot is filled only once.
  void add(int rank, JsonOp op, int mostSlices);
  /// Adds what makes the end of a launch, and the next launch, safe.
  void finish();

 private:
  struct Access {
    Event event;  ///< It must be published exactly if it writes.
    int move;
    int slice;
    int slices;
    int dealing;  ///< Equal for two accesses of a block that give each element to the same thread.
  };
  struct Place {
    std::deque<Access> accesses;  ///< Newest first: ordering those often orders the rest.
    Horizon shown;                ///< What a poll of this slot shows to be over.
    std::set<int> derivation;     ///< The moves whose reads its packets were computed from.
    bool polled = false;
    bool storedTwice = false;
  };
  /// One rank's part of an operand.
  struct Touch {
    Holding holding;
    std::size_t entry;
    bool writes;
    bool polls;
    bool multicast;
  };

  [[nodiscard]] static std::vector<Touch> touchesOf(const JsonOp& op);
  Place& placeOf(const Touch& touch) { return places_[shipment_.addressOf(touch.holding)]; }
  [[nodiscard]] Access accessOf(const JsonOp& op, const Touch& touch, Event event) const;
  void addSlice(int rank, const JsonOp& op, const std::set<int>& derivation);
  void orderAfterLaunch(const Touch& touch, int rank, int block);
  void orderAfterConflicts(const Touch& touch, const Access& access, int block,
                           const std::set<int>& derivation);
  bool lapses() { return dice_.percent(lapsePercent_); }

  const JsonPlan& plan_;
  const Shipment& shipment_;
  JsonBlocks& blocks_;
  Dice& dice_;
  int lapsePercent_;
  int move_ = 0;
  std::vector<int> lastBlocks_;
  std::map<std::array<int, 3>, Place> places_;
  std::set<std::pair<int, int>> mustNotOutrun_;  ///< A writer of double scratch, and its owner.
};

}  // namespace planverify::oracle
