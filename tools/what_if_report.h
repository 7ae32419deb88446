// tools/what_if_report.h: what scenarios, groups and comparisons add to the reports, and the CSV report.
#pragma once

#include <memory>

#include "tools/comparison.h"
#include "tools/json_document.h"
#include "tools/report.h"

namespace planverify::tools {

/// The columns that a sweep adds to the table of times; empty without one.
class ScenarioColumns {
 public:
  explicit ScenarioColumns(const Prediction& prediction);
  [[nodiscard]] std::string heading() const;
  [[nodiscard]] std::string units() const;
  [[nodiscard]] std::string of(const TimingRow& row) const;

 private:
  const Prediction& prediction_;
  std::map<Bytes, Duration> firstTimes_;
};

/// The groups, and what the times rest on.
[[nodiscard]] std::string describeSetting(const Prediction& prediction);
[[nodiscard]] std::string describeComparisons(const std::vector<Comparison>& comparisons);

/// To standard error.
void printFailedScenarios(const std::string& file, const Prediction& prediction);

/// `plan` already has its timings.
void addSetting(Json& plan, const Prediction& prediction);
void addComparisons(Json& document, const std::vector<Comparison>& comparisons);

[[nodiscard]] std::unique_ptr<Reporter> makeCsvReporter();

}  // namespace planverify::tools
