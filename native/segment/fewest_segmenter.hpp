#pragma once

#include <span>
#include <string_view>

#include "base/buffer.hpp"
#include "base/interrupts.hpp"
#include "segment/token_finder.hpp"

namespace ctok {

// Segments a text into the fewest tokens, and the longest first token on a tie.
class FewestSegmenter {
 public:
  // The result is valid until the next call.
  std::span<const TokenId> segment(const TokenFinder& finder, std::string_view text, Interrupts& interrupts);

  size_t bytes_held() const { return costs_.bytes_held() + choices_.bytes_held(); }

 private:
  Buffer<uint32_t> costs_;   // The fewest tokens from each position on.
  Buffer<TokenId> choices_;  // The longest token at each position, and in the end the result.
};

}  // namespace ctok
