// The CUDA and HIP backends, each built from this file as a module of its own.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "hwexec/backend.h"
#include "hwexec/interpreter.h"

#if defined(__HIPCC__)
#define GPU(name) hip##name
#else
#define GPU(name) cuda##name
#endif
#define GPU_CALL(name, ...) check(GPU(name)(__VA_ARGS__), #name)

namespace planverify::hwexec {
namespace {

void check(GPU(Error_t) status, const char* call) {
  if (status == GPU(Success)) return;
  (void)GPU(GetLastError)();
  throw std::runtime_error(std::string(call) + " failed: " + GPU(GetErrorString)(status));
}

#if defined(__HIPCC__)

using DeviceProperties = hipDeviceProp_t;

// Ordinary allocations are coherent with other devices and the copy engines only between kernels.
hipError_t hipMallocCoherent(void** start, size_t bytes) {
  return hipExtMallocWithFlags(start, bytes, hipDeviceMallocFinegrained);
}
hipError_t hipMallocPinned(void** start, size_t bytes) {
  return hipHostMalloc(start, bytes, hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent);
}
hipError_t hipFreePinned(void* start) { return hipHostFree(start); }

// HIP's vote orders shared memory only.
PLANVERIFY_DEVICE bool joinAndVote(bool vote) {
  __syncthreads();
  return __syncthreads_or(vote) != 0;
}

#else

using DeviceProperties = cudaDeviceProp;

cudaError_t cudaMallocCoherent(void** start, size_t bytes) { return cudaMalloc(start, bytes); }
cudaError_t cudaMallocPinned(void** start, size_t bytes) {
  return cudaHostAlloc(start, bytes, cudaHostAllocPortable | cudaHostAllocMapped);
}
cudaError_t cudaFreePinned(void* start) { return cudaFreeHost(start); }

PLANVERIFY_DEVICE bool joinAndVote(bool vote) { return __syncthreads_or(vote) != 0; }

#endif

constexpr int kMostThreads = 1024;

/// Returns false if the watchdog's time passes with no progress.
PLANVERIFY_DEVICE bool complete(Lane& lane, const Instruction& instruction, const Run& run) {
  constexpr unsigned kSpinsPerLook = 256;
  if (run.longestDelayNs > 0) {
    for (const std::int64_t until = nanosecondsNow() + lane.delay(run); nanosecondsNow() < until;) {
    }
  }
  std::int64_t seen = -1;
  std::int64_t deadline = 0;
  for (unsigned spins = 1; !lane.attempt(instruction); ++spins) {
    if (spins % kSpinsPerLook != 0) continue;
    const std::int64_t now = nanosecondsNow();
    if (lane.progress() != seen) {
      seen = lane.progress();
      deadline = now + run.watchdogNs;
    } else if (now > deadline) {
      lane.giveUp();
      return false;
    }
  }
  return true;
}

// A thread that gives up does nothing more, but goes on to the next Join, where its whole block leaves.
__global__ void __launch_bounds__(kMostThreads) interpret(const Grid grid, const Run run) {
  Lane lane(grid, blockIdx.x, {threadIdx.x, 1, grid.threads}, run);
  const std::uint32_t end = lane.code().startOf(run.to);
  bool gaveUp = load(grid.hung, Order::Relaxed) != 0;
  do {
    while (lane.position() != end) {
      Instruction instruction = lane.current();
      const std::uint32_t next = lane.position() + instruction.abreast;
      if (instruction.verb == Verb::Join) {
        if (joinAndVote(gaveUp)) return;
      } else if (!gaveUp) {
        const std::uint32_t entry = threadIdx.x - instruction.thread;
        if (0 < entry && entry < instruction.abreast) {
          lane.goTo(lane.position() + entry);
          instruction = lane.current();
        }
        if (lane.takesPart(instruction)) gaveUp = !complete(lane, instruction, run);
      }
      lane.goTo(next);
    }
  } while (lane.relaunch(run));
}

class GpuBackend : public Backend {
 public:
  GpuBackend() {
    // Code that is loaded on first use can wait for running kernels, which here wait for the proxy.
    setenv("CUDA_MODULE_LOADING", "EAGER", 0);
    int count = 0;
    GPU_CALL(GetDeviceCount, &count);
    if (count == 0) throw std::runtime_error("there is no device");
    devices_.resize(count);
  }

