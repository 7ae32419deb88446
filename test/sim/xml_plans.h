// test/sim/xml_plans.h: small MSCCL XML plans, with one block on each rank.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "plans/lower.h"
#include "plans/read.h"

namespace planverify::sim::test {

/// Rank r sends to the next rank and receives from the one before. `steps[r]` are its step types, each on the
/// whole message.
inline plans::Program xmlRing(std::string_view protocol, const std::vector<std::vector<std::string>>& steps) {
  const std::size_t ranks = steps.size();
  std::string text =
      fmt::format(R"(<algo name="t" proto="{}" nchannels="1" nchunksperloop="1" ngpus="{}" coll="allreduce" )"
                  R"(inplace="1" outofplace="0" minBytes="0" maxBytes="0">)",
                  protocol, ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    text += fmt::format(
        R"(<gpu id="{}" i_chunks="1" o_chunks="0" s_chunks="0"><tb id="0" send="{}" recv="{}" chan="0">)",
        rank, (rank + 1) % ranks, (rank + ranks - 1) % ranks);
    for (std::size_t step = 0; step < steps[rank].size(); ++step) {
      text += fmt::format(R"(<step s="{}" type="{}" srcbuf="i" srcoff="0" dstbuf="i" dstoff="0" cnt="1" )"
                          R"(depid="-1" deps="-1" hasdep="0"/>)",
                          step, steps[rank][step]);
    }
    text += "</tb></gpu>";
  }
  const auto source = std::make_shared<const plans::Source>("ring.xml", text + "</algo>");
  return plans::lower(plans::readPlan(source), {plans::idealRuntime()});
}

/// Every rank sends, forwards and receives, as in a ring allgather.
inline plans::Program forwardingRing(std::string_view protocol, std::size_t ranks) {
  std::vector<std::string> steps(ranks, "rcs");
  steps.front() = "s";
  steps.back() = "r";
  return xmlRing(protocol, std::vector(ranks, steps));
}

}  // namespace planverify::sim::test
