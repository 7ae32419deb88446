#include "test/oracle/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "test/oracle/memory.h"

namespace planverify::oracle {
namespace {

struct Request {
  const Steps* steps;
  Knowledge queuer;
};

struct Thread : Accessor {
  std::span<const Step> todo;
  bool inMeeting = false;
  int ticket = 0;  ///< Non-zero while it waits on a counter.
  std::vector<Request> queue;
  std::size_t served = 0;
  Choices::Contest queueing;

  /// Passes on what the thread knows; a release also publishes the thread's own steps.
  void tell(Knowledge& pool, bool releases) const {
    pool.learn(knows, releases);
    if (releases) pool.note(Knowledge::Published, now);
  }

  /// Between steps, `now` is the moment of the next one.
  void finishStep() {
    todo = todo.subspan(1);
    ++now.time;
    knows.note(Knowledge::Progress, now);
  }
};

/// The k-th wait to arrive learns from the first k posts. It might see more, but that only adds order.
struct Counter {
  std::vector<Knowledge> afterPost;
  int tickets = 0;
  const Step* lastUse = nullptr;
  Choices::Contest posting;
  Choices::Contest waiting;
};

struct Meeting {
  Knowledge pool;
  int expected = 0;
  std::vector<Moment> present;
  std::vector<Moment> lastRound;
};

class Run {
 public:
  Run(const Script& script, Choices& choices, Judgement& judgement)
      : script_(script),
        choices_(choices),
        judgement_(judgement),
        memory_(script, judgement),
        nothing_(script.threads().size()),
        counters_(script.initialCounts().size()),
        meetings_(script.meetingCount(), {nothing_}) {
    for (const Steps& steps : script.threads()) {
      const Moment first{static_cast<int>(threads_.size()), 1};
      threads_.push_back({{first, nothing_}, steps});
      threads_.back().knows.note(Knowledge::Progress, first);
    }
    for (auto& cells : results_) {
      cells.resize(static_cast<std::size_t>(script.call().ranks) * script.call().cellsPerRank());
    }
  }

  void execute() {
    while (advanceAll() || forceOnePoll()) {
    }
    if (choices_.someoneYields() || reportStuckThread()) return;
    for (const Counter& counter : counters_) {
      if (counter.tickets == static_cast<int>(counter.afterPost.size())) continue;
      judgement_.report(&Judgement::leftover, script_.describe(*counter.lastUse) + " is never matched");
    }
    const std::vector<int> variants = script_.call().variants();
    if (std::none_of(variants.begin(), variants.end(), [&](int root) { return mistake(root).empty(); })) {
      judgement_.report(&Judgement::wrongResult, mistake(variants.front()));
    }
  }

 private:
  bool advanceAll() {
    bool moved = false;
    for (Thread& thread : threads_) {
      while (advance(thread, false)) moved = true;
    }
    return moved;
  }

  // A poll whose slot will be stored again goes last. Having seen every copy, it then seldom has to branch.
  bool forceOnePoll() {
    return std::any_of(threads_.begin(), threads_.end(),
                       [&](Thread& thread) { return advance(thread, true); });
  }

  bool advance(Thread& thread, bool forcePoll) {
    while (thread.todo.empty()) {
      if (thread.served == thread.queue.size()) return false;
      const Request& request = thread.queue[thread.served++];
      thread.knows.learn(request.queuer, true);
      thread.todo = *request.steps;
    }
    const Step& step = thread.todo.front();
    if (step.action == Action::Meet) return meet(thread, step);
    if (!perform(thread, step, forcePoll)) return false;
    thread.finishStep();
    return true;
  }

  bool perform(Thread& thread, const Step& step, bool forcePoll) {
    switch (step.action) {
      case Action::Post: return post(thread, step);
      case Action::Wait: return wait(thread, step);
      case Action::Enqueue: return enqueue(thread, step);
      case Action::Poll:
        if (!memory_.packetArrived(thread, step)) return false;
        if (memory_.moreStoresToCome(step) &&
            !(forcePoll && choices_.enter(slots_[step.target], thread.now))) {
          return false;
        }
        [[fallthrough]];
      case Action::Load: memory_.read(thread, step); return true;
      case Action::Refill:
        if (step.launch > 1) {
          results_[step.launch - 2][step.target] = memory_.valueOf(step.target, step.launch - 1);
        }
        [[fallthrough]];
      default:
        if (memory_.write(thread, step)) choices_.use(slots_[step.target], thread.knows);
        return true;
    }
  }

  bool win(Choices::Contest& contest, const Thread& thread) {
    if (!choices_.enter(contest, thread.now)) return false;
    choices_.use(contest, thread.knows);
    return true;
  }

  bool post(const Thread& thread, const Step& step) {
    Counter& counter = counters_[step.target];
    if (!win(counter.posting, thread)) return false;
    Knowledge pool = counter.afterPost.empty() ? nothing_ : counter.afterPost.back();
    thread.tell(pool, !step.relaxed);
    counter.afterPost.push_back(std::move(pool));
    counter.lastUse = &step;
    return true;
  }

