#include "hwexec/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <set>

#include "hwexec/proxy.h"
#include "models/add_once.h"
#include "models/counted.h"

namespace planverify::hwexec {
namespace {

constexpr std::size_t kMostRanks = 4096;
constexpr std::uint32_t kFewestThreads = 64;
constexpr double kMostLaunchesPerSample = 100;  // Far fewer than fill a GPU's launch queue.

/// What all processes gave, in order.
template <class T>
std::vector<T> gather(Cluster& cluster, const std::vector<T>& own) {
  std::vector<T> all;
  for (const std::string& part :
       cluster.exchange({reinterpret_cast<const char*>(own.data()), own.size() * sizeof(T)})) {
    const std::size_t count = part.size() / sizeof(T);
    all.resize(all.size() + count);
    if (count > 0) std::memcpy(&all[all.size() - count], part.data(), part.size());
  }
  return all;
}

class Session {
 public:
  Session(const plans::Program& program, const Call& call, const Rig& rig, const Regimen& regimen)
      : program_(program), rig_(rig), backend_(rig.backend), cluster_(rig.cluster), regimen_(regimen) {
    together(cluster_, [&] {
      seatRanks();
      image_ = assemble(program, call, domains_);
      image_.workload.seed = mix(regimen.seed) + call.size.count;
      chooseThreads();
      allocate();
    });
    if (cluster_.size() > 1) openPeers();
    together(cluster_, [&] { load(); });
    describeRig();
  }

  Outcome run() && {
    check();
    if (!outcome_.hung && regimen_.timedSamples > 0) time();
    collectTallies();
    // Memory must outlive its mappings in other processes.
    for (Seat& seat : seats_) {
      if (!seat.isOwn) seat.memory.reset();
    }
    cluster_.exchange({});
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] std::uint32_t nodeOf(std::size_t rank) const {
    return cluster_.size() > 1 ? cluster_.nodeOf(rank) : 0;
  }

  void seatRanks() {
    const std::size_t ranks = program_.ranks.size();
    if (ranks > kMostRanks) throw Refusal(fmt::format("replay takes plans of at most {} ranks", kMostRanks));
    const bool several = cluster_.size() > 1;
    if (several && cluster_.size() != ranks) {
      throw Refusal(fmt::format("the plan has {0} ranks and there are {1} processes; use mpirun -np {0}",
                                ranks, cluster_.size()));
    }
    std::map<std::uint32_t, std::uint32_t> ranksOnNode;
    for (std::size_t rank = 0; rank < ranks; ++rank) ++ranksOnNode[nodeOf(rank)];
    const std::uint32_t neighbours = ranksOnNode[cluster_.nodeOf(cluster_.self())];
    const std::uint32_t devices = backend_.deviceCount();
    const std::uint32_t each = rig_.ranksPerDevice.value_or((neighbours + devices - 1) / devices);
    if (!backend_.isHost() && Word{each} * devices < neighbours) {
      throw Refusal(fmt::format("{} ranks at {} a GPU need {} GPUs, and there are {}", neighbours, each,
                                (neighbours + each - 1) / each, devices));
    }
    ranksOnNode.clear();
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      const Seat& seat =
          seats_[seats_.add({!several || rank == cluster_.self(), ranksOnNode[nodeOf(rank)]++ / each})];
      domains_.add(several && !rig_.sharesMemory ? rank : nodeOf(rank));
      if (seat.isOwn && (grids_.empty() || grids_.back().device != seat.device))
        grids_.push_back({seat.device});
    }
  }

  [[nodiscard]] bool runsOn(const Grid& grid, const BlockCode& block) const {
    const Seat& seat = seats_[idAt<Rank>(block.rank)];
    return seat.isOwn && seat.device == grid.device;
  }

