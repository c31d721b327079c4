#pragma once

#include <span>
#include <string_view>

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

  size_t size() const { return bounds_.size() - 1; }

  // Every id is below size().
  Buffer<char> join(std::span<const TokenId> ids) const {
    Buffer<char> text;
    text.reserve((8 * ids.size()) + kStride);
    for (const TokenId id : ids) {
      const char* const token = bytes_.data() + bounds_[id];
      const size_t length = bounds_[id + 1] - bounds_[id];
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
};

}  // namespace ctok
