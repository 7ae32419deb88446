#include <map>
#include <utility>

#include "test/oracle/edits.h"

namespace planverify::oracle {
namespace {

struct Site {
  XmlRank* rank;
  int block;
  int position;

  [[nodiscard]] std::vector<XmlStep>& steps() const { return rank->blocks[block].steps; }
  [[nodiscard]] XmlStep& step() const { return steps()[position]; }
  [[nodiscard]] Site previous() const { return {rank, block, position - 1}; }
  [[nodiscard]] bool followsNop() const { return position > 0 && previous().step().isNop(); }
};

/// Waits for later steps keep their targets; waits for this step pass to the one before.
void erase(const Site& site) {
  site.steps().erase(site.steps().begin() + site.position);
  for (XmlBlock& block : site.rank->blocks) {
    for (XmlStep& step : block.steps) {
      if (step.awaitedBlock == site.block && step.awaitedStep >= std::max(1, site.position))
        --step.awaitedStep;
    }
  }
}

// A step after a nop must have a wait of its own, or no runtime loads the file.
void dropStep(Site site) {
  const bool takesItsNops = !site.step().isNop();
  erase(site);
  while (takesItsNops && site.followsNop()) erase(site = site.previous());
}

void dropWait(const Site& site) {
  if (site.step().isNop()) return erase(site);
  const XmlStep replacement = site.followsNop() ? site.previous().step() : XmlStep{};
  site.step().awaitedBlock = replacement.awaitedBlock;
  site.step().awaitedStep = replacement.awaitedStep;
  if (site.followsNop()) erase(site.previous());
}

/// `step`, with the waiting and publishing of `place`.
XmlStep inPlaceOf(XmlStep step, const XmlStep& place) {
  step.awaitedBlock = place.awaitedBlock;
  step.awaitedStep = place.awaitedStep;
  step.publishes = place.publishes;
  return step;
}

void swaps(const Site& site, Edits& edits) {
  XmlStep& step = site.step();
  if (step.isNop()) return;
  Site earlier = site;
  while (earlier.followsNop()) earlier = earlier.previous();
  if (earlier.position > 0 && inPlaceOf(earlier.previous().step(), step) != step) {
    edits.emplace_back([&step, &other = earlier.previous().step()] {
      other = inPlaceOf(std::exchange(step, inPlaceOf(other, step)), other);
    });
  }
  if (step.readsSource() && step.writesTarget() &&
      (step.source != step.target || step.sourceBuffer != step.targetBuffer)) {
    edits.emplace_back([&step] {
      std::swap(step.sourceBuffer, step.targetBuffer);
      std::swap(step.source, step.target);
    });
  }
}

// The loaders check an operand's first chunk only, so just a longer count can leave the buffer.
void shifts(const Site& site, Edits& edits) {
  XmlStep& step = site.step();
  if (step.readsSource()) nudge(edits, step.source, 0, site.rank->chunksIn(step.sourceBuffer) - 1);
  if (step.writesTarget()) nudge(edits, step.target, 0, site.rank->chunksIn(step.targetBuffer) - 1);
  if (!step.isNop()) nudge(edits, step.chunks, 1, kMostChunksInStep);
  if (step.awaitedBlock < 0) return;
  nudge(edits, step.awaitedStep, 0,
        static_cast<int>(site.rank->blocks.at(step.awaitedBlock).steps.size()) - 1);
}

void weakenings(const Site& site, Edits& edits) {
  static const std::multimap<std::string, std::string> kWeaker{
      {"rrc", "r"}, {"rrcs", "rcs"}, {"rrcs", "rrs"}, {"rcs", "r"}, {"re", "cpy"}};
  XmlStep& step = site.step();
  if (step.awaitedBlock >= 0) edits.emplace_back([site] { dropWait(site); });
  if (step.publishes) edits.emplace_back([&step] { step.publishes = false; });
  for (const auto& types : kWeaker) {
    if (types.first == step.type) edits.emplace_back([&step, &types] { step.type = types.second; });
  }
}

}  // namespace

Edits editsOf(XmlPlan& plan, Mutation kind) {
  Edits edits;
  for (XmlRank& rank : plan.ranks) {
    for (int block = 0; block < static_cast<int>(rank.blocks.size()); ++block) {
      for (Site site{&rank, block, 0}; site.position < static_cast<int>(site.steps().size());
           ++site.position) {
        switch (kind) {
          case Mutation::Drop: edits.emplace_back([site] { dropStep(site); }); break;
          case Mutation::Swap: swaps(site, edits); break;
          case Mutation::Shift: shifts(site, edits); break;
          case Mutation::Weaken: weakenings(site, edits); break;
        }
      }
    }
  }
  // Simple has shallower FIFOs than the others, and LL orders less.
  for (const char* protocol : {"Simple", "LL"}) {
    if (kind != Mutation::Weaken || plan.protocol == protocol) continue;
    edits.emplace_back([&plan, protocol] { plan.protocol = protocol; });
  }
  return edits;
}

}  // namespace planverify::oracle