  ~GpuBackend() override {
    for (const Device& device : devices_) {
      if (!device.values) continue;
      for (const auto stream : {device.kernels, device.copies}) (void)GPU(StreamDestroy)(stream);
      for (const auto event : {device.started, device.ended}) (void)GPU(EventDestroy)(event);
    }
  }

  bool isHost() const override { return false; }
  std::uint32_t deviceCount() const override { return devices_.size(); }

  DeviceInfo describe(std::uint32_t device) const override {
    const DeviceProperties properties = propertiesOf(device);
    char bus[32] = {};
    GPU_CALL(DeviceGetPCIBusId, bus, sizeof(bus), device);
    return {std::string(properties.name) + " at " + bus,
            static_cast<std::uint32_t>(properties.multiProcessorCount), properties.totalGlobalMem};
  }

  Word residentBlocks(std::uint32_t device, std::uint32_t threads) const override {
    if (threads > kMostThreads) return 0;
    GPU_CALL(SetDevice, device);
    int each = 0;
    GPU_CALL(OccupancyMaxActiveBlocksPerMultiprocessor, &each, interpret, threads, 0);
    return static_cast<Word>(each) * propertiesOf(device).multiProcessorCount;
  }

  void connect(std::uint32_t device, std::uint32_t peer) override {
    int possible = 0;
    GPU_CALL(DeviceCanAccessPeer, &possible, device, peer);
    if (possible == 0) {
      throw std::runtime_error("device " + std::to_string(device) + " has no peer access to device " +
                               std::to_string(peer) + "; --max-gpus 1 puts all ranks on one");
    }
    use(device);
    const auto status = GPU(DeviceEnablePeerAccess)(peer, 0);
    if (status != GPU(ErrorPeerAccessAlreadyEnabled)) check(status, "DeviceEnablePeerAccess");
    (void)GPU(GetLastError)();
  }

  Memory allocate(std::uint32_t device, Word bytes, MemoryKind kind) override {
    const Device& state = use(device);
    if (kind == MemoryKind::Host) return allocatePinned(bytes);
    void* start = nullptr;
    GPU_CALL(MallocCoherent, &start, bytes);
    Memory memory(static_cast<std::byte*>(start), [](void* owned) { (void)GPU(Free)(owned); });
    GPU_CALL(MemsetAsync, start, 0, bytes, state.copies);
    drain(device);
    return memory;
  }

  std::string share(const Memory& memory) override {
    GPU(IpcMemHandle_t) handle;
    GPU_CALL(IpcGetMemHandle, &handle, memory.get());
    return {reinterpret_cast<const char*>(&handle), sizeof(handle)};
  }

  Memory open(std::uint32_t device, const std::string& shared, Word /*bytes*/) override {
    use(device);
    GPU(IpcMemHandle_t) handle;
    std::memcpy(&handle, shared.data(), sizeof(handle));
    void* start = nullptr;
    GPU_CALL(IpcOpenMemHandle, &start, handle, GPU(IpcMemLazyEnablePeerAccess));
    return {static_cast<std::byte*>(start), [](void* opened) { (void)GPU(IpcCloseMemHandle)(opened); }};
  }

  // Like MSCCL++, this relies on the copy engines not to tear a word.
  void copy(std::uint32_t device, void* to, const void* from, Word bytes, bool /*polled*/) override {
    GPU_CALL(MemcpyAsync, to, from, bytes, GPU(MemcpyDefault), use(device).copies);
  }

