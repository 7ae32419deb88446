// The GPU backend's own source, kernel included, over a stand-in for the CUDA runtime: a stream is a thread,
// and a GPU thread a fibre. It tests the backend's logic. It says nothing of PTX, GPU memory order or speed.
#include <fcntl.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "hwexec/backend.h"
#include "hwexec/interpreter.h"
#include "hwexec/pause.h"

namespace {

using planverify::hwexec::Grid;
using planverify::hwexec::pauseBriefly;
using planverify::hwexec::Run;

constexpr int kMultiprocessors = 4;
constexpr int kThreadsPerMultiprocessor = 1024;

enum cudaError_t { cudaSuccess, cudaErrorNotReady, cudaErrorPeerAccessAlreadyEnabled, cudaErrorInvalid };
enum {
  cudaHostAllocPortable,
  cudaHostAllocMapped,
  cudaIpcMemLazyEnablePeerAccess,
  cudaMemcpyDefault,
  cudaStreamNonBlocking
};

struct dim3 {
  unsigned x = 0;
  explicit dim3(unsigned value = 0) : x(value) {}
};

struct cudaDeviceProp {
  const char* name = "Fake GPU";
  int multiProcessorCount = kMultiprocessors;
  std::size_t totalGlobalMem = std::size_t{4} << 30;
};

struct cudaIpcMemHandle_t {
  pid_t process;
  int file;
  std::size_t bytes;
};

int currentDevice = 0;
std::map<void*, cudaIpcMemHandle_t> mappings;

class Stream {
 public:
  const int device = currentDevice;
  std::atomic<int> pending = 0;

  cudaError_t add(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    ++pending;
    tasks_.push_back(std::move(task));
    changed_.notify_one();
    return device == currentDevice ? cudaSuccess : cudaErrorInvalid;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> tasks_;
  std::jthread thread_{[this](const std::stop_token& stop) {
    for (std::unique_lock lock(mutex_); changed_.wait(lock, stop, [this] { return !tasks_.empty(); });
         --pending) {
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      lock.lock();
    }
  }};
};

using cudaStream_t = Stream*;
using cudaEvent_t = std::atomic<std::int64_t>*;  // When it was reached; 0 until then.

/// Runs the threads of a kernel in turn, each until it joins or looks at the clock.
class Kernel {
 public:
  static inline thread_local Kernel* running = nullptr;
  dim3 block;
  dim3 thread;

  Kernel(std::function<void()> body, unsigned blocks, unsigned threads)
      : body_(std::move(body)),
        threads_(threads),
        fibres_(std::size_t{blocks} * threads),
        meetings_(blocks),
        stacks_(new char[fibres_.size() * kStackBytes]) {
    for (std::size_t i = 0; i < fibres_.size(); ++i) prepare(fibres_[i].context, &stacks_[i * kStackBytes]);
  }

  void run() {
    running = this;
    // Thread 0 goes first, so it overtakes the others wherever no Join holds it back.
    for (left_ = fibres_.size(); left_ > 0; pauseBriefly()) {
      for (std::size_t i = 0; i < fibres_.size(); ++i) resume(i);
    }
  }

  void yield() { swapcontext(&current_->context, &scheduler_); }

  bool join(bool vote) {
    Meeting& meeting = meetings_[block.x];
    current_->needsRounds = meeting.rounds + 1;
    meeting.votes |= vote;
    if (++meeting.arrived == threads_) meeting = {meeting.rounds + 1, 0, false, meeting.votes};
    yield();
    return meeting.result;
  }

 private:
  static constexpr std::size_t kStackBytes = 16'384;
  struct Fibre {
    ucontext_t context{};
    unsigned needsRounds = 0;
  };
  struct Meeting {
    unsigned rounds = 0;
    unsigned arrived = 0;
    bool votes = false;
    bool result = false;
  };

  void prepare(ucontext_t& context, char* stack) {
    getcontext(&context);
    context.uc_stack = {.ss_sp = stack, .ss_size = kStackBytes};
    context.uc_link = &scheduler_;
    makecontext(&context, enter, 0);
  }

  static void enter() {
    running->body_();
    running->current_->needsRounds = ~0U;
    --running->left_;
  }

  void resume(std::size_t i) {
    current_ = &fibres_[i];
    block.x = i / threads_;
    thread.x = i % threads_;
    if (current_->needsRounds <= meetings_[block.x].rounds) swapcontext(&scheduler_, &current_->context);
  }

