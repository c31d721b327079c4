#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "base/vocabulary.hpp"

namespace ctok {

// Joins tokens' bytes.
class Decoder {
 public:
  void add_token(std::string_view token) {
    bytes_.append(token);
    bounds_.push_back(bytes_.size());
    std::fill_n(bytes_.room_for(kStride), kStride, 0);
  }

  // Drops one space at the start, and after each of these tokens.
  void drop_prefixes(std::span<const TokenId> after) {
    is_before_prefix_.assign(size(), 0);
    for (const TokenId id : after) {
      is_before_prefix_.at(id) = 1;
    }
  }

  size_t size() const { return bounds_.size() - 1; }

  // Every id is below size().
  Buffer<char> join(std::span<const TokenId> ids) const {
    Buffer<char> text;
    text.reserve((8 * ids.size()) + kStride);
    const bool drops_prefixes = !is_before_prefix_.empty();
    bool may_be_prefixed = true;
    for (const TokenId id : ids) {
      const char* token = bytes_.data() + bounds_[id];
      size_t length = bounds_[id + 1] - bounds_[id];
      if (drops_prefixes && length > 0) {
        const bool is_before_prefix = is_before_prefix_[id] != 0;
        const bool has_prefix = may_be_prefixed && !is_before_prefix && *token == ' ';
        token += static_cast<size_t>(has_prefix);
        length -= static_cast<size_t>(has_prefix);
        may_be_prefixed = is_before_prefix;
      }
      char* const out = text.room_for(length + kStride);
      // A copy of fixed size is one instruction, and the next token overwrites the excess.
      length <= kStride ? std::memcpy(out, token, kStride) : std::memcpy(out, token, length);
      text.commit(out + length);
    }
    return text;
  }

 private:
  static constexpr size_t kStride = 16;

  Buffer<char> bytes_;
  Buffer<size_t> bounds_{1, 0};
  std::vector<uint8_t> is_before_prefix_;
};

}  // namespace ctok
