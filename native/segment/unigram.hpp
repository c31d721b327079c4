#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "base/interrupts.hpp"
#include "segment/token_finder.hpp"

namespace ctok {

// What the unigram rule reads. A spelling costs kTokenCost for each token, and the token's own cost on top.
struct UnigramTable {
  static constexpr uint64_t kTokenCost = uint64_t{1} << 22;

  // The longest few tokens of several bytes that a token ends with, itself among them.
  struct Endings {
    static constexpr size_t kSize = 6;

    std::array<uint8_t, kSize> lengths;  // The first fills the places that are left.
    std::array<uint8_t, kSize> costs;
    TokenId more;  // The longest that is not here, or kNone.
  };

  UnigramTable(const Vocabulary& vocabulary, std::vector<uint8_t> token_costs);

  TokenFinder finder;
  std::vector<uint8_t> costs;
  std::vector<Endings> endings;
  std::array<uint8_t, 256> byte_costs{};
};

// Segments a text at the lowest cost, and takes the longest last token on a tie. A result is valid until the next call.
class UnigramSegmenter {
 public:
  std::span<const TokenId> segment(const UnigramTable& table, std::string_view text, Interrupts& interrupts);

  // Likewise, but without the tokens of several bytes for which skips(token, start) holds.
  template <class Skips>
  std::span<const TokenId> sample(const UnigramTable& table, std::string_view text, Skips skips,
                                  Interrupts& interrupts) {
    const std::vector<TokenFinder::Token>& tokens = table.finder.tokens();
    find_tokens(table, text, interrupts);
    for (size_t end = 1; end <= text.size(); ++end) {
      totals_[end] = UINT64_MAX;
      for (TokenId token = choices_[end - 1]; token != kNone; token = tokens[token].shorter) {
        const size_t start = end - tokens[token].length;
        const uint64_t total = totals_[start] + UnigramTable::kTokenCost + table.costs[token];
        if (total < totals_[end] && (start + 1 == end || !skips(token, start))) {
          totals_[end] = total;
          choices_[end - 1] = token;
        }
      }
      interrupts.poll();
    }
    return trace_back(table);
  }

  size_t bytes_held() const { return totals_.bytes_held() + choices_.bytes_held(); }

 private:
  void find_tokens(const UnigramTable& table, std::string_view text, Interrupts& interrupts);
  std::span<const TokenId> trace_back(const UnigramTable& table);

  Buffer<uint64_t> totals_;  // The lowest cost up to each position.
  Buffer<TokenId> choices_;  // The longest token that may end with each byte, and in the end the result.
};

}  // namespace ctok
