#pragma once

#include <span>
#include <string_view>

#include "base/buffer.hpp"
#include "text/text.hpp"
#include "text/unicode.hpp"

namespace ctok {

// Documents in valid UTF-8, one after another. They go from a file to the workers without becoming Python strings.
class Documents {
 public:
  explicit Documents(size_t expected_bytes) { bytes_.reserve(expected_bytes + kPadding); }

  size_t size() const { return bounds_.size() - 1; }
  std::string_view joined() const { return {bytes_.data(), bytes_.size()}; }
  std::string_view operator[](size_t index) const {
    return {bytes_.data() + bounds_[index], bounds_[index + 1] - bounds_[index]};
  }

  // Write up to so many bytes at the result, and then pass their end to end_document.
  char* room_for(size_t bytes) { return bytes_.room_for(bytes); }
  void end_document(const char* end) {
    bytes_.commit(end);
    bounds_.push_back(bytes_.size());
  }

  // Takes a column of Arrow's, where cell i is data[offsets[i], offsets[i + 1]). It returns false if that is not text,
  // and the documents must not be used after that.
  template <class Offset>
  bool add_column(std::span<const Offset> offsets, std::string_view data) {
    if (offsets.empty() || offsets.front() < 0 || std::cmp_greater(offsets.back(), data.size()) ||
        !std::ranges::is_sorted(offsets)) {
      return false;
    }
    const auto first = static_cast<size_t>(offsets.front());
    const auto last = static_cast<size_t>(offsets.back());
    for (const Offset offset : offsets.subspan(1)) {
      const auto end = static_cast<size_t>(offset);
      if (end < last && is_continuation(data[end])) {
        return false;
      }
      bounds_.push_back(bytes_.size() + end - first);
    }
    const std::string_view cells = data.substr(first, last - first);
    bytes_.reserve(bytes_.size() + cells.size() + kPadding);
    bytes_.append(cells);
    return is_utf8(cells);
  }

  // Call this after the last document.
  void pad() { std::fill_n(bytes_.room_for(kPadding), kPadding, 0); }

 private:
  Buffer<char> bytes_;
  Buffer<size_t> bounds_{1, 0};
};

}  // namespace ctok
