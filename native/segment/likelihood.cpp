#include "segment/likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "base/hash.hpp"
#include "text/text.hpp"

namespace ctok {
namespace {

constexpr double kUnknownPenalty = 10;
constexpr double kLargestFloatSum = 100'000;  // From there, sentencepiece counts from 0 again.
constexpr double kNoScore = -std::numeric_limits<double>::infinity();

Vocabulary with_every_byte(const Vocabulary& vocabulary) {
  Vocabulary whole;
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    whole.add(vocabulary[id]);
  }
  for (int value = 0; value < 256; ++value) {
    if (const auto byte = static_cast<char>(value); vocabulary.find({&byte, 1}) == kNone) {
      whole.add({&byte, 1});
    }
  }
  return whole;
}

size_t start_of_character(std::string_view word, size_t end) {
  while (is_continuation(word[--end])) {
  }
  return end;
}

// Calls on_token(token, start, score) for what may end with the character from `last` to `end`, the longest first.
// If that character is no token, kNone stands for it.
template <class OnToken>
void for_each_ending(const CharacterTokens& tokens, TokenId longest, size_t last, size_t end, OnToken on_token) {
  const CharacterTokens::Scored* const found = tokens.scored.data();
  size_t start = end;
  for (TokenId token = longest; token < tokens.size && found[token].length >= end - last;
       token = found[token].shorter) {
    start = end - found[token].length;
    on_token(token, start, found[token].score);
  }
  if (start != last) {
    on_token(kNone, last, tokens.unknown_score);
  }
}

}  // namespace

CharacterTokens::CharacterTokens(const Vocabulary& vocabulary, const Rule& token_rule)
    : rule(token_rule),
      finder(with_every_byte(vocabulary),
             rule.kind == Rule::Kind::kWordPiece ? TokenFinder::Side::kStart : TokenFinder::Side::kEnd),
      size(vocabulary.size()) {
  const auto is_finite = [](double score) { return std::isfinite(score); };
  const bool has_scores = size > 0 && rule.scores.size() == size && std::ranges::all_of(rule.scores, is_finite);
  if (rule.kind == Rule::Kind::kWordPiece ? rule.unknown >= size : !has_scores) {
    throw std::invalid_argument("The rule lacks its unknown token, or a score for each token.");
  }
  for (TokenId id = 0; id < size; ++id) {
    if (vocabulary[id].size() > 1 && !is_utf8(vocabulary[id])) {
      throw std::invalid_argument("This rule takes only tokens of whole characters.");
    }
  }
  if (has_scores) {
    unknown_score = std::ranges::min(rule.scores) - kUnknownPenalty;
    for (const TokenFinder::Token& token : finder.tokens()) {
      scored.push_back({token.length, token.shorter, scored.size() < size ? rule.scores[scored.size()] : 0});
    }
  }
}

std::span<const TokenId> CharacterSegmenter::segment(const CharacterTokens& tokens, const Units& units,
                                                     std::string_view word, Interrupts& interrupts) {
  ids_.clear();
  if (tokens.rule.kind == Rule::Kind::kWordPiece) {
    add_longest_first(tokens, word);
    return ids_;
  }
  while (!word.empty()) {
    const std::string_view part = word.substr(0, tokens.rule.cuts_at_spaces ? word.find(' ', 1) : word.size());
    if (tokens.rule.sums_floats) {
      search<float>(tokens, part, interrupts);
    } else {
      search<double>(tokens, part, interrupts);
    }
    trace_back(tokens, units, part, [this](size_t end) { return choices_[end - 1]; });
    word.remove_prefix(part.size());
  }
  return ids_;
}

void CharacterSegmenter::add_longest_first(const CharacterTokens& tokens, std::string_view word) {
  const size_t characters = word.size() - std::ranges::count_if(word, is_continuation) - word.starts_with(' ');
  if (characters <= tokens.rule.longest_word) {
    choices_.resize(word.size());
    tokens.finder.scan(word, [this](size_t at, TokenId longest) { choices_[at] = longest; });
    size_t at = 0;
    for (; at < word.size() && choices_[at] < tokens.size; at += tokens.finder.tokens()[choices_[at]].length) {
      ids_.push_back(choices_[at]);
    }
    if (at == word.size()) {
      return;
    }
  }
  ids_.assign(1, tokens.rule.unknown);
}

