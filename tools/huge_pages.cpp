// Asks Linux for huge pages once a run needs much memory. Faulting it in 4 KiB at a time is a quarter of a
// large proof.
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace {

constexpr std::size_t kPage = 4096;
constexpr int kHugePage = 2 << 20;

void advise(char* begin, std::size_t size) {
  const std::size_t intoPage = reinterpret_cast<std::uintptr_t>(begin) % kPage;
  madvise(begin - intoPage, size + intoPage, MADV_HUGEPAGE);
}

// The heap then grows by whole huge pages. Its first stretch, which is all that a small run needs, stays as
// it is.
char* prepareHeap() {
  mallopt(M_TOP_PAD, 2 * kHugePage);
  mallopt(M_MMAP_THRESHOLD, kHugePage);
  mallopt(M_MXFAST, 0);
  return static_cast<char*>(sbrk(0)) + std::ptrdiff_t{3} * kHugePage;
}

void* advised(void* block, std::size_t size) {
  static char* const kLargeHeap = prepareHeap();
  static std::atomic<char*> knownTop = kLargeHeap;
  if (block == nullptr) throw std::bad_alloc();
  if (size >= kHugePage) advise(static_cast<char*>(block), size);
  char* const top = static_cast<char*>(sbrk(0));
  if (top > kLargeHeap && top != knownTop.load(std::memory_order_relaxed))
    advise(kLargeHeap, (knownTop = top) - kLargeHeap);
  return block;
}

}  // namespace

void* operator new(std::size_t size) { return advised(std::malloc(size), size); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return advised(memalign(static_cast<std::size_t>(alignment), size), size);
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t) noexcept { std::free(block); }
void operator delete(void* block, std::align_val_t) noexcept { std::free(block); }
void operator delete(void* block, std::size_t, std::align_val_t) noexcept { std::free(block); }
