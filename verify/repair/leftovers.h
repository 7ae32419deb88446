// verify/repair/leftovers.h: proposes waits for the signals that no wait takes.
#pragma once

#include <map>

#include "verify/repair/links.h"

namespace planverify::verify {

class Leftovers {
 public:
  Leftovers(const Trace& trace, const Slots& slots);

  [[nodiscard]] bool empty() const { return surpluses_.empty(); }

  /// One for each counter. The unordered conflicts show where its wait belongs.
  [[nodiscard]] std::vector<Hazard> hazards(std::span<const Conflict* const> conflicts, GapGraph& gaps,
                                            const Linker& linker) const;

 private:
  [[nodiscard]] std::map<plans::CounterId, std::vector<Reach>> deadlinesOf(
      std::span<const Conflict* const> conflicts, GapGraph& gaps) const;
  void addWaits(Edit wait, plans::CounterId counter, const std::vector<Reach>& deadlines,
                const GapGraph& gaps, const Linker& linker, Hazard& hazard) const;

  const Trace& trace_;
  const Graph& graph_;
  const plans::Program& program_;
  const Slots& slots_;
  std::map<plans::CounterId, std::int64_t> surpluses_;
};

}  // namespace planverify::verify
