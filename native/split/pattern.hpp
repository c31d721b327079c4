#pragma once

#include <bitset>
#include <cstdint>

namespace ctok {

// Each scanner runs a family of regular expressions. text/patterns.py names some, and gives their text.
enum class Scanner : uint8_t {
  kWhole,           // The text is one word.
  kRuns,            // A run of letters, of numbers or of punctuation, with the space before it.
  kLetters,         // Letters with any one character before them. Punctuation takes the line ends after it.
  kCasedLetters,    // Likewise, but marks are letters, a capital begins a word, and slashes go with line ends.
  kPhrases,         // Numbers, runs of symbols and extra spaces. What lies between them is one word.
  kNumbers,         // Numbers. What lies between them is one word.
  kIdeographs,      // Runs of common Han characters and kana. What lies between them is one word.
  kVisibleSymbols,  // As kLetters, but only P and S are punctuation, and that goes only with ASCII letters.
  kSpaces,          // A word begins at each run of spaces.
};

// A scanner and its options. No pattern looks back, so scanning can begin at the start of any word.
struct Pattern {
  static constexpr int kMostDigits = 3;

  Scanner scanner = Scanner::kWhole;
  int max_digits = kMostDigits;       // In one word. kRuns has no limit.
  bool contractions = false;          // 's and the like are words. In kCasedLetters, they end the word before them.
  bool marks_are_letters = false;     // For kLetters. Otherwise they are punctuation.
  bool whole_final_space = false;     // White space that ends the text is not cut after its last line end.
  bool marks_follow_letters = false;  // For kRuns and kLetters: letters take the marks and joiners after them.
  bool cuts_at_stops = false;         // For kSpaces: one of ,.:;!? after an ASCII letter begins a word too.
  std::bitset<256> uncut_after;       // For kSpaces: the bytes after which spaces begin no word.
};

}  // namespace ctok
