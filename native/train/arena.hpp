#pragma once

#include <span>

#include "base/buffer.hpp"
#include "base/flat_map.hpp"
#include "base/interrupts.hpp"
#include "base/team.hpp"
#include "base/vocabulary.hpp"
#include "count/word_counts.hpp"
#include "text/units.hpp"

namespace ctok {

using Position = uint32_t;

// The corpus's graph as one array of 32-bit cells.
//
// Each distinct vertex (a document, a word, a character, a vertex of a script's graph) is stored once, as
// a row: a cell for each child, between two edge cells, with the vertex's number of occurrences as its
// weight. That is safe because what happens inside a vertex never depends on its neighbours. A child that
// is not yet a leaf is a pending cell, and when its row has merged down to one token, all cells that wait
// for that row become the token.
//
// A row lies right behind the first cell that waits for it, so the order of positions is the order of
// first occurrence in the corpus, which is what breaks ties. A cell owns a span: itself, such an inner row,
// and the cells merged into it. The second and the last cell of a span hold its length.
class Arena {
 public:
  static constexpr TokenId kPending = (1U << kTokenBits) - 1;

  struct Row {
    uint64_t weight;
    uint32_t waiting_end;  // The cells that wait for row r end here in waiting_, and begin at row r - 1's end.
    Shape shape;
  };

  // `least_part` is how many cells or sites are worth a thread of their own.
  Arena(const WordCounts& corpus, const Units& units, bool connected, size_t least_part, Team& team,
        Interrupts& interrupts);

  size_t size() const { return cells_.size(); }
  uint64_t first_leaves() const { return first_leaves_; }
  bool has_groups() const { return has_groups_; }
  bool has_only_sequences() const { return has_only_sequences_; }
  void prefetch(Position at) const {
    prefetch_to_write(&cells_[at - std::min(at, 5U)]);
    prefetch_to_write(cells_.data() + at + 10);
  }

  // A position from `at` on where a word or a document begins, or the end. No merge reads or writes across it.
  Position cut_from(Position at) const { return *std::ranges::lower_bound(cuts_, at); }

  // A cell's token, or kPending for anything that cannot merge.
  TokenId token(Position at) const { return cells_[at] < kSpan ? cells_[at] & kPending : kPending; }
  bool is_edge(Position at) const { return cells_[at] >= kEdge; }
  Position next(Position at) const { return at + step_over(cells_[at + 1]); }
  Position previous(Position at) const { return at - step_over(cells_[at - 1]); }

  // The weight and the shape of the row that a child's cell is in.
  uint64_t weight(Position at) const { return own_weight(at) != 0 ? own_weight(at) : listed_row(at).weight; }
  Shape shape(Position at) const { return own_weight(at) != 0 ? Shape::kSequence : listed_row(at).shape; }

  void set_token(Position at, TokenId token) { cells_[at] = (cells_[at] & ~kPending) | token; }

  // Takes the cell at `gone` out of its row. `before` is the cell before it.
  void remove(Position before, Position gone) {
    const Position end = next(gone);
    cells_[gone] = cells_[before + 1] = cells_[end - 1] = kSpan | (end - before);
  }

  // If the cell is all that is left of its row, the cells that wait for that row.
  std::span<const Position> waiting_for(Position at) const {
    if (!is_edge(at - 1) || !is_edge(next(at))) {
      return {};
    }
    const uint32_t row = cells_[at - 1] & kPayload;
    return {waiting_.data() + rows_[row - 1].waiting_end, waiting_.data() + rows_[row].waiting_end};
  }

 private:
  class Builder;

  // A child's cell has its top bit clear, then nine bits of weight, then a token. Weight 0 sends the reader
  // to listed_rows_, for a heavier row or another shape than a sequence. An opening edge holds its row.
  static constexpr uint32_t kSpan = 2U << 30;
  static constexpr uint32_t kEdge = 3U << 30;
  static constexpr uint32_t kPayload = (1U << 30) - 1;
  static constexpr uint64_t kMaxOwnWeight = 511;

  static uint32_t step_over(uint32_t cell) { return (cell & kEdge) == kSpan ? cell & kPayload : 1; }
  uint32_t own_weight(Position at) const { return cells_[at] >> kTokenBits; }
  const Row& listed_row(Position at) const { return rows_[listed_rows_.find(at)]; }

  Buffer<uint32_t> cells_;
  Buffer<Row> rows_{1, Row{}};  // Row 0 is none.
  Buffer<Position> waiting_;
  Buffer<Position> cuts_{1, 0};
  FlatMap listed_rows_;  // From position to row.
  uint64_t first_leaves_ = 0;
  bool has_groups_ = false;
  bool has_only_sequences_ = true;
};

inline constexpr size_t kAhead = 24;  // How many entries ahead in a list prefetching looks.

// Calls visit(position) along a list, with the cells to come on their way into the cache.
template <class Visit>
void walk(const Arena& arena, std::span<const Position> list, Interrupts& interrupts, Visit visit) {
  for (size_t index = 0; index < std::min(kAhead, list.size()); ++index) {
    arena.prefetch(list[index]);
  }
  for (size_t index = 0; index < list.size(); ++index) {
    if (index + kAhead < list.size()) {
      arena.prefetch(list[index + kAhead]);
    }
    visit(list[index]);
    interrupts.poll();
  }
}

}  // namespace ctok
