// verify/repair/trials.h: tries drafts at the few sizes that have shown faults, which is far quicker than a
// proof.
#pragma once

#include <functional>

#include "verify/deadline.h"
#include "verify/prove.h"
#include "verify/repair/draft.h"
#include "verify/repair/hazards.h"

namespace planverify::verify {

/// Sites and slots are the draft's.
struct Trial {
  Draft draft;
  std::vector<plans::Finding> errors;
  std::vector<Hazard> hazards;
  std::set<plans::BlockId> racing;  ///< The blocks with an access in no order.
  std::size_t unordered = 0;        ///< How many conflicts those are.
  bool gaveUp = false;

  [[nodiscard]] bool passed() const { return errors.empty() && !gaveUp; }
};

class Trials {
 public:
  enum class Detail : bool { Verdict, Hazards };

  Trials(const Drafter& drafter, const Options& options, const Deadline& deadline)
      : drafter_(drafter), options_(options), deadline_(deadline) {}

  /// Tries the sizes of the proof's errors from now on. Returns whether any is new.
  bool learnSizes(const Proof& proof);
  void addSize(Bytes size) {
    std::erase(sizes_, size);
    sizes_.insert(sizes_.begin(), size);
  }

  /// Throws GaveUp when the time is over.
  [[nodiscard]] Trial run(const std::set<Edit>& edits, Detail detail);

  /// From scratch, for all that the options ask.
  [[nodiscard]] Proof prove(const Draft& draft) const;

  [[nodiscard]] const Drafter& drafter() const { return drafter_; }
  [[nodiscard]] const Deadline& deadline() const { return deadline_; }
  /// In primitives tried: a measure that is the same on every machine.
  [[nodiscard]] std::size_t work() const { return work_; }

 private:
  [[nodiscard]] Trial judge(Draft draft, Detail detail);

  const Drafter& drafter_;
  const Options& options_;
  const Deadline& deadline_;
  std::vector<Bytes> sizes_;
  std::size_t work_ = 0;
};

}  // namespace planverify::verify
