#pragma once

// The counts behind `evaluate`. evaluation/metrics.py is their twin.

#include <span>
#include <vector>

#include "base/interrupts.hpp"
#include "base/vocabulary.hpp"
#include "split/splitter.hpp"
#include "text/text.hpp"

namespace ctok {

struct TextSizes {
  uint64_t bytes = 0;
  uint64_t characters = 0;
  uint64_t words = 0;  // As Python's str.split finds them.
  uint64_t clusters = 0;
};

TextSizes sizes_of(std::span<const Text> texts, size_t threads, Interrupts& interrupts);

struct Splits {
  uint64_t characters = 0;
  uint64_t clusters = 0;
  std::vector<uint32_t> unmatched;  // The texts that were not counted, since their tokens do not join to them.
};

// Counts the characters and the clusters that a token ends within. Text i has ids[bounds[i], bounds[i + 1]), whose
// tokens must join to the prefix and then the text. An empty token matches nothing.
Splits splits_of(std::span<const Text> texts, std::span<const TokenId> ids, std::span<const int64_t> bounds,
                 const Vocabulary& tokens, std::string_view prefix, size_t threads, Interrupts& interrupts);

// What counting the splits of a model with scripts needs. Its tokens hold parts in place of some clusters' text.
struct ScriptTokens {
  Vocabulary tokens;
  Vocabulary characters;  // The whole characters that each token holds.
  Splitter splitter;
  std::function<std::vector<uint32_t>(std::string_view)> spelled_size;  // Of a cluster, if a script claims it.
};

// Likewise for such a model. It takes for granted that the ids decode to the text.
Splits splits_of(std::span<const Text> texts, std::span<const TokenId> ids, std::span<const int64_t> bounds,
                 const ScriptTokens& model, size_t threads, Interrupts& interrupts);

}  // namespace ctok
