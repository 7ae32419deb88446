// test/oracle/choices.h: enumerates the schedules that differ in more than the order of independent steps.
#pragma once

#include <vector>

#include "test/oracle/knowledge.h"

namespace planverify::oracle {

/// A depth-first search by replay. A thread that reaches a contended object either goes at once, or yields
/// until another thread has used the object. Yielding is tried only if some run in which it went at once had
/// a later use that did not depend on it. That loses nothing: put the thread's step in front of any run where
/// a rival comes first, and the result is such a run.
class Choices {
 public:
  /// The record, for one run, of an object on which the order of arrival matters.
  class Contest {
    friend Choices;
    struct Entry {
      Moment when;
      std::size_t choice;
    };
    std::vector<Entry> entries_;
    std::vector<int> yielding_;
  };

  /// Whether the step at `when` goes now. If not, ask again later.
  bool enter(Contest& contest, Moment when) {
    auto& yielding = contest.yielding_;
    if (std::find(yielding.begin(), yielding.end(), when.thread) != yielding.end()) return false;
    if (cursor_ == trail_.size()) trail_.push_back(State::Went);
    const std::size_t choice = cursor_++;
    if (trail_[choice] == State::Yielded) {
      yielding.push_back(when.thread);
      ++yielders_;
      return false;
    }
    contest.entries_.push_back({when, choice});
    return true;
  }

  /// Records a use of the object by a thread that has this knowledge.
  void use(Contest& contest, const Knowledge& knows) {
    for (const auto& [when, choice] : contest.entries_) {
      if (!knows.has(Knowledge::Progress, when)) trail_[choice] = State::Contested;
    }
    yielders_ -= contest.yielding_.size();
    contest.yielding_.clear();
  }

  /// A run that stops while this holds has waited for a rival that never came, and proves no deadlock.
  [[nodiscard]] bool someoneYields() const { return yielders_ > 0; }

  /// Moves on to the next schedule, if there is one.
  bool advance() {
    while (!trail_.empty() && trail_.back() != State::Contested) trail_.pop_back();
    if (trail_.empty()) return false;
    trail_.back() = State::Yielded;
    cursor_ = yielders_ = 0;
    return true;
  }

 private:
  enum class State : char { Went, Contested, Yielded };

  std::vector<State> trail_;
  std::size_t cursor_ = 0;
  std::size_t yielders_ = 0;
};

}  // namespace planverify::oracle
