// verify/sweeps.h: answers many far-reaching questions of order with a few passes over the graph.
#pragma once

#include <span>
#include <vector>

#include "verify/ordering.h"

namespace planverify::verify {

/// Sets `answers[i]` for each index `i` in `open` whose cause precedes its target. A pass carries a bit for
/// each of many causes, or of many targets, and covers only the nodes between them.
void sweep(const Graph& graph, const Deadline& deadline, std::span<const Question> questions,
           std::span<const std::uint32_t> open, std::vector<bool>& answers);

}  // namespace planverify::verify
