#include "train/arena.hpp"

#include <stdexcept>
#include <vector>

namespace ctok {

// Lays the rows out in two passes, because a character's weight is only known once every word is in.
// After the first, a child's cell is a bare token, or kAwaits with the row that it waits for.
class Arena::Builder {
 public:
  Builder(Arena& arena, const WordCounts& corpus, const Units& units, size_t least_part, Interrupts& interrupts)
      : arena_(arena),
        cells_(arena.cells_),
        rows_(arena.rows_),
        corpus_(corpus),
        units_(units),
        least_part_(least_part),
        interrupts_(interrupts) {}

  void add_words() {
    for (size_t word = 0; word < corpus_.words().size(); ++word) {
      add_word_row(word);
      offer_cut();
    }
  }

  void add_documents() {
    std::vector<uint32_t> word_cells(corpus_.words().size(), kNone);
    for (size_t document = 0; document < corpus_.documents(); ++document) {
      const size_t start = cells_.size();
      open_row(Shape::kSequence, corpus_.document_count(document));
      for (const uint32_t word : corpus_.document(document)) {
        if (word_cells[word] == kNone) {
          word_cells[word] = add_inner_row([&] { add_word_row(word); });
        } else {
          cells_.push_back(word_cells[word]);
        }
        interrupts_.poll();
      }
      close_row(start);
      offer_cut();
    }
  }

  void finish(Team& team) {
    for (const Piece& piece : pieces_) {
      for (uint32_t row = piece.first_row; row < piece.end_row; ++row) {
        rows_[row].weight = piece.weight;
      }
    }
    arena_.cuts_.push_back(static_cast<Position>(cells_.size()));
    std::vector<Part> parts(std::clamp<size_t>(cells_.size() / least_part_ / 64, 1, std::min(team.size(), kMostParts)));
    for (size_t index = 0; index < parts.size(); ++index) {
      parts[index].begin = arena_.cut_from(static_cast<Position>(cells_.size() * index / parts.size()));
      parts[index].end = arena_.cut_from(static_cast<Position>(cells_.size() * (index + 1) / parts.size()));
    }
    team.run(parts.size(), interrupts_, [&](size_t index, Interrupts& own) { count_waiting_cells(parts[index], own); });
    make_room_for_waiting_cells(parts);
    team.run(parts.size(), interrupts_, [&](size_t index, Interrupts& own) { stamp_weights(parts[index], own); });
    for (const Part& part : parts) {
      arena_.first_leaves_ += part.leaves;
      for (const auto [at, row] : part.listed) {
        arena_.listed_rows_.emplace(at, row);
        interrupts_.poll();
      }
    }
  }

 private:
  static constexpr uint32_t kAwaits = 1U << 30;
  static constexpr size_t kMostParts = 4;  // Each has a number for every row.

  // One thread's cells in the second pass.
  struct Part {
    struct Listed {
      Position at;
      uint32_t row;
    };

    Position begin = 0;
    Position end = 0;
    Buffer<uint32_t> waiting;  // By row: how many of these cells wait for it, and later where the next one is listed.
    Buffer<Listed> listed;
    uint64_t leaves = 0;
  };

  struct Piece {
    uint64_t weight;
    uint32_t first_cell;  // In piece_cells_.
    uint32_t end_cell;
    uint32_t first_row;
    uint32_t end_row;
  };

  static bool awaits(uint32_t cell) { return (cell & kEdge) == kAwaits; }

  void offer_cut() {
    if (cells_.size() >= arena_.cuts_.end()[-1] + least_part_) {
      arena_.cuts_.push_back(static_cast<Position>(cells_.size()));
    }
  }

  void open_row(Shape shape, uint64_t weight) {
    cells_.push_back(kEdge | static_cast<uint32_t>(rows_.size()));
    rows_.push_back({weight, 0, shape});
    arena_.has_groups_ |= shape == Shape::kGroup;
    arena_.has_only_sequences_ &= shape == Shape::kSequence;
  }

  void close_row(size_t start) {
    cells_.push_back(kEdge);
    if (cells_.size() >= kNone || cells_.size() - start >= kPayload - 2 || rows_.size() >= kPayload) {
      throw std::length_error(
          "The distinct text is too large: its graph may have 2^32 cells, and one document's 2^30. "
          "Train on a sample, or on shorter documents.");
    }
  }

  // Adds a pending cell with the row that add_row() lays out in its span, and returns the cell.
  template <class AddRow>
  uint32_t add_inner_row(AddRow add_row) {  // NOLINT(misc-no-recursion): kMaxGraphDepth bounds it.
    const size_t owner = cells_.size();
    const uint32_t cell = kAwaits | static_cast<uint32_t>(rows_.size());
    cells_.push_back(cell);
    cells_.push_back(kSpan);
    add_row();
    if (cells_.size() == owner + 5) {  // A row of one child is that child.
      cells_[owner] = cells_[owner + 3];
      cells_.resize(owner + 1);
      return cells_[owner];
    }
    cells_[owner + 1] = kSpan | static_cast<uint32_t>(cells_.size() + 1 - owner);
    cells_.push_back(cells_[owner + 1]);
    return cell;
  }

