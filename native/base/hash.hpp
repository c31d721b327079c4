#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/compiler.hpp"

namespace ctok {

inline constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

inline uint64_t load64(const char* at) {
  uint64_t value = 0;
  std::memcpy(&value, at, sizeof value);
  return value;
}

// Folds a 128-bit product, so that every bit of the result depends on every bit of both inputs.
inline uint64_t mix(uint64_t left, uint64_t right) {
  return folded_product(left ^ 0xD6E8FEB86659FD93, right ^ kGoldenRatio);
}

// SplitMix64's. Random ids are drawn from it, so it must never change.
inline uint64_t scramble(uint64_t value) {
  value += kGoldenRatio;
  value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
  return value ^ (value >> 31);
}

inline uint64_t hash_bytes(std::string_view bytes) {
  const size_t size = bytes.size();
  const char* const data = bytes.data();
  uint64_t hash = (size + 2) * kGoldenRatio;  // Never kGoldenRatio itself, which `mix` would turn into a factor of 0.
  if (size < 8) {
    uint64_t packed = 0;
    for (const char byte : bytes) {
      packed = (packed << 8) | static_cast<uint8_t>(byte);
    }
    return mix(packed, hash);
  }
  size_t at = 0;
  for (; at + 16 < size; at += 16) {
    hash = mix(load64(data + at), load64(data + at + 8) ^ hash);
  }
  return mix(load64(data + (size < 16 ? 0 : size - 16)), load64(data + size - 8) ^ hash);
}

}  // namespace ctok
