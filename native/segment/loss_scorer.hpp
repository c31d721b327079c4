#pragma once

#include <span>
#include <vector>

#include "count/word_counts.hpp"
#include "segment/token_finder.hpp"
#include "text/units.hpp"

namespace ctok {

// Says what each token is worth to a corpus that is spelled with the fewest of the tokens in use.
class LossScorer {
 public:
  // For a token in use: how often it is used, and summed over those uses, how many more tokens the text would need
  // without that one use. For another: at how many places it would save tokens, and summed over those, how many.
  struct Worth {
    Buffer<int64_t> places;
    Buffer<int64_t> tokens;
  };

  LossScorer(const WordCounts& corpus, const Units& units, const Vocabulary& vocabulary, bool connected, Pulse& pulse);

  // `in_use` has a flag for each token. Bytes are always in use, and their worth is not given.
  Worth score(std::string_view in_use, bool with_unused, size_t threads, Pulse& pulse) const;

 private:
  class Worker;

  std::vector<TokenFinder::Token> tokens_;
  // For each place in each distinct word or document, the longest token that begins there.
  Buffer<TokenId> longest_;
  Buffer<size_t> bounds_{1, 0};
  Buffer<int64_t> weights_;
};

}  // namespace ctok
