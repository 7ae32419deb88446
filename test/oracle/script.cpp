#include "test/oracle/script.h"

#include <fmt/core.h>

namespace planverify::oracle {

Script::Script(const Call& call, Judgement& judgement)
    : call_(call), judgement_(judgement), cellCount_(call.ranks * call.cellsPerRank()), ranks_(call.ranks) {
  require(call.elements > 0 && (!call.hasShares() || call.elements % call.ranks == 0),
          "the buffers do not divide among the ranks");
  for (int rank = 0; rank < call.ranks; ++rank) addThread(rank);
}

int Script::addThread(int rank) {
  ranks_.at(rank).threads.push_back(static_cast<int>(threads_.size()));
  threads_.emplace_back();
  return ranks_[rank].threads.back();
}

int Script::addCells(int count) {
  cellCount_ += count;
  return cellCount_ - count;
}

void Script::addScratch(int rank, int count) {
  ranks_.at(rank).firstScratchCell = addCells(count);
  ranks_[rank].scratchCells = count;
}

int Script::addRequest(Steps steps) {
  requests_.push_back(std::move(steps));
  return static_cast<int>(requests_.size()) - 1;
}

int Script::counter(const Name& name, int initial) {
  const auto [entry, isNew] = counters_.try_emplace(name, static_cast<int>(counters_.size()));
  if (isNew) initialCounts_.push_back(initial);
  return entry->second;
}

int Script::meeting(const Name& name) {
  return meetings_.try_emplace(name, static_cast<int>(meetings_.size())).first->second;
}

int Script::proxy(const Name& name) {
  const auto [entry, isNew] = proxies_.try_emplace(name, static_cast<int>(threads_.size()));
  if (isNew) threads_.emplace_back();
  return entry->second;
}

int Script::cellOf(const Element& element) {
  const Rank& owner = ranks_.at(element.rank);
  const bool scratch = element.buffer == Buffer::Scratch;
  if (element.index < 0 || element.index >= (scratch ? owner.scratchCells : call_.size(element.buffer))) {
    report(&Judgement::outOfBounds, "leaves its buffer");
    return kNoCell;
  }
  return scratch ? owner.firstScratchCell + element.index : call_.cellOf(element);
}

void Script::addLaunches(const std::function<void(int)>& addRank) {
  for (; launch_ <= kLaunches; ++launch_) {
    for (int rank = 0; rank < call_.ranks; ++rank) {
      addRefill(rank);
      addLaunchEdge(rank);
      addRank(rank);
      beginOp(rank, -1, 0, "end");
      addLaunchEdge(rank);
    }
  }
  for (int rank = 0; rank < call_.ranks; ++rank) addRefill(rank);
}

void Script::addRefill(int rank) {
  beginOp(rank, -1, 0, "caller");
  const int cells = call_.cellsPerRank();
  for (int cell = 0; cell < cells; ++cell) {
    add(ranks_[rank].threads.front(), {Action::Refill, rank * cells + cell});
  }
}

void Script::addLaunchEdge(int rank) {
  const std::vector<int>& all = ranks_[rank].threads;
  Step step{Action::Meet, meeting({'L', rank}), static_cast<int>(all.size())};
  step.launchEdge = true;
  for (const int thread : all) add(thread, step);
}

void Script::beginOp(int rank, int block, int position, const std::string& name) {
  ops_.push_back({rank, block, position, name});
}

void Script::add(Steps& steps, Step step) const {
  if (step.target == kNoCell) return;
  step.launch = launch_;
  step.op = static_cast<int>(ops_.size()) - 1;
  steps.push_back(step);
}

void Script::report(bool Judgement::*fault, const char* what) {
  if (judgement_.*fault) return;
  Steps here;
  add(here, {});
  judgement_.report(fault, fmt::format("{} {}", describe(here.front()), what));
}

std::string Script::describe(const Step& step) const {
  const OpPlace& op = ops_[step.op];
  if (op.block < 0) return fmt::format("[launch {} rank {} {}]", step.launch, op.rank, op.name);
  return fmt::format("[launch {} rank {} block {} op {} {}]", step.launch, op.rank, op.block, op.position,
                     op.name);
}

}  // namespace planverify::oracle
