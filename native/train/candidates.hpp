#pragma once

#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "base/flat_map.hpp"
#include "base/vocabulary.hpp"
#include "train/arena.hpp"

namespace ctok {

// Hands out lists of positions that stay where they are until the pool goes.
class PositionPool {
 public:
  std::span<Position> take(size_t size) {
    if (size > free_.size()) {
      block_size_ = std::min(2 * block_size_, kLargestBlock);
      Buffer<Position>& block = blocks_.emplace_back();
      block.resize(std::max(size, block_size_));
      free_ = block;
    }
    const std::span<Position> list = free_.first(size);
    free_ = free_.subspan(size);
    return list;
  }

 private:
  static constexpr size_t kLargestBlock = size_t{1} << 24;

  std::vector<Buffer<Position>> blocks_;
  std::span<Position> free_;
  size_t block_size_ = size_t{1} << 12;
};

struct Candidate {
  int64_t count = 0;
  Position* starts = nullptr;  // In order, where it occurred when it was counted. Some have gone since.
  uint32_t size = 0;           // Of `starts`.
  uint32_t length : 31 = 0;
  uint32_t is_recounted : 1 = 0;  // By the recount under way.
  uint32_t prefix = 0;            // A pair's first token, or else the candidate that is one token shorter.
  TokenId last = 0;

  int64_t score() const { return count * (length - 1); }
};

// The tuples that are being counted, and their prefixes, as a trie. A candidate is known by its number.
class Candidates {
 public:
  Candidate& operator[](uint32_t number) { return all_[number]; }
  const Candidate& operator[](uint32_t number) const { return all_[number]; }

  // Each gives kNone for a tuple that is not here.
  uint32_t find_pair(uint64_t key) const { return trie_.find(key); }
  uint32_t find_extension(uint32_t prefix, TokenId last) const { return trie_.find(extension_key(prefix, last)); }
  uint32_t find(std::span<const TokenId> tuple) const {
    uint32_t number = find_pair(pair_key(tuple[0], tuple[1]));
    for (size_t index = 2; index < tuple.size() && number != kNone; ++index) {
      number = find_extension(number, tuple[index]);
    }
    return number;
  }

  uint32_t add(std::span<const TokenId> tuple) {
    uint32_t number = add_node(pair_key(tuple[0], tuple[1]), 2, tuple[0], tuple[1]);
    for (uint32_t index = 2; index < tuple.size(); ++index) {
      number = add_node(extension_key(number, tuple[index]), index + 1, number, tuple[index]);
    }
    return number;
  }

  void prefetch_pair(uint64_t key) const { trie_.prefetch(key); }

  void read_tuple(uint32_t number, Merge& tuple) const {
    tuple.resize(all_[number].length);
    for (size_t index = tuple.size() - 1; index > 0; --index) {
      tuple[index] = all_[number].last;
      number = all_[number].prefix;
    }
    tuple[0] = number;
  }

 private:
  uint32_t add_node(uint64_t key, uint32_t length, uint32_t prefix, TokenId last) {
    const uint32_t number = trie_.emplace(key, static_cast<uint32_t>(all_.size()));
    if (number == all_.size()) {
      all_.push_back({.length = length & INT32_MAX, .prefix = prefix, .last = last});
    }
    return number;
  }

  FlatMap trie_;
  Buffer<Candidate> all_;
};

}  // namespace ctok
