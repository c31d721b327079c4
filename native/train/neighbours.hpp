#pragma once

#include <span>

#include "base/buffer.hpp"
#include "base/vocabulary.hpp"
#include "train/arena.hpp"

namespace ctok {

// Sums pairs by the token next to a merge or a recount. All of them share their other token, so an array does for a
// hash table, and the candidates are then looked up once for each neighbour instead of each occurrence.
class Neighbours {
 public:
  struct Tally {
    union {
      int64_t weight;
      Position* next;  // Once the weight has been read: where the next occurrence is listed.
    };
    uint32_t occurrences;
  };

  static uint32_t left_slot(TokenId token) { return 2 * token; }
  static uint32_t right_slot(TokenId token) { return (2 * token) + 1; }
  static bool is_left(uint32_t slot) { return slot % 2 == 0; }
  static TokenId token_in(uint32_t slot) { return slot / 2; }

  // Forgets all sums, and makes room for this many tokens.
  void reset(size_t tokens) {
    for (const uint32_t slot : slots()) {
      tallies_[slot] = {};
    }
    used_ = 0;
    while (tallies_.size() < 2 * tokens) {
      tallies_.push_back({});
    }
    slots_.resize(tallies_.size() + 1);
  }

  void add(uint32_t slot, int64_t weight) {
    Tally& tally = tallies_[slot];
    slots_[used_] = slot;
    used_ += static_cast<size_t>(tally.occurrences == 0);  // Keeps the slot if it is new, without a branch.
    ++tally.occurrences;
    tally.weight += weight;
  }

  // Adds another's tally, and returns how many occurrences there were before.
  uint32_t add_all(uint32_t slot, const Tally& other) {
    const uint32_t before = tallies_[slot].occurrences;
    add(slot, other.weight);
    tallies_[slot].occurrences = before + other.occurrences;
    return before;
  }

  std::span<const uint32_t> slots() const { return {slots_.data(), used_}; }
  Tally& operator[](uint32_t slot) { return tallies_[slot]; }

 private:
  Buffer<Tally> tallies_;
  Buffer<uint32_t> slots_;  // Those in use.
  size_t used_ = 0;
};

}  // namespace ctok