void CharacterSegmenter::find_tokens(const CharacterTokens& tokens, std::string_view word, Interrupts& interrupts) {
  totals_.resize(word.size() + 1);
  choices_.resize(word.size());
  totals_[0] = 0;
  tokens.finder.scan_forward(word, choices_.data(), interrupts);
  for (const TokenId token : choices_) {
    prefetch_to_read(&tokens.scored[token]);
  }
}

template <class Sum>
void CharacterSegmenter::search(const CharacterTokens& tokens, std::string_view word, Interrupts& interrupts) {
  find_tokens(tokens, word, interrupts);
  size_t origin = 0;  // The totals before it are larger by `offset`.
  double offset = 0;
  for (size_t last = 0; last < word.size();) {
    const size_t end = last + character_at(&word[last]).length;
    double best = kNoScore;
    for_each_ending(tokens, choices_[end - 1], last, end, [&](TokenId token, size_t start, double score) {
      const Sum sum = static_cast<Sum>(score) + static_cast<Sum>(totals_[start]);
      const double total = start < origin ? sum - offset : sum;
      if (total > best || best == kNoScore) {
        best = total;
        choices_[end - 1] = token;
      }
    });
    if (std::is_same_v<Sum, float> && std::abs(best) > kLargestFloatSum) {
      origin = end;
      offset = std::exchange(best, 0);
    }
    totals_[end] = best;
    last = end;
    interrupts.poll();
  }
}

template <class Choose>
void CharacterSegmenter::trace_back(const CharacterTokens& tokens, const Units& units, std::string_view word,
                                    Choose choose) {
  const size_t first = ids_.size();
  const TokenId unknown = tokens.rule.unknown;
  for (size_t end = word.size(); end > 0;) {
    if (const TokenId token = choose(end); token != kNone) {
      ids_.push_back(token);
      end -= tokens.scored[token].length;
    } else if (unknown == kNone) {
      for (const size_t start = start_of_character(word, end); end > start; --end) {
        ids_.push_back(units.checked_byte_id(word[end - 1]));
      }
    } else {
      if (ids_.size() == first || ids_[ids_.size() - 1] != unknown) {
        ids_.push_back(unknown);
      }
      end = start_of_character(word, end);
    }
  }
  std::reverse(ids_.begin() + first, ids_.end());
}

std::span<const TokenId> CharacterSegmenter::sample(const CharacterTokens& tokens, const Units& units,
                                                    std::string_view word, double alpha, uint64_t seed,
                                                    uint64_t position, Interrupts& interrupts) {
  ids_.clear();
  find_tokens(tokens, word, interrupts);
  for (size_t last = 0; last < word.size();) {  // Each total is the logarithm of a sum over all spellings.
    const size_t end = last + character_at(&word[last]).length;
    double highest = kNoScore;
    double sum = 0;
    for_each_ending(tokens, choices_[end - 1], last, end, [&](TokenId, size_t start, double score) {
      highest = std::max(highest, totals_[start] + (alpha * score));
    });
    for_each_ending(tokens, choices_[end - 1], last, end, [&](TokenId, size_t start, double score) {
      sum += std::exp(totals_[start] + (alpha * score) - highest);
    });
    totals_[end] = highest + std::log(sum);
    last = end;
    interrupts.poll();
  }
  trace_back(tokens, units, word, [&](size_t end) {
    double left = std::ldexp(static_cast<double>(scramble(scramble(seed) ^ (position + end)) >> 11), -53);
    TokenId chosen = kNone;
    const size_t last = start_of_character(word, end);
    for_each_ending(tokens, choices_[end - 1], last, end, [&](TokenId token, size_t start, double score) {
      chosen = left >= 0 ? token : chosen;
      left -= std::exp(totals_[start] + (alpha * score) - totals_[end]);
    });
    return chosen;
  });
  return ids_;
}

}  // namespace ctok
