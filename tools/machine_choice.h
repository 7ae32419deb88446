// tools/machine_choice.h: the machine that the command line names.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "models/topology.h"

namespace planverify::tools {

inline constexpr std::string_view kDefaultTopology = "h100-ndv5";

class MachineChoice {
 public:
  /// A preset or a file. Without one, the proof knows no machine and timing takes the default.
  std::optional<std::string> topology;
  std::optional<std::size_t> nodes;
  std::optional<std::string> base;

  /// Reads the file once for all copies, since it may be a pipe. Throws std::invalid_argument.
  [[nodiscard]] const models::Machine& machine() const;
  void printWarnings() const;
  [[nodiscard]] models::Topology topologyFor(std::size_t ranks) const { return {machine(), ranks, nodes}; }

 private:
  using Loaded = std::optional<models::Machine>;
  std::shared_ptr<Loaded> loaded_ = std::make_shared<Loaded>();
};

}  // namespace planverify::tools
