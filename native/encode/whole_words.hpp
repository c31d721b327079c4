#pragma once

#include <algorithm>
#include <vector>

#include "base/word_map.hpp"
#include "encode/merge_table.hpp"
#include "text/units.hpp"

namespace ctok {

// The first tokens, which are the frequent ones. More would take room in the cache that a text seldom needs.
inline constexpr size_t kMostWholeWords = 36'000;

// Finds tokens of ASCII that a word of just their bytes is sure to come to, without merging any of them.
//
// A merge's token is one if both its halves are, and no earlier step joins them. While the halves are made, the pair
// between them is a last token of the left one and a first token of the right one, so only those pairs need looking up.
// Every merge must be a pair.
inline std::vector<Item> whole_words_by_merging(const Vocabulary& vocabulary, const std::vector<Merge>& merges,
                                                const MergeTable& table, const Units& units) {
  std::vector<Item> words;
  std::vector<uint32_t> made_at(vocabulary.size(), kNever);
  for (char byte = 1; byte < 0x7F; ++byte) {
    const TokenId token = vocabulary.find({&byte, 1});
    if (token != kNone && byte != '\r' && units.byte_id(byte) == token) {  // CR LF is a cluster.
      made_at[token] = 0;
    }
  }
  const auto meet_earlier = [&](TokenId left, TokenId right) {
    while (made_at[left] > 0 || made_at[right] > 0) {
      const uint32_t until = std::max(made_at[left], made_at[right]);
      if (made_at[right] == until) {
        right = merges[until - 1][0];
      } else {
        left = merges[until - 1][1];
      }
      if (table.pair(left, right) <= until) {
        return true;
      }
    }
    return false;
  };
  for (uint32_t step = 1; step <= std::min(merges.size(), kMostWholeWords); ++step) {
    const TokenId left = merges[step - 1][0];
    const TokenId right = merges[step - 1][1];
    const Item word = table.made_at(step);
    const bool has_halves = made_at[left] != kNever && made_at[right] != kNever;
    if (has_halves && made_at[word.token] == kNever && vocabulary[word.token].size() <= WordKey::kMaxShort &&
        table.pair(left, right) == step && !meet_earlier(left, right)) {
      made_at[word.token] = step;
      words.push_back(word);
    }
  }
  return words;
}

// Likewise for a model that looks each word up before it merges.
inline std::vector<Item> whole_words_by_lookup(const Vocabulary& vocabulary) {
  std::vector<Item> words;
  for (TokenId token = 0; token < std::min(vocabulary.size(), kMostWholeWords); ++token) {
    const std::string_view word = vocabulary[token];
    if (!word.empty() && word.size() <= WordKey::kMaxShort && vocabulary.find(word) == token) {
      words.push_back({token, 0});
    }
  }
  return words;
}

}  // namespace ctok
