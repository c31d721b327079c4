#include "text/documents.hpp"

#include <charconv>

#include "text/unicode.hpp"

namespace ctok {
namespace {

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

}  // namespace

bool Documents::add_json_string(std::string_view written) {
  if (written.size() < 2 || written.front() != '"' || written.back() != '"') {
    return false;
  }
  std::string_view rest = written.substr(1, written.size() - 2);
  char* out = bytes_.room_for(written.size());  // An escape is longer than its character.
  while (!rest.empty()) {
    if (rest.front() != '\\') {
      const size_t plain = std::min(rest.find('\\'), rest.size());
      out = std::copy_n(rest.data(), plain, out);
      rest.remove_prefix(plain);
    } else if (const uint32_t code = take_escape(rest); code != kNoCharacter) {
      out = put_character(code, out);
    } else {
      return false;
    }
  }
  bytes_.commit(out);
  bounds_.push_back(bytes_.size());
  return true;
}

size_t count_object_lines(std::string_view lines) {
  size_t objects = 0;
  while (!lines.empty()) {
    const size_t end = std::min(lines.find('\n'), lines.size());
    std::string_view line = lines.substr(0, end);
    while (line.ends_with('\r') || line.ends_with(' ')) {
      line.remove_suffix(1);
    }
    if (!line.empty() && !(line.starts_with('{') && line.ends_with('}'))) {
      return 0;
    }
    objects += static_cast<size_t>(!line.empty());
    lines.remove_prefix(std::min(end + 1, lines.size()));
  }
  return objects;
}

}  // namespace ctok
