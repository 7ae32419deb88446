// hwexec/modules.h: loads the GPU backends and MPI on demand, so that the program starts without them.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string_view>

#include "hwexec/backend.h"
#include "hwexec/cluster.h"

namespace planverify::hwexec {

/// A plan or a request that this machine cannot run. In a cluster, every process throws it together.
class Refusal : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// `cuda` or `hip`. Throws Refusal if the module, its libraries or a device is missing.
[[nodiscard]] std::unique_ptr<Backend> loadGpuBackend(std::string_view name);

[[nodiscard]] bool startedByMpirun();

/// Throws Refusal if the module or its libraries are missing.
[[nodiscard]] std::unique_ptr<Cluster> joinMpiCluster();

/// This process alone.
[[nodiscard]] Cluster& soloCluster();

/// Every process calls it. If `step` throws in any, all throw a Refusal with the first such message.
void together(Cluster& cluster, const std::function<void()>& step);

}  // namespace planverify::hwexec
