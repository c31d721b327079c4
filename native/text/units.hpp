#pragma once

#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "base/flat_map.hpp"
#include "base/interner.hpp"
#include "base/vocabulary.hpp"
#include "text/unicode.hpp"

namespace ctok {

enum class Shape : uint8_t { kSequence, kTree, kGroup, kUnconnected };

// Graphs side by side, in prefix order. A leaf is its token's id. Any other vertex is
// -(4 * children + shape), followed by its children, of which it has at least two.
using Forest = std::vector<int32_t>;
inline constexpr int kMaxGraphDepth = 64;

inline bool is_leaf(int32_t code) { return code >= 0; }
inline Shape shape_of(int32_t code) { return static_cast<Shape>(-code & 3); }
inline int32_t children_of(int32_t code) { return -code >> 2; }

// What one child of a word's sequence is.
enum class Grain : uint8_t { kByte, kCharacter, kCluster, kWord };

// Calls on_piece(piece, code) for each character or cluster, or the whole word. `code` is the piece's one code
// point, or kNone if it has more.
template <class OnPiece>
void for_each_piece(std::string_view word, Grain cut, OnPiece on_piece) {
  const char* const end = word.data() + word.size();
  for (const char* at = word.data(); at < end;) {
    const Character first = character_at(at);
    const char* next = at + first.length;
    uint32_t code = first.code;
    if (cut != Grain::kCharacter) {
      next = cut == Grain::kCluster ? cluster_end(at, end) : end;
      code = next == at + first.length ? code : kNone;
    }
    on_piece(std::string_view(at, next), code);
    at = next;
  }
}

// Turns words into graphs. A word is cut into pieces, and each piece gives the word some children that
// depend on its bytes alone, so that they are worked out once for each distinct piece.
class Units {
 public:
  // The children that a piece gives, or none to leave it to the grain.
  using Claim = std::function<Forest(std::string_view)>;

  // `alphabet` holds the ids of the characters that are leaves.
  Units(const Vocabulary& vocabulary, Grain grain, const std::vector<TokenId>& alphabet, Claim claim);

  // Gives a byte this id, unless an ordinary token has it.
  void add_fallback(uint8_t byte, TokenId id);

  // A character that is no token becomes this, and not its bytes.
  void set_unknown(TokenId id);

  bool claims() const { return static_cast<bool>(claim_); }
  bool are_plain_bytes() const { return grain_ == Grain::kByte && !claims(); }
  TokenId byte_id(char byte) const { return byte_ids_[static_cast<uint8_t>(byte)]; }
  TokenId checked_byte_id(char byte) const;
  Grain cut() const { return cut_; }
  Forest children_from(std::string_view piece) const;

 private:
  void add_bytes(std::string_view bytes, bool nested, Forest& forest) const;
  void check(const Forest& forest) const;

  Grain grain_;
  Grain cut_;  // What a piece is.
  std::array<TokenId, 256> byte_ids_{};
  FlatMap alphabet_;  // From code point to id.
  TokenId unknown_ = kNone;
  Claim claim_;
  size_t vocabulary_size_;
};

// Numbers distinct pieces from 0, in the order in which they first come.
class PieceNumbers {
 public:
  uint32_t number_of(std::string_view piece, uint32_t code) {
    uint32_t& number = code == kNone ? by_text(piece) : by_code(code);
    if (number == kNone) [[unlikely]] {
      number = count_++;
    }
    return number;
  }

  size_t bytes_held() const { return by_code_.bytes_held() + texts_.bytes_held() + by_text_.bytes_held(); }

 private:
  uint32_t& by_code(uint32_t code) {
    while (code >= by_code_.size()) [[unlikely]] {
      by_code_.push_back(kNone);
    }
    return by_code_[code];
  }

  uint32_t& by_text(std::string_view piece) {
    const uint32_t index = texts_.intern(piece);
    if (index == by_text_.size()) {
      by_text_.push_back(kNone);
    }
    return by_text_[index];
  }

  Buffer<uint32_t> by_code_;
  Interner texts_;
  Buffer<uint32_t> by_text_;
  uint32_t count_ = 0;
};

}  // namespace ctok
