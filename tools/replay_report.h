// tools/replay_report.h: what a replay found, and how it and a calibration are shown.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "hwexec/replay.h"
#include "tools/exit_status.h"
#include "tools/replay_matrix.h"

namespace planverify::tools {

struct MeasuredMachine;

struct ReplayRow {
  ReplayCase what;
  hwexec::Outcome outcome;  ///< Its counts cover every placement, and its time is the first one's.
  std::optional<hwexec::Elapsed> predicted;
  std::optional<hwexec::Elapsed> bound;
  std::optional<double> busFactor;

  /// Positive if the prediction is too slow.
  [[nodiscard]] std::optional<double> errorPercent() const;
};

struct ReplayReport {
  std::string backend;
  std::string topology;
  std::optional<std::string> refused;  ///< Why nothing was run.
  std::vector<ReplayRow> rows;
  std::vector<std::string> warnings;
  std::vector<std::string> failures;    ///< Faults that no finding states.
  std::vector<std::string> impossible;  ///< Cases that were asked for and that this machine cannot run.
  bool reduces = false;
  bool isChecked = true;                 ///< If not, the collective is unknown.
  ExitStatus status = ExitStatus::Done;  ///< Unless it is Done, it overrides the proof's.
};

[[nodiscard]] std::string describeReplay(const ReplayReport& report);
void addReplay(nlohmann::ordered_json& plan, const ReplayReport& report);

[[nodiscard]] std::string measurementsAsText(const MeasuredMachine& measured);
[[nodiscard]] std::string measurementsAsJson(const MeasuredMachine& measured, std::string_view backend);

}  // namespace planverify::tools
