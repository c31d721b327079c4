#include "segment/token_finder.hpp"

#include <algorithm>
#include <bit>
#include <deque>
#include <stdexcept>

namespace ctok {

TokenFinder::TokenFinder(const Vocabulary& vocabulary)
    : states_(512, State{}), tokens_(vocabulary.size(), {0, kNone, 0}) {
  std::vector<std::pair<std::string, TokenId>> reversed;
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    if (!vocabulary[id].empty()) {
      reversed.emplace_back(std::string(vocabulary[id].rbegin(), vocabulary[id].rend()), id);
    }
  }
  if (std::ranges::count(reversed, 1, [](const auto& entry) { return entry.first.size(); }) != 256) {
    throw std::invalid_argument("The vocabulary must hold every byte.");
  }
  std::ranges::sort(reversed);

  // Breadth first, so that whatever a state falls back to is there before it.
  struct Open {
    uint32_t state;
    size_t depth;
    std::span<const std::pair<std::string, TokenId>> longer;  // The tokens that go on from it.
  };
  std::vector<uint8_t> bytes;
  for (std::deque<Open> open{{0, 0, reversed}}; !open.empty(); open.pop_front()) {
    const uint32_t parent = open.front().state;
    const size_t depth = open.front().depth;
    auto longer = open.front().longer;
    const auto byte_of = [depth](const auto& entry) { return static_cast<uint8_t>(entry.first[depth]); };
    bytes.clear();
    std::ranges::transform(longer, std::back_inserter(bytes), byte_of);
    bytes.erase(std::unique(bytes.begin(), bytes.end()), bytes.end());
    const uint32_t children = find_room(bytes);
    states_[parent].children = children;
    for (const uint8_t byte : bytes) {
      auto own = longer.first(std::ranges::upper_bound(longer, byte, {}, byte_of) - longer.begin());
      longer = longer.subspan(own.size());
      const uint32_t fallback = parent == 0 ? 0 : next(states_[parent].fallback, byte);
      State& child = states_[children + byte] = {0, parent, fallback, states_[fallback].longest};
      for (; !own.empty() && own[0].first.size() == depth + 1; own = own.subspan(1)) {
        const TokenId shorter = states_[fallback].longest;
        const uint64_t lengths =
            (shorter == kNone ? 0 : tokens_[shorter].lengths) | (depth < 64 ? uint64_t{1} << depth : 0);
        tokens_[own[0].second] = {static_cast<uint32_t>(depth + 1), shorter, lengths};
        child.longest = own[0].second;
      }
      if (!own.empty()) {
        open.push_back({children + byte, depth + 1, own});
      }
    }
  }
}

// Several children are only fitted in near the end, which keeps this linear. Single ones fill the gaps.
uint32_t TokenFinder::find_room(std::span<const uint8_t> bytes) {
  const auto is_free = [this](size_t at) { return at >= states_.size() || states_[at].parent == kNone; };
  while (!is_free(first_free_)) {
    ++first_free_;
  }
  size_t children = first_free_ - bytes[0];
  if (bytes.size() > 1) {
    children = std::max(children, states_.size() - 512);
  }
  while (!std::ranges::all_of(bytes, [&](uint8_t byte) { return is_free(children + byte); })) {
    ++children;
  }
  while (states_.size() < children + 256) {
    states_.push_back({});
  }
  if (states_.size() >= kNone) {
    throw std::length_error("The tokens are too long in all. Use a smaller vocabulary.");
  }
  return static_cast<uint32_t>(children);
}

std::span<const TokenId> FewestSpeller::spell(const TokenFinder& finder, std::string_view text, Pulse& pulse) {
  const TokenFinder::Token* const tokens = finder.tokens().data();
  costs_.resize(text.size() + 1);
  choices_.resize(text.size());
  costs_[text.size()] = 0;
  finder.scan(text, [&](size_t at, TokenId longest) {
    choices_[at] = longest;
    pulse.beat();
  });
  // Apart from the scan, so that its cache misses and these mispredicted branches do not wait for each other.
  for (size_t at = text.size(); at-- > 0;) {
    __builtin_prefetch(&tokens[choices_[at - std::min<size_t>(at, 8)]]);
    const uint32_t* const next = &costs_[at + 1];
    uint32_t fewest = next[0];
    TokenId token = choices_[at];
    for (; tokens[token].length > 64; token = tokens[token].shorter) {
      fewest = std::min(fewest, next[tokens[token].length - 1]);
    }
    for (uint64_t lengths = tokens[token].lengths - 1; lengths != 0;) {
      for (int repeat = 0; repeat < 4; ++repeat) {  // With no bit left, this reads next[0] again.
        fewest = std::min(fewest, next[std::countr_zero(lengths) % 64]);
        lengths &= lengths - 1;
      }
    }
    costs_[at] = fewest + 1;
    pulse.beat();
  }
  size_t size = 0;
  for (size_t at = 0; at < text.size();) {
    TokenId token = choices_[at];
    while (costs_[at + tokens[token].length] != costs_[at] - 1) {
      token = tokens[token].shorter;
    }
    choices_[size++] = token;
    at += tokens[token].length;
  }
  return {choices_.data(), size};
}

}  // namespace ctok
