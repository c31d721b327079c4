#pragma once

// Hand-written scanners for the patterns. Each returns the end of the word that starts at `at`.

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "base/hash.hpp"
#include "split/pattern.hpp"
#include "text/unicode.hpp"

namespace ctok {

class WordScanner {
 public:
  WordScanner(const Pattern& pattern, const char* end) : pattern_(pattern), end_(end) {}

  template <Scanner kScanner>
  const char* word_end(const char* at) const {
    if constexpr (kScanner == Scanner::kRuns) {
      return runs(at);
    } else if constexpr (kScanner == Scanner::kLetters) {
      return pattern_.marks_are_letters ? letters<kLetter | kMark>(at) : letters<kLetter>(at);
    } else if constexpr (kScanner == Scanner::kCasedLetters) {
      return cased_letters(at);
    } else if constexpr (kScanner == Scanner::kPhrases) {
      return phrases(at);
    } else if constexpr (kScanner == Scanner::kNumbers) {
      return numbers(at);
    } else if constexpr (kScanner == Scanner::kIdeographs) {
      return ideographs(at);
    } else if constexpr (kScanner == Scanner::kVisibleSymbols) {
      return visible_symbols(at);
    } else if constexpr (kScanner == Scanner::kSpaces) {
      return spaces(at);
    } else {
      return end_;
    }
  }

 private:
  static constexpr int kLetter = kUpper | kLower | kCaseless;
  static constexpr int kSpace = kBlank | kNewline;
  static constexpr int kPunctuation = kSymbol | kMark;

  struct Step {
    int kind;  // 0 at the end of the text.
    const char* next;
    bool is(int kinds) const { return (kind & kinds) != 0; }
  };

  Step read(const char* at) const {
    if (at >= end_) {
      return {0, at};
    }
    const Character character = character_at(at);
    return {kind_of(character.code), at + character.length};
  }

  const char* skip(const char* at, int kinds) const {
    for (Step step = read(at); step.is(kinds); step = read(at)) {
      at = step.next;
    }
    return at;
  }

  // `at` is where a run of letters ended.
  const char* with_marks_that_follow(const char* at) const {
    while (pattern_.marks_follow_letters) {
      at = skip(at, kLetter | kMark);
      const bool is_joiner = at < end_ && (character_at(at).code | 1) == 0x200D;
      if (!is_joiner) {
        break;
      }
      at += 3;
    }
    return at;
  }

  // `first` is a number.
  const char* skip_digit_group(Step first) const {
    const char* at = first.next;
    for (int count = 1; count < pattern_.max_digits; ++count) {
      const Step step = read(at);
      if (!step.is(kNumber)) {
        break;
      }
      at = step.next;
    }
    return at;
  }

  const char* skip_line_ends(const char* at, bool and_slashes) const {
    while (at < end_ && (*at == '\r' || *at == '\n' || (and_slashes && *at == '/'))) {
      ++at;
    }
    return at;
  }

  // 's, 't, 'm, 'd, 're, 've or 'll. Ignoring case, the long s (U+017F) is an s too.
  const char* skip_contraction(const char* at, bool ignore_case) const {
    if (end_ - at < 2 || *at != '\'' || !pattern_.contractions) {
      return at;
    }
    const int fold = ignore_case ? 0x20 : 0;
    const int first = at[1] | fold;
    const int second = end_ - at > 2 ? at[2] | fold : 0;
    if (first == 's' || first == 't' || first == 'm' || first == 'd') {
      return at + 2;
    }
    const bool two_letters = ((first == 'r' || first == 'v') && second == 'e') || (first == 'l' && second == 'l');
    const bool long_s = ignore_case && character_at(at + 1).code == 0x17F;
    return two_letters || long_s ? at + 3 : at;
  }

