// verify/repair/hazards.h: what a counterexample leaves unordered, and the edits that could order it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "verify/repair/edit.h"
#include "verify/trace.h"

namespace planverify::verify {

/// One way to be rid of a hazard.
struct Way {
  std::vector<Edits> needs;  ///< One edit of each list.
  bool reversed = false;     ///< It puts the hazard's second op first.
  std::uint8_t route = 0;    ///< Equal for ways that stand to their hazards alike.
  int detour = 0;            ///< How much more it orders than it has to.
};

/// Two accesses in no order, or a signal that no wait takes.
struct Hazard {
  enum class Order : std::uint8_t {
    Fixed,  ///< Only one order is possible.
    Known,  ///< The trace's order gives the right result.
    Open,
  };

  plans::Site first;  ///< For a caller's access, its rank.
  plans::Site second;
  bool isLeftover = false;
  bool firstWrites = false;
  bool secondWrites = false;
  Order order = Order::Fixed;
  std::array<bool, 2> likelyReversed{};  ///< Two guesses at what the author meant, the better one first.
  std::uint32_t stage = 0;               ///< Hazards of later stages often go with those of earlier ones.
  std::vector<Way> ways;                 ///< Empty if no synchronisation can help.
};

/// The trace has no stalls.
class HazardFinder {
 public:
  HazardFinder(Trace& trace, bool resultIsRight);
  ~HazardFinder();

  /// The fewest ops that mend one of the trace's conflicts by itself. Empty if there are none.
  [[nodiscard]] Edits helpFor(std::size_t conflict);

  /// The hazards to mend first; others may be mere effects of them. `unordered` indexes the trace's
  /// conflicts. Ways are shared between hazards where one can serve several.
  [[nodiscard]] std::vector<Hazard> findAll(std::span<const std::size_t> unordered);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace planverify::verify
