#include "train/arena.hpp"

#include <stdexcept>
#include <vector>

namespace ctok {

// Lays the rows out in two passes, because a character's weight is only known once every word is in.
// After the first, a child's cell is a bare token, or kAwaits with the row that it waits for.
class Arena::Builder {
 public:
  Builder(Arena& arena, const WordCounts& corpus, const Units& units, Interrupts& interrupts)
      : arena_(arena),
        cells_(arena.cells_),
        rows_(arena.rows_),
        corpus_(corpus),
        units_(units),
        interrupts_(interrupts) {}

  void add_words() {
    for (size_t word = 0; word < corpus_.words().size(); ++word) {
      add_word_row(word);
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
    }
  }

  void finish() {
    for (const Piece& piece : pieces_) {
      for (uint32_t row = piece.first_row; row < piece.end_row; ++row) {
        rows_[row].weight = piece.weight;
      }
    }
    make_room_for_waiting_cells();
    stamp_weights();
  }

 private:
  static constexpr uint32_t kAwaits = 1U << 30;

  struct Piece {
    uint64_t weight;
    uint32_t first_cell;  // In piece_cells_.
    uint32_t end_cell;
    uint32_t first_row;
    uint32_t end_row;
  };

  static bool awaits(uint32_t cell) { return (cell & kEdge) == kAwaits; }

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

  [[gnu::noinline]] void add_new_piece(std::string_view text) {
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

  // Leaves each row's waiting_end at the start of its list; filling the list moves it to the end.
  void make_room_for_waiting_cells() {
    for (const uint32_t cell : cells_) {
      if (awaits(cell)) {
        ++rows_[cell & kPayload].waiting_end;
      }
      interrupts_.poll();
    }
    uint32_t total = 0;
    for (Row& row : rows_) {
      const uint32_t waiting = row.waiting_end;
      row.waiting_end = total;
      total += waiting;
    }
    arena_.waiting_.resize(total);
  }

  void stamp_weights() {
    std::vector<uint32_t> open_rows{0};
    uint64_t weight = 0;
    uint32_t stamp = 0;
    for (Position at = 0; at < cells_.size(); ++at) {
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
          Row& awaited = rows_[cell & kPayload];
          arena_.waiting_[awaited.waiting_end++] = at;
          cells_[at] = stamp | kPending;
        } else {
          arena_.first_leaves_ += weight;
          cells_[at] = stamp | cell;
        }
        if (stamp == 0) {
          arena_.listed_rows_.emplace(at, open_rows.back());
        }
      }
      interrupts_.poll();
    }
  }

  Arena& arena_;
  Buffer<uint32_t>& cells_;
  Buffer<Row>& rows_;
  const WordCounts& corpus_;
  const Units& units_;
  Interrupts& interrupts_;
  PieceNumbers piece_numbers_;
  Buffer<Piece> pieces_;
  Buffer<uint32_t> piece_cells_;
};

Arena::Arena(const WordCounts& corpus, const Units& units, bool connected, Interrupts& interrupts) {
  if (connected && !corpus.keeps_documents()) {
    throw std::invalid_argument("Connected training needs a corpus that kept its documents.");
  }
  Builder builder(*this, corpus, units, interrupts);
  if (connected) {
    builder.add_documents();
  } else {
    builder.add_words();
  }
  builder.finish();
}

}  // namespace ctok
