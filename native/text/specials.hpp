#pragma once

#include <bitset>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/flat_map.hpp"
#include "base/vocabulary.hpp"
#include "text/unicode.hpp"

namespace ctok {

// Finds special tokens in text: the leftmost, then the longest.
class Specials {
 public:
  struct Token {
    TokenId id = kNone;
    bool strips_left = false;  // It takes the white space before it with it.
    bool strips_right = false;
  };

  explicit Specials(const std::vector<std::pair<std::string, Token>>& tokens) : tokens_(1) {
    for (const auto& [text, token] : tokens) {
      uint32_t node = 0;
      for (const char byte : text) {
        node = children_.emplace(pack(node, static_cast<uint8_t>(byte)), static_cast<uint32_t>(tokens_.size()));
        tokens_.resize(std::max<size_t>(tokens_.size(), node + 1));
      }
      tokens_[node] = token;
      note_opening(text);
      has_one_first_byte_ = has_one_first_byte_ && text[0] == tokens[0].first[0];
      first_byte_ = text[0];
    }
  }

  bool empty() const { return children_.empty(); }

  // Calls on_text for each non-empty stretch between special tokens, and on_special for each of those.
  // The text must be padded.
  template <class OnText, class OnSpecial>
  void cut(std::string_view text, OnText on_text, OnSpecial on_special) const {
    size_t done = 0;
    for (size_t at = empty() ? text.size() : next_opening(text, 0); at < text.size(); at = next_opening(text, at)) {
      const auto [token, length] = longest_prefix(text.substr(at));
      if (length == 0) {
        ++at;
        continue;
      }
      const size_t start = token.strips_left ? start_of_space(text, at, done) : at;
      if (start > done) {
        on_text(text.substr(done, start - done));
      }
      on_special(token.id);
      at += length;
      done = token.strips_right ? end_of_space(text, std::max(at, done)) : at;
    }
    if (done < text.size()) {
      on_text(text.substr(done));
    }
  }

  std::pair<Token, size_t> longest_prefix(std::string_view text) const {
    std::pair<Token, size_t> found{};
    uint32_t node = 0;
    for (size_t at = 0; at < text.size(); ++at) {
      node = children_.find(pack(node, static_cast<uint8_t>(text[at])));
      if (node == kNone) {
        break;
      }
      if (tokens_[node].id != kNone) {
        found = {tokens_[node], at + 1};
      }
    }
    return found;
  }

 private:
  static size_t opening_of(char first, char second) {
    return static_cast<uint8_t>(first) | (size_t{static_cast<uint8_t>(second)} << 8);
  }

  void note_opening(std::string_view text) {
    if (text.size() > 1) {
      openings_.set(opening_of(text[0], text[1]));
      return;
    }
    for (int second = 0; second < 256; ++second) {
      openings_.set(opening_of(text[0], static_cast<char>(second)));
    }
  }

  size_t next_opening(std::string_view text, size_t at) const {
    const char* const bytes = text.data();
    const bool is_rare = has_one_first_byte_ && first_byte_ != ' ';
    for (; at < text.size(); ++at) {
      at = is_rare ? text.find(first_byte_, at) : at;
      if (at == std::string_view::npos || openings_[opening_of(bytes[at], bytes[at + 1])]) {
        break;
      }
    }
    return at;
  }

  FlatMap children_;             // A trie over bytes, with the root at node 0.
  std::vector<Token> tokens_;    // By node.
  std::bitset<65536> openings_;  // The first two bytes of each.
  bool has_one_first_byte_ = true;
  char first_byte_ = 0;
};

}  // namespace ctok
