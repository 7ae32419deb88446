// test/oracle/edits.h: lists the mutations that are possible in a plan of each format.
#pragma once

#include <functional>
#include <vector>

#include "test/oracle/json_plan.h"
#include "test/oracle/mutate.h"
#include "test/oracle/xml_plan.h"

namespace planverify::oracle {

/// Each changes the plan that it was listed for, and so makes the others unusable.
using Edits = std::vector<std::function<void()>>;

/// Offers each neighbour of `value` from `least` to `most`.
inline void nudge(Edits& edits, int& value, int least, int most) {
  if (value > least) edits.emplace_back([&value] { --value; });
  if (value < most) edits.emplace_back([&value] { ++value; });
}

[[nodiscard]] Edits editsOf(JsonPlan& plan, Mutation kind);
[[nodiscard]] Edits editsOf(XmlPlan& plan, Mutation kind);

}  // namespace planverify::oracle