  template <Scanner kScanner>
  const char* white_space(const char* start) const {
    const char* at = start;
    const char* last = start;
    const char* after_newline = nullptr;
    for (Step step = read(at); step.is(kSpace); step = read(at)) {
      last = at;
      at = step.next;
      after_newline = step.is(kNewline) ? at : after_newline;
    }
    const bool ends_text = at == end_;
    if constexpr (kScanner != Scanner::kRuns) {
      if (after_newline != nullptr) {
        return ends_text && pattern_.whole_final_space ? at : after_newline;
      }
    }
    return ends_text || last == start ? at : last;  // The last of several goes with the next word.
  }

  const char* runs(const char* at) const {
    if (const char* end = skip_contraction(at, false); end != at) {
      return end;
    }
    const Step step = read(*at == ' ' ? at + 1 : at);
    if (step.is(kLetter)) {
      return with_marks_that_follow(skip(step.next, kLetter));
    }
    for (const int kinds : {kPunctuation, int{kNumber}}) {
      if (step.is(kinds)) {
        return skip(step.next, kinds);
      }
    }
    return white_space<Scanner::kRuns>(at);
  }

  // What both scanners of letters do with all else.
  template <Scanner kScanner>
  const char* other_than_letters(const char* at, Step first, int punctuation) const {
    if (first.is(kNumber)) {
      return skip_digit_group(first);
    }
    const Step step = *at == ' ' ? read(at + 1) : first;
    if (step.is(punctuation)) {
      const char* const after_punctuation = skip(step.next, punctuation);
      return skip_line_ends(after_punctuation, kScanner == Scanner::kCasedLetters);
    }
    return white_space<kScanner>(at);
  }

  // With the kinds in a variable, counting text that is not ASCII took 3% more instructions.
  template <int kLetterKinds>
  const char* letters(const char* at) const {
    if (const char* end = skip_contraction(at, true); end != at) {
      return end;
    }
    constexpr int kPunctuationKinds = kPunctuation & ~kLetterKinds;
    const Step first = read(at);
    const Step step = first.is(kPunctuationKinds | kBlank) ? read(first.next) : first;
    if (step.is(kLetterKinds)) {
      return with_marks_that_follow(skip(step.next, kLetterKinds));
    }
    return other_than_letters<Scanner::kLetters>(at, first, kPunctuationKinds);
  }

  const char* cased_letters(const char* start) const {
    constexpr int kEitherCase = kCaseless | kMark;
    const Step first = read(start);
    // A mark could be the optional prefix too, but the match ends in the same place if it is a letter.
    const char* at = first.is(kSymbol | kBlank) ? first.next : start;
    Step step = at == start ? first : read(at);
    if (!step.is(kLetter | kMark)) {
      return other_than_letters<Scanner::kCasedLetters>(start, first, kPunctuation);
    }
    const char* after_either_case = nullptr;
    for (; step.is(kUpper | kEitherCase); step = read(at)) {
      at = step.next;
      after_either_case = step.is(kEitherCase) ? at : after_either_case;
    }
    if (step.is(kLower)) {
      at = skip(step.next, kLower | kEitherCase);
    } else if (after_either_case != nullptr) {
      at = after_either_case;  // The first branch backtracks to here, before the second is tried.
    }
    return skip_contraction(at, true);
  }

  // The end of the number, symbols or spaces that break a phrase at `at`, or else `at`.
  const char* phrase_break(const char* at, Step first) const {
    if (first.is(kNumber)) {
      return skip_digit_group(first);
    }
    const Step step = *at == ' ' ? read(at + 1) : first;
    if (step.is(kSymbol) && read(step.next).is(kSymbol)) {
      return skip_line_ends(skip(step.next, kSymbol), true);
    }
    const char* end = at;
    while (end < end_ && *end == ' ') {
      ++end;
    }
    const bool leaves_last_space = end != at && end != end_ && !read(end).is(kSpace);
    return leaves_last_space ? end - 1 : end;
  }