  std::function<void()> body_;
  unsigned threads_;
  std::vector<Fibre> fibres_;
  std::vector<Meeting> meetings_;
  std::unique_ptr<char[]> stacks_;
  ucontext_t scheduler_{};
  Fibre* current_ = nullptr;
  std::size_t left_ = 0;
};

template <class T, class Value>
cudaError_t give(T* to, Value value) {
  *to = value;
  return cudaSuccess;
}

template <class T>
cudaError_t destroy(T* object) {
  delete object;
  return cudaSuccess;
}

template <class Condition>
cudaError_t await(Condition holds) {
  while (!holds()) pauseBriefly();
  return cudaSuccess;
}

cudaError_t mapFile(void** start, int file, std::size_t bytes) {
  *start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  mappings[*start] = {getpid(), file, bytes};
  return *start == MAP_FAILED ? cudaErrorInvalid : cudaSuccess;
}

cudaError_t cudaMalloc(void** start, std::size_t bytes) {
  const int file = memfd_create("fake-gpu", 0);
  if (ftruncate(file, static_cast<off_t>(bytes)) != 0 || mapFile(start, file, bytes) != cudaSuccess)
    return cudaErrorInvalid;
  std::memset(*start, 0x5A, bytes);
  return cudaSuccess;
}

cudaError_t cudaFree(void* start) {
  munmap(start, mappings.at(start).bytes);
  close(mappings.extract(start).mapped().file);
  return cudaSuccess;
}

cudaError_t cudaIpcOpenMemHandle(void** start, cudaIpcMemHandle_t handle, int /*flags*/) {
  const std::string path = "/proc/" + std::to_string(handle.process) + "/fd/" + std::to_string(handle.file);
  return mapFile(start, open(path.c_str(), O_RDWR), handle.bytes);
}

cudaError_t cudaGetDeviceCount(int* count) {
  const char* const chosen = std::getenv("FAKE_GPUS");
  return give(count, chosen == nullptr ? 1 : std::stoi(chosen));
}

cudaError_t cudaDeviceGetPCIBusId(char* text, std::size_t room, unsigned device) {
  std::snprintf(text, room, "bus %u", device);
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = 0;
  return stream->add([=] { *event = planverify::hwexec::nanosecondsNow(); });
}

using KernelFunction = void (*)(Grid, Run);

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, KernelFunction /*kernel*/,
                                                          unsigned threads, int /*shared*/) {
  return give(blocks, kThreadsPerMultiprocessor / threads);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 blocks, dim3 threads, void** arguments,
                                        int /*shared*/, cudaStream_t stream) {
  if (blocks.x > kThreadsPerMultiprocessor / threads.x * kMultiprocessors) return cudaErrorInvalid;
  const auto body = [kernel, grid = *static_cast<Grid*>(arguments[0]),
                     run = *static_cast<Run*>(arguments[1])] {
    reinterpret_cast<KernelFunction>(const_cast<void*>(kernel))(grid, run);
  };
  return stream->add([=] { Kernel(body, blocks.x, threads.x).run(); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, int /*kind*/,
                            cudaStream_t stream) {
  return stream->add([=] { std::memmove(to, from, bytes); });
}
cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  return stream->add([=] { std::memset(to, value, bytes); });
}
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t /*error*/) { return "the stand-in refuses"; }
cudaError_t cudaSetDevice(unsigned device) { return give(&currentDevice, device); }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* to, unsigned /*device*/) {
  return give(to, cudaDeviceProp{});
}
cudaError_t cudaDeviceCanAccessPeer(int* can, unsigned device, unsigned peer) {
  return give(can, device != peer);
}
cudaError_t cudaDeviceEnablePeerAccess(unsigned /*peer*/, int /*flags*/) {
  return cudaErrorPeerAccessAlreadyEnabled;
}
cudaError_t cudaHostAlloc(void** start, std::size_t bytes, int /*flags*/) { return cudaMalloc(start, bytes); }
cudaError_t cudaFreeHost(void* start) { return cudaFree(start); }
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* to, void* start) { return give(to, mappings.at(start)); }
cudaError_t cudaIpcCloseMemHandle(void* start) { return cudaFree(start); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* to, int /*flags*/) { return give(to, new Stream); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy(stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return await([=] { return stream->pending == 0; });
}
cudaError_t cudaEventCreate(cudaEvent_t* to) { return give(to, new std::atomic<std::int64_t>); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return await([=] { return *event != 0; });
}
cudaError_t cudaEventQuery(cudaEvent_t event) {
  pauseBriefly();
  return *event != 0 ? cudaSuccess : cudaErrorNotReady;
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t from, cudaEvent_t to) {
  return give(milliseconds, static_cast<float>(*to - *from) / 1e6F);
}

std::int64_t yieldAndTellTime() {
  Kernel::running->yield();
  return planverify::hwexec::nanosecondsNow();
}

}  // namespace

#define __global__
#define __launch_bounds__(threads)
#define __syncthreads_or(vote) (Kernel::running->join(vote) ? 1 : 0)
#define blockIdx Kernel::running->block
#define threadIdx Kernel::running->thread
#define nanosecondsNow yieldAndTellTime

#include "hwexec/gpu_backend.cu"  // NOLINT(bugprone-suspicious-include)
