#pragma once

// What each shape's candidates are, read off the arena.

#include <array>
#include <span>

#include "train/arena.hpp"

namespace ctok {

class OccurrenceReader {
 public:
  OccurrenceReader(const Arena& arena, size_t merge_size) : arena_(arena), merge_size_(merge_size) {}

  // Lists the occurrences that hold the leaf at `at`: those that start at it, and if `look_left`, those
  // that start earlier and hold no `stop` before it. So visiting every `stop` lists each occurrence once.
  // on_run(start, tokens, shortest) stands for each prefix of `tokens` of at least that length.
  template <class OnRun>
  void around(Position at, bool look_left, TokenId stop, OnRun on_run) {
    const Shape shape = arena_.shape(at);
    if (shape == Shape::kSequence) [[likely]] {
      if (merge_size_ == 2) {
        pairs_around(at, look_left, stop, on_run);
      } else {
        runs_around(at, look_left, stop, on_run);
      }
    } else if (shape == Shape::kTree) {
      tree_around(at, look_left, stop, on_run);
    } else if (shape == Shape::kGroup) {
      group_around(at, look_left, stop, on_run);
    }
  }

  // The last cell of the tuple's occurrence at `start`, or kNone if that has gone.
  Position last_cell(Position start, std::span<const TokenId> tuple) const {
    if (arena_.token(start) != tuple[0]) {
      return kNone;
    }
    Position at = start;
    if (in_group(start)) [[unlikely]] {
      for (at = arena_.next(at); !arena_.is_edge(at); at = arena_.next(at)) {
        if (arena_.token(at) == tuple[1]) {
          return at;
        }
      }
      return kNone;
    }
    for (const TokenId token : tuple.subspan(1)) {
      at = arena_.next(at);
      if (arena_.token(at) != token) {
        return kNone;
      }
    }
    return at;
  }

  // How many of the tuple's occurrences begin at `start`. Only a group can have several.
  uint64_t count_at(Position start, std::span<const TokenId> tuple) const {
    const Position last = last_cell(start, tuple);
    if (last == kNone || !in_group(start)) {
      return last == kNone ? 0 : 1;
    }
    uint64_t count = 0;
    for (Position at = last; !arena_.is_edge(at); at = arena_.next(at)) {
      count += static_cast<uint64_t>(arena_.token(at) == tuple[1]);
    }
    return count;
  }

  bool in_group(Position at) const { return arena_.has_groups() && arena_.shape(at) == Shape::kGroup; }

  // Valid until the next call.
  std::span<const TokenId> tokens_from(Position start, size_t length) {
    tuple_.resize(length);
    for (TokenId& token : tuple_) {
      token = arena_.token(start);
      start = arena_.next(start);
    }
    return tuple_;
  }

 private:
  static constexpr TokenId kPending = Arena::kPending;

  template <class OnRun>
  static void offer_pair(Position start, TokenId first, TokenId second, OnRun& on_run) {
    const std::array<TokenId, 2> pair{first, second};
    on_run(start, std::span<const TokenId>(pair), 2);
  }

  template <class OnRun>
  void pairs_around(Position at, bool look_left, TokenId stop, OnRun& on_run) const {
    const TokenId own = arena_.token(at);
    if (look_left) {
      const Position before = arena_.previous(at);
      if (const TokenId left = arena_.token(before); left != kPending && left != stop) {
        offer_pair(before, left, own, on_run);
      }
    }
    if (const TokenId right = arena_.token(arena_.next(at)); right != kPending) {
      offer_pair(at, own, right, on_run);
    }
  }

  template <class OnRun>
  void runs_around(Position at, bool look_left, TokenId stop, OnRun& on_run) const {
    constexpr size_t kMiddle = kMaxMergeSize;
    std::array<TokenId, 2 * kMaxMergeSize> tokens;
    size_t end = kMiddle;
    for (Position right = at; end - kMiddle < merge_size_ && arena_.token(right) != kPending; ++end) {
      tokens[end] = arena_.token(right);
      right = arena_.next(right);
    }
    for (size_t back = 0; back < merge_size_; ++back) {
      const size_t first = kMiddle - back;
      if (end - first >= 2) {
        on_run(at, std::span<const TokenId>(&tokens[first], std::min(end - first, merge_size_)),
               std::max<size_t>(2, back + 1));
      }
      at = arena_.previous(at);
      tokens[first - 1] = arena_.token(at);
      if (!look_left || tokens[first - 1] == kPending || tokens[first - 1] == stop) {
        break;
      }
    }
  }

  template <class OnRun>
  CTOK_NOINLINE void tree_around(Position at, bool look_left, TokenId stop, OnRun& on_run) {
    for (Position before = arena_.previous(at); !arena_.is_edge(before); before = arena_.previous(at)) {
      if (!look_left || arena_.token(before) == stop || arena_.token(before) == kPending) {
        return;
      }
      at = before;
    }
    size_t length = 0;
    for (Position child = at; !arena_.is_edge(child); child = arena_.next(child), ++length) {
      if (arena_.token(child) == kPending) {
        return;
      }
    }
    if (length >= 2) {
      on_run(at, tokens_from(at, length), length);
    }
  }

  template <class OnRun>
  CTOK_NOINLINE void group_around(Position at, bool look_left, TokenId stop, OnRun& on_run) const {
    const TokenId own = arena_.token(at);
    for (Position left = arena_.previous(at); look_left && !arena_.is_edge(left); left = arena_.previous(left)) {
      if (arena_.token(left) != kPending && arena_.token(left) != stop) {
        offer_pair(left, arena_.token(left), own, on_run);
      }
    }
    for (Position right = arena_.next(at); !arena_.is_edge(right); right = arena_.next(right)) {
      if (arena_.token(right) != kPending) {
        offer_pair(at, own, arena_.token(right), on_run);
      }
    }
  }

  const Arena& arena_;
  size_t merge_size_;
  Merge tuple_;
};

}  // namespace ctok