  void chooseThreads() {
    for (Grid& grid : grids_) {
      grid.blockCount =
          std::ranges::count_if(image_.blocks, [&](const BlockCode& block) { return runsOn(grid, block); });
      grid.threads = program_.threadsPerBlock == 0 ? kDefaultThreads : program_.threadsPerBlock;
      const auto resident = [&] { return backend_.residentBlocks(grid.device, grid.threads); };
      while (program_.threadsPerBlock == 0 && grid.threads > kFewestThreads && resident() < grid.blockCount)
        grid.threads /= 2;
      if (resident() < grid.blockCount) {
        throw Refusal(fmt::format(
            "the plan cannot be resident: {} blocks of {} threads fall on {}, which runs {} at once",
            grid.blockCount, grid.threads, backend_.describe(grid.device).name, resident()));
      }
    }
  }

  void requireMemory() const {
    for (const Grid& grid : grids_) {
      Word needed =
          image_.instructions.size() * sizeof(Instruction) + image_.operands.size() * sizeof(Operand);
      for (std::size_t i = 0; i < seats_.size(); ++i) {
        const bool isHere = nodeOf(i) == cluster_.nodeOf(cluster_.self()) &&
                            (backend_.isHost() || seats_[idAt<Rank>(i)].device == grid.device);
        if (isHere) needed += image_.bytesOf[idAt<Rank>(i)];
      }
      const DeviceInfo device = backend_.describe(grid.device);
      if (needed <= device.memoryBytes) continue;
      throw Refusal(
          fmt::format("the ranks on {} need {} MiB, and replay may take {} MiB; give a smaller --bytes",
                      device.name, needed / kMiB, device.memoryBytes / kMiB));
    }
  }

  void allocate() {
    requireMemory();
    for (const Grid& grid : grids_) {
      for (const Grid& peer : grids_) {
        if (&peer != &grid) backend_.connect(grid.device, peer.device);
      }
    }
    const MemoryKind kind =
        cluster_.size() > 1 && rig_.sharesMemory ? MemoryKind::Shareable : MemoryKind::Device;
    for (std::size_t i = 0; i < seats_.size(); ++i) {
      Seat& seat = seats_[idAt<Rank>(i)];
      if (!seat.isOwn) continue;
      seat.memory = backend_.allocate(seat.device, image_.bytesOf[idAt<Rank>(i)], kind);
      if (image_.usesProxy)
        seat.queue = backend_.allocate(seat.device, sizeof(RequestQueue), MemoryKind::Host);
      if (kind == MemoryKind::Shareable) handle_ = backend_.share(seat.memory);
    }
  }

  void openPeers() {
    const std::vector<std::string> handles = cluster_.exchange(handle_);
    const auto own = idAt<Rank>(cluster_.self());
    together(cluster_, [&] {
      for (std::size_t i = 0; i < seats_.size(); ++i) {
        const auto peer = idAt<Rank>(i);
        if (peer != own && domains_[peer] == domains_[own])
          seats_[peer].memory = backend_.open(seats_[own].device, handles[i], image_.bytesOf[peer]);
      }
    });
  }

  // Only a proxy uses the address of memory that is out of reach, and it takes that from the image.
  void link(Address& address) const {
    const Place place = image_.placeOf(address);
    address = reinterpret_cast<Address>(seats_[place.rank].memory.get()) + place.offset;
  }

  template <class T>
  T* upload(std::uint32_t device, const std::vector<T>& items) {
    const Word bytes = items.size() * sizeof(T);
    const Memory& memory =
        uploads_.emplace_back(backend_.allocate(device, bytes + sizeof(T), MemoryKind::Device));
    if (bytes > 0) backend_.copy(device, memory.get(), items.data(), bytes, false);
    backend_.drain(device);
    return reinterpret_cast<T*>(memory.get());
  }

  template <class T>
  void download(std::uint32_t device, const T* from, std::size_t count, std::vector<T>& to) {
    to.resize(to.size() + count);
    backend_.copy(device, &to[to.size() - count], from, count * sizeof(T), false);
    backend_.drain(device);
  }

