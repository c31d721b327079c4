#pragma once

// The memory behind a Buffer. A large block is mapped in whole huge pages: faulting it in is then many times cheaper,
// lookups in it miss the TLB less, and it grows without a copy.

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace ctok {

inline constexpr size_t kHugePage = size_t{2} << 20;

struct Block {
  void* start = nullptr;
  size_t bytes = 0;
};

inline Block reallocated(Block block, size_t bytes) {
  void* const start = std::realloc(block.start, bytes);
  if (start == nullptr) {
    throw std::bad_alloc();
  }
  return {start, bytes};
}

// The sanitizers see only what malloc gives.
#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

inline bool is_mapped(size_t bytes) { return bytes >= kHugePage / 2; }

inline void release(Block block) {
  if (is_mapped(block.bytes)) {
    munmap(block.start, block.bytes);
  } else {
    std::free(block.start);
  }
}

inline Block grown(Block block, size_t bytes) {
  if (!is_mapped(bytes)) {
    return reallocated(block, bytes);
  }
  bytes = (bytes + kHugePage - 1) / kHugePage * kHugePage;
  void* const start = is_mapped(block.bytes)
                          ? mremap(block.start, block.bytes, bytes, MREMAP_MAYMOVE)
                          : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    throw std::bad_alloc();
  }
  madvise(start, bytes, MADV_HUGEPAGE);
  if (block.start != nullptr && !is_mapped(block.bytes)) {
    std::memcpy(start, block.start, block.bytes);
    release(block);
  }
  return {start, bytes};
}

#else

inline void release(Block block) { std::free(block.start); }
inline Block grown(Block block, size_t bytes) { return reallocated(block, bytes); }

#endif

}  // namespace ctok
