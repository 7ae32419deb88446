#include "tools/comparison.h"

#include <bit>
#include <cmath>

#include "tools/workers.h"

namespace planverify::tools {
namespace {

/// Halves the ratio between a size at which `from` leads and one at which `to` does.
Bytes bisect(const Retimer& from, const Retimer& to, std::size_t scenario, Bytes low, Bytes high) {
  while (high.count - low.count > std::max<std::int64_t>(low.count / 100, 1)) {
    const double mean = std::sqrt(static_cast<double>(low.count) * static_cast<double>(high.count));
    const Bytes middle{std::clamp<std::int64_t>(std::llround(mean), low.count + 1, high.count - 1)};
    const Duration challenger = to(scenario, middle).value_or(Duration::max());
    (challenger < from(scenario, middle).value_or(Duration::max()) ? high : low) = middle;
  }
  return high;
}

}  // namespace

Bytes nominalSize(const Prediction& prediction, const TimingRow& row) {
  if (!prediction.hasDefaultSizes) return row.asked;
  return {static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(row.asked.count)))};
}

void Comparer::add(const PlanReport& report) {
  if (!report.prediction || !report.prediction->retime || plans::hasError(report.findings) ||
      report.subject.collective == plans::Collective::Unknown) {
    return;
  }
  whatIf_ = report.prediction->whatIf;
  const auto entrant = std::make_shared<Entrant>(Entrant{report.file, {}, report.prediction->retime});
  for (const TimingRow& row : report.prediction->rows) {
    const Bytes size = nominalSize(*report.prediction, row);
    const Duration time = row.timing.time;
    if (!entrant->times.try_emplace({row.scenario, size}, time).second) continue;
    Contest& contest = contests_[{report.subject.collective, report.subject.ranks, row.scenario}];
    contest.files.insert(report.file);
    auto& [lead, leader] = contest.standings[size];
    if (!leader || time < lead.time) {
      lead = {size, report.file, time, lead.file, lead.time};
      leader = entrant;
    } else if (lead.runnerUp.empty() || time < lead.runnerUpTime) {
      lead.runnerUp = report.file;
      lead.runnerUpTime = time;
    }
  }
}

std::vector<Comparison> Comparer::finish(Crossovers crossovers) const {
  std::vector<Comparison> comparisons;
  std::vector<std::function<Bytes()>> searches;
  for (const auto& [key, contest] : contests_) {
    if (contest.files.size() < 2) continue;
    const std::size_t scenario = std::get<2>(key);
    Comparison& comparison =
        comparisons.emplace_back(Comparison{std::get<0>(key), std::get<1>(key), whatIf_->nameOf(scenario)});
    const Standing* before = nullptr;
    for (const auto& entry : contest.standings) {
      const Standing* const after = &entry.second;
      comparison.leads.push_back(after->lead);
      if (crossovers == Crossovers::Find && before != nullptr && before->leader != after->leader) {
        comparison.crossovers.push_back({{}, before->lead.file, after->lead.file});
        searches.emplace_back([=] {
          const bool bothRun = before->leader->times.contains({scenario, after->lead.size}) &&
                               after->leader->times.contains({scenario, before->lead.size});
          return bothRun ? bisect(before->leader->retime, after->leader->retime, scenario, before->lead.size,
                                  after->lead.size)
                         : after->lead.size;
        });
      }
      before = after;
    }
  }
  if (searches.empty()) return comparisons;
  const std::vector<std::string> sizes =
      runOnAllCores(searches.size(), whatIf_->jobs, "crossovers",
                    [&](std::size_t index) { return std::to_string(searches[index]().count); });
  auto size = sizes.begin();
  for (Comparison& comparison : comparisons) {
    for (Comparison::Crossover& crossover : comparison.crossovers) crossover.size = {std::stoll(*size++)};
  }
  return comparisons;
}

}  // namespace planverify::tools