  void load() {
    std::vector<Instruction> instructions = image_.instructions;
    std::vector<Operand> operands = image_.operands;
    for (Instruction& instruction : instructions) link(instruction.counter);
    for (Operand& operand : operands)
      std::ranges::for_each(operand.start, [&](Address& start) { link(start); });
    for (Grid& grid : grids_) {
      std::vector<BlockCode> blocks;
      for (BlockCode block : image_.blocks) {
        if (!runsOn(grid, block)) continue;
        for (Address* address : {&block.input.start, &block.output.start, &block.bias.start, &block.requests})
          link(*address);
        block.queue = reinterpret_cast<RequestQueue*>(seats_[idAt<Rank>(block.rank)].queue.get());
        blocks.push_back(block);
      }
      const bool reusesCode = backend_.isHost() && &grid != grids_.data();
      grid.instructions = reusesCode ? grids_.front().instructions : upload(grid.device, instructions);
      grid.operands = reusesCode ? grids_.front().operands : upload(grid.device, operands);
      grid.blocks = upload(grid.device, blocks);
      grid.tallies = upload(grid.device, std::vector<Tally>(blocks.size()));
      grid.hung = upload(grid.device, std::vector<Word>(1));
      grid.workload = image_.workload;
    }
    if (image_.usesProxy) proxy_.emplace(image_, seats_, backend_, cluster_);
  }

  void describeRig() {
    std::string own;
    std::uint32_t hostThreads = 0;
    for (const Grid& grid : grids_) {
      const DeviceInfo device = backend_.describe(grid.device);
      hostThreads += std::clamp<std::uint32_t>(device.multiprocessors / grids_.size(), 1, grid.blockCount);
      own += device.name + '\n';
    }
    if (backend_.isHost()) {
      own =
          fmt::format("CPU, {}{}\n", counted(hostThreads, "thread"), cluster_.size() > 1 ? " a process" : "");
    }
    const std::vector<std::string> lists = cluster_.exchange(own);
    std::set<std::uint32_t> nodes;
    for (std::uint32_t process = 0; process < lists.size(); ++process) nodes.insert(cluster_.nodeOf(process));
    for (std::uint32_t process = 0; process < lists.size(); ++process) {
      const std::string& list = lists[process];
      for (std::size_t at = 0; at < list.size(); at = list.find('\n', at) + 1) {
        std::string name = list.substr(at, list.find('\n', at) - at);
        if (nodes.size() > 1) name += fmt::format(" on the node of process {}", cluster_.nodeOf(process));
        addOnce(outcome_.devices, std::move(name));
      }
    }
    outcome_.transport = transport(nodes.size());
    outcome_.threadsPerBlock = std::ranges::min(grids_, {}, &Grid::threads).threads;
  }

  [[nodiscard]] std::string transport(std::size_t nodes) const {
    if (cluster_.size() == 1) {
      return fmt::format("one process: {}{}",
                         backend_.isHost()    ? "shared memory"
                         : grids_.size() == 1 ? "device memory"
                                              : "peer access",
                         image_.usesProxy ? ", and a proxy for ports" : "");
    }
    const std::string processes = fmt::format("{} processes on {}", cluster_.size(), counted(nodes, "node"));
    if (!rig_.sharesMemory || nodes == cluster_.size())
      return fmt::format("{}: {}", processes, cluster_.library());
    return fmt::format(
        "{}: {}{}", processes, backend_.isHost() ? "shared memory" : "GPU IPC",
        image_.usesProxy ? fmt::format(", and {} for ports and between nodes", cluster_.library()) : "");
  }

  /// Returns the time of the slowest process. All end together, and so start the next run together.
  Elapsed execute(Stage from, Stage to, std::uint32_t launches, std::chrono::nanoseconds longestDelay = {}) {
    struct Ending {
      Elapsed time;
      Word hung;
    };
    if (outcome_.hung) return {};
    const Run run{
        from, to, launch_, launches, longestDelay.count(), regimen_.watchdog.count(), cluster_.size() == 1};
    const Elapsed time =
        backend_.run(grids_, run, proxy_ ? Backend::Service([&] { return proxy_->serve(run); }) : nullptr);
    if (proxy_) proxy_->settle();
    std::vector<Word> hung;
    for (const Grid& grid : grids_) download(grid.device, grid.hung, 1, hung);
    Elapsed longest{};
    for (const Ending& ending : gather<Ending>(cluster_, {{time, std::ranges::max(hung)}})) {
      longest = std::max(longest, ending.time);
      outcome_.hung |= ending.hung != 0;
    }
    return longest;
  }

