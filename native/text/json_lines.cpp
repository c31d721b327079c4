#include "text/json_lines.hpp"

#include <bit>
#include <charconv>

#include "base/hash.hpp"
#include "text/unicode.hpp"

#ifdef CTOK_X86
#include <emmintrin.h>
#elif defined(CTOK_ARM)
#include <arm_neon.h>
#endif

namespace ctok {
namespace {

constexpr int kDeepest = 64;
constexpr uint32_t kNoCharacter = UINT32_MAX;
constexpr size_t kUnitLength = 6;  // As in \u05d0.

uint32_t take_utf16_unit(std::string_view& rest) {
  uint16_t unit = 0;
  if (rest.size() < kUnitLength || !rest.starts_with("\\u") ||
      std::from_chars(rest.data() + 2, rest.data() + kUnitLength, unit, 16).ptr != rest.data() + kUnitLength) {
    return kNoCharacter;
  }
  rest.remove_prefix(kUnitLength);
  return unit;
}

// Takes an escape off the front, and returns its character.
uint32_t take_escape(std::string_view& rest) {
  static constexpr auto kEscaped = [] {
    constexpr std::string_view kLetters = "\"\\/bfnrt";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    std::array<uint8_t, 256> escaped{};
    for (size_t index = 0; index < kLetters.size(); ++index) {
      escaped[static_cast<uint8_t>(kLetters[index])] = static_cast<uint8_t>(kMeanings[index]);
    }
    return escaped;
  }();
  if (const uint8_t meaning = rest.size() < 2 ? 0 : kEscaped[static_cast<uint8_t>(rest[1])]; meaning != 0) {
    rest.remove_prefix(2);
    return meaning;
  }
  const uint32_t first = take_utf16_unit(rest);
  if (!is_surrogate(first)) {
    return first;
  }
  const uint32_t second = take_utf16_unit(rest);
  const bool is_pair = first < 0xDC00 && is_surrogate(second) && second >= 0xDC00;
  return is_pair ? 0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00) : kNoCharacter;
}

// How many bytes come before the first quote, backslash or control character.
size_t plain_length(std::string_view text) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const auto below = [](uint64_t bytes, uint64_t limit) { return (bytes - (kOnes * limit)) & ~bytes & (kOnes * 0x80); };
  size_t at = 0;
  for (; at + sizeof(uint64_t) <= text.size(); at += sizeof(uint64_t)) {
    const uint64_t bytes = load64(&text[at]);
    const uint64_t found = below(bytes, 0x20) | below(bytes ^ (kOnes * '"'), 1) | below(bytes ^ (kOnes * '\\'), 1);
    if (found != 0) {
      return at + (static_cast<size_t>(std::countr_zero(found)) / 8);
    }
  }
  while (at < text.size() && static_cast<uint8_t>(text[at]) >= 0x20 && text[at] != '"' && text[at] != '\\') {
    ++at;
  }
  return at;
}

constexpr size_t kCopiedAtOnce = 32;

// Copies the bytes that plain_length counts, and may write kCopiedAtOnce more. Source code has an escape every dozen
// bytes, so a branch on each run's length would cost more than all else.
size_t copy_plain(std::string_view text, char* out) {
  size_t at = 0;
#ifdef CTOK_X86
  const auto copy_half = [&](size_t from) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data() + from));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + from), bytes);
    const __m128i controls = _mm_cmpeq_epi8(_mm_subs_epu8(bytes, _mm_set1_epi8(0x1F)), _mm_setzero_si128());
    const __m128i quotes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"'));
    const __m128i escapes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'));
    return static_cast<uint32_t>(_mm_movemask_epi8(_mm_or_si128(controls, _mm_or_si128(quotes, escapes))));
  };
  for (; at + kCopiedAtOnce <= text.size(); at += kCopiedAtOnce) {
    if (const uint32_t found = copy_half(at) | (copy_half(at + 16) << 16); found != 0) {
      return at + static_cast<size_t>(std::countr_zero(found));
    }
  }
#elif defined(CTOK_ARM)
  for (; at + 16 <= text.size(); at += 16) {
    const uint8x16_t bytes = vld1q_u8(reinterpret_cast<const uint8_t*>(text.data() + at));
    vst1q_u8(reinterpret_cast<uint8_t*>(out + at), bytes);
    const uint8x16_t marks = vorrq_u8(vceqq_u8(bytes, vdupq_n_u8('"')), vceqq_u8(bytes, vdupq_n_u8('\\')));
    const uint8x16_t stops = vorrq_u8(vcltq_u8(bytes, vdupq_n_u8(0x20)), marks);
    const uint8x8_t four_bits_each = vshrn_n_u16(vreinterpretq_u16_u8(stops), 4);
    if (const uint64_t found = vget_lane_u64(vreinterpret_u64_u8(four_bits_each), 0); found != 0) {
      return at + (static_cast<size_t>(std::countr_zero(found)) / 4);
    }
  }
#endif
  text.remove_prefix(at);
  return at + text.copy(out + at, plain_length(text));
}

// Each method takes something off the front, and returns whether it was there.
class RecordScanner {
 public:
  RecordScanner(std::string_view lines, std::string_view field, Documents& documents)
      : rest_(lines), field_(field), documents_(documents) {}

