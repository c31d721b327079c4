#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/hash.hpp"

namespace ctok {

inline constexpr uint32_t kCodePoints = 0x110000;

// What the patterns tell apart. Each character has one kind; they are bits so that sets are masks.
enum Kind : uint8_t {
  kUpper = 1,     // Lu, Lt
  kLower = 2,     // Ll
  kCaseless = 4,  // Lm, Lo
  kMark = 8,
  kNumber = 16,
  kBlank = 32,    // White space but CR and LF.
  kNewline = 64,  // CR, LF
  kSymbol = 128,  // All else.
};

// What grapheme clusters tell apart: Grapheme_Cluster_Break in the low four bits, then Indic_Conjunct_Break.
enum Joining : uint8_t {
  kPlain = 0,
  kCr = 1,
  kLf = 2,
  kControl = 3,
  kExtend = 4,
  kZwj = 5,
  kRegional = 6,
  kPrepend = 7,
  kSpacingMark = 8,
  kJamoL = 9,
  kJamoV = 10,
  kJamoT = 11,
  kSyllableLv = 12,
  kSyllableLvt = 13,
  kPictograph = 14,
  kBreakMask = 15,
  kConsonant = 16,
  kLinker = 32,
  kConjunctExtend = 64,
  kVisibleSymbol = 128,  // P or S. Only one pattern asks, and the kinds have no bit left.
};

// Filled when the module loads. Most code points are unassigned, and zero in both, so most pages are never touched.
extern std::array<uint8_t, kCodePoints> kinds_unless_symbol;
extern std::array<uint8_t, kCodePoints> joinings;

inline int kind_of(uint32_t code) { return kinds_unless_symbol[code] ^ kSymbol; }

inline bool is_surrogate(uint32_t code) { return (code >> 11) == (0xD800 >> 11); }
inline bool is_continuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0U) == 0x80; }
inline bool is_ascii_letter(char byte) { return static_cast<uint8_t>((byte | 0x20) - 'a') < 26; }
inline bool are_eight_ascii(const char* at) { return (load64(at) & 0x8080808080808080) == 0; }

struct Character {
  uint32_t code;
  uint32_t length;
};

// The text must be valid UTF-8.
inline Character character_at(const char* at) {
  const auto byte = [at](int index) { return uint32_t{static_cast<uint8_t>(at[index])}; };
  const uint32_t lead = byte(0);
  if (lead < 0x80) {
    return {lead, 1};
  }
  if (lead < 0xE0) {
    return {((lead & 0x1F) << 6) | (byte(1) & 0x3F), 2};
  }
  if (lead < 0xF0) {
    return {((lead & 0x0F) << 12) | ((byte(1) & 0x3F) << 6) | (byte(2) & 0x3F), 3};
  }
  return {((lead & 0x07) << 18) | ((byte(1) & 0x3F) << 12) | ((byte(2) & 0x3F) << 6) | (byte(3) & 0x3F), 4};
}

// Writes a character as UTF-8, and returns its end.
inline char* put_character(uint32_t code, char* out) {
  const auto put = [&out](uint32_t byte) { *out++ = static_cast<char>(byte); };
  if (code < 0x80) {
    put(code);
    return out;
  }
  if (code < 0x800) {
    put(0xC0 | (code >> 6));
  } else {
    if (code < 0x10000) {
      put(0xE0 | (code >> 12));
    } else {
      put(0xF0 | (code >> 18));
      put(0x80 | ((code >> 12) & 0x3F));
    }
    put(0x80 | ((code >> 6) & 0x3F));
  }
  put(0x80 | (code & 0x3F));
  return out;
}

inline bool is_space(Character character) { return (kind_of(character.code) & (kBlank | kNewline)) != 0; }

// Where the white space before `at` begins, but no earlier than `limit`.
inline size_t start_of_space(std::string_view text, size_t at, size_t limit) {
  while (at > limit) {
    size_t before = at - 1;
    while (is_continuation(text[before])) {
      --before;
    }
    if (!is_space(character_at(&text[before]))) {
      break;
    }
    at = before;
  }
  return at;
}

inline size_t end_of_space(std::string_view text, size_t at) {
  while (at < text.size() && is_space(character_at(&text[at]))) {
    at += character_at(&text[at]).length;
  }
  return at;
}

// The end of the grapheme cluster (UAX #29) that starts at `at`, before `end`.
const char* cluster_end(const char* at, const char* end);

}  // namespace ctok
