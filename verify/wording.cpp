#include "verify/wording.h"

#include <array>

namespace planverify::verify {

std::string describe(const plans::Operand& operand, const plans::Site& user) {
  const bool own = static_cast<std::int32_t>(indexOf(operand.rank)) == user.rank;
  return fmt::format("{}{}{}[{}..{})", operand.encoding == plans::Encoding::Packets ? "packets in " : "",
                     own ? "" : fmt::format("rank {} ", indexOf(operand.rank)), nameOf(operand.buffer),
                     operand.firstChunk, operand.firstChunk + operand.chunks);
}

std::string describe(const Trace& trace, Moment moment) {
  constexpr std::array kOrdinals{"first", "second", "third", "fourth", "fifth"};
  std::string text = fmt::format("{} launch", kOrdinals.at(moment.launch));
  if (moment.iteration > 0)
    text += fmt::format(", {} {}", trace.program.lockstep ? "piece" : "iteration", moment.iteration);
  if (trace.program.placements.size() > 1)
    text += trace.layout.placement() == plans::Placement::InPlace ? ", in place" : ", out of place";
  return text;
}

std::string describe(const plans::Counter& counter) {
  if (counter.kind == plans::CounterKind::Semaphore) return fmt::format("semaphore {}", counter.number);
  if (counter.kind == plans::CounterKind::Flag) return fmt::format("the flag of block {}", counter.number);
  return fmt::format("channel {} from rank {} to rank {}", counter.number, indexOf(counter.poster),
                     indexOf(counter.waiter));
}

std::string describe(const Trace& trace, Rank rank, Span bytes) {
  const std::int64_t chunk = trace.layout.value(trace.program.ranks[rank].chunkBytes).value;
  const std::int64_t from = bytes.from.value;
  const std::int64_t to = bytes.to.value;
  if (chunk <= 0 || from % chunk != 0 || to % chunk != 0) return fmt::format("bytes {} to {}", from, to);
  if (to - from == chunk) return fmt::format("chunk {}", from / chunk);
  return fmt::format("chunks {} to {}", from / chunk, to / chunk - 1);
}

std::string placeOf(const plans::Program& program, const plans::Site& site) {
  if (!program.source->isMinified())
    return fmt::format("line {}", program.source->position(site.offset).line);
  return fmt::format("op {} of rank {}, block {}", site.op, site.rank, site.block);
}

std::string patternOf(const plans::Program& program, const plans::Site& site) {
  // Past the runtime's table a block is one long loop written out, and XML steps always are.
  constexpr std::int32_t kDistinctOps = 64;
  if (program.lockstep || site.op >= kDistinctOps) return site.name;
  return fmt::format("{}@{}.{}", site.name, site.op, site.bodyOp);
}

}  // namespace planverify::verify
