// sanitized_replay PLAN...: replays each plan on three host threads, under ThreadSanitizer.
#include <algorithm>

#include "hwexec/replay.h"
#include "plans/lower.h"
#include "plans/read.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): the test sees the abort.
  using namespace planverify;
  const auto backend = hwexec::makeHostBackend(3);
  bool right = true;
  for (const char* const file : std::span(argv, argc).subspan(1)) {
    const plans::Program program = plans::lower(plans::readPlan(plans::Source::load(file)));
    const Bytes step{program.sizes.step.count * (program.format == plans::Format::Xml ? 4 : 1)};
    const plans::SizeRange whole = plans::SizeRange::within(program.sizes.min, program.sizes.max, step);
    Bytes size = std::clamp(Bytes{16 * kKiB / step.count * step.count}, whole.min, whole.max);
    while (!program.loadsAt(size)) size.count += step.count;
    const std::uint32_t stride = program.collective == plans::Collective::SendRecv ? 1 : 0;
    for (const plans::Placement placement : program.placements) {
      const hwexec::Outcome outcome =
          hwexec::replay(program, {.size = size, .placement = placement, .parameter = stride}, {*backend},
                         {.timedSamples = 0});
      right &= !outcome.hung && outcome.wrong == 0;
    }
  }
  return right ? 0 : 1;
}
