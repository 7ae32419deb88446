// verify/repair/links.h: proposes new synchronisation between two blocks.
#pragma once

#include <set>
#include <vector>

#include "verify/repair/gaps.h"
#include "verify/repair/hazards.h"

namespace planverify::verify {

/// An order that nops alone cannot give.
struct Wish {
  NodeId from;
  NodeId to;
  Rank fromRank;
  Rank toRank;
  bool reversed = false;
  std::vector<Reach> sources;  ///< The few blocks that are worth a signal; the access's own comes first.
  std::vector<Reach> targets;
};

class Linker {
 public:
  Linker(const Trace& trace, const Slots& slots, GapGraph& gaps);

  /// Call right after gaps.connect() has failed for these nodes. `owner` is the rank of a caller's access.
  [[nodiscard]] Wish wish(NodeId from, NodeId to, Rank owner, bool reversed);

  /// Call when all wishes are made, so that a link can serve several.
  void addWays(const Wish& wish, std::vector<Way>& ways) const;

  /// The edit with a wait at `gap`, and the nop that must follow it.
  [[nodiscard]] Way waitingAt(Edit edit, const Reach& target, GapId gap) const;

  /// The gaps of a launch to try: where the reach begins, and where other wishes' reaches do.
  [[nodiscard]] std::vector<GapId> gapsToTry(const Reach& reach, bool forward, int launch) const;

 private:
  struct End {
    const Reach& reach;
    GapId gap;
    int detour;
  };

  [[nodiscard]] std::vector<Reach> worthTrying(const std::vector<Reach>& all, NodeId node, Rank rank,
                                               NodeId other, Rank otherRank) const;
  void addLinks(const Wish& wish, const Reach& source, const Reach& target, int launch, const Way& way,
                std::vector<Way>& ways) const;
  void addLink(End source, End target, Way way, std::vector<Way>& ways) const;
  void addHubLinks(const Wish& wish, int launch, std::vector<Way>& ways) const;
  void addProxyWays(const Wish& wish, std::vector<Way>& ways) const;
  [[nodiscard]] Slot barrierAt(GapId gap) const;
  [[nodiscard]] Rank rankOf(plans::BlockId block) const { return program_.blocks[block].rank; }

  const Trace& trace_;
  const plans::Program& program_;
  const Slots& slots_;
  GapGraph& gaps_;
  std::set<Slot> wanted_;
};

}  // namespace planverify::verify
