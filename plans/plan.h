// plans/plan.h: a plan file after reading: every index checked, every op's position kept.
#pragma once

#include <memory>
#include <variant>

#include "plans/msccl/plan.h"
#include "plans/mscclpp/plan.h"
#include "plans/source.h"

namespace planverify::plans {

struct Plan {
  std::shared_ptr<const Source> source;
  std::variant<mscclpp::Plan, msccl::Plan> content;
};

}  // namespace planverify::plans
