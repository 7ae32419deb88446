// plans/msccl/revise.h: changes a plan's dependencies in its own text and layout.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "plans/msccl/plan.h"
#include "plans/place.h"

namespace planverify::plans::msccl {

/// Places are those of the plan as it was read. Nops, `hasdep` and step numbers follow by themselves.
struct Revision {
  std::map<Place, std::vector<Place>> waits;  ///< For a step that is no nop, more steps to wait for.
  std::set<Place> dropped;                    ///< Steps, nops included, that are to wait no longer.
  std::optional<Bytes> maxBytes;
};

[[nodiscard]] std::string revise(const Source& source, const Plan& plan, const Revision& revision);

}  // namespace planverify::plans::msccl
