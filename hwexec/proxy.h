// hwexec/proxy.h: carries out the requests of this process's ranks, and those that arrive from others.
#pragma once

#include <unordered_map>
#include <vector>

#include "hwexec/assemble.h"
#include "hwexec/backend.h"
#include "hwexec/cluster.h"

namespace planverify::hwexec {

/// Where a rank runs, as one process sees it.
struct Seat {
  bool isOwn = true;
  std::uint32_t device = 0;
  Memory memory;  ///< Null if this process cannot reach it.
  Memory queue;   ///< A RequestQueue, for its own ranks.
};

/// In a cluster, rank r is process r, and requests for other ranks go through the cluster.
class Proxy {
 public:
  Proxy(const Image& image, const Table<Rank, Seat>& seats, Backend& backend, Cluster& cluster);

  /// Never waits. Returns whether it did something, or will without help.
  bool serve(const Run& run);

  /// After a run, in every process: completes the requests that are left.
  void settle();

 private:
  enum class Kind : std::uint64_t { Data, Signal, Flush, Flushed, Settled };
  struct Header {
    Kind kind = Kind::Data;
    Place place;
  };
  struct Client {
    Rank rank{};
    Word completed = 0;
    std::int64_t resumesAt = 0;  ///< 0 until the next request's delay is drawn.
    bool awaitsFlush = false;
  };

  bool serve(Client& client, const Run& run);
  void perform(Client& client, const Instruction& request, std::uint32_t parity);
  void complete(Client& client);
  void transfer(std::uint32_t device, Place from, Place to, Word bytes);
  void raise(std::uint32_t device, Place counter);
  void take(const Cluster::Message& message);
  void send(std::uint32_t process, Header header, Word stagedBytes = 0);
  [[nodiscard]] std::byte* pointerTo(Place place) const {
    return seats_[place.rank].memory.get() + place.offset;
  }

  const Image& image_;
  const Table<Rank, Seat>& seats_;
  Backend& backend_;
  Cluster& cluster_;
  std::vector<Client> clients_;
  std::unordered_map<const std::byte*, Word> counts_;  ///< No block posts to a counter that a proxy raises.
  Memory staging_;
  std::uint32_t settledPeers_ = 0;
};

}  // namespace planverify::hwexec
