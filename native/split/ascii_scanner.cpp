// The patterns as arithmetic on masks with a bit for each byte, so that `mask << 1` means "after one of these".
//
// A window begins at a word's start, and no pattern looks back, so nothing carries over. A word's start depends on
// later bytes only within a run of white space. So all starts are certain up to the last other byte that comes before
// anything doubtful: a byte that is not ASCII, an apostrophe, or the window's end.
//
// Of a pattern's options only max_digits matters here. The others concern what is doubtful, or final white space.

#include "split/ascii_scanner.hpp"

#include <bit>

#include "split/window.hpp"

#ifdef CTOK_VECTORS

namespace ctok {
namespace {

uint64_t run_starts(uint64_t mask) { return mask & ~(mask << 1); }

// The bits of `runs` from each seed to the end of its run: adding a seed carries through just those.
uint64_t spread(uint64_t seeds, uint64_t runs) { return (((runs + seeds) ^ runs) & runs) | seeds; }

// Each run of digits is cut into groups from its start.
CTOK_VECTORS uint64_t digit_group_starts(uint64_t digits, int max_digits) {
  if (digits == 0) {
    return 0;
  }
  uint64_t after_a_group = digits;
  for (int back = 1; back <= max_digits; ++back) {
    after_a_group &= digits << back;
  }
  uint64_t starts = 0;
  for (uint64_t groups = run_starts(digits); groups != 0; groups = (groups << max_digits) & after_a_group) {
    starts |= groups;
  }
  return starts;
}

// The certain word ends among the first `size` bytes, which are all that is left of the text if under a window.
template <Scanner kScanner>
CTOK_VECTORS uint64_t word_ends(const Window& window, size_t size, int max_digits) {
  const uint64_t lower = window.between('a', 'z');
  const uint64_t upper = window.between('A', 'Z');
  const uint64_t letters = lower | upper;
  const uint64_t digits = window.between('0', '9');
  const uint64_t spaces = window.equal_to(' ');
  const uint64_t white = spaces | window.between('\t', '\r');
  const uint64_t symbols = ~(letters | digits | white);
  uint64_t doubtful = window.not_ascii() | window.equal_to('\'');
  uint64_t starts = 0;
  if constexpr (kScanner == Scanner::kNumbers) {
    starts = run_starts(~digits) | digit_group_starts(digits, max_digits);
  } else if constexpr (kScanner == Scanner::kRuns) {
    starts = (run_starts(letters) | run_starts(digits) | run_starts(symbols)) & ~(spaces << 1);
    starts |= run_starts(white) | (white & ~(white >> 1));
  } else {
    if constexpr (kScanner == Scanner::kVisibleSymbols) {  // In all else, it cuts ASCII as kLetters does.
      doubtful |= digits | (symbols & ~window.between('!', '~'));
    }
    constexpr bool kIsCased = kScanner == Scanner::kCasedLetters;
    const uint64_t newlines = window.equal_to('\n') | window.equal_to('\r');
    const uint64_t blanks = white & ~newlines;
    const uint64_t slashes = kIsCased ? window.equal_to('/') : 0;
    const uint64_t tails = spread(newlines & (symbols << 1), newlines | slashes);  // Symbols take these with them.
    const uint64_t symbol_starts = run_starts(symbols & ~tails) & ~(spaces << 1);
    const uint64_t indents = blanks & ((newlines & ~tails) << 1);
    doubtful |= (blanks + indents) & newlines;  // A line of blanks is no indent.
    starts = symbol_starts | indents | run_starts(white & ~tails) | (blanks & ~(white >> 1));
    starts |= run_starts(letters) & ~((symbol_starts | blanks) << 1);
    starts |= kIsCased ? upper & (lower << 1) : 0;
    starts |= digit_group_starts(digits, max_digits);
  }
  const uint64_t text_end = size < kAsciiWindow ? uint64_t{1} << size : 0;
  doubtful |= text_end;
  const uint64_t before_doubt = ~doubtful & (doubtful - 1);
  const uint64_t solid = before_doubt & ~white;
  const uint64_t certain = solid == 0 ? 0 : ~uint64_t{0} >> std::countl_zero(solid);
  const uint64_t inner_ends = starts & certain & ~uint64_t{1};
  const uint64_t last_end = text_end & (solid << 1);
  return inner_ends | last_end;
}

// Sixteen at a time, wanted or not, so that the number of words costs no mispredicted branch.
CTOK_VECTORS inline void write_ends(uint64_t ends, uint32_t base, uint32_t* out) {
  do {
    CTOK_UNROLL
    for (int index = 0; index < 16; ++index) {
      *out++ = base + std::countr_zero(ends);
      ends &= ends - 1;
    }
  } while (ends != 0);
}

template <Scanner kScanner>
CTOK_VECTORS size_t scan_windows(std::string_view text, uint32_t* bounds, size_t enough, int max_digits) {
  size_t words = 0;
  for (uint32_t start = bounds[0]; words < enough && start < text.size();) {
    const uint64_t ends = word_ends<kScanner>(Window(text.data() + start), text.size() - start, max_digits);
    if (ends == 0) {
      break;
    }
    write_ends(ends, start, bounds + words + 1);
    words += std::popcount(ends);
    start += 63 - std::countl_zero(ends);
  }
  return words;
}

CTOK_VECTORS uint64_t stops_after_letters(const Window& window) {
  const uint64_t letters = window.between('a', 'z') | window.between('A', 'Z');
  const uint64_t stops = window.equal_to(',') | window.equal_to('.') | window.between(':', ';') | window.equal_to('!') |
                         window.equal_to('?');
  return stops & (letters << 1);
}

CTOK_VECTORS size_t scan_space_windows(const Pattern& pattern, std::string_view text, uint32_t* bounds, size_t enough) {
  const bool has_exceptions = pattern.uncut_after.any();
  size_t words = 0;
  // A window's first byte only says what the second comes after.
  for (size_t base = bounds[0]; words < enough && base + 1 < text.size(); base += kAsciiWindow - 1) {
    const size_t size = text.size() - base;
    const uint64_t within = size < kAsciiWindow ? (uint64_t{1} << size) - 1 : ~uint64_t{0};
    const Window window(text.data() + base);
    uint64_t ends = run_starts(window.equal_to(' ')) & within & ~uint64_t{1};
    for (uint64_t left = has_exceptions ? ends : 0; left != 0; left &= left - 1) {
      const int at = std::countr_zero(left);
      ends ^= static_cast<uint64_t>(pattern.uncut_after[static_cast<uint8_t>(text[base + at - 1])]) << at;
    }
    if (pattern.cuts_at_stops) {
      ends |= stops_after_letters(window) & within;
    }
    write_ends(ends, static_cast<uint32_t>(base), bounds + words + 1);
    words += std::popcount(ends);
  }
  return words;
}

}  // namespace

bool can_scan_ascii() { return can_use_vectors(); }

size_t scan_ascii(const Pattern& pattern, std::string_view text, uint32_t* bounds, size_t enough) {
  switch (pattern.scanner) {
    case Scanner::kRuns:
      return scan_windows<Scanner::kRuns>(text, bounds, enough, pattern.max_digits);
    case Scanner::kLetters:
      return scan_windows<Scanner::kLetters>(text, bounds, enough, pattern.max_digits);
    case Scanner::kCasedLetters:
      return scan_windows<Scanner::kCasedLetters>(text, bounds, enough, pattern.max_digits);
    case Scanner::kNumbers:
      return scan_windows<Scanner::kNumbers>(text, bounds, enough, pattern.max_digits);
    case Scanner::kVisibleSymbols:
      return scan_windows<Scanner::kVisibleSymbols>(text, bounds, enough, pattern.max_digits);
    default:
      return 0;
  }
}

size_t scan_spaces(const Pattern& pattern, std::string_view text, uint32_t* bounds, size_t enough) {
  return scan_space_windows(pattern, text, bounds, enough);
}

}  // namespace ctok

#else

bool ctok::can_scan_ascii() { return false; }
size_t ctok::scan_ascii(const Pattern&, std::string_view, uint32_t*, size_t) { return 0; }
size_t ctok::scan_spaces(const Pattern&, std::string_view, uint32_t*, size_t) { return 0; }

#endif
