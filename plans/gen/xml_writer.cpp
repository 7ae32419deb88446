#include <fmt/compile.h>

#include "plans/gen/xml_rank.h"

namespace planverify::plans::gen::xml {
namespace {

std::int64_t peerNumber(std::optional<Rank> peer) { return peer ? std::int64_t{indexOf(*peer)} : -1; }

}  // namespace

std::string head(const Schedule& schedule) {
  const msccl::Plan plan = settings(schedule);
  return fmt::format(
      R"(<algo name="{}" proto="{}" nchannels="{}" nchunksperloop="{}" ngpus="{}" coll="{}" inplace="{:d}" )"
      R"(outofplace="{:d}" minBytes="{}" maxBytes="{}">)"
      "\n",
      *plan.name, nameOf(plan.protocol), plan.channels, plan.chunksPerLoop, schedule.recipe().ranks,
      plan.collective, plan.inPlace, *plan.outOfPlace, plan.minBytes->count, plan.maxBytes->count);
}

std::string textOf(const msccl::Gpu& gpu, const Schedule& schedule) {
  fmt::memory_buffer text;
  const fmt::appender out(text);
  fmt::format_to(out, "  <gpu id=\"{}\" i_chunks=\"{}\" o_chunks=\"{}\" s_chunks=\"{}\">\n", schedule.rank(),
                 gpu.chunks[0], gpu.chunks[1], gpu.chunks[2]);
  for (const msccl::ThreadBlock& block : gpu.blocks) {
    fmt::format_to(out, "    <tb id=\"{}\" send=\"{}\" recv=\"{}\" chan=\"{}\">\n",
                   &block - gpu.blocks.data(), peerNumber(block.sendsTo), peerNumber(block.receivesFrom),
                   block.channel);
    for (const msccl::Step& step : block.steps) {
      fmt::format_to(
          out,
          FMT_COMPILE(R"(      <step s="{}" type="{}" srcbuf="{}" srcoff="{}" dstbuf="{}" dstoff="{}" )"
                      R"(cnt="{}" depid="{}" deps="{}" hasdep="{}"/>)"
                      "\n"),
          step.number, step.type->name, letterOf(step.source.buffer), step.source.index,
          letterOf(step.target.buffer), step.target.index, step.count, step.waitBlock, step.waitStep,
          step.publishes ? 1 : 0);
    }
    fmt::format_to(out, "    </tb>\n");
  }
  fmt::format_to(out, "  </gpu>\n");
  return fmt::to_string(text);
}

}  // namespace planverify::plans::gen::xml
