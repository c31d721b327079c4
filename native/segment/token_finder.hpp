#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "base/interrupts.hpp"
#include "base/vocabulary.hpp"

namespace ctok {

// Finds every token at every position of a text, in time that does not grow with the tokens' lengths. It is an
// Aho-Corasick automaton in a double array. The vocabulary must hold every byte.
class TokenFinder {
 public:
  // Whether it finds the tokens that start at a position, or those that end there.
  enum class Side : uint8_t { kStart, kEnd };

  struct Token {
    uint32_t length;
    TokenId shorter;   // The longest other token on that side of it, or kNone.
    uint64_t lengths;  // Bit n - 1 is set if n bytes on that side of it are a token, for n up to 64.
  };

  explicit TokenFinder(const Vocabulary& vocabulary, Side side = Side::kStart);

  // For kEnd. Writes, for each byte, the longest token that ends with it.
  void scan_forward(std::string_view text, TokenId* longest, Interrupts& interrupts) const;

  // For kStart. Calls on_position(at, token) from the text's end to its start, with the longest token that begins
  // there.
  template <class OnPosition>
  void scan(std::string_view text, OnPosition on_position) const {
    uint32_t state = 0;
    for (size_t at = text.size(); at-- > 0;) {
      state = next(state, static_cast<uint8_t>(text[at]));
      on_position(at, states_[state].longest);
    }
  }

  const std::vector<Token>& tokens() const { return tokens_; }

 private:
  struct State {
    uint32_t children = 0;  // The child for a byte is that far past this, if its parent says so.
    uint32_t parent = kNone;
    uint32_t fallback = 0;
    TokenId longest = kNone;
  };

  uint32_t next(uint32_t state, uint8_t byte) const {
    while (states_[states_[state].children + byte].parent != state) {
      state = states_[state].fallback;
    }
    return states_[state].children + byte;
  }

  static constexpr size_t kLanes = 4;

  void scan_in_lanes(std::string_view text, uint32_t* states, Interrupts& interrupts) const;
  uint32_t find_room(std::span<const uint8_t> bytes);

  Buffer<State> states_;
  std::vector<Token> tokens_;
  uint32_t first_free_ = 256;
};

}  // namespace ctok
