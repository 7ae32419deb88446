#include "test/oracle/json_blocks.h"

#include <algorithm>
#include <set>
#include <utility>

namespace planverify::oracle {
namespace {

void raise(std::map<int, int>& times, const std::map<int, int>& floor) {
  for (const auto& [agent, time] : floor) times[agent] = std::max(times[agent], time);
}

JsonOp channelOp(const char* name, Link link, ChannelEnd end) { return {name, link, {}, {}, {end}}; }
JsonOp semaphoreOp(const char* name, int id) { return {name, Link::None, {}, {}, {}, {id}}; }
std::size_t entriesOf(const JsonOp& op) { return op.channels.size() + op.semaphores.size(); }
bool joins(const JsonOp& op) { return op.is("nop", "barrier"); }

}  // namespace

bool Horizon::has(const Event& event) const {
  const std::map<int, int>& times = event.mustPublish ? published : over;
  const auto found = times.find(event.agent);
  return found != times.end() && found->second >= event.time;
}

void Horizon::learn(const Horizon& other, bool publishes) {
  raise(over, other.over);
  if (publishes) raise(published, other.published);
}

JsonBlocks::JsonBlocks(JsonPlan& plan, Dice& dice, bool usesPorts)
    : plan_(plan),
      dice_(dice),
      usesPorts_(usesPorts),
      blocksPerRank_(static_cast<int>(plan.ranks.front().blocks.size())),
      maySharedEndRace_(blocksPerRank_ > 1 && dice.percent(25)) {
  const int ranks = static_cast<int>(plan.ranks.size());
  for (int rank = 0; rank < ranks; ++rank) agents_.push_back({rank});
  for (int rank = 0; rank < ranks; ++rank) {
    const Horizon begun{{}, {{rank, launchOf(rank).time}}};
    agents_.insert(agents_.end(), blocksPerRank_, {rank, 0, begun, begun});
  }
}

int JsonBlocks::blockAt(int rank, int position) const {
  return static_cast<int>(plan_.ranks.size()) + rank * blocksPerRank_ + position;
}

int JsonBlocks::pickBlock(int rank) { return blockAt(rank, dice_.below(blocksPerRank_)); }

std::vector<JsonOp>& JsonBlocks::opsOf(int block) {
  Agent& agent = agents_[block];
  std::vector<JsonOp>& ops = plan_.ranks[agent.rank].blocks[block - blockAt(agent.rank, 0)];
  if (!pipeline_) return ops;
  if (std::exchange(agent.pipelineId, pipelines_) != pipelines_) ops.push_back(*pipeline_);
  return ops.back().body;
}

Event JsonBlocks::tick(int agent) {
  Agent& self = agents_[agent];
  ++self.time;
  self.partial.published[agent] = self.partial.over[agent] = self.time;
  return {agent, self.time};
}

void JsonBlocks::join(int block) {
  std::vector<JsonOp>& ops = opsOf(block);
  if (ops.empty() || !joins(ops.back())) ops.push_back({"nop"});
  agents_[block].common = agents_[block].partial;
  agents_[block].spread = false;
}

/// Makes `op` another entry of the last op. Another thread then runs it, so a join must come right before.
bool JsonBlocks::fuse(std::vector<JsonOp>& ops, const JsonOp& op) {
  if (ops.empty() || op.movesData() || (plan_.firstGeneration && op.link == Link::Port)) return false;
  JsonOp& last = ops.back();
  const bool afterJoin = ops.size() == 1 ? !pipeline_ : joins(ops[ops.size() - 2]);
  if (!afterJoin || last.name != op.name || last.link != op.link) return false;
  if (static_cast<int>(entriesOf(last)) == plan_.threads || dice_.percent(20)) return false;
  const auto append = [](auto& entries, const auto& entry) {
    if (std::find(entries.begin(), entries.end(), entry) != entries.end()) return false;
    entries.push_back(entry);
    return true;
  };
  return op.channels.empty() ? append(last.semaphores, op.semaphores.front())
                             : append(last.channels, op.channels.front());
}

// Thread 0 uses channels in program order. Any other thread's use is fenced off by joins.
Event JsonBlocks::add(int block, const JsonOp& op) {
  if (entriesOf(op) == 0) {
    opsOf(block).push_back(op);
  } else if (fuse(opsOf(block), op)) {
    agents_[block].spread = true;
  } else {
    if (agents_[block].spread || entriesOf(op) > 1) join(block);
    opsOf(block).push_back(op);
    agents_[block].spread = entriesOf(op) > 1;
  }
  return tick(block);
}

int JsonBlocks::addProxy(int owner, int waiter) {
  const int rank = agents_[owner].rank;
  const int peer = agents_[waiter].rank;
  const int proxy = static_cast<int>(agents_.size());
  ports_.emplace(proxy, Port{owner, waiter, {peer, channelCounts_[{Link::Port, rank, peer}]++}});
  agents_.push_back({rank});
  return proxy;
}

int JsonBlocks::pickProxy(int block, Buffer source, const Element& target) {
  const std::pair buffers{source, target.buffer};
  for (auto& [proxy, port] : ports_) {
    if (port.owner != block || port.end.peer != target.rank) continue;
    if ((plan_.firstGeneration && port.buffers.value_or(buffers) != buffers) || dice_.percent(20)) continue;
    port.buffers = buffers;
    return proxy;
  }
  const int proxy = addProxy(block, pickBlock(target.rank));
  ports_.at(proxy).buffers = buffers;
  return proxy;
}

std::vector<Event> JsonBlocks::addTransfer(int block, JsonOp op, const std::vector<int>& proxies) {
  for (const int proxy : proxies) op.channels.push_back(ports_.at(proxy).end);
  add(block, op);
  std::vector<Event> events;
  for (const int proxy : proxies) {
    agents_[proxy].partial.learn(agents_[block].common, true);
    events.push_back(tick(proxy));
    if (op.is("pwsf", "flush")) agents_[block].partial.learn(agents_[proxy].partial, true);
    if (op.is("pws", "pwsf", "signal")) awaitSignalOf(proxy);
  }
  return events;
}

void JsonBlocks::awaitSignalOf(int proxy) {
  const Port& port = ports_.at(proxy);
  add(port.waiter, channelOp("wait", Link::Port, {agents_[proxy].rank, port.end.ordinal}));
  agents_[port.waiter].partial.learn(agents_[proxy].partial, true);
}

void JsonBlocks::signalThrough(int proxy) {
  addTransfer(ports_.at(proxy).owner, {"signal", Link::Port}, {proxy});
}

/// Returns a block in which some thread knows that the transfer is complete.
int JsonBlocks::complete(const Event& transfer, int interested) {
  const Port& port = ports_.at(transfer.agent);
  for (const int block : {port.owner, port.waiter}) {
    if (agents_[block].partial.has(transfer)) return block;
  }
  if (dice_.percent(agents_[interested].rank == port.end.peer ? 85 : 25)) {
    signalThrough(transfer.agent);
    return port.waiter;
  }
  addTransfer(port.owner, {"flush", Link::Port}, {transfer.agent});
  return port.owner;
}

// The id is the set of members, so that no block can arrive in a round that it is not part of.
void JsonBlocks::meetAtBarrier(int first, int second) {
  const int rank = agents_[first].rank;
  const std::set<int> members{first, second, pickBlock(rank)};
  JsonOp barrier{"barrier"};
  barrier.barrierBlocks = static_cast<int>(members.size());
  Horizon pooled;
  for (const int block : members) {
    barrier.barrierId |= 1 << (block - blockAt(rank, 0));
    pooled.learn(agents_[block].partial, true);
  }
  for (const int block : members) {
    opsOf(block).push_back(barrier);
    agents_[block].partial = pooled;
    join(block);
  }
}

JsonBlocks::Counter JsonBlocks::freshCounter(int from, int to, int initial) {
  if (from != to) return {from, to, channelCounts_[{Link::Memory, from, to}]++};
  std::vector<int>& semaphores = plan_.ranks[from].semaphores;
  semaphores.push_back(initial);
  return {from, to, static_cast<int>(semaphores.size()) - 1};
}

// An end may pass to another block that follows its last use; in a pipeline, the next iteration would not.
JsonBlocks::Counter& JsonBlocks::pickCounter(int poster, int waiter) {
  const auto follows = [&](int block, const Event& use) {
    return use.agent == block || (!pipeline_ && agents_[block].common.has(use));
  };
  const int from = agents_[poster].rank;
  const int to = agents_[waiter].rank;
  for (Counter& counter : counters_) {
    if (counter.from != from || counter.to != to) continue;
    if (follows(poster, counter.lastPost) && follows(waiter, counter.lastWait) && dice_.percent(85))
      return counter;
  }
  return counters_.emplace_back(freshCounter(from, to));
}

void JsonBlocks::post(Counter& counter, int block, bool relaxed) {
  counter.lastPost = add(
      block, counter.from == counter.to
                 ? semaphoreOp("sem_release", counter.ordinal)
                 : channelOp(relaxed ? "rlxsignal" : "signal", Link::Memory, {counter.to, counter.ordinal}));
}

void JsonBlocks::wait(Counter& counter, int block, bool relaxed) {
  counter.lastWait = add(
      block, counter.from == counter.to
                 ? semaphoreOp("sem_acquire", counter.ordinal)
                 : channelOp(relaxed ? "rlxwait" : "wait", Link::Memory, {counter.from, counter.ordinal}));
}

/// Two signals and two waits, by unordered blocks on one side, such that every matching is right.
void JsonBlocks::signalOnSharedEnd(int poster, int waiter) {
  Counter counter = freshCounter(agents_[poster].rank, agents_[waiter].rank);
  const auto neighbourOf = [&](int block) {
    const int first = blockAt(agents_[block].rank, 0);
    return first + (block - first + 1) % blocksPerRank_;
  };
  const bool twoPosters = dice_.percent(50);
  const Horizon passed = agents_[poster].common;
  post(counter, poster, false);
  post(counter, twoPosters ? neighbourOf(poster) : poster, false);
  wait(counter, waiter, false);
  wait(counter, twoPosters ? waiter : neighbourOf(waiter), false);
  agents_[waiter].partial.learn(passed, true);
}

/// Makes some thread of `block` know of `event`.
void JsonBlocks::inform(const Event& event, int block) {
  if (agents_[block].partial.has(event)) return;
  int source = event.agent;
  if (source < blockAt(0, 0)) source = pickBlock(source);
  if (ports_.contains(source)) source = complete(event, block);
  if (source == block) return;
  const bool sameRank = agents_[source].rank == agents_[block].rank;
  if (sameRank && (plan_.firstGeneration || dice_.percent(35))) return meetAtBarrier(source, block);

  if (!agents_[source].common.has(event)) join(source);
  if (!sameRank && usesPorts_ && dice_.percent(15)) return signalThrough(addProxy(source, block));
  // Each such race multiplies the schedules of every launch, so a plan gets at most one.
  if (!pipeline_ && dice_.percent(30) && std::exchange(maySharedEndRace_, false)) {
    return signalOnSharedEnd(source, block);
  }
  const bool relaxed = !sameRank && !plan_.firstGeneration && !event.mustPublish && dice_.percent(50);
  Counter& counter = pickCounter(source, block);
  post(counter, source, relaxed);
  wait(counter, block, relaxed);
  agents_[block].partial.learn(agents_[source].common, !relaxed);
}

void JsonBlocks::orderBefore(const Event& event, int block) {
  inform(event, block);
  if (!agents_[block].common.has(event)) join(block);
}

void JsonBlocks::orderBeforeEnd(const Event& event, int rank) {
  for (int position = 0; position < blocksPerRank_; ++position) {
    if (agents_[blockAt(rank, position)].partial.has(event)) return;
  }
  inform(event, pickBlock(rank));
}

void JsonBlocks::beginPipelines(int unitBytes, int chunks) {
  pipeline_ = {"pipeline"};
  pipeline_->unitBytes = unitBytes;
  pipeline_->loopChunks = chunks;
  ++pipelines_;
  if (dice_.percent(60)) return;
  // Credits keep one block at most a few iterations ahead of another.
  const int rank = dice_.below(plan_.ranks.size());
  credits_ = freshCounter(rank, rank, dice_.between(1, 2));
  wait(*credits_, pickBlock(rank), false);
}

void JsonBlocks::endPipelines() {
  if (credits_) post(*credits_, pickBlock(credits_->from), false);
  credits_.reset();
  for (int block = 0; block < static_cast<int>(agents_.size()); ++block) {
    if (agents_[block].pipelineId == pipelines_ && agents_[block].spread) join(block);
  }
  pipeline_.reset();
}

}  // namespace planverify::oracle
