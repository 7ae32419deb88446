// The MPI module. MPI's default handler ends the whole job on an error, so no call here checks its result.
#include <mpi.h>

#include <array>
#include <chrono>
#include <deque>
#include <exception>
#include <numeric>
#include <utility>

#include "hwexec/cluster.h"
#include "hwexec/pause.h"

namespace planverify::hwexec {
namespace {

bool isComplete(MPI_Request& request) {
  int done = 0;
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

/// MPI's own waits spin, and would take the cores from a process that is still proving or calibrating.
void await(MPI_Request& request) {
  const auto start = std::chrono::steady_clock::now();
  while (!isComplete(request)) pauseBriefly(std::chrono::steady_clock::now() - start);
}

class MpiCluster : public Cluster {
 public:
  MpiCluster() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_rank(MPI_COMM_WORLD, &self_);
    MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, self_, MPI_INFO_NULL, &node);
    int lowest = self_;
    MPI_Bcast(&lowest, 1, MPI_INT, 0, node);
    MPI_Comm_free(&node);
    nodes_.resize(size);
    MPI_Allgather(&lowest, 1, MPI_INT, nodes_.data(), 1, MPI_INT, MPI_COMM_WORLD);
  }

  // Finalising waits for the others. A process that fails alone leaves without it, and mpirun ends them.
  ~MpiCluster() override {
    if (std::uncaught_exceptions() > 0) return;
    for (Sending& sending : sendings_) await(sending.request);
    MPI_Finalize();
  }

  [[nodiscard]] std::uint32_t self() const override { return self_; }
  [[nodiscard]] std::uint32_t size() const override { return nodes_.size(); }
  [[nodiscard]] std::uint32_t nodeOf(std::uint32_t process) const override { return nodes_[process]; }

  [[nodiscard]] std::string library() const override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    const std::string version = text.data();
    return version.substr(0, version.find_first_of(",\n"));
  }

  std::vector<std::string> exchange(const std::string& own) override {
    const int length = static_cast<int>(own.size());
    std::vector<int> lengths(nodes_.size());
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD, &request);
    await(request);
    std::vector<int> starts(lengths.size());
    std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
    std::string all(starts.back() + lengths.back(), '\0');
    MPI_Iallgatherv(own.data(), length, MPI_BYTE, all.data(), lengths.data(), starts.data(), MPI_BYTE,
                    MPI_COMM_WORLD, &request);
    await(request);
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < lengths.size(); ++i) parts.push_back(all.substr(starts[i], lengths[i]));
    return parts;
  }

  void send(std::uint32_t process, std::string bytes) override {
    Sending& sending = sendings_.emplace_back(Sending{std::move(bytes)});
    MPI_Isend(sending.bytes.data(), static_cast<int>(sending.bytes.size()), MPI_BYTE,
              static_cast<int>(process), 0, MPI_COMM_WORLD, &sending.request);
  }

  // Receives are posted and not waited for: a long message moves only while its sender calls MPI too.
  [[nodiscard]] std::optional<Message> receive() override {
    while (!sendings_.empty() && isComplete(sendings_.front().request)) sendings_.pop_front();
    if (!arriving_) {
      int found = 0;
      MPI_Status status;
      MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, &status);
      if (found == 0) return std::nullopt;
      int length = 0;
      MPI_Get_count(&status, MPI_BYTE, &length);
      arriving_ = Message{static_cast<std::uint32_t>(status.MPI_SOURCE), std::string(length, '\0')};
      MPI_Irecv(arriving_->bytes.data(), length, MPI_BYTE, status.MPI_SOURCE, 0, MPI_COMM_WORLD, &arrival_);
    }
    return isComplete(arrival_) ? std::exchange(arriving_, std::nullopt) : std::nullopt;
  }

 private:
  struct Sending {
    std::string bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  int self_ = 0;
  std::vector<int> nodes_;
  std::deque<Sending> sendings_;
  std::optional<Message> arriving_;
  MPI_Request arrival_ = MPI_REQUEST_NULL;
};

}  // namespace
}  // namespace planverify::hwexec

extern "C" planverify::hwexec::Cluster* planverifyMakeCluster() { return new planverify::hwexec::MpiCluster; }
