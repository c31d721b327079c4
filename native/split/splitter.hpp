#pragma once

#include <array>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "split/patterns.hpp"

namespace ctok {

// Cuts a document into words, by a named pattern or by a function of the caller's.
class Splitter {
 public:
  static constexpr size_t kMaxBatch = 256;

  // Gives the end of each word, in bytes.
  using Function = std::function<std::vector<uint32_t>(std::string_view)>;

  // Without `vectorised`, it takes the portable path on any processor.
  Splitter(Pattern pattern, bool vectorised);
  explicit Splitter(Function function) : function_(std::move(function)) {}

  // A function runs under the GIL, where more threads would only queue.
  size_t useful_threads(size_t threads) const { return function_ ? 1 : threads; }

  // Calls on_words(bounds) for up to kMaxBatch words at a time: word i is text[bounds[i], bounds[i + 1]).
  // The text comes from to_utf8.
  template <class OnWords>
  void split(std::string_view text, OnWords on_words) const {
    if (function_) {
      const std::vector<uint32_t> bounds = call_function(text);
      for (size_t first = 0; first + 1 < bounds.size(); first += kMaxBatch) {
        on_words(std::span(bounds).subspan(first, std::min(kMaxBatch + 1, bounds.size() - first)));
      }
      return;
    }
    std::array<uint32_t, kMaxBatch + 1> bounds;
    for (bounds[0] = 0; bounds[0] < text.size();) {
      const size_t words = scan(text, bounds.data());
      on_words(std::span<const uint32_t>(bounds.data(), words + 1));
      bounds[0] = bounds[words];
    }
  }

 private:
  // Goes on from bounds[0], writes the words' ends after it, and returns how many.
  size_t scan(std::string_view text, uint32_t* bounds) const;
  std::vector<uint32_t> call_function(std::string_view text) const;

  Pattern pattern_ = Pattern::kWhole;
  bool vectorised_ = false;
  Function function_;
};

inline std::string_view word_at(std::string_view text, std::span<const uint32_t> bounds, size_t index) {
  return {text.data() + bounds[index], bounds[index + 1] - bounds[index]};
}

}  // namespace ctok
