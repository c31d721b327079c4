#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "split/pattern.hpp"

namespace ctok {

inline std::string_view word_at(std::string_view text, std::span<const uint32_t> bounds, size_t index) {
  return {text.data() + bounds[index], bounds[index + 1] - bounds[index]};
}

// Cuts a document into words, by a chain of patterns or by a function of the caller's.
class Splitter {
 public:
  static constexpr size_t kMaxBatch = 256;

  // Gives the end of each word, in bytes.
  using Function = std::function<std::vector<uint32_t>(std::string_view)>;

  // Each pattern cuts the words of the one before. Without `vectorised`, it takes the portable path on any processor.
  Splitter(std::vector<Pattern> chain, bool vectorised);
  explicit Splitter(Function function) : function_(std::move(function)) {}

  // A function runs under the GIL, where more threads would only queue.
  size_t useful_threads(size_t threads) const { return function_ ? 1 : threads; }

  // Calls on_words(bounds) for up to kMaxBatch words at a time: word i is text[bounds[i], bounds[i + 1]).
  // The text comes from to_utf8.
  template <class OnWords>
  void split(std::string_view text, OnWords on_words) const {
    if (!only_pattern_) {
      const Buffer<uint32_t> bounds = function_ ? bounds_by_function(text) : bounds_by_chain(text);
      for (size_t first = 0; first + 1 < bounds.size(); first += kMaxBatch) {
        const size_t size = std::min(kMaxBatch + 1, bounds.size() - first);
        on_words(std::span<const uint32_t>(&bounds[first], size));
      }
      return;
    }
    std::array<uint32_t, kMaxBatch + 1> bounds;
    for (bounds[0] = 0; bounds[0] < text.size();) {
      const size_t words = scan(*only_pattern_, text, bounds.data());
      on_words(std::span<const uint32_t>(bounds.data(), words + 1));
      bounds[0] = bounds[words];
    }
  }

  template <class OnWord>
  void for_each_word(std::string_view text, OnWord on_word) const {
    split(text, [&](std::span<const uint32_t> bounds) {
      for (size_t index = 0; index + 1 < bounds.size(); ++index) {
        on_word(word_at(text, bounds, index));
      }
    });
  }

 private:
  // Goes on from bounds[0], writes up to kMaxBatch words' ends after it, and returns how many.
  size_t scan(const Pattern& pattern, std::string_view text, uint32_t* bounds) const;

  // These give 0 and then the end of every word.
  Buffer<uint32_t> bounds_by_chain(std::string_view text) const;
  Buffer<uint32_t> bounds_by_function(std::string_view text) const;

  std::vector<Pattern> chain_;
  std::optional<Pattern> only_pattern_;  // A chain of one needs no memory beyond a batch.
  bool vectorised_ = false;
  Function function_;
};

}  // namespace ctok
