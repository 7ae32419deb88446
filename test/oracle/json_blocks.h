// test/oracle/json_blocks.h: the blocks of a plan being generated, and random ways to order their ops.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "test/oracle/dice.h"
#include "test/oracle/json_plan.h"

namespace planverify::oracle {

/// The `time`-th op of an agent: a rank's caller, a block or the proxy of a port channel.
struct Event {
  int agent = 0;
  int time = 0;
  bool mustPublish = true;  ///< False if it is enough to know that it is over, as for a read.
};

/// The latest event of each agent that is known at some point.
struct Horizon {
  std::map<int, int> published;
  std::map<int, int> over;

  [[nodiscard]] bool has(const Event& event) const;
  void learn(const Horizon& other, bool publishes);
};

/// Ops are only ever appended, each after all that it waits for. That order is a schedule, so no plan hangs.
class JsonBlocks {
 public:
  /// `plan` has its ranks and their empty blocks, equally many for each.
  JsonBlocks(JsonPlan& plan, Dice& dice, bool usesPorts);

  [[nodiscard]] static Event launchOf(int rank) { return {rank, 1, false}; }
  int pickBlock(int rank);
  /// Picks the proxy for a transfer by `block`.
  int pickProxy(int block, Buffer source, const Element& target);

  Event add(int block, const JsonOp& op);
  /// Adds a port op with one proxy for each entry, and the waits for its signals. Returns each entry's event.
  std::vector<Event> addTransfer(int block, JsonOp op, const std::vector<int>& proxies);

  /// Puts `event` before whatever any thread of `block` does next.
  void orderBefore(const Event& event, int block);
  void orderBeforeEnd(const Event& event, int rank);

  /// What every thread of the block knows, and so what its packets show to be over.
  [[nodiscard]] const Horizon& commonTo(int block) const { return agents_[block].common; }
  void notePoll(int block, const Horizon& sender) { agents_[block].partial.learn(sender, false); }

  /// Until the end call, ops go into pipelines that all run equally often.
  void beginPipelines(int unitBytes, int chunks);
  void endPipelines();
  /// Tells the current pipelines from earlier ones; 0 outside.
  [[nodiscard]] int pipelineId() const { return pipeline_ ? pipelines_ : 0; }

 private:
  struct Agent {
    int rank = 0;
    int time = 0;
    Horizon common;   ///< Known to all its threads.
    Horizon partial;  ///< Known to some thread.
    int pipelineId = 0;
    bool spread = false;  ///< Since its last join, a thread other than 0 has used a channel or semaphore.
  };
  struct Port {
    int owner;
    int waiter;
    ChannelEnd end;
    std::optional<std::pair<Buffer, Buffer>> buffers;
  };
  /// One direction of a memory channel, or a semaphore if both ranks are the same.
  struct Counter {
    int from;
    int to;
    int ordinal;
    Event lastPost;
    Event lastWait;
  };

  [[nodiscard]] int blockAt(int rank, int position) const;
  std::vector<JsonOp>& opsOf(int block);
  Event tick(int agent);
  void join(int block);
  bool fuse(std::vector<JsonOp>& ops, const JsonOp& op);

  void inform(const Event& event, int block);
  int complete(const Event& transfer, int interested);
  int addProxy(int owner, int waiter);
  void signalThrough(int proxy);
  void awaitSignalOf(int proxy);
  void meetAtBarrier(int first, int second);
  Counter freshCounter(int from, int to, int initial = 0);
  Counter& pickCounter(int poster, int waiter);
  void post(Counter& counter, int block, bool relaxed);
  void wait(Counter& counter, int block, bool relaxed);
  void signalOnSharedEnd(int poster, int waiter);

  JsonPlan& plan_;
  Dice& dice_;
  bool usesPorts_;
  int blocksPerRank_;
  std::vector<Agent> agents_;
  std::map<int, Port> ports_;
  std::vector<Counter> counters_;
  std::map<std::tuple<Link, int, int>, int> channelCounts_;
  bool maySharedEndRace_;
  std::optional<JsonOp> pipeline_;
  int pipelines_ = 0;
  std::optional<Counter> credits_;
};

}  // namespace planverify::oracle
