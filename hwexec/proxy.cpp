#include "hwexec/proxy.h"

#include <algorithm>
#include <cstring>

#include "hwexec/interpreter.h"
#include "hwexec/pause.h"

namespace planverify::hwexec {
namespace {

constexpr Word kLargestPiece = 256 * kKiB;

}  // namespace

Proxy::Proxy(const Image& image, const Table<Rank, Seat>& seats, Backend& backend, Cluster& cluster)
    : image_(image), seats_(seats), backend_(backend), cluster_(cluster) {
  for (std::size_t rank = 0; rank < seats.size(); ++rank) {
    if (seats[idAt<Rank>(rank)].isOwn) clients_.push_back({idAt<Rank>(rank)});
  }
  if (cluster.size() > 1)
    staging_ = backend.allocate(seats[clients_.front().rank].device, kLargestPiece, MemoryKind::Host);
}

bool Proxy::serve(const Run& run) {
  bool active = false;
  for (Client& client : clients_) active |= serve(client, run);
  while (const std::optional<Cluster::Message> message = cluster_.receive()) {
    take(*message);
    active = true;
  }
  return active;
}

bool Proxy::serve(Client& client, const Run& run) {
  const auto& queue = *reinterpret_cast<const RequestQueue*>(seats_[client.rank].queue.get());
  bool active = false;
  while (!client.awaitsFlush) {
    const Word slot = load(&queue.slots[client.completed % RequestQueue::kSlots], Order::System);
    if (!RequestQueue::holds(slot, client.completed)) break;
    active = true;
    const std::uint32_t request = RequestQueue::instructionIn(slot);
    if (run.longestDelayNs > 0) {
      const std::int64_t now = nanosecondsNow();
      if (client.resumesAt == 0)
        client.resumesAt =
            now + delayFor(~image_.workload.seed, client.completed, request, 0, run.longestDelayNs);
      if (now < client.resumesAt) break;
    }
    perform(client, image_.instructions[request], RequestQueue::parityIn(slot));
    if (!client.awaitsFlush) complete(client);
  }
  return active;
}

void Proxy::complete(Client& client) {
  client.resumesAt = 0;
  client.awaitsFlush = false;
  store(&reinterpret_cast<RequestQueue*>(seats_[client.rank].queue.get())->completed, ++client.completed,
        Order::System);
}

void Proxy::perform(Client& client, const Instruction& request, std::uint32_t parity) {
  const std::uint32_t device = seats_[client.rank].device;
  if (request.verb == Verb::Send) {
    const Operand* const ends = &image_.operands[request.firstOperand];
    transfer(device, image_.placeOf(ends[0].start[parity]), image_.placeOf(ends[1].start[parity]),
             request.amount);
  } else if (request.verb == Verb::Signal) {
    raise(device, image_.placeOf(request.counter));
  } else if (seats_[idAt<Rank>(request.amount)].isOwn) {
    backend_.drain(device);
  } else {
    send(request.amount, {Kind::Flush});
    client.awaitsFlush = true;
  }
}

void Proxy::transfer(std::uint32_t device, Place from, Place to, Word bytes) {
  if (seats_[to.rank].isOwn)
    return backend_.copy(device, pointerTo(to), pointerTo(from), bytes, image_.hasPackets);
  for (Word done = 0; done < bytes; done += kLargestPiece) {
    const Word piece = std::min(kLargestPiece, bytes - done);
    backend_.copy(device, staging_.get(), pointerTo(from) + done, piece, image_.hasPackets);
    backend_.drain(device);
    send(indexOf(to.rank), {Kind::Data, {to.rank, to.offset + done}}, piece);
  }
}

void Proxy::raise(std::uint32_t device, Place counter) {
  if (!seats_[counter.rank].isOwn) return send(indexOf(counter.rank), {Kind::Signal, counter});
  std::byte* const start = pointerTo(counter);
  backend_.set(device, &reinterpret_cast<Counter*>(start)->posts, ++counts_[start]);
}

void Proxy::send(std::uint32_t process, Header header, Word stagedBytes) {
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof(header));
  bytes.append(reinterpret_cast<const char*>(staging_.get()), stagedBytes);
  cluster_.send(process, std::move(bytes));
}

void Proxy::take(const Cluster::Message& message) {
  Header header;
  std::memcpy(&header, message.bytes.data(), sizeof(header));
  Client& own = clients_.front();
  const std::uint32_t device = seats_[own.rank].device;
  const Word payload = message.bytes.size() - sizeof(header);
  switch (header.kind) {
    case Kind::Data:
      std::memcpy(staging_.get(), message.bytes.data() + sizeof(header), payload);
      backend_.copy(device, pointerTo(header.place), staging_.get(), payload, image_.hasPackets);
      return backend_.drain(device);
    case Kind::Signal: return raise(device, header.place);
    case Kind::Flush: backend_.drain(device); return send(message.sender, {Kind::Flushed});
    case Kind::Flushed: return complete(own);
    case Kind::Settled: ++settledPeers_;
  }
}

// A process goes on answering until each of the others has said that it will ask nothing more.
void Proxy::settle() {
  const Run undelayed;
  while (serve(undelayed) || clients_.front().awaitsFlush) pauseBriefly();
  for (std::uint32_t process = 0; process < cluster_.size(); ++process) {
    if (process != cluster_.self()) send(process, {Kind::Settled});
  }
  while (settledPeers_ + 1 < cluster_.size()) {
    if (!serve(undelayed)) pauseBriefly();
  }
  settledPeers_ = 0;
  for (const Client& client : clients_) backend_.drain(seats_[client.rank].device);
}

}  // namespace planverify::hwexec
