// hwexec/backend.h: what replay needs of the processors that run the blocks.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "hwexec/code.h"

namespace planverify::hwexec {

using Memory = std::shared_ptr<std::byte>;
using Elapsed = std::chrono::duration<double>;

enum class MemoryKind : std::uint8_t {
  Device,
  Shareable,  ///< Device memory that other processes of the node can open.
  Host,       ///< Every device can reach it, and so can the proxy.
};

struct DeviceInfo {
  std::string name;  ///< Differs between the devices of a node.
  std::uint32_t multiprocessors = 0;
  Word memoryBytes = 0;  ///< What replay may take.
};

/// Devices count from 0. Failures throw std::runtime_error. Only one thread calls a backend.
class Backend {
 public:
  /// Does the proxies' pending work, and says whether there was any.
  using Service = std::function<bool()>;

  virtual ~Backend() = default;

  /// The host is one device, but gives any number that are asked for a thread each.
  [[nodiscard]] virtual bool isHost() const = 0;
  [[nodiscard]] virtual std::uint32_t deviceCount() const = 0;
  [[nodiscard]] virtual DeviceInfo describe(std::uint32_t device) const = 0;
  [[nodiscard]] virtual Word residentBlocks(std::uint32_t device, std::uint32_t threads) const = 0;
  /// Lets `device` load and store the memory of `peer`.
  virtual void connect(std::uint32_t device, std::uint32_t peer) = 0;

  /// Zeroed, and aligned to at least 128 bytes. It must be released before the backend.
  [[nodiscard]] virtual Memory allocate(std::uint32_t device, Word bytes, MemoryKind kind) = 0;
  [[nodiscard]] virtual std::string share(const Memory& memory) = 0;
  [[nodiscard]] virtual Memory open(std::uint32_t device, const std::string& handle, Word bytes) = 0;

  /// These two take effect in order, while blocks run, and at the latest by `drain`. A copy that is `polled`
  /// tears no aligned word.
  virtual void copy(std::uint32_t device, void* to, const void* from, Word bytes, bool polled) = 0;
  virtual void set(std::uint32_t device, Word* to, Word value) = 0;
  virtual void drain(std::uint32_t device) = 0;

  /// Returns when every block has ended or given up. `service` may be empty.
  virtual Elapsed run(std::span<const Grid> grids, const Run& run, const Service& service) = 0;
};

/// Runs blocks on at most this many threads, or on one for each grid if those are more.
[[nodiscard]] std::unique_ptr<Backend> makeHostBackend(std::uint32_t threads);

/// The cores that this process may use.
[[nodiscard]] std::uint32_t usableCores();

}  // namespace planverify::hwexec