  bool wait(Thread& thread, const Step& step) {
    Counter& counter = counters_[step.target];
    if (thread.ticket == 0) {
      if (!win(counter.waiting, thread)) return false;
      thread.ticket = ++counter.tickets;
      counter.lastUse = &step;
    }
    const int posts = thread.ticket - script_.initialCounts()[step.target];
    if (posts > static_cast<int>(counter.afterPost.size())) return false;
    thread.ticket = 0;
    if (posts > 0) thread.knows.learn(counter.afterPost[posts - 1], !step.relaxed);
    if (!step.relaxed) {
      thread.knows.promote(Knowledge::Complete);
      thread.knows.note(Knowledge::Complete, thread.now);
    }
    return true;
  }

  bool enqueue(const Thread& thread, const Step& step) {
    Thread& proxy = threads_[step.target];
    if (!win(proxy.queueing, thread)) return false;
    proxy.queue.push_back({&script_.requests()[step.argument], nothing_});
    thread.tell(proxy.queue.back().queuer, true);
    return true;
  }

  // Arrivals commute within a round, and one that could fall into another round is a fault, so none branch.
  bool meet(Thread& thread, const Step& step) {
    if (thread.inMeeting) return false;
    Meeting& meeting = meetings_[step.target];
    const bool mayOverlap =
        std::any_of(meeting.lastRound.begin(), meeting.lastRound.end(),
                    [&](Moment other) { return !thread.knows.has(Knowledge::Progress, other); });
    if (meeting.present.empty()) meeting.expected = step.argument;
    if (mayOverlap || meeting.expected != step.argument) {
      judgement_.report(&Judgement::deadlock, script_.describe(step) + " can join the wrong round");
    }
    thread.inMeeting = true;
    thread.tell(meeting.pool, true);
    meeting.present.push_back(thread.now);
    if (static_cast<int>(meeting.present.size()) == meeting.expected) dismiss(meeting, step.launchEdge);
    return true;
  }

  void dismiss(Meeting& meeting, bool launchEdge) {
    meeting.pool.promote(Knowledge::Complete);
    if (launchEdge) meeting.pool.promote(Knowledge::Settled);
    for (const Moment& arrival : meeting.present) {
      Thread& member = threads_[arrival.thread];
      member.knows = meeting.pool;
      member.inMeeting = false;
      member.finishStep();
    }
    meeting.pool.clear();
    meeting.lastRound.swap(meeting.present);
    meeting.present.clear();
  }

  bool reportStuckThread() {
    // A meeting mostly waits for a thread that is stuck elsewhere, which makes the better witness.
    const auto interest = [](const Thread& thread) {
      if (thread.todo.empty()) return 0;
      if (!thread.inMeeting) return 3;
      return thread.todo.front().launchEdge ? 1 : 2;
    };
    const auto stuck = std::max_element(threads_.begin(), threads_.end(), [&](const auto& a, const auto& b) {
      return interest(a) < interest(b);
    });
    if (stuck->todo.empty()) return false;
    judgement_.report(&Judgement::deadlock, script_.describe(stuck->todo.front()) + " waits for ever");
    return true;
  }

  /// Describes the first wrong element, given the root or stride; empty if there is none.
  [[nodiscard]] std::string mistake(int variant) const {
    const Call& call = script_.call();
    for (const Buffer buffer : {Buffer::Output, Buffer::Input}) {
      if (buffer == Buffer::Input && call.inPlace) break;
      for (int at = 0; at < call.ranks * call.size(buffer); ++at) {
        const Element element{at / call.size(buffer), buffer, at % call.size(buffer)};
        const auto terms = buffer == Buffer::Input ? std::vector{element} : call.termsOf(element, variant);
        if (terms.empty() || holdsSum(element, terms)) continue;
        return fmt::format("rank {} ends with a wrong {}[{}] of {}", element.rank, letterOf(buffer),
                           element.index, call.size(buffer));
      }
    }
    return {};
  }

  [[nodiscard]] bool holdsSum(const Element& element, const std::vector<Element>& terms) const {
    for (int launch = 1; launch <= kLaunches; ++launch) {
      std::uint64_t sum = 0;
      for (const Element& term : terms) sum += noise(script_.call().cellOf(term), launch);
      if (results_[launch - 1][script_.call().cellOf(element)] != sum) return false;
    }
    return true;
  }

  const Script& script_;
  Choices& choices_;
  Judgement& judgement_;
  Memory memory_;
  const Knowledge nothing_;
  std::vector<Thread> threads_;
  std::vector<Counter> counters_;
  std::vector<Meeting> meetings_;
  std::map<int, Choices::Contest> slots_;
  std::array<std::vector<std::uint64_t>, kLaunches> results_;
};

}  // namespace

void runOnce(const Script& script, Choices& choices, Judgement& judgement) {
  Run(script, choices, judgement).execute();
}

}  // namespace planverify::oracle
