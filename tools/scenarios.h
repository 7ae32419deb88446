// tools/scenarios.h: the what-if options, and the machine and placement that each combination of them means.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/mapping.h"
#include "tools/machine_choice.h"

namespace planverify::tools {

/// Rearranges the devices that the ranks would have by default.
using Placer = std::function<void(const models::Topology&, std::vector<std::size_t>& devices)>;

struct Scenario {
  models::Machine machine;
  std::optional<std::size_t> nodes;
  std::vector<models::Change> changes;
  std::map<std::size_t, Duration> delays;  ///< By rank.
  Placer place;
};

/// A scenario, ready to be timed. Ranks are counted through the groups, one group after another.
struct Setting {
  models::Topology topology;
  Table<Rank, Duration> delays;
  std::vector<std::size_t> devices;  ///< By rank as the user counts them; empty for the default placement.
};

/// Each option is an axis, and the scenarios are all combinations of their values, the last axis varying
/// fastest. All functions throw std::invalid_argument.
class WhatIf {
 public:
  void addSet(std::string_view typed);
  void addFail(std::string_view typed);
  void addSlow(std::string_view typed);
  void addDelay(std::string_view typed);
  void addPlacement(std::string_view typed);

  /// Refuses values that the machine cannot take, and parameters that no scenario would use.
  void check(const MachineChoice& choice) const;

  [[nodiscard]] bool hasScenarios() const { return !axes_.empty(); }
  [[nodiscard]] std::size_t count() const;
  [[nodiscard]] std::vector<std::string> axisNames() const;
  [[nodiscard]] std::vector<std::string> valuesOf(std::size_t scenario) const;
  /// `nic.bandwidth=25GB/s fail=nic0`
  [[nodiscard]] std::string nameOf(std::size_t scenario) const;

  /// Empty without a mapping. The plan must have as many ranks as a group.
  [[nodiscard]] models::Groups groupsFor(std::size_t ranks) const;
  [[nodiscard]] Setting settingOf(std::size_t index, const MachineChoice& choice, std::size_t ranks) const;

  std::optional<models::Mapping> mapping;
  std::optional<models::Parallelism> group;
  std::optional<std::size_t> jobs;

 private:
  using Apply = std::function<void(Scenario&, const std::string& value)>;
  struct Axis {
    std::string name;
    std::vector<std::string> values;
    Apply apply;
  };

  void addAxis(Axis axis);
  void checkCount() const;
  [[nodiscard]] Scenario scenarioAt(std::size_t index, const MachineChoice& choice) const;

  std::vector<Axis> axes_;
};

}  // namespace planverify::tools
