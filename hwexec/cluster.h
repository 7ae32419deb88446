// hwexec/cluster.h: the processes of a replay under mpirun, and messages between them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace planverify::hwexec {

/// Processes count from 0. Only one thread calls a cluster.
class Cluster {
 public:
  struct Message {
    std::uint32_t sender = 0;
    std::string bytes;
  };

  virtual ~Cluster() = default;

  [[nodiscard]] virtual std::uint32_t self() const = 0;
  [[nodiscard]] virtual std::uint32_t size() const = 0;
  /// The lowest process that can share memory with this one.
  [[nodiscard]] virtual std::uint32_t nodeOf(std::uint32_t process) const = 0;
  [[nodiscard]] virtual std::string library() const = 0;

  /// Every process calls it, and gets what each gave.
  virtual std::vector<std::string> exchange(const std::string& own) = 0;

  /// Neither waits. Messages from one process to another arrive in order.
  virtual void send(std::uint32_t process, std::string bytes) = 0;
  [[nodiscard]] virtual std::optional<Message> receive() = 0;
};

}  // namespace planverify::hwexec