  // The value is read when its turn comes, so it keeps its place until the stream is drained.
  void set(std::uint32_t device, Word* to, Word value) override {
    Device& state = use(device);
    if (state.valuesInUse == kValues) drain(device);
    Word* const place = reinterpret_cast<Word*>(state.values.get()) + state.valuesInUse++;
    *place = value;
    copy(device, to, place, sizeof(Word), true);
  }

  void drain(std::uint32_t device) override {
    Device& state = use(device);
    GPU_CALL(StreamSynchronize, state.copies);
    state.valuesInUse = 0;
  }

  // Timed launches are kernels, whose ends stand in for Stage::Close. Checked ones share a kernel, so that
  // ranks on one device drift apart as they would on several.
  Elapsed run(std::span<const Grid> grids, const Run& run, const Service& service) override {
    const bool separate = run.from == Stage::Plan && run.to == Stage::Check;
    Run kernel = run;
    if (separate) {
      kernel.to = Stage::Close;
      kernel.launches = 1;
    }
    for (const Grid& grid : grids) {
      const Device& state = use(grid.device);
      GPU_CALL(EventRecord, state.started, state.kernels);
    }
    for (; kernel.firstLaunch < run.firstLaunch + run.launches; kernel.firstLaunch += kernel.launches) {
      for (const Grid& grid : grids) launch(grid, kernel);
      if (service) service();
    }
    for (const Grid& grid : grids) {
      const Device& state = use(grid.device);
      GPU_CALL(EventRecord, state.ended, state.kernels);
    }
    float longest = 0;
    for (const Grid& grid : grids) longest = std::max(longest, millisecondsOf(grid.device, service));
    return std::chrono::duration<float, std::milli>(longest);
  }

 private:
  static constexpr std::size_t kValues = 4096;

  struct Device {
    GPU(Stream_t) kernels{};
    GPU(Stream_t) copies{};
    GPU(Event_t) started{};
    GPU(Event_t) ended{};
    Memory values;  ///< Null until the device is first used.
    std::size_t valuesInUse = 0;
  };

  static DeviceProperties propertiesOf(std::uint32_t device) {
    DeviceProperties properties;
    GPU_CALL(GetDeviceProperties, &properties, device);
    return properties;
  }

  static Memory allocatePinned(Word bytes) {
    void* start = nullptr;
    GPU_CALL(MallocPinned, &start, bytes);
    std::memset(start, 0, bytes);
    return {static_cast<std::byte*>(start), [](void* owned) { (void)GPU(FreePinned)(owned); }};
  }

  Device& use(std::uint32_t device) {
    GPU_CALL(SetDevice, device);
    Device& state = devices_.at(device);
    if (state.values) return state;
    for (auto* stream : {&state.kernels, &state.copies})
      GPU_CALL(StreamCreateWithFlags, stream, GPU(StreamNonBlocking));
    for (auto* event : {&state.started, &state.ended}) GPU_CALL(EventCreate, event);
    state.values = allocatePinned(kValues * sizeof(Word));
    return state;
  }

  // A cooperative launch fails, where an ordinary one would hang, if the blocks cannot all be resident.
  void launch(Grid grid, Run kernel) {
    void* arguments[] = {&grid, &kernel};
    GPU_CALL(LaunchCooperativeKernel, reinterpret_cast<const void*>(interpret), dim3(grid.blockCount),
             dim3(grid.threads), arguments, 0, use(grid.device).kernels);
  }

  float millisecondsOf(std::uint32_t device, const Service& service) {
    const Device& state = devices_[device];
    while (service && GPU(EventQuery)(state.ended) == GPU(ErrorNotReady)) service();
    GPU_CALL(EventSynchronize, state.ended);
    float milliseconds = 0;
    GPU_CALL(EventElapsedTime, &milliseconds, state.started, state.ended);
    return milliseconds;
  }

  std::vector<Device> devices_;
};

}  // namespace
}  // namespace planverify::hwexec

extern "C" planverify::hwexec::Backend* planverifyMakeBackend() { return new planverify::hwexec::GpuBackend; }
