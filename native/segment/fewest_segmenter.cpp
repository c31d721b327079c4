#include "segment/fewest_segmenter.hpp"

#include <algorithm>
#include <bit>

namespace ctok {

std::span<const TokenId> FewestSegmenter::segment(const TokenFinder& finder, std::string_view text,
                                                  Interrupts& interrupts) {
  const TokenFinder::Token* const tokens = finder.tokens().data();
  costs_.resize(text.size() + 1);
  choices_.resize(text.size());
  costs_[text.size()] = 0;
  finder.scan(text, [&](size_t at, TokenId longest) {
    choices_[at] = longest;
    interrupts.poll();
  });
  // Apart from the scan, so that its cache misses and these mispredicted branches do not wait for each other.
  for (size_t at = text.size(); at-- > 0;) {
    prefetch_to_read(&tokens[choices_[at - std::min<size_t>(at, 8)]]);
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
    interrupts.poll();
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
