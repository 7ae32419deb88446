// test/oracle/script.h: a plan unrolled into what each single thread does, over all launches.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "test/oracle/call.h"
#include "test/oracle/oracle.h"

namespace planverify::oracle {

constexpr int kLaunches = 3;
constexpr int kNoCell = -1;

enum class Action : std::uint8_t {
  Load,     ///< Adds cell `target` to the thread's running sum.
  Poll,     ///< The same, once the cell holds a packet of this launch.
  Store,    ///< Writes the running sum to cell `target`.
  Refill,   ///< The caller takes the result from cell `target` and writes the next launch's value.
  Post,     ///< Raises counter `target`.
  Wait,     ///< Takes one from counter `target`.
  Meet,     ///< Waits until `argument` threads are at meeting `target`.
  Enqueue,  ///< Hands request `argument` to the proxy, which is thread `target`.
};

/// A packet spreads one cell of payload over two cells.
enum class Half : std::uint8_t { NoPacket, Low, High };

struct Step {
  Action action = Action::Load;
  int target = 0;
  int argument = 0;
  bool startsSum = false;
  Half half = Half::NoPacket;
  bool multicast = false;
  bool relaxed = false;
  bool launchEdge = false;  ///< A meeting that begins or ends a launch.
  int launch = 0;           ///< Counted from 1. Set by `Script::add`, like `op`.
  int op = 0;               ///< One execution of one op by one block.
};

using Steps = std::vector<Step>;

/// Names a counter, meeting or proxy: a letter for its family, then whatever tells the members apart.
using Name = std::array<int, 5>;

class Script {
 public:
  /// Faults that show without running anything go to `judgement`.
  Script(const Call& call, Judgement& judgement);

  /// Adds a thread that takes part in each of `rank`'s launches.
  int addThread(int rank);
  /// Adds `count` cells that are undefined at the start of each launch; returns the first.
  int addCells(int count);
  void addScratch(int rank, int count);
  int addRequest(Steps steps);

  int counter(const Name& name, int initial = 0);
  int meeting(const Name& name);
  int proxy(const Name& name);

  /// Reports an element outside its buffer and returns `kNoCell`, for which `add` adds nothing.
  int cellOf(const Element& element);

  /// Calls `addRank(rank)` once for each launch, between the caller's accesses.
  void addLaunches(const std::function<void(int)>& addRank);
  void beginOp(int rank, int block, int position, const std::string& name);
  void add(Steps& steps, Step step) const;
  void add(int thread, const Step& step) { add(threads_[thread], step); }
  /// Reports a fault of the current op.
  void report(bool Judgement::*fault, const char* what);

  [[nodiscard]] int launch() const { return launch_; }
  [[nodiscard]] const Call& call() const { return call_; }
  [[nodiscard]] int cellCount() const { return cellCount_; }
  [[nodiscard]] std::size_t meetingCount() const { return meetings_.size(); }
  [[nodiscard]] const std::vector<int>& initialCounts() const { return initialCounts_; }
  [[nodiscard]] const std::vector<Steps>& threads() const { return threads_; }
  [[nodiscard]] const std::vector<Steps>& requests() const { return requests_; }
  [[nodiscard]] std::string describe(const Step& step) const;

 private:
  struct OpPlace {
    int rank;
    int block;  ///< Negative for the caller.
    int position;
    std::string name;
  };
  struct Rank {
    std::vector<int> threads;  ///< The caller comes first.
    int firstScratchCell = 0;
    int scratchCells = 0;
  };

  void addRefill(int rank);
  void addLaunchEdge(int rank);

  Call call_;
  Judgement& judgement_;
  int launch_ = 1;
  int cellCount_;
  std::vector<Rank> ranks_;
  std::vector<Steps> threads_;
  std::vector<Steps> requests_;
  std::vector<OpPlace> ops_;
  std::vector<int> initialCounts_;
  std::map<Name, int> counters_;
  std::map<Name, int> meetings_;
  std::map<Name, int> proxies_;
};

[[nodiscard]] Script scriptOfJson(const std::string& planText, std::int64_t bytes, Judgement& judgement);

/// One script for each placement that the plan declares.
[[nodiscard]] std::vector<Script> scriptsOfXml(const std::string& planText, std::int64_t bytes,
                                               Judgement& judgement);

}  // namespace planverify::oracle
