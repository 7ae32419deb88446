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
    Bytes size = plans::SizeRange::within(std::max(program.sizes.min, Bytes{16 * kKiB}), kLargestMessage,
                                          program.sizes.step)
                     .min;
    size = std::min(size, program.sizes.max);
    while (!program.loadsAt(size)) size.count += program.sizes.step.count;
    for (const plans::Placement placement : program.placements) {
      const hwexec::Outcome outcome =
          hwexec::replay(program, {.size = size, .placement = placement}, {*backend}, {.timedSamples = 1});
      right &= !outcome.hung && outcome.wrong == 0;
    }
  }
  return right ? 0 : 1;
}
