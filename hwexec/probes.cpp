#include "hwexec/probes.h"

#include <algorithm>
#include <array>

namespace planverify::hwexec {
namespace {

using plans::Encoding;
using plans::Protocol;

constexpr std::uint32_t kProbeThreads = 1024;
constexpr std::int64_t kRepeats = 64;
constexpr std::int64_t kLine = 256;

/// Blocks are begun in rank order. All data lies in scratch.
class Builder {
 public:
  /// With a protocol, the program is like one lowered from XML.
  explicit Builder(std::size_t ranks, std::optional<Protocol> protocol = std::nullopt) {
    const plans::ExprId zero = program_.exprs.constant(0);
    program_.ranks.assign(ranks, {{zero, zero, zero}, zero});
    program_.sizes = plans::SizeRange::within(Bytes{1}, kLargestMessage, Bytes{1});
    program_.lockstep = protocol.has_value();
    program_.protocol = protocol.value_or(Protocol::Simple);
    program_.threadsPerBlock = protocol ? 0 : kProbeThreads;
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      const auto own = idAt<Rank>(rank);
      const auto next = idAt<Rank>((rank + 1) % ranks);
      program_.counters.add({.poster = own, .waiter = next});
      if (protocol) program_.fifos.add({own, next, 0, protocol == Protocol::Simple ? 2U : 8U});
    }
  }

  /// Adds a block that does `step(i)` for each i below `count`.
  template <class Step>
  Builder& block(std::size_t rank, std::int64_t count, Step step) {
    const auto first = static_cast<std::uint32_t>(program_.primitives.size());
    for (std::int64_t i = 0; i < count; ++i) step(*this, i);
    program_.blocks.add({idAt<Rank>(rank), program_.ranks[idAt<Rank>(rank)].blockCount++, first,
                         static_cast<std::uint32_t>(program_.primitives.size()) - first});
    return *this;
  }

  plans::Operand at(std::size_t rank, std::int64_t offset, Encoding encoding = Encoding::Plain) {
    return {idAt<Rank>(rank), plans::Buffer::Scratch, encoding, false, program_.exprs.constant(offset)};
  }
  /// On the connection that starts at `sender`.
  static plans::Operand message(std::size_t sender, std::size_t peer) {
    return {.rank = idAt<Rank>(peer), .encoding = Encoding::Message, .fifo = idAt<plans::FifoId>(sender)};
  }

  void move(std::int64_t bytes, const std::vector<plans::Operand>& from, plans::Operand to,
            bool byPort = false) {
    const bool packets = from[0].encoding == Encoding::Packets || to.encoding == Encoding::Packets;
    const std::uint8_t unit = program_.lockstep || byPort ? 0 : packets ? 8 : 16;
    add({program_.makeMove(program_.exprs.constant(bytes), from, {&to, 1}, unit)}, byPort);
  }

  /// The port leads from rank 0 to rank 1.
  void add(plans::Primitive primitive, bool byPort = false) {
    if (byPort && program_.ports.empty()) program_.ports.add({idAt<Rank>(0), idAt<Rank>(1)});
    if (byPort) primitive.port = {};
    primitive.op = program_.ops.add({});
    program_.primitives.push_back(primitive);
  }

  plans::Program build() { return std::move(program_); }