  bool all_lines() {
    do {
      skip_spaces();
      if (rest_.starts_with('{') && !record()) {
        return false;
      }
    } while (symbol('\n'));
    return rest_.empty();
  }

 private:
  bool record() {
    int times_found = 0;
    const auto member = [&] {
      std::string_view key;
      if (!plain_key(key)) {
        return false;
      }
      return key == field_ ? ++times_found == 1 && document() : value(1);
    };
    return symbol('{') && items(member, '}') && times_found == 1;
  }

  // A key with an escape might be the field's name too, so it is left to Python.
  bool plain_key(std::string_view& key) {
    if (!symbol('"')) {
      return false;
    }
    key = rest_.substr(0, plain_length(rest_));
    rest_.remove_prefix(key.size());
    return literal("\"") && symbol(':');
  }

  bool document() {
    char* out = documents_.room_for(rest_.size() + kCopiedAtOnce);  // An escape is longer than its character.
    const auto take_plain = [&out](std::string_view rest) {
      const size_t plain = copy_plain(rest, out);
      out += plain;
      return plain;
    };
    if (!string(take_plain, [&out](uint32_t code) { out = put_character(code, out); })) {
      return false;
    }
    documents_.end_document(out);
    return true;
  }

  // NOLINTBEGIN(misc-no-recursion): kDeepest bounds it.
  bool value(int depth) {
    skip_spaces();
    if (rest_.starts_with('"')) {
      return skipped_string();
    }
    if (depth < kDeepest && literal("[")) {
      return items([&] { return value(depth + 1); }, ']');
    }
    if (depth < kDeepest && literal("{")) {
      return items([&] { return skipped_string() && symbol(':') && value(depth + 1); }, '}');
    }
    return literal("null") || literal("true") || literal("false") || number();
  }

  template <class Item>
  bool items(Item item, char closing) {
    if (symbol(closing)) {
      return true;
    }
    do {
      if (!item()) {
        return false;
      }
    } while (symbol(','));
    return symbol(closing);
  }
  // NOLINTEND(misc-no-recursion)

  template <class TakePlain, class OnEscaped>
  bool string(TakePlain take_plain, OnEscaped on_escaped) {
    if (!symbol('"')) {
      return false;
    }
    std::string_view rest = rest_;  // A local stays in registers while bytes are written.
    for (;;) {
      rest.remove_prefix(take_plain(rest));
      if (!rest.starts_with('\\')) {
        rest_ = rest;
        return literal("\"");
      }
      const uint32_t code = take_escape(rest);
      if (code == kNoCharacter) {
        return false;
      }
      on_escaped(code);
    }
  }

  bool skipped_string() {
    return string(plain_length, [](uint32_t) {});
  }

  bool number() {
    literal("-");
    if (!literal("0") && !digits()) {
      return false;
    }
    if (literal(".") && !digits()) {
      return false;
    }
    if (literal("e") || literal("E")) {
      (void)(literal("+") || literal("-"));
      return digits();
    }
    return true;
  }

  bool digits() {
    const size_t before = rest_.size();
    while (!rest_.empty() && rest_.front() >= '0' && rest_.front() <= '9') {
      rest_.remove_prefix(1);
    }
    return rest_.size() < before;
  }

  bool symbol(char wanted) {
    skip_spaces();
    return literal({&wanted, 1});
  }

  bool literal(std::string_view wanted) {
    const bool is_there = rest_.starts_with(wanted);
    rest_.remove_prefix(is_there ? wanted.size() : 0);
    return is_there;
  }

  // Not line ends, as a record has a line of its own.
  void skip_spaces() {
    while (rest_.starts_with(' ') || rest_.starts_with('\t') || rest_.starts_with('\r')) {
      rest_.remove_prefix(1);
    }
  }

  std::string_view rest_;
  std::string_view field_;
  Documents& documents_;
};

}  // namespace

bool add_json_lines(std::string_view lines, std::string_view field, Documents& documents) {
  return RecordScanner(lines, field, documents).all_lines();
}

void ArrayAsLines::add(std::string_view chunk, Buffer<char>& lines) {
  char* out = lines.room_for(chunk.size());
  while (!chunk.empty() && !has_ended_) {
    if (is_in_string_ && !is_escaped_) {
      const size_t plain = std::min(plain_length(chunk), chunk.size() - 1);
      out = std::copy_n(chunk.data(), plain, out);
      chunk.remove_prefix(plain);
    }
    const char byte = chunk.front();
    chunk.remove_prefix(1);
    char written = byte == '\n' ? '\r' : byte;  // That too is white space, and is not allowed in a string.
    if (is_in_string_ || byte == '"') {
      is_in_string_ = is_in_string_ != (byte == '"' && !is_escaped_);
      is_escaped_ = byte == '\\' && !is_escaped_;
    } else if (byte == '[' || byte == '{') {
      written = depth_++ == 0 ? ' ' : byte;
    } else if (depth_ == 1 && (byte == ',' || byte == ']')) {
      has_ended_ = byte == ']';
      written = '\n';
    } else if (depth_ > 1 && (byte == ']' || byte == '}')) {
      --depth_;
    }
    *out++ = written;
  }
  lines.commit(out);
  has_more_ = has_more_ || chunk.find_first_not_of(" \t\r\n") != std::string_view::npos;
}

}  // namespace ctok
