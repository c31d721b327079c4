#pragma once

#include <span>
#include <vector>

#include "count/word_counts.hpp"
#include "segment/token_finder.hpp"
#include "text/units.hpp"

namespace ctok {

// Says how many tokens each token saves a corpus that is segmented into the fewest of the tokens in use.
class LossScorer {
 public:
  // For a token in use: how often it is used, and summed over those uses, how many more tokens the text would need
  // without that one use. For another: at how many positions it would save tokens, and summed over those, how many.
  struct Scores {
    Buffer<int64_t> uses;
    Buffer<int64_t> losses;
  };

  LossScorer(const WordCounts& corpus, const Units& units, const Vocabulary& vocabulary, bool connected,
             Interrupts& interrupts);

  // `in_use` has a flag for each token. Bytes are always in use, and have no loss.
  Scores score(std::string_view in_use, bool with_unused, size_t threads, Interrupts& interrupts) const;

 private:
  class Worker;

  void end_text(int64_t weight);

  std::vector<TokenFinder::Token> tokens_;
  // For each position in each distinct word or document, the longest token that begins there.
  Buffer<TokenId> longest_;
  Buffer<size_t> bounds_{1, 0};
  Buffer<int64_t> weights_;
};

}  // namespace ctok
