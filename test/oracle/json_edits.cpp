#include <algorithm>
#include <map>

#include "test/oracle/edits.h"

namespace planverify::oracle {
namespace {

using Ops = std::vector<JsonOp>;

/// A channel or semaphore in one direction: link, posting rank, waiting rank and ordinal.
using CounterName = std::tuple<Link, int, int, int>;

/// An op that posts or waits once, by its list and position.
using Site = std::pair<Ops*, std::size_t>;

void erase(const Site& site) {
  site.first->erase(site.first->begin() + static_cast<std::ptrdiff_t>(site.second));
}

/// Dropping both sides keeps the counter balanced, so the mutant races where it would otherwise hang.
void dropHandshakes(JsonPlan& plan, Edits& edits) {
  std::map<CounterName, std::vector<Site>> posts;
  std::map<CounterName, std::vector<Site>> waits;
  forEachOpList(plan, [&](int rank, Ops& ops) {
    for (std::size_t at = 0; at < ops.size(); ++at) {
      const JsonOp& op = ops[at];
      if (op.channels.size() + op.semaphores.size() != 1) continue;
      const auto [peer, ordinal] = op.channels.empty() ? ChannelEnd{rank, op.semaphores[0]} : op.channels[0];
      if (op.is("signal", "rlxsignal", "sem_release"))
        posts[{op.link, rank, peer, ordinal}].emplace_back(&ops, at);
      if (op.is("wait", "rlxwait", "sem_acquire"))
        waits[{op.link, peer, rank, ordinal}].emplace_back(&ops, at);
    }
  });
  for (const auto& [name, sites] : posts) {
    for (std::size_t turn = 0; turn < std::min(sites.size(), waits[name].size()); ++turn) {
      // Renaming first spares the second site from being moved by the first one's removal.
      edits.emplace_back([&plan, post = sites[turn], wait = waits[name][turn]] {
        for (const auto& [ops, at] : {post, wait}) (*ops)[at].name.clear();
        forEachOpList(plan, [](int, Ops& ops) {
          std::erase_if(ops, [](const JsonOp& op) { return op.name.empty(); });
        });
      });
    }
  }
}

void drops(JsonPlan& plan, Edits& edits) {
  forEachOpList(plan, [&](int, Ops& ops) {
    for (std::size_t at = 0; at < ops.size(); ++at)
      edits.emplace_back([site = Site{&ops, at}] { erase(site); });
  });
  dropHandshakes(plan, edits);
}

void swaps(JsonPlan& plan, Edits& edits) {
  forEachOpList(plan, [&](int, Ops& ops) {
    for (std::size_t at = 0; at < ops.size(); ++at) {
      JsonOp& op = ops[at];
      if (at > 0 && op != ops[at - 1])
        edits.emplace_back([&op, &before = ops[at - 1]] { std::swap(op, before); });
      if (op.is("copy") && op.sources != op.targets)
        edits.emplace_back([&op] { op.sources.swap(op.targets); });
    }
  });
}

void shifts(JsonPlan& plan, Edits& edits) {
  forEachOp(plan, [&](int rank, JsonOp& op) {
    for (auto* operands : {&op.sources, &op.targets}) {
      for (Operand& operand : *operands) nudge(edits, operand.first.index, 0, operand.first.index + 1);
    }
    if (op.usesChannelsOnly() && op.channels.size() == 1) nudge(edits, op.channels[0].ordinal, 0, 1);
    for (int& id : op.semaphores)
      nudge(edits, id, 0, static_cast<int>(plan.ranks[rank].semaphores.size()) - 1);
    nudge(edits, op.slice, 0, op.slices - 1);
    if (op.is("barrier")) nudge(edits, op.barrierBlocks, 1, static_cast<int>(plan.ranks[rank].blocks.size()));
    if (op.is("pipeline")) nudge(edits, op.loopChunks, 1, op.loopChunks + 1);
  });
  for (JsonRank& rank : plan.ranks) {
    for (int& initial : rank.semaphores) nudge(edits, initial, 0, initial + 1);
  }
}

void weakenings(JsonPlan& plan, Edits& edits) {
  if (plan.doubleScratch) edits.emplace_back([&plan] { plan.doubleScratch = false; });
  forEachOp(plan, [&](int, JsonOp& op) {
    const auto rename = [&](const std::string& name) { edits.emplace_back([&op, name] { op.name = name; }); };
    if (op.is("signal", "wait") && op.link == Link::Memory && !plan.firstGeneration) rename("rlx" + op.name);
    if (op.is("barrier")) rename("nop");
    if (op.is("pwsf")) rename("pws");
    if (op.is("pws")) rename("put");
    if (op.is("rppkt") && op.link == Link::Port && op.sources.size() == op.targets.size()) rename("ppkt");
    if (op.usesChannelsOnly() && op.channels.size() > 1)
      edits.emplace_back([&op] { op.channels.pop_back(); });
    if (!op.hasEntries() && op.sources.size() > 2) edits.emplace_back([&op] { op.sources.pop_back(); });
    if (op.is("res", "rres", "respkt")) {
      edits.emplace_back([&op] {
        op.name.erase(op.name.find('s'), 1);
        op.targets.resize(1);
        if (!op.is("rre")) op.link = Link::None;
      });
    }
  });
}

}  // namespace

Edits editsOf(JsonPlan& plan, Mutation kind) {
  Edits edits;
  switch (kind) {
    case Mutation::Drop: drops(plan, edits); break;
    case Mutation::Swap: swaps(plan, edits); break;
    case Mutation::Shift: shifts(plan, edits); break;
    case Mutation::Weaken: weakenings(plan, edits); break;
  }
  return edits;
}

}  // namespace planverify::oracle
