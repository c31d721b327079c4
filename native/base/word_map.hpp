#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "base/buffer.hpp"
#include "base/hash.hpp"

namespace ctok {

static_assert(std::endian::native == std::endian::little);

// A short word's bytes with its length in the last byte, or a long word's hash and length.
struct WordKey {
  static constexpr size_t kMaxShort = 15;
  static constexpr uint64_t kLong = uint64_t{1} << 63;

  uint64_t low;
  uint64_t high;

  // Reads 16 bytes at the word's start, whatever its length: the text must be padded.
  static WordKey of(std::string_view word) {
    static constexpr auto kMasks = [] {
      std::array<std::array<uint64_t, 2>, kMaxShort + 1> masks{};
      for (size_t length = 0; length <= kMaxShort; ++length) {
        for (size_t byte = 0; byte < length; ++byte) {
          masks[length][byte / 8] |= uint64_t{0xFF} << (8 * (byte % 8));
        }
      }
      return masks;
    }();
    if (word.size() > kMaxShort) [[unlikely]] {
      return {hash_bytes(word), kLong | word.size()};
    }
    const auto& mask = kMasks[word.size()];
    return {load64(word.data()) & mask[0], (load64(word.data() + 8) & mask[1]) | (word.size() << 56)};
  }

  bool equals(WordKey other) const { return ((low ^ other.low) | (high ^ other.high)) == 0; }
  uint64_t hash() const { return mix(low, high); }
  bool is_long() const { return (high & kLong) != 0; }
};

// The table that every word of the input is looked up in. A short word is its own key, so a hit
// reads one slot and nothing else.
template <class Value>
class WordMap {
 public:
  // A long word's slot also holds, from bit 31 of key.high, one more than where its bytes are in
  // long_words_. So only a short word's key ever equals its slot's.
  struct Slot {
    WordKey key;
    Value value;
    bool empty() const { return key.high == 0; }
  };

  size_t size() const { return size_; }
  size_t bytes_held() const { return slots_.bytes_held() + long_words_.bytes_held(); }
  // How much more the next `fill` may need for a moment, as the table grows.
  size_t bytes_to_grow() const { return 2 * (size_ + 1) > slots_.size() ? next_capacity() * sizeof(Slot) : 0; }
  std::span<const Slot> slots() const { return slots_; }
  void prefetch(uint64_t hash) const { prefetch_to_read(&slots_[hash & mask_]); }

  // The word's slot, or the empty one that `fill` should be given.
  Slot& find(std::string_view word, WordKey key, uint64_t hash) {
    for (size_t at = hash & mask_;; at = (at + 1) & mask_) {
      Slot& slot = slots_[at];
      if (key.is_long()) [[unlikely]] {
        if (slot.key.low == key.low && slot.key.is_long() && word_in(slot) == word) {
          return slot;
        }
      } else if (slot.key.equals(key)) [[likely]] {
        return slot;
      }
      if (slot.empty()) {
        return slot;
      }
    }
  }

  // Invalidates every reference to a slot.
  void fill(Slot& slot, std::string_view word, WordKey key, Value value) {
    if (key.is_long()) {
      key.high |= uint64_t{long_words_.size() + 1} << kOffsetShift;
      long_words_.append(word);
    }
    slot = {key, value};
    if (2 * ++size_ > mask_ + 1) {
      move_to(next_capacity());
    }
  }

  std::string_view word_in(const Slot& slot) const {
    const uint64_t high = slot.key.high;
    if (slot.key.is_long()) {
      return {long_words_.data() + static_cast<uint32_t>(high >> kOffsetShift) - 1, high & kLengthMask};
    }
    return {reinterpret_cast<const char*>(&slot.key), high >> 56};
  }

  void reserve(size_t words) {
    if (2 * words > slots_.size()) {
      move_to(std::bit_ceil(2 * words));
    }
  }

  void clear() {
    std::ranges::fill(slots_, Slot{});
    long_words_.clear();
    size_ = 0;
  }

  // Forgets all words but the short ones whose values `keeps`, and keeps at most half of what fits.
  template <class Keeps>
  void keep_only(Keeps keeps) {
    long_words_ = {};
    Buffer<Slot> kept;
    for (Slot& slot : slots_) {
      if (!slot.empty() && !slot.key.is_long() && keeps(slot.value) && kept.size() < slots_.size() / 4) {
        kept.push_back(slot);
      }
      slot = {};
    }
    size_ = kept.size();
    place_all(kept);
  }

 private:
  static constexpr size_t kFirstCapacity = 256;
  static constexpr size_t kManySlots = 8192;
  static constexpr int kOffsetShift = 31;
  static constexpr uint64_t kLengthMask = (uint64_t{1} << kOffsetShift) - 1;
  static_assert(sizeof(Slot) == 32, "two slots fill a cache line");

  // Once it is clear that there are many words, one huge page is cheaper than the sizes between.
  size_t next_capacity() const {
    const size_t doubled = 2 * slots_.size();
    return doubled < kManySlots ? doubled : std::max(doubled, kHugePage / sizeof(Slot));
  }

  CTOK_NOINLINE void move_to(size_t capacity) {
    const Buffer<Slot> old = std::exchange(slots_, Buffer<Slot>(capacity, Slot{}));
    mask_ = slots_.size() - 1;
    place_all(old);
  }

  void place_all(std::span<const Slot> slots) {
    for (const Slot& slot : slots) {
      if (!slot.empty()) {
        WordKey key = slot.key;
        key.high &= key.is_long() ? WordKey::kLong | kLengthMask : ~uint64_t{0};
        size_t at = key.hash() & mask_;
        while (!slots_[at].empty()) {
          at = (at + 1) & mask_;
        }
        slots_[at] = slot;
      }
    }
  }

  Buffer<Slot> slots_{kFirstCapacity, Slot{}};
  size_t mask_ = kFirstCapacity - 1;
  size_t size_ = 0;
  Buffer<char> long_words_;
};

}  // namespace ctok