 private:
  plans::Program program_;
};

void idle(Builder& /*builder*/, std::int64_t /*i*/) {}

/// Two ranks take turns: `act(builder, rank, sends, turn)`.
template <class Act>
plans::Program pingPong(std::optional<Protocol> protocol, Act act) {
  Builder builder(2, protocol);
  for (const std::size_t rank : {0, 1}) {
    builder.block(rank, kRepeats, [&](Builder& b, std::int64_t turn) {
      act(b, rank, static_cast<std::size_t>(turn % 2) == rank, turn);
    });
  }
  return builder.build();
}

/// Each block copies or adds its share one way and then back, so that all of the memory has been written.
plans::Program bulk(std::int64_t blocks, std::int64_t share, bool adds, std::size_t targetRank = 0) {
  Builder builder(targetRank + 1);
  for (std::int64_t block = 0; block < blocks; ++block) {
    builder.block(0, 2, [&](Builder& b, std::int64_t pass) {
      const plans::Operand to = b.at(targetRank, (block + blocks * (1 - pass)) * share);
      std::vector from{b.at(0, (block + blocks * pass) * share)};
      if (adds) from.push_back(to);
      b.move(share, from, to);
    });
  }
  return builder.build();
}

plans::Program smallCopies(std::size_t sourceRank, std::optional<Protocol> protocol = std::nullopt) {
  return Builder(sourceRank + 1, protocol)
      .block(0, kRepeats,
             [&](Builder& b, std::int64_t i) {
               b.move(16, {b.at(sourceRank, 2 * i * kLine)}, b.at(0, (2 * i + 1) * kLine));
             })
      .build();
}

plans::Program repeated(std::size_t ranks, const plans::Primitive& primitive, bool byPort = false) {
  return Builder(ranks)
      .block(0, kRepeats, [&](Builder& b, std::int64_t) { b.add(primitive, byPort); })
      .build();
}

void addLatencies(std::vector<Probe>& probes, bool twoDevices) {
  probes.push_back({"launch", "mscclpp.launch", Builder(1).block(0, 0, idle).build()});
  probes.push_back({"relaxed signal, sent", "mscclpp.op", repeated(1, {plans::Post{{}, true}}), kRepeats});
  probes.push_back({"block join", "block.join", repeated(1, {plans::Join{}}), kRepeats});
  probes.push_back({"16-byte copy", "memory.latency", smallCopies(0), kRepeats});
  if (twoDevices) probes.push_back({"16-byte copy from a peer", "link.latency", smallCopies(1), kRepeats});
  const auto signals = [](Builder& b, std::size_t rank, bool sends, std::int64_t) {
    sends ? b.add({plans::Post{idAt<plans::CounterId>(rank)}})
          : b.add({plans::Wait{idAt<plans::CounterId>(1 - rank)}});
  };
  probes.push_back({"signal to wait", "block.fence", pingPong({}, signals), kRepeats});
  const auto packets = [](Builder& b, std::size_t rank, bool sends, std::int64_t turn) {
    const plans::Operand slot = b.at(sends ? 1 - rank : rank, (turn + 1) * kLine, Encoding::Packets);
    sends ? b.move(8, {b.at(rank, 0)}, slot) : b.move(8, {slot}, b.at(rank, 0));
  };
  probes.push_back({"packet to poll", "", pingPong({}, packets), kRepeats});
  const auto meet = [](Builder& b, std::int64_t) { b.add({plans::Barrier{0, 2}}); };
  probes.push_back({"barrier of two blocks", "",
                    Builder(1).block(0, kRepeats, meet).block(0, kRepeats, meet).build(), kRepeats});
}

void addRates(std::vector<Probe>& probes, std::int64_t blocks, std::int64_t bytes, bool twoDevices) {
  const std::int64_t share = bytes / blocks / kLine * kLine;
  const std::int64_t alone = bytes / 4;
  const Bytes total{2 * blocks * share};
  probes.push_back({"copy by one block", "block.bandwidth", bulk(1, alone, false), 1, Bytes{2 * alone}});
  probes.push_back({"sum of two by one block", "", bulk(1, alone, true), 1, Bytes{2 * alone}});
  probes.push_back({"copy by all blocks", "memory.bandwidth", bulk(blocks, share, false), 1, total});
  probes.push_back({"sum of two by all blocks", "", bulk(blocks, share, true), 1, total});
  if (twoDevices)
    probes.push_back(
        {"copy to a peer by all blocks", "link.bandwidth", bulk(blocks, share, false, 1), 1, total});
}

void addPorts(std::vector<Probe>& probes, std::int64_t bytes) {
  const auto puts = [](std::int64_t count, std::int64_t each) {
    const auto step = [=](Builder& b, std::int64_t i) {
      i < count ? b.move(each, {b.at(0, 0)}, b.at(1, 0), true) : b.add({plans::Flush{}}, true);
    };
    return Builder(2).block(0, count + 1, step).build();
  };
  probes.push_back(
      {"flush, to the proxy and back", "proxy.latency", repeated(2, {plans::Flush{}}, true), kRepeats});
  probes.push_back({"16-byte put by the proxy", "copy_engine.latency", puts(kRepeats, 16), kRepeats});
  probes.push_back({"put by the proxy", "copy_engine.bandwidth", puts(1, bytes), 1, Bytes{bytes}});
}

void addConnections(std::vector<Probe>& probes) {
  struct Names {
    Protocol protocol;
    std::array<std::string_view, 4> words;
  };
  constexpr std::array kProtocols{
      Names{Protocol::Simple,
            {"Simple message", "msccl.simple.message", "Simple stream", "msccl.simple.in_flight"}},
      Names{Protocol::LL, {"LL message", "msccl.ll.message", "LL stream", "msccl.ll.in_flight"}},
      Names{Protocol::LL128,
            {"LL128 message", "msccl.ll128.message", "LL128 stream", "msccl.ll128.in_flight"}}};
  probes.push_back({"launch of XML", "msccl.launch", Builder(1, Protocol::Simple).block(0, 0, idle).build()});
  probes.push_back({"16-byte copy step", "msccl.step", smallCopies(0, Protocol::Simple), kRepeats});
  for (const Names& names : kProtocols) {
    const auto pass = [](std::int64_t bytes, Builder& b, std::size_t rank, bool sends) {
      sends ? b.move(bytes, {b.at(rank, 0)}, Builder::message(rank, 1 - rank))
            : b.move(bytes, {Builder::message(1 - rank, 1 - rank)}, b.at(rank, 0));
    };
    const auto small = [&](Builder& b, std::size_t rank, bool sends, std::int64_t) {
      pass(16, b, rank, sends);
    };
    probes.push_back({names.words[0], names.words[1], pingPong(names.protocol, small), kRepeats});
    const std::int64_t each = plans::XmlProfile{}.largestMessage[indexOf(names.protocol)].count;
    const std::int64_t count = std::min(kRepeats, 8 * kMiB / each);
    Builder stream(2, names.protocol);
    for (const std::size_t rank : {0, 1})
      stream.block(rank, count, [&](Builder& b, std::int64_t) { pass(each, b, rank, rank == 0); });
    probes.push_back({names.words[2], names.words[3], stream.build(), 1, Bytes{count * each}});
  }
}

}  // namespace

