#pragma once

// Hand-written scanners for the named patterns. Each returns the end of the word that starts at `at`.

#include <cstdint>
#include <string_view>

#include "text/unicode.hpp"

namespace ctok {

enum class Pattern : uint8_t { kWhole, kGpt2, kGpt4, kGpt4o, kSuperword };

class WordScanner {
 public:
  explicit WordScanner(const char* end) : end_(end) {}

  template <Pattern kPattern>
  const char* word_end(const char* at) const {
    if constexpr (kPattern == Pattern::kGpt2) {
      return gpt2(at);
    } else if constexpr (kPattern == Pattern::kGpt4) {
      return gpt4(at);
    } else if constexpr (kPattern == Pattern::kGpt4o) {
      return gpt4o(at);
    } else if constexpr (kPattern == Pattern::kSuperword) {
      return superword(at);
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

  const char* skip_up_to_three_numbers(const char* at) const {
    for (int count = 0; count < 3 && read(at).is(kNumber); ++count) {
      at = read(at).next;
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
    if (end_ - at < 2 || *at != '\'') {
      return at;
    }
    const int fold = ignore_case ? 0x20 : 0;
    const int first = at[1] | fold;
    const int second = end_ - at > 2 ? at[2] | fold : 0;
    if (first == 's' || first == 't' || first == 'm' || first == 'd') {
      return at + 2;
    }
    const bool two_letters = ((first == 'r' || first == 'v') && second == 'e') || (first == 'l' && second == 'l');
    return two_letters || (ignore_case && character_at(at + 1).code == 0x17F) ? at + 3 : at;
  }

  template <Pattern kPattern>
  const char* white_space(const char* start) const {
    const char* at = start;
    const char* last = start;
    const char* after_newline = nullptr;
    for (Step step = read(at); step.is(kSpace); step = read(at)) {
      last = at;
      at = step.next;
      after_newline = step.is(kNewline) ? at : after_newline;
    }
    if (after_newline != nullptr && (kPattern == Pattern::kGpt4o || (kPattern == Pattern::kGpt4 && at < end_))) {
      return after_newline;
    }
    return at == end_ || last == start ? at : last;
  }

  const char* gpt2(const char* at) const {
    if (const char* end = skip_contraction(at, false); end != at) {
      return end;
    }
    const Step step = read(*at == ' ' ? at + 1 : at);
    for (const int kinds : {kLetter, kPunctuation, int{kNumber}}) {
      if (step.is(kinds)) {
        return skip(step.next, kinds);
      }
    }
    return white_space<Pattern::kGpt2>(at);
  }

  // What gpt4 and gpt4o do with all but letters.
  template <Pattern kPattern>
  const char* other_than_letters(const char* at, Step first) const {
    if (first.is(kNumber)) {
      return skip_up_to_three_numbers(at);
    }
    const Step step = *at == ' ' ? read(at + 1) : first;
    if (step.is(kPunctuation)) {
      return skip_line_ends(skip(step.next, kPunctuation), kPattern == Pattern::kGpt4o);
    }
    return white_space<kPattern>(at);
  }

  const char* gpt4(const char* at) const {
    if (const char* end = skip_contraction(at, true); end != at) {
      return end;
    }
    const Step first = read(at);
    const Step step = first.is(kPunctuation | kBlank) ? read(first.next) : first;
    return step.is(kLetter) ? skip(step.next, kLetter) : other_than_letters<Pattern::kGpt4>(at, first);
  }

  const char* gpt4o(const char* start) const {
    constexpr int kEitherCase = kCaseless | kMark;
    const Step first = read(start);
    // A mark could be the optional prefix too, but the match ends in the same place if it is a letter.
    const char* at = first.is(kSymbol | kBlank) ? first.next : start;
    Step step = at == start ? first : read(at);
    if (!step.is(kLetter | kMark)) {
      return other_than_letters<Pattern::kGpt4o>(start, first);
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

  // Returns `at` where the pattern does not match.
  const char* superword_match(const char* at, Step first) const {
    if (first.is(kNumber)) {
      return skip_up_to_three_numbers(at);
    }
    const Step step = *at == ' ' ? read(at + 1) : first;
    if (step.is(kSymbol) && read(step.next).is(kSymbol)) {
      return skip_line_ends(skip(step.next, kSymbol), true);
    }
    const char* end = at;
    while (end < end_ && *end == ' ') {
      ++end;
    }
    return end == at || end == end_ || read(end).is(kSpace) ? end : end - 1;
  }

  const char* superword(const char* start) const {
    const char* at = start;
    while (at < end_) {
      // No match starts at an ASCII letter or at a space before one. One test for both spares a branch for each word.
      while (end_ - at > 1 && static_cast<uint8_t>((at[static_cast<int>(*at == ' ')] | 0x20) - 'a') < 26) {
        ++at;
      }
      const Step step = read(at);
      if (!step.is(kLetter | kMark)) {
        if (const char* end = superword_match(at, step); end != at) {
          return at == start ? end : at;
        }
      }
      at = step.next;
    }
    return at;
  }

  const char* end_;
};

}  // namespace ctok
