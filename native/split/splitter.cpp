#include "split/splitter.hpp"

#include <stdexcept>

#include "base/hash.hpp"
#include "split/ascii_scanner.hpp"

namespace ctok {
namespace {

template <Pattern kPattern>
size_t scan_with(std::string_view text, uint32_t* bounds, bool vectorised) {
  constexpr size_t kEnough = Splitter::kMaxBatch - kAsciiWindow;
  constexpr bool kHasAsciiScanner = kPattern != Pattern::kWhole && kPattern != Pattern::kSuperword;
  const char* const start = text.data();
  const WordScanner scanner(start + text.size());
  size_t words = 0;
  while (words < kEnough && bounds[words] < text.size()) {
    if (kHasAsciiScanner && vectorised && (load64(start + bounds[words]) & 0x8080808080808080) == 0) {
      words += scan_ascii(kPattern, text, bounds + words, kEnough - words);
      if (words >= kEnough || bounds[words] == text.size()) {
        break;
      }
    }
    bounds[words + 1] = static_cast<uint32_t>(scanner.word_end<kPattern>(start + bounds[words]) - start);
    ++words;
  }
  return words;
}

}  // namespace

Splitter::Splitter(Pattern pattern, bool vectorised) : pattern_(pattern), vectorised_(vectorised && can_scan_ascii()) {}

size_t Splitter::scan(std::string_view text, uint32_t* bounds) const {
  switch (pattern_) {
    case Pattern::kGpt2:
      return scan_with<Pattern::kGpt2>(text, bounds, vectorised_);
    case Pattern::kGpt4:
      return scan_with<Pattern::kGpt4>(text, bounds, vectorised_);
    case Pattern::kGpt4o:
      return scan_with<Pattern::kGpt4o>(text, bounds, vectorised_);
    case Pattern::kSuperword:
      return scan_with<Pattern::kSuperword>(text, bounds, vectorised_);
    case Pattern::kWhole:
      break;
  }
  return scan_with<Pattern::kWhole>(text, bounds, vectorised_);
}

std::vector<uint32_t> Splitter::call_function(std::string_view text) const {
  std::vector<uint32_t> bounds{0};
  for (const uint32_t end : function_(text)) {
    if (end <= bounds.back() || end > text.size() || (end < text.size() && (text[end] & 0xC0) == 0x80)) {
      throw std::invalid_argument("A pretokenizer must cut the text between characters, in order.");
    }
    bounds.push_back(end);
  }
  if (bounds.back() != text.size()) {
    throw std::invalid_argument("A pretokenizer's words must join to the text.");
  }
  return bounds;
}

}  // namespace ctok
