// tools/comparison.h: which of several plans is the fastest at each size, and where the lead changes.
#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "tools/report.h"

namespace planverify::tools {

/// Among the plans of one collective and rank count, in one scenario.
struct Comparison {
  struct Lead {
    Bytes size;
    std::string file;
    Duration time{};
    std::string runnerUp;  ///< Empty if no other plan was timed at this size.
    Duration runnerUpTime{};
  };
  struct Crossover {
    Bytes size;  ///< Within 1% above where `to` overtakes; or the first size at which only one of them runs.
    std::string from;
    std::string to;
  };

  plans::Collective collective{};
  std::size_t ranks = 0;
  std::string scenario;
  std::vector<Lead> leads;  ///< By size.
  std::vector<Crossover> crossovers;
};

/// Keeps the program of a plan only while that leads somewhere.
class Comparer {
 public:
  /// Faulty plans do not compete.
  void add(const PlanReport& report);
  enum class Crossovers : bool { Skip, Find };
  /// A crossover is found by timing the two plans at sizes in between.
  [[nodiscard]] std::vector<Comparison> finish(Crossovers crossovers = Crossovers::Find) const;

 private:
  struct Entrant {
    std::string file;
    std::map<std::pair<std::size_t, Bytes>, Duration> times;  ///< By scenario and size.
    Retimer retime;
  };
  struct Standing {
    Comparison::Lead lead;
    std::shared_ptr<const Entrant> leader;
  };
  struct Contest {
    std::map<Bytes, Standing> standings;
    std::set<std::string> files;
  };

  std::map<std::tuple<plans::Collective, std::size_t, std::size_t>, Contest> contests_;  ///< Ranks, scenario.
  std::shared_ptr<const WhatIf> whatIf_;
};

/// The size under which a row is compared. Plans round the default sizes down in different ways.
[[nodiscard]] Bytes nominalSize(const Prediction& prediction, const TimingRow& row);

}  // namespace planverify::tools
