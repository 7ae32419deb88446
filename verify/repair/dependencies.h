// verify/repair/dependencies.h: proposes dependencies between the steps of an XML plan.
#pragma once

#include <map>
#include <set>

#include "verify/repair/hazards.h"

namespace planverify::verify {

class Dependencies {
 public:
  Dependencies(const Trace& trace, const Slots& slots)
      : trace_(trace), graph_(trace.graph), program_(trace.program), slots_(slots) {}

  /// Refines the hazard's stage, and its guess at which step should go first.
  void guessOrder(const Conflict& conflict, bool resultIsRight, Hazard& hazard);

  /// Adds the ways to put one access before the other.
  void addWay(Access from, Access to, bool reversed, Hazard& hazard);

 private:
  using Waits = std::map<std::int32_t, std::set<std::uint32_t>>;

  [[nodiscard]] std::uint32_t heightOf(NodeId target);
  [[nodiscard]] bool addsInPlace(Access access) const;
  [[nodiscard]] const Waits& waitsOf(plans::BlockId block);
  [[nodiscard]] Slot stepOf(Access access, bool last) const;

  const Trace& trace_;
  const Graph& graph_;
  const plans::Program& program_;
  const Slots& slots_;
  Table<NodeId, std::uint32_t> height_;
  std::map<plans::BlockId, Waits> waits_;
};

}  // namespace planverify::verify
