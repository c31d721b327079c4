#pragma once

// 64 bytes of text in vector registers. Each question about them gives a mask with a bit for each byte.

#include <cstdint>

#include "base/compiler.hpp"

#ifdef CTOK_X86

#include <immintrin.h>

#include "base/system.hpp"

// It marks each function that uses a Window.
#define CTOK_VECTORS CTOK_TARGET("avx2,bmi,bmi2,lzcnt,popcnt")

namespace ctok {

inline bool can_use_vectors() { return has_avx2(); }

class Window {
 public:
  CTOK_VECTORS explicit Window(const char* at)
      : low_(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(at))),
        high_(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(at + 32))) {}

  CTOK_VECTORS uint64_t not_ascii() const { return mask_of(low_, high_); }

  CTOK_VECTORS uint64_t equal_to(char byte) const {
    const __m256i wanted = _mm256_set1_epi8(byte);
    return mask_of(_mm256_cmpeq_epi8(low_, wanted), _mm256_cmpeq_epi8(high_, wanted));
  }

  CTOK_VECTORS uint64_t between(char first, char last) const {
    // Moves the range to the top of the signed bytes, where one comparison finds it.
    const __m256i shift = _mm256_set1_epi8(static_cast<char>(127 - last));
    const __m256i below = _mm256_set1_epi8(static_cast<char>(126 - (last - first)));
    return mask_of(_mm256_cmpgt_epi8(_mm256_add_epi8(low_, shift), below),
                   _mm256_cmpgt_epi8(_mm256_add_epi8(high_, shift), below));
  }

 private:
  CTOK_VECTORS static uint64_t mask_of(__m256i low, __m256i high) {
    const uint64_t low_bits = static_cast<uint32_t>(_mm256_movemask_epi8(low));
    const uint64_t high_bits = static_cast<uint32_t>(_mm256_movemask_epi8(high));
    return low_bits | (high_bits << 32);
  }

  __m256i low_;
  __m256i high_;
};

}  // namespace ctok

#elif defined(CTOK_ARM)

#include <arm_neon.h>

#define CTOK_VECTORS

namespace ctok {

inline bool can_use_vectors() { return true; }

// NEON has no instruction that makes a mask. So the bytes are dealt out to four registers in turn, and one bit from
// each is shifted into every lane.
class Window {
 public:
  explicit Window(const char* at) : quarters_(vld4q_u8(reinterpret_cast<const uint8_t*>(at))) {}

  uint64_t not_ascii() const {
    return mask_of([](uint8x16_t bytes) { return bytes; });
  }

  uint64_t equal_to(char byte) const {
    const uint8x16_t wanted = vdupq_n_u8(static_cast<uint8_t>(byte));
    return mask_of([&](uint8x16_t bytes) { return vceqq_u8(bytes, wanted); });
  }

  uint64_t between(char first, char last) const {
    const uint8x16_t lowest = vdupq_n_u8(static_cast<uint8_t>(first));
    const uint8x16_t span = vdupq_n_u8(static_cast<uint8_t>(last - first));
    return mask_of([&](uint8x16_t bytes) { return vcleq_u8(vsubq_u8(bytes, lowest), span); });
  }

 private:
  // Gathers the top bit of each byte that `test` gives.
  template <class Test>
  uint64_t mask_of(Test test) const {
    const uint8x16_t first_two = vsriq_n_u8(test(quarters_.val[1]), test(quarters_.val[0]), 1);
    const uint8x16_t last_two = vsriq_n_u8(test(quarters_.val[3]), test(quarters_.val[2]), 1);
    const uint8x16_t all_four = vsriq_n_u8(last_two, first_two, 2);
    const uint8x16_t twice = vsriq_n_u8(all_four, all_four, 4);
    return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(twice), 4)), 0);
  }

  uint8x16x4_t quarters_;
};

}  // namespace ctok

#endif
