#pragma once

// What each compiler spells in its own way. Clang takes GCC's spelling, also where it stands in for Microsoft's.

#include <cstdint>

#if defined(__x86_64__) || defined(_M_X64)
#define CTOK_X86
#elif defined(__aarch64__) || defined(_M_ARM64)
#define CTOK_ARM
#endif

#if defined(__GNUC__) || defined(__clang__)

#define CTOK_NOINLINE [[gnu::noinline]]
#define CTOK_ALWAYS_INLINE [[gnu::always_inline]] inline
#define CTOK_UNROLL _Pragma("GCC unroll 16")
#define CTOK_TARGET(features) [[gnu::target(features)]]

namespace ctok {

CTOK_ALWAYS_INLINE void prefetch_to_read(const void* at) { __builtin_prefetch(at); }
CTOK_ALWAYS_INLINE void prefetch_to_write(const void* at) { __builtin_prefetch(at, 1); }

// The two halves of the 128-bit product, joined by exclusive or.
inline uint64_t folded_product(uint64_t left, uint64_t right) {
  const auto product = static_cast<__uint128_t>(left) * right;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

}  // namespace ctok

#else

#include <intrin.h>

#define CTOK_NOINLINE __declspec(noinline)
#define CTOK_ALWAYS_INLINE __forceinline
#define CTOK_UNROLL
#define CTOK_TARGET(features)

namespace ctok {

#ifdef CTOK_X86
inline void prefetch_to_read(const void* at) { _mm_prefetch(static_cast<const char*>(at), _MM_HINT_T0); }
#else
inline void prefetch_to_read(const void* at) { __prefetch(at); }
#endif
inline void prefetch_to_write(const void* at) { prefetch_to_read(at); }

inline uint64_t folded_product(uint64_t left, uint64_t right) { return (left * right) ^ __umulh(left, right); }

}  // namespace ctok

#endif
