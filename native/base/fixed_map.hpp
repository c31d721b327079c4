#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <iterator>
#include <numeric>
#include <span>
#include <vector>

#include "base/flat_map.hpp"

namespace ctok {

// A FlatMap that no longer changes, as a perfect hash table. A lookup reads one slot and takes no branch, so
// lookups overlap. Each small bucket of keys has a salt that sends them all to slots of their own.
class FixedMap {
 public:
  explicit FixedMap(const FlatMap& map) {
    std::vector<FlatMap::Slot> entries;
    std::ranges::copy_if(map.slots(), std::back_inserter(entries), [](auto slot) { return slot.value != kNone; });
    for (size_t slots = entries.size() + (entries.size() / 4) + 8; !place(entries, slots); slots += slots / 4) {
      multiplier_ = mix(multiplier_, slots) | 1;
    }
  }

  uint32_t find(uint64_t key) const {
    const uint64_t hash = key * multiplier_;
    const FlatMap::Slot& slot = slots_[slot_of(hash, salts_[hash >> bucket_shift_])];
    return slot.value | (0U - static_cast<uint32_t>(slot.key != key));
  }

 private:
  size_t slot_of(uint64_t hash, uint64_t salt) const {
    return ((((hash ^ (hash >> 32) ^ salt) * kGoldenRatio) >> 32) * slots_.size()) >> 32;
  }

  bool place(std::span<const FlatMap::Slot> entries, size_t slots) {
    const size_t buckets = std::bit_ceil((slots / 5) + 2);
    bucket_shift_ = 64 - std::countr_zero(buckets);
    slots_.assign(slots, {0, kNone});
    salts_.assign(buckets, 0);
    const auto bucket_of = [this](const FlatMap::Slot& entry) { return (entry.key * multiplier_) >> bucket_shift_; };
    std::vector<uint32_t> starts(buckets + 1);
    for (const auto& entry : entries) {
      ++starts[bucket_of(entry)];
    }
    std::vector<uint32_t> order(buckets);  // The fullest first, while there is the most room.
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](uint32_t bucket) { return starts[bucket]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<FlatMap::Slot> sorted(entries.size());
    for (const auto& entry : entries) {
      sorted[--starts[bucket_of(entry)]] = entry;
    }
    return std::ranges::all_of(order, [&](uint32_t bucket) {
      return find_salt(std::span(sorted).subspan(starts[bucket], starts[bucket + 1] - starts[bucket]), salts_[bucket]);
    });
  }

  bool find_salt(std::span<const FlatMap::Slot> bucket, uint16_t& salt) {
    const auto slot = [&](size_t index) -> auto& { return slots_[slot_of(bucket[index].key * multiplier_, salt)]; };
    for (salt = 0; salt < UINT16_MAX; ++salt) {
      size_t placed = 0;
      for (; placed < bucket.size() && slot(placed).value == kNone; ++placed) {
        slot(placed) = bucket[placed];
      }
      if (placed == bucket.size()) {
        return true;
      }
      while (placed > 0) {
        slot(--placed).value = kNone;
      }
    }
    return false;
  }

  uint64_t multiplier_ = 0xD6E8FEB86659FD93;
  int bucket_shift_ = 63;
  Buffer<uint16_t> salts_;
  Buffer<FlatMap::Slot> slots_;
};

}  // namespace ctok