Bytes bulkBytes(const Backend& backend, bool brief) {
  return Bytes{(!backend.isHost() ? 256 : brief ? 4 : 64) * kMiB};
}

std::vector<Probe> makeProbes(const Backend& backend, bool twoDevices, bool brief) {
  const Word blocks =
      backend.isHost() ? backend.describe(0).multiprocessors : backend.residentBlocks(0, kProbeThreads);
  const std::int64_t bytes = bulkBytes(backend, brief).count;
  std::vector<Probe> probes;
  addLatencies(probes, twoDevices);
  addRates(probes, static_cast<std::int64_t>(std::max<Word>(blocks, 1)), bytes, twoDevices);
  addPorts(probes, bytes);
  addConnections(probes);
  return probes;
}

Measurement timeNativeCopy(Backend& backend, Bytes size, std::uint32_t samples) {
  constexpr int kCopies = 4;
  const std::array sides{backend.allocate(0, size.count, MemoryKind::Device),
                         backend.allocate(0, size.count, MemoryKind::Device)};
  const auto sample = [&] {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kCopies; ++i)
      backend.copy(0, sides[i % 2].get(), sides[1 - i % 2].get(), size.count, false);
    backend.drain(0);
    return Elapsed(std::chrono::steady_clock::now() - start) / kCopies;
  };
  sample();
  std::vector<Elapsed> times(samples);
  std::ranges::generate(times, sample);
  return summarise(std::move(times));
}

}  // namespace planverify::hwexec
