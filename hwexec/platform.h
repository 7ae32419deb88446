// hwexec/platform.h: atomics, packet accesses and a clock. All else in the interpreter is one source for
// the host, CUDA and HIP.
#pragma once

#include <chrono>
#include <cstdint>

#if defined(__HIPCC__)
#include <hip/hip_runtime.h>
#endif

#if defined(__CUDACC__) || defined(__HIPCC__)
#define PLANVERIFY_DEVICE __device__ inline __attribute__((always_inline))
#define PLANVERIFY_DEVICE_CALL __device__ inline __attribute__((noinline))
#else
#define PLANVERIFY_DEVICE inline
#define PLANVERIFY_DEVICE_CALL inline
#endif

namespace planverify::hwexec {

using Word = std::uint64_t;

struct alignas(16) Vector {
  Word low;
  Word high;
};

/// To whom a store releases earlier accesses, or from whom a load acquires them.
enum class Order : std::uint8_t { Relaxed, Device, System };

#if defined(__HIPCC__)

PLANVERIFY_DEVICE Word load(const Word* from, Order order) {
  if (order == Order::Relaxed) return __hip_atomic_load(from, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
  if (order == Order::Device) return __hip_atomic_load(from, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT);
  return __hip_atomic_load(from, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM);
}

PLANVERIFY_DEVICE void store(Word* to, Word value, Order order) {
  if (order == Order::Relaxed)
    return __hip_atomic_store(to, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
  __hip_atomic_store(to, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

PLANVERIFY_DEVICE Word fetchAdd(Word* to, Word value, Order order) {
  if (order == Order::Relaxed)
    return __hip_atomic_fetch_add(to, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
  if (order == Order::Device)
    return __hip_atomic_fetch_add(to, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
  return __hip_atomic_fetch_add(to, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

/// The real-time counter ticks at 100 MHz.
PLANVERIFY_DEVICE std::int64_t nanosecondsNow() { return __builtin_amdgcn_s_memrealtime() * 10; }

#elif defined(__CUDACC__)

PLANVERIFY_DEVICE Word load(const Word* from, Order order) {
  Word value;
  if (order == Order::Relaxed) {
    asm volatile("ld.relaxed.sys.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
  } else if (order == Order::Device) {
    asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
  } else {
    asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
  }
  return value;
}

PLANVERIFY_DEVICE void store(Word* to, Word value, Order order) {
  if (order == Order::Relaxed) {
    asm volatile("st.relaxed.sys.u64 [%0], %1;" : : "l"(to), "l"(value) : "memory");
  } else {
    asm volatile("st.release.sys.u64 [%0], %1;" : : "l"(to), "l"(value) : "memory");
  }
}

PLANVERIFY_DEVICE Word fetchAdd(Word* to, Word value, Order order) {
  Word old;
  if (order == Order::Relaxed) {
    asm volatile("atom.relaxed.sys.add.u64 %0, [%1], %2;" : "=l"(old) : "l"(to), "l"(value) : "memory");
  } else if (order == Order::Device) {
    asm volatile("atom.release.gpu.add.u64 %0, [%1], %2;" : "=l"(old) : "l"(to), "l"(value) : "memory");
  } else {
    asm volatile("atom.release.sys.add.u64 %0, [%1], %2;" : "=l"(old) : "l"(to), "l"(value) : "memory");
  }
  return old;
}

PLANVERIFY_DEVICE std::int64_t nanosecondsNow() {
  std::int64_t time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

#else

// The host orders everything. Proofs rely on relaxed signals to show that a peer's earlier launch has ended,
// which holds on GPUs and not in C++.
inline Word load(const Word* from, Order /*order*/) { return __atomic_load_n(from, __ATOMIC_ACQUIRE); }
inline void store(Word* to, Word value, Order /*order*/) { __atomic_store_n(to, value, __ATOMIC_RELEASE); }
inline Word fetchAdd(Word* to, Word value, Order /*order*/) {
  return __atomic_fetch_add(to, value, __ATOMIC_ACQ_REL);
}

inline std::int64_t nanosecondsNow() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

#endif

// A packet is two words, each with a flag of its own, so only the words need be atomic.
#if defined(__CUDACC__) && !defined(__HIPCC__)

PLANVERIFY_DEVICE Vector loadPacket(const Word* from) {
  Vector packet;
  asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];"
               : "=l"(packet.low), "=l"(packet.high)
               : "l"(from)
               : "memory");
  return packet;
}

PLANVERIFY_DEVICE void storePacket(Word* to, Vector packet) {
  asm volatile("st.volatile.v2.u64 [%0], {%1, %2};"
               :
               : "l"(to), "l"(packet.low), "l"(packet.high)
               : "memory");
}

#else

PLANVERIFY_DEVICE Vector loadPacket(const Word* from) {
  return {load(from, Order::Relaxed), load(from + 1, Order::Relaxed)};
}

PLANVERIFY_DEVICE void storePacket(Word* to, Vector packet) {
  store(to, packet.low, Order::Relaxed);
  store(to + 1, packet.high, Order::Relaxed);
}

#endif

}  // namespace planverify::hwexec
