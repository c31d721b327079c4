#include "split/splitter.hpp"

#include <stdexcept>
#include <utility>

#include "split/ascii_scanner.hpp"
#include "split/word_scanner.hpp"
#include "text/unicode.hpp"

namespace ctok {
namespace {

template <Scanner kScanner>
size_t scan_with(const Pattern& pattern, std::string_view text, uint32_t* bounds, bool vectorised) {
  constexpr size_t kEnough = Splitter::kMaxBatch - kAsciiWindow;
  const char* const start = text.data();
  const WordScanner scanner(pattern, start + text.size());
  size_t words = kScanner == Scanner::kSpaces && vectorised ? scan_spaces(pattern, text, bounds, kEnough) : 0;
  while (words < kEnough && bounds[words] < text.size()) {
    if (has_ascii_scanner(kScanner) && vectorised && are_eight_ascii(start + bounds[words])) {
      words += scan_ascii(pattern, text, bounds + words, kEnough - words);
      if (words >= kEnough || bounds[words] == text.size()) {
        break;
      }
    }
    const char* const end = scanner.word_end<kScanner>(start + bounds[words]);
    ++words;
    bounds[words] = static_cast<uint32_t>(end - start);
  }
  return words;
}

}  // namespace

Splitter::Splitter(std::vector<Pattern> chain, bool vectorised)
    : chain_(std::move(chain)), vectorised_(vectorised && can_scan_ascii()) {
  if (chain_.size() == 1) {
    only_pattern_ = chain_[0];
  }
}

size_t Splitter::scan(const Pattern& pattern, std::string_view text, uint32_t* bounds) const {
  switch (pattern.scanner) {
    case Scanner::kRuns:
      return scan_with<Scanner::kRuns>(pattern, text, bounds, vectorised_);
    case Scanner::kLetters:
      return scan_with<Scanner::kLetters>(pattern, text, bounds, vectorised_);
    case Scanner::kCasedLetters:
      return scan_with<Scanner::kCasedLetters>(pattern, text, bounds, vectorised_);
    case Scanner::kPhrases:
      return scan_with<Scanner::kPhrases>(pattern, text, bounds, vectorised_);
    case Scanner::kNumbers:
      return scan_with<Scanner::kNumbers>(pattern, text, bounds, vectorised_);
    case Scanner::kIdeographs:
      return scan_with<Scanner::kIdeographs>(pattern, text, bounds, vectorised_);
    case Scanner::kVisibleSymbols:
      return scan_with<Scanner::kVisibleSymbols>(pattern, text, bounds, vectorised_);
    case Scanner::kSpaces:
      return scan_with<Scanner::kSpaces>(pattern, text, bounds, vectorised_);
    case Scanner::kWhole:
      break;
  }
  return scan_with<Scanner::kWhole>(pattern, text, bounds, vectorised_);
}

Buffer<uint32_t> Splitter::bounds_by_chain(std::string_view text) const {
  Buffer<uint32_t> bounds(1, 0);
  if (!text.empty()) {
    bounds.push_back(static_cast<uint32_t>(text.size()));
  }
  Buffer<uint32_t> finer;
  for (const Pattern& pattern : chain_) {
    finer.clear();
    finer.push_back(0);
    uint32_t done = 0;
    for (const uint32_t word_end : bounds) {
      // To the pattern, the text ends with this word. What follows it serves as padding.
      while (done < word_end) {
        uint32_t* const ends = finer.room_for(kMaxBatch);
        const size_t words = scan(pattern, text.substr(0, word_end), ends - 1);
        finer.commit(ends + words);
        done = ends[words - 1];
      }
    }
    std::swap(bounds, finer);
  }
  return bounds;
}

Buffer<uint32_t> Splitter::bounds_by_function(std::string_view text) const {
  Buffer<uint32_t> bounds(1, 0);
  uint32_t done = 0;
  for (const uint32_t end : function_(text)) {
    const bool is_in_a_character = end < text.size() && is_continuation(text[end]);
    if (end <= done || end > text.size() || is_in_a_character) {
      throw std::invalid_argument("A pretokenizer must cut the text between characters, in order.");
    }
    bounds.push_back(end);
    done = end;
  }
  if (done != text.size()) {
    throw std::invalid_argument("A pretokenizer's words must join to the text.");
  }
  return bounds;
}

}  // namespace ctok
