#pragma once

// The rules that choose among tokens of whole characters: the likeliest spelling, and WordPiece's longest first token.
// Their twins are rules/likelihood.py and rules/wordpiece.py.

#include <span>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "base/interrupts.hpp"
#include "encode/rule.hpp"
#include "segment/token_finder.hpp"
#include "text/units.hpp"

namespace ctok {

struct CharacterTokens {
  CharacterTokens(const Vocabulary& vocabulary, const Rule& token_rule);

  Rule rule;
  TokenFinder finder;
  size_t size;  // The finder's ids from here on are bytes that the vocabulary lacks.
  double unknown_score = 0;

  // What a search needs of a token, in one read of memory.
  struct Scored {
    uint32_t length;
    TokenId shorter;
    double score;
  };
  Buffer<Scored> scored;
};

// A result is valid until the next call.
class CharacterSegmenter {
 public:
  std::span<const TokenId> segment(const CharacterTokens& tokens, const Units& units, std::string_view word,
                                   Interrupts& interrupts);

  // Draws a spelling in proportion to its probability to the power of `alpha`. The word begins at byte `position`.
  std::span<const TokenId> sample(const CharacterTokens& tokens, const Units& units, std::string_view word,
                                  double alpha, uint64_t seed, uint64_t position, Interrupts& interrupts);

  size_t bytes_held() const { return totals_.bytes_held() + choices_.bytes_held() + ids_.bytes_held(); }

 private:
  void add_longest_first(const CharacterTokens& tokens, std::string_view word);
  template <class Sum>
  void search(const CharacterTokens& tokens, std::string_view word, Interrupts& interrupts);
  void find_tokens(const CharacterTokens& tokens, std::string_view word, Interrupts& interrupts);
  template <class Choose>
  void trace_back(const CharacterTokens& tokens, const Units& units, std::string_view word, Choose choose);

  Buffer<double> totals_;    // By position.
  Buffer<TokenId> choices_;  // For each byte, the longest token that ends with it, and then the chosen one.
  Buffer<TokenId> ids_;
};

}  // namespace ctok
