#pragma once

#include <cstdint>
#include <vector>

#include "base/vocabulary.hpp"

namespace ctok {

// How a graph becomes tokens. Each kind has its reference in the package's rules/.
struct Rule {
  enum class Kind : uint8_t { kReplay, kRank, kFewest, kUnigram, kLikelihood, kWordPiece };

  Kind kind;
  std::vector<Merge> merges;
  bool ignore_merges = false;    // For kRank: a word that is a token is that token.
  std::vector<uint8_t> costs{};  // For kUnigram: by id.
  TokenId unknown = kNone;       // For what no token spells. Without it, kLikelihood writes bytes.
  bool fuses_unknowns = true;    // For kRank: a run of them is one.
  std::vector<double> scores{};  // For kLikelihood: by id.
  bool sums_floats = false;      // For kLikelihood: in 32 bits, as sentencepiece does.
  bool cuts_at_spaces = false;   // For kLikelihood: each space begins a word.
  size_t longest_word = 0;       // For kWordPiece, in characters.
};

}  // namespace ctok