  void check() {
    if (!regimen_.barrierBetweenLaunches && regimen_.checkedLaunches > 0) {
      execute(Stage::Fill, Stage::End, regimen_.checkedLaunches, regimen_.longestDelay);
      launch_ = regimen_.checkedLaunches;
    }
    for (; launch_ < regimen_.checkedLaunches; ++launch_) {
      execute(Stage::Fill, Stage::Plan, 1);
      execute(Stage::Plan, Stage::Check, 1, regimen_.longestDelay);
      execute(Stage::Check, Stage::End, 1);
    }
  }

  Elapsed sample(std::uint32_t launches) {
    const Elapsed time = execute(Stage::Plan, Stage::Check, launches);
    launch_ += launches;
    return time / launches;
  }

  void time() {
    // Two rounds of warming up, which also find how many launches fill a sample.
    std::uint32_t launches = 1;
    for (int round = 0; round < 2; ++round) {
      const double fitting = regimen_.sampleTime / std::max(sample(launches), Elapsed(1e-9));
      if (!regimen_.barrierBetweenLaunches) launches = std::clamp(fitting, 1.0, kMostLaunchesPerSample);
    }
    std::vector<Elapsed> samples(regimen_.timedSamples);
    std::ranges::generate(samples, [&] { return sample(launches); });
    if (!outcome_.hung) outcome_.time = summarise(std::move(samples));
  }

  void collectTallies() {
    std::vector<Tally> own;
    for (const Grid& grid : grids_) download(grid.device, grid.tallies, grid.blockCount, own);
    for (const Tally& tally : gather(cluster_, own)) {
      outcome_.wrong += tally.wrong;
      if (tally.wrong > 0 && (!outcome_.example || tally.example.launch < outcome_.example->launch))
        outcome_.example = tally.example;
      const std::uint32_t op = tally.stuckAfter == 0 ? kNoOp : image_.instructions[tally.stuckAfter - 1].op;
      if (op != kNoOp) outcome_.stuck.push_back(idAt<plans::OpId>(op));
    }
  }

  const plans::Program& program_;
  const Rig& rig_;
  Backend& backend_;
  Cluster& cluster_;
  const Regimen& regimen_;

  Table<Rank, Seat> seats_;
  Table<Rank, std::uint32_t> domains_;
  Image image_;
  std::string handle_;
  std::vector<Grid> grids_;
  std::vector<Memory> uploads_;
  std::optional<Proxy> proxy_;
  std::uint32_t launch_ = 0;
  Outcome outcome_;
};

}  // namespace

Measurement summarise(std::vector<Elapsed> samples) {
  std::ranges::sort(samples);
  const std::size_t last = samples.size() - 1;
  const Elapsed median = (samples[last / 2] + samples[last - last / 2]) / 2;
  return {median, median > Elapsed{} ? (samples[last - last / 4] - samples[last / 4]) / median : 0};
}

Outcome replay(const plans::Program& program, const Call& call, const Rig& rig, const Regimen& regimen) {
  return Session(program, call, rig, regimen).run();
}

std::string describeValue(Word bits, Element element) {
  const ElementTraits traits = traitsOf(element);
  const int spare = 64 - 8 * traits.bytes;
  std::string text = fmt::to_string(bits);
  if (traits.precision > 0) {
    const double value = decodeFloat(bits, element);
    text = std::isnan(value) ? "NaN" : fmt::format("{:.{}g}", value, traits.bytes == 8 ? 17 : 9);
  } else if (traits.isSigned) {
    text = fmt::to_string(static_cast<std::int64_t>(bits << spare) >> spare);
  }
  return bits == ~Word{0} >> spare ? text + " (the poison)" : text;
}

}  // namespace planverify::hwexec