  const char* phrases(const char* start) const {
    const char* at = start;
    while (at < end_) {
      // No break starts at an ASCII letter or at a space before one. One test for both spares a branch for each word.
      while (end_ - at > 1 && is_ascii_letter(at[static_cast<int>(*at == ' ')])) {
        ++at;
      }
      const Step step = read(at);
      if (!step.is(kLetter | kMark)) {
        if (const char* end = phrase_break(at, step); end != at) {
          return at == start ? end : at;
        }
      }
      at = step.next;
    }
    return at;
  }

  static bool is_ascii_without_digits(uint64_t bytes) {
    constexpr uint64_t kEachByte = 0x0101010101010101;
    constexpr uint64_t kTopBits = 0x80 * kEachByte;
    const uint64_t values = bytes ^ ('0' * kEachByte);  // Only a digit's is under ten.
    const uint64_t ten_or_more = values + ((0x80 - 10) * kEachByte);
    return (ten_or_more & ~bytes & kTopBits) == kTopBits;
  }

  const char* numbers(const char* at) const {
    Step step = read(at);
    if (step.is(kNumber)) {
      return skip_digit_group(step);
    }
    for (; step.is(~kNumber); step = read(at)) {
      at = step.next;
      while (end_ - at >= 8 && is_ascii_without_digits(load64(at))) {
        at += 8;
      }
    }
    return at;
  }

  static bool is_ideograph(uint32_t code) {
    return code - 0x3040 <= 0x30FF - 0x3040 || code - 0x4E00 <= 0x9FA5 - 0x4E00;
  }

  const char* ideographs(const char* at) const {
    const bool is_run = is_ideograph(character_at(at).code);
    while (at < end_) {
      if (!is_run && end_ - at >= 8 && are_eight_ascii(at)) {
        at += 8;
        continue;
      }
      const Character character = character_at(at);
      if (is_ideograph(character.code) != is_run) {
        break;
      }
      at += character.length;
    }
    return at;
  }

  bool is_visible_symbol(const char* at) const {
    return at < end_ && (joinings[character_at(at).code] & kVisibleSymbol) != 0;
  }

  // The end of the match at `at`, or else `at`.
  const char* visible_symbols_match(const char* at) const {
    const Step first = read(at);
    const bool is_symbol = is_visible_symbol(at);
    if (is_symbol && first.next == at + 1 && first.next < end_ && is_ascii_letter(at[1])) {
      return std::find_if_not(first.next, end_, is_ascii_letter);
    }
    const bool may_be_prefix = !is_symbol && !first.is(kNewline);
    if (first.is(kLetter | kMark) || (may_be_prefix && read(first.next).is(kLetter | kMark))) {
      return skip(first.next, kLetter | kMark);
    }
    const char* symbols = *at == ' ' ? at + 1 : at;
    if (!is_visible_symbol(symbols)) {
      return white_space<Scanner::kVisibleSymbols>(at);
    }
    while (is_visible_symbol(symbols)) {
      symbols = read(symbols).next;
    }
    return skip_line_ends(symbols, false);
  }

  // Numbers and controls match nothing, and what lies between matches is one word.
  const char* visible_symbols(const char* start) const {
    const char* at = start;
    for (; at < end_; at = read(at).next) {
      if (const char* end = visible_symbols_match(at); end != at) {
        return at == start ? end : at;
      }
    }
    return at;
  }

  const char* spaces(const char* at) const {
    for (++at; at < end_; ++at) {
      if (*at == ' ' && at[-1] != ' ' && !pattern_.uncut_after[static_cast<uint8_t>(at[-1])]) {
        break;
      }
      if (pattern_.cuts_at_stops && is_stop_after_a_letter(at)) {
        break;
      }
    }
    return at;
  }

  static bool is_stop_after_a_letter(const char* at) {
    const bool is_stop = *at == ',' || *at == '.' || *at == ':' || *at == ';' || *at == '!' || *at == '?';
    return is_stop && is_ascii_letter(at[-1]);
  }

  const Pattern& pattern_;
  const char* end_;
};

}  // namespace ctok
