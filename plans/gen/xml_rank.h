// plans/gen/xml_rank.h: one rank of an MSCCL XML plan, in the reader's own types.
#pragma once

#include <string>

#include "plans/gen/schedule.h"
#include "plans/msccl/plan.h"

namespace planverify::plans::gen::xml {

/// Every step moves one chunk, so no size splits it into more messages than a FIFO holds.
[[nodiscard]] msccl::Gpu ring(const Schedule& schedule);
[[nodiscard]] msccl::Gpu allPairs(const Schedule& schedule);
/// A block for each peer and direction, so that no send holds up a receive.
[[nodiscard]] msccl::Gpu inRounds(const Schedule& schedule);

void addInstances(msccl::Gpu& gpu, const Schedule& schedule);

/// The attributes of <algo>, and no ranks.
[[nodiscard]] msccl::Plan settings(const Schedule& schedule);

/// The file is the head, each rank's text and the tail, in the layout that the runtimes' parser needs.
[[nodiscard]] std::string head(const Schedule& schedule);
[[nodiscard]] std::string textOf(const msccl::Gpu& gpu, const Schedule& schedule);
inline constexpr std::string_view kTail = "</algo>\n";

}  // namespace planverify::plans::gen::xml
