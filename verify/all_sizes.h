// verify/all_sizes.h: covers a range of message sizes with as few runs as its arithmetic allows.
#pragma once

#include <optional>
#include <queue>
#include <set>
#include <string>
#include <vector>

#include "verify/all_schedules.h"
#include "verify/pipelines.h"

namespace planverify::verify {

/// The sizes `first + k * stride` for k from 0 to `last`.
struct Progression {
  std::int64_t first = 0;
  std::int64_t stride = 0;
  std::int64_t last = 0;
  friend auto operator<=>(const Progression&, const Progression&) = default;
};

/// Takes sizes in ascending order, so each finding carries the smallest that shows it.
class SizeWalk {
 public:
  explicit SizeWalk(Inquiry& inquiry) : inquiry_(inquiry) {}

  /// Returns false if it stopped short. Sizes below `stoppedAt` have then been checked.
  bool cover(const Window& window);

  std::vector<plans::Finding> findings;
  std::vector<Progression> loaded;
  std::vector<Progression> refused;  ///< By the runtime's loader.
  Bytes largestFaulty;               ///< Of the sizes that were run.
  bool reliedOnThreads =
      false;  ///< Some size is right only by the run per thread, which no induction extends.
  std::optional<Bytes>
      unsettledAt;  ///< The first size with a suspected fault that was too costly to confirm.
  Bytes stoppedAt;
  std::string whyStopped;

 private:
  using Pattern = std::pair<plans::Kind, std::string>;

  void checkFirstSizes(const Progression& sizes);
  void lowerMinBytes(plans::Finding& finding, Bytes good, Bytes step);
  /// Returns whether all larger sizes are right too.
  bool checkPlacement(const Layout& layout);
  void confirmPerThread(const Layout& layout, std::vector<plans::Finding>& found);
  [[nodiscard]] std::vector<plans::Finding> runAtOneSize(Bytes size, plans::Placement placement,
                                                         bool perThread);
  [[nodiscard]] bool confirmedAtSmallerSize(const Layout& layout, const std::vector<plans::Finding>& found);
  [[nodiscard]] bool isNews(const plans::Finding& finding) const;
  [[nodiscard]] bool everyThreadWorks(Bytes size) const;

  Inquiry& inquiry_;
  std::priority_queue<Progression, std::vector<Progression>, std::greater<>> open_;
  std::optional<Bytes> coveredUpTo_;
  std::size_t perThreadNodes_ = 0;
  std::set<Pattern>
      doubted_;  ///< Seen block by block, and refuted thread by thread at a size that busies all.
};

}  // namespace planverify::verify
