#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "split/pattern.hpp"

namespace ctok {

inline constexpr size_t kAsciiWindow = 64;

// Whether this processor can run scan_ascii. If not, WordScanner does all the work, with the same result.
bool can_scan_ascii();

constexpr bool has_ascii_scanner(Scanner scanner) {
  return scanner != Scanner::kWhole && scanner != Scanner::kPhrases && scanner != Scanner::kIdeographs &&
         scanner != Scanner::kSpaces;
}

// Goes on from the word end bounds[0] through ASCII text, a window at a time. Writes the words' ends after it and
// returns how many: fewer than `enough` + kAsciiWindow, and none at a word that needs WordScanner. It may scribble on
// the rest of that many entries. The text must be padded by a window.
size_t scan_ascii(const Pattern& pattern, std::string_view text, uint32_t* bounds, size_t enough);

// Likewise for kSpaces, in any text. It leaves the last word to WordScanner.
size_t scan_spaces(const Pattern& pattern, std::string_view text, uint32_t* bounds, size_t enough);

}  // namespace ctok
