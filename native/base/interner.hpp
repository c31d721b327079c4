#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "base/buffer.hpp"
#include "base/flat_map.hpp"
#include "base/hash.hpp"

namespace ctok {

// Numbers distinct byte strings from 0, in the order in which they first come.
class Interner {
 public:
  size_t size() const { return bounds_.size() - 1; }
  size_t bytes_held() const { return bytes_.bytes_held() + bounds_.bytes_held() + slots_.bytes_held(); }

  std::string_view operator[](size_t index) const {
    return {bytes_.data() + bounds_[index], bounds_[index + 1] - bounds_[index]};
  }

  std::span<const char> bytes() const { return bytes_; }
  std::span<const size_t> ends() const { return std::span(bounds_).subspan(1); }

  static uint32_t hash_of(std::string_view text) { return static_cast<uint32_t>(hash_bytes(text)); }
  void prefetch(uint32_t hash) const { prefetch_to_read(&slots_[hash & (slots_.size() - 1)]); }

  uint32_t find(std::string_view text) const { return find(text, hash_of(text)); }
  uint32_t find(std::string_view text, uint32_t hash) const { return slots_[probe(text, hash)].index; }

  uint32_t intern(std::string_view text) { return intern(text, hash_of(text)); }
  uint32_t intern(std::string_view text, uint32_t hash) {
    Slot& slot = slots_[probe(text, hash)];
    if (slot.index != kNone) {
      return slot.index;
    }
    if (size() >= kMaxStrings) {
      throw std::length_error("The text has over 2^30 distinct words or documents. Train on a sample of it.");
    }
    const auto index = static_cast<uint32_t>(size());
    bytes_.append(text);
    bounds_.push_back(bytes_.size());
    slot = {hash, index};
    if (2 * size() > slots_.size()) {
      grow();
    }
    return index;
  }

 private:
  struct Slot {
    uint32_t hash;
    uint32_t index;
  };
  static constexpr Slot kEmpty{0, kNone};
  static constexpr size_t kMaxStrings = size_t{1} << 30;

  size_t probe(std::string_view text, uint32_t hash) const {
    const size_t mask = slots_.size() - 1;
    size_t at = hash & mask;
    while (slots_[at].index != kNone && (slots_[at].hash != hash || (*this)[slots_[at].index] != text)) {
      at = (at + 1) & mask;
    }
    return at;
  }

  CTOK_NOINLINE void grow() {
    const auto old = std::exchange(slots_, Buffer<Slot>(2 * slots_.size(), kEmpty));
    const size_t mask = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (slot.index != kNone) {
        size_t at = slot.hash & mask;
        while (slots_[at].index != kNone) {
          at = (at + 1) & mask;
        }
        slots_[at] = slot;
      }
    }
  }

  // String i is bytes_[bounds_[i], bounds_[i + 1]).
  Buffer<char> bytes_;
  Buffer<size_t> bounds_{1, 0};
  Buffer<Slot> slots_{16, kEmpty};
};

}  // namespace ctok
