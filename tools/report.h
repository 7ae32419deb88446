// tools/report.h: everything that is said of one plan, in no particular format.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sim/simulate.h"
#include "tools/exit_status.h"
#include "tools/scenarios.h"
#include "verify/prove.h"

namespace planverify::tools {

/// Why a file could not be examined.
struct Invalid {
  std::string message;
  std::optional<plans::Position> position;
};

/// What is known of a plan once it is read and lowered.
struct Subject {
  std::shared_ptr<const plans::Source> source;
  plans::Format format = plans::Format::Json;
  std::string_view runtime;
  plans::Collective collective = plans::Collective::Unknown;
  std::size_t ranks = 0;
};

struct Acceptance {
  std::string_view runtime;
  std::optional<std::string> refusal;  ///< A sentence that starts with the runtime's name.
};

struct TimingRow {
  Bytes asked;  ///< The timing is of the nearest size that the plan loads at.
  sim::Timing timing;
  std::size_t scenario = 0;
  std::optional<sim::Explanation> why;
};

struct ScenarioReport {
  std::vector<std::size_t> devices;  ///< By rank; empty for the default placement.
  std::string error;                 ///< Why it was not timed.
};

/// Times the plan in a scenario at one more size. Nothing if it cannot be timed there.
using Retimer = std::function<std::optional<Duration>(std::size_t scenario, Bytes size)>;

struct Prediction {
  std::string topology;
  std::size_t nodes = 0;
  std::string_view elementType;
  std::vector<TimingRow> rows;
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;   ///< The parameters that the times rest on and nobody measured.
  std::vector<std::string> filledIn;  ///< What the machine's file left open.

  std::shared_ptr<const WhatIf> whatIf;
  std::vector<ScenarioReport> scenarios;
  models::Groups groups;
  bool hasDefaultSizes = false;
  Retimer retime;  ///< Only if plans are compared.
};

struct FixReport;
struct ReplayReport;

struct PlanReport {
  std::string file;
  std::optional<Invalid> invalid;  ///< If set, nothing below is.
  Subject subject;
  std::vector<Acceptance> acceptances;  ///< For XML, which all its runtimes read.
  std::optional<verify::Proof> proof;   ///< Its findings have moved to `findings`.
  std::vector<plans::Finding> findings;
  std::optional<Prediction> prediction;
  std::shared_ptr<const ReplayReport> replay;
  std::shared_ptr<const FixReport> fix;
  std::string pictures;             ///< For the HTML page, as JSON.
  std::set<plans::Kind> tolerated;  ///< Errors of these kinds do not fail the run.

  /// The proof's, unless another error was found. None if the plan was only timed and met no fault.
  [[nodiscard]] std::optional<std::string_view> verdict() const;
  [[nodiscard]] ExitStatus exitStatus() const;
};

[[nodiscard]] std::string_view nameOf(plans::Severity severity);

[[nodiscard]] inline double inMicroseconds(Duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}
[[nodiscard]] inline double inGigabytesPerSecond(Rate rate) { return rate.bytesPerSecond / 1e9; }

/// A JSON pointer, or an XPath, to the op, block or rank that holds a site. Empty for the plan as a whole.
[[nodiscard]] std::string pointerTo(const plans::Site& site, plans::Format format);

/// Takes reports one at a time, so that a long run holds only one plan in memory.
class Reporter {
 public:
  virtual ~Reporter() = default;
  virtual void add(const PlanReport& report) = 0;
  virtual void finish() = 0;
};

}  // namespace planverify::tools
