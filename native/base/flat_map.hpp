#pragma once

#include <cstdint>

#include "base/buffer.hpp"
#include "base/hash.hpp"

namespace ctok {

inline constexpr uint32_t kNone = UINT32_MAX;

inline uint64_t pack(uint32_t high, uint32_t low) { return (uint64_t{high} << 32) | low; }

// Maps 64-bit keys to values other than kNone, by linear probing in a table at most two thirds full.
class FlatMap {
 public:
#pragma pack(push, 4)
  struct Slot {
    uint64_t key;
    uint32_t value;
  };
#pragma pack(pop)

  uint32_t find(uint64_t key) const { return slots_[probe(key)].value; }

  // Returns the key's value, which is `value` if the key is new.
  uint32_t emplace(uint64_t key, uint32_t value) {
    Slot& slot = slots_[probe(key)];
    if (slot.value != kNone) {
      return slot.value;
    }
    slot = {key, value};
    if (3 * ++size_ > 2 * slots_.size()) {
      grow();
    }
    return value;
  }

  void prefetch(uint64_t key) const { prefetch_to_read(&slots_[home(key)]); }
  bool empty() const { return size_ == 0; }
  std::span<const Slot> slots() const { return slots_; }

 private:
  static constexpr Slot kEmpty{0, kNone};

  size_t home(uint64_t key) const { return mix(key, 0) & (slots_.size() - 1); }

  size_t probe(uint64_t key) const {
    size_t at = home(key);
    while (slots_[at].key != key && slots_[at].value != kNone) {
      at = (at + 1) & (slots_.size() - 1);
    }
    return at;
  }

  CTOK_NOINLINE void grow() {
    const auto old = std::exchange(slots_, Buffer<Slot>(2 * slots_.size(), kEmpty));
    for (const Slot& slot : old) {
      if (slot.value != kNone) {
        slots_[probe(slot.key)] = slot;
      }
    }
  }

  Buffer<Slot> slots_{16, kEmpty};
  size_t size_ = 0;
};

}  // namespace ctok
