// verify/program_order.h: the accesses that are ordered because one thread, block or rank makes both.
#pragma once

#include "verify/trace.h"

namespace planverify::verify {

/// Which thread of a node handles each address: unit n starts at `origin + n * bytes`.
struct Ownership {
  Affine origin;
  std::int64_t bytes = 0;  ///< 0 if no rule holds.
};

[[nodiscard]] inline Ownership ownershipOf(const Trace& trace, Access access) {
  return {trace.startOf(access),
          std::int64_t{trace.graph[access.node].step.unitBytes} * scaleOf(trace.operandOf(access))};
}

[[nodiscard]] inline bool sameThreads(const Trace& trace, const Ownership& a, const Ownership& b) {
  const std::int64_t threads = trace.program.threadsPerBlock;
  return threads == 1 ||
         (a.bytes != 0 && a.bytes == b.bytes && surelyMultiple(a.origin - b.origin, a.bytes * threads));
}

/// Whether two threads' nodes lie in one block with no Join between them.
[[nodiscard]] inline bool shareStretch(const Trace& trace, NodeId a, NodeId b) {
  return trace.graph[a].opening == trace.graph[b].opening && trace.graph[a].role == Role::Data &&
         trace.graph[b].role == Role::Data;
}

/// `owner` is the rank whose memory both touch.
[[nodiscard]] inline bool inProgramOrder(const Trace& trace, Access earlier, Access later, Rank owner) {
  const Node& first = trace.graph[earlier.node];
  const Node& second = trace.graph[later.node];
  if (first.role == Role::Proxy || second.role == Role::Proxy) return false;
  const auto rankOf = [&](Access access) { return access.byCaller() ? owner : trace.rankOf(access.node); };
  if (earlier.byCaller() || later.byCaller() || first.step.moment.launch != second.step.moment.launch)
    return trace.setting.allow.barrierBetweenLaunches || rankOf(earlier) == rankOf(later);
  if (first.step.block != second.step.block) return false;
  if (first.opening != second.opening) return true;

  // Within one op, only an element's own load and stores are in order.
  if (turnOf(first.step) == turnOf(second.step)) {
    if (first.step.thread != plans::Thread::All) return earlier.node == later.node;
    return scaleOf(trace.operandOf(earlier)) == scaleOf(trace.operandOf(later)) &&
           trace.startOf(earlier) == trace.startOf(later);
  }
  if (trace.program.lockstep) return true;
  if (trace.operandOf(earlier).multicast != trace.operandOf(later).multicast) return false;
  if (first.step.thread != second.step.thread) return false;
  return first.step.thread != plans::Thread::All ||
         sameThreads(trace, ownershipOf(trace, earlier), ownershipOf(trace, later));
}

}  // namespace planverify::verify
