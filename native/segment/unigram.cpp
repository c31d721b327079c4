#include "segment/unigram.hpp"

#include <stdexcept>

namespace ctok {

UnigramTable::UnigramTable(const Vocabulary& vocabulary, std::vector<uint8_t> token_costs)
    : finder(vocabulary, TokenFinder::Side::kEnd), costs(std::move(token_costs)), endings(vocabulary.size()) {
  if (costs.size() != vocabulary.size()) {
    throw std::invalid_argument("Each token needs one cost.");
  }
  const std::vector<TokenFinder::Token>& tokens = finder.tokens();
  for (TokenId id = 0; id < tokens.size(); ++id) {
    const bool fits = tokens[id].length <= UINT8_MAX;
    Endings& own = endings[id];
    own.lengths.fill(fits ? static_cast<uint8_t>(tokens[id].length) : 1);
    own.costs.fill(fits ? costs[id] : UINT8_MAX);
    TokenId token = id;
    for (size_t index = 0; fits && index < Endings::kSize && tokens[token].length > 1; ++index) {
      own.lengths[index] = static_cast<uint8_t>(tokens[token].length);
      own.costs[index] = costs[token];
      token = tokens[token].shorter;
    }
    own.more = tokens[token].length > 1 ? token : kNone;
    if (tokens[id].length == 1) {
      byte_costs[static_cast<uint8_t>(vocabulary[id][0])] = costs[id];
    }
  }
}

void UnigramSegmenter::find_tokens(const UnigramTable& table, std::string_view text, Interrupts& interrupts) {
  totals_.resize(text.size() + 1);
  choices_.resize(text.size());
  totals_[0] = 0;
  table.finder.scan_forward(text, choices_.data(), interrupts);
}

std::span<const TokenId> UnigramSegmenter::segment(const UnigramTable& table, std::string_view text,
                                                   Interrupts& interrupts) {
  find_tokens(table, text, interrupts);
  const TokenFinder::Token* const tokens = table.finder.tokens().data();
  const UnigramTable::Endings* const all_endings = table.endings.data();
  const TokenId* const longest = choices_.data();
  if (!text.empty() && tokens[longest[text.size() - 1]].length == text.size()) {
    return {&longest[text.size() - 1], 1};  // No spelling is shorter than one token.
  }
  uint64_t total = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    prefetch_to_read(&all_endings[longest[std::min(at + 8, text.size() - 1)]]);
    const UnigramTable::Endings& endings = all_endings[longest[at]];
    uint64_t* const end = &totals_[at + 1];
    uint64_t lowest = UINT64_MAX;
    for (size_t index = 0; index < UnigramTable::Endings::kSize; ++index) {
      lowest = std::min(lowest, *(end - endings.lengths[index]) + endings.costs[index]);
    }
    for (TokenId token = endings.more; token != kNone; token = tokens[token].shorter) [[unlikely]] {
      lowest = std::min(lowest, *(end - tokens[token].length) + table.costs[token]);
    }
    total = std::min(lowest, total + table.byte_costs[static_cast<uint8_t>(text[at])]) + UnigramTable::kTokenCost;
    *end = total;
    interrupts.poll();
  }
  return trace_back(table);
}

std::span<const TokenId> UnigramSegmenter::trace_back(const UnigramTable& table) {
  const TokenFinder::Token* const tokens = table.finder.tokens().data();
  size_t first = choices_.size();
  for (size_t end = choices_.size(); end > 0;) {
    TokenId token = choices_[end - 1];
    while (totals_[end - tokens[token].length] + UnigramTable::kTokenCost + table.costs[token] != totals_[end]) {
      token = tokens[token].shorter;
    }
    choices_[--first] = token;
    end -= tokens[token].length;
  }
  return {choices_.data() + first, choices_.size() - first};
}

}  // namespace ctok
