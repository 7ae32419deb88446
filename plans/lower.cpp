#include "plans/lower.h"

#include <fmt/core.h>

#include <stdexcept>

#include "plans/msccl/lower.h"
#include "plans/mscclpp/lower.h"

namespace planverify::plans {

Program lower(const Plan& plan, const LowerOptions& options) {
  const auto* json = std::get_if<mscclpp::Plan>(&plan.content);
  Program program;
  program.source = plan.source;
  program.format = json != nullptr ? Format::Json : Format::Xml;
  if (options.runtime && !options.runtime->isIdeal && options.runtime->format != program.format) {
    throw std::invalid_argument(
        fmt::format("runtime {} does not read {} plans; leave out --runtime or name another",
                    options.runtime->name, json != nullptr ? "MSCCL++ JSON" : "MSCCL XML"));
  }
  if (json != nullptr) {
    mscclpp::lower(*json, options, program);
  } else {
    msccl::lower(std::get<msccl::Plan>(plan.content), options, program);
  }
  return program;
}

}  // namespace planverify::plans