  void add_word_row(size_t word) {
    const size_t start = cells_.size();
    const uint64_t weight = corpus_.word_count(word);
    open_row(Shape::kSequence, weight);
    for_each_piece(corpus_.words()[word], units_.cut(), [&](std::string_view text, uint32_t code) {
      const uint32_t number = piece_numbers_.number_of(text, code);
      if (number == pieces_.size()) [[unlikely]] {
        add_new_piece(text);
      } else {
        for (uint32_t cell = pieces_[number].first_cell; cell < pieces_[number].end_cell; ++cell) {
          cells_.push_back(piece_cells_[cell]);
        }
      }
      pieces_[number].weight += weight;
      interrupts_.poll();
    });
    close_row(start);
  }

  CTOK_NOINLINE void add_new_piece(std::string_view text) {
    Piece piece{0, static_cast<uint32_t>(piece_cells_.size()), 0, static_cast<uint32_t>(rows_.size()), 0};
    const Forest forest = units_.children_from(text);
    for (auto code = forest.begin(); code != forest.end();) {
      piece_cells_.push_back(add_vertex(code));
    }
    piece.end_cell = static_cast<uint32_t>(piece_cells_.size());
    piece.end_row = static_cast<uint32_t>(rows_.size());
    pieces_.push_back(piece);
  }

  uint32_t add_vertex(Forest::const_iterator& next) {  // NOLINT(misc-no-recursion)
    const int32_t code = *next++;
    if (is_leaf(code)) {
      cells_.push_back(static_cast<uint32_t>(code));
      return static_cast<uint32_t>(code);
    }
    return add_inner_row([&] {  // NOLINT(misc-no-recursion)
      const size_t start = cells_.size();
      open_row(shape_of(code), 0);
      for (int32_t child = 0; child < children_of(code); ++child) {
        add_vertex(next);
      }
      close_row(start);
    });
  }

  void count_waiting_cells(Part& part, Interrupts& interrupts) const {
    part.waiting.assign(rows_.size(), 0);
    for (const uint32_t cell : std::span(cells_).subspan(part.begin, part.end - part.begin)) {
      if (awaits(cell)) {
        ++part.waiting[cell & kPayload];
      }
      interrupts.poll();
    }
  }

  void make_room_for_waiting_cells(std::span<Part> parts) {
    uint32_t total = 0;
    for (size_t row = 0; row < rows_.size(); ++row) {
      for (Part& part : parts) {
        total += std::exchange(part.waiting[row], total);
      }
      rows_[row].waiting_end = total;
    }
    arena_.waiting_.resize(total);
  }

  void stamp_weights(Part& part, Interrupts& interrupts) {
    uint64_t leaves = 0;
    std::vector<uint32_t> open_rows{0};
    uint64_t weight = 0;
    uint32_t stamp = 0;
    for (Position at = part.begin, end = part.end; at < end; ++at) {
      const uint32_t cell = cells_[at];
      if (cell >= kEdge) {
        if (cell == kEdge) {
          open_rows.pop_back();
        } else {
          open_rows.push_back(cell & kPayload);
        }
        const Row& row = rows_[open_rows.back()];
        weight = row.weight;
        const bool fits = row.shape == Shape::kSequence && weight <= kMaxOwnWeight;
        stamp = fits ? static_cast<uint32_t>(weight) << kTokenBits : 0;
      } else if (cell < kSpan) {
        if (awaits(cell)) {
          arena_.waiting_[part.waiting[cell & kPayload]++] = at;
          cells_[at] = stamp | kPending;
        } else {
          leaves += weight;
          cells_[at] = stamp | cell;
        }
        if (stamp == 0) {
          part.listed.push_back({at, open_rows.back()});
        }
      }
      interrupts.poll();
    }
    part.leaves = leaves;
  }

  Arena& arena_;
  Buffer<uint32_t>& cells_;
  Buffer<Row>& rows_;
  const WordCounts& corpus_;
  const Units& units_;
  size_t least_part_;
  Interrupts& interrupts_;
  PieceNumbers piece_numbers_;
  Buffer<Piece> pieces_;
  Buffer<uint32_t> piece_cells_;
};

Arena::Arena(const WordCounts& corpus, const Units& units, bool connected, size_t least_part, Team& team,
             Interrupts& interrupts) {
  if (connected && !corpus.keeps_documents()) {
    throw std::invalid_argument("Connected training needs a corpus that kept its documents.");
  }
  Builder builder(*this, corpus, units, least_part, interrupts);
  if (connected) {
    builder.add_documents();
  } else {
    builder.add_words();
  }
  const Team::Shift shift(team);
  builder.finish(team);
}

}  // namespace ctok
