#pragma once

#include <cstdint>

#include "base/flat_map.hpp"
#include "base/hash.hpp"

namespace ctok {

// Decides whether a merge is skipped from the seed, its step and the byte that it starts at, and nothing else. So the
// order in which an engine meets the occurrences does not matter. encoding/codec.py is its twin.
struct Dropout {
  uint64_t seed;
  uint64_t threshold;  // The probability times 2^32.

  bool skips(uint32_t step, uint32_t position) const {
    return scramble(scramble(seed) ^ pack(step, position)) >> 32 < threshold;
  }
};

}  // namespace ctok
