#include "text/text.hpp"

#include <array>
#include <bit>
#include <cstdio>
#include <stdexcept>

#include "base/hash.hpp"
#include "text/unicode.hpp"

namespace ctok {
namespace {

constexpr size_t kPadding = 64;

bool is_surrogate(uint32_t code) { return (code >> 11) == (0xD800 >> 11); }

[[noreturn]] void refuse_surrogate(uint32_t code, size_t position) {
  std::array<char, 200> message{};
  (void)std::snprintf(message.data(), message.size(),
                      "The text has a lone surrogate, U+%04X, at position %zu, which UTF-8 cannot hold. "
                      "Remove it, or read the source in its real encoding.",
                      code, position);
  throw std::invalid_argument(message.data());
}

void check_size(size_t bytes) {
  if (bytes > kMaxDocumentBytes) {
    throw std::length_error("A document may have at most 1,000,000,000 bytes. Cut it into several.");
  }
}

// Copies eight characters at a time while all are ASCII, and returns how many.
template <class Unit>
size_t copy_ascii_blocks(const Unit* units, size_t most, char*& out) {
  constexpr size_t kBlock = 8;
  constexpr uint64_t kNotAscii = sizeof(Unit) == 1 ? 0x8080808080808080 : 0xFF80FF80FF80FF80;
  size_t done = 0;
  for (; done + kBlock <= most; done += kBlock, out += kBlock) {
    std::array<Unit, kBlock> block;
    std::memcpy(block.data(), units + done, sizeof block);
    const auto words = std::bit_cast<std::array<uint64_t, sizeof(Unit)>>(block);
    if (((words.front() | words.back()) & kNotAscii) != 0) {
      break;
    }
    std::ranges::transform(block, out, [](Unit unit) { return static_cast<char>(unit); });
  }
  return done;
}

template <class Unit>
char* transcode(const Text& text, char* out) {
  const auto* units = static_cast<const Unit*>(text.data);
  for (size_t position = 0, length = text.length; position < length; ++position) {
    if constexpr (sizeof(Unit) <= 2) {
      if (units[position] < 0x80) {
        position += copy_ascii_blocks(units + position, length - position - 1, out);
      }
    }
    const uint32_t code = units[position];
    if (sizeof(Unit) > 1 && is_surrogate(code)) {
      refuse_surrogate(code, position);
    }
    out = put_character(code, out);
  }
  return out;
}

}  // namespace

std::string_view to_utf8(const Text& text, Buffer<char>& scratch) {
  check_size(text.length);
  const size_t most_bytes_each = text.width == Text::Width::kLines ? 1 : static_cast<size_t>(text.width) + 1;
  scratch.clear();
  char* const start = scratch.room_for((text.length * most_bytes_each) + kPadding);
  char* end = start;
  switch (text.width) {
    case Text::Width::kAscii:
    case Text::Width::kLines:
      end = std::copy_n(static_cast<const char*>(text.data), text.length, start);
      break;
    case Text::Width::kOneByte:
      end = transcode<uint8_t>(text, start);
      break;
    case Text::Width::kTwoBytes:
      end = transcode<uint16_t>(text, start);
      break;
    case Text::Width::kFourBytes:
      end = transcode<uint32_t>(text, start);
      break;
  }
  scratch.commit(end);
  return padded(scratch);
}

std::string_view padded(Buffer<char>& text) {
  check_size(text.size());
  std::fill_n(text.room_for(kPadding), kPadding, 0);
  return {text.data(), text.size()};
}

bool is_utf8(std::string_view bytes) {
  constexpr std::array<uint32_t, 5> kLowest{0, 0, 0x80, 0x800, 0x10000};
  for (size_t at = 0; at < bytes.size();) {
    const auto length = static_cast<size_t>(std::countl_one(static_cast<uint8_t>(bytes[at])));
    if (length == 0) {
      const bool many =
          at + 16 <= bytes.size() && ((load64(&bytes[at]) | load64(&bytes[at + 8])) & 0x8080808080808080) == 0;
      at += many ? 16 : 1;
      continue;
    }
    if (length == 1 || length > 4 || at + length > bytes.size()) {
      return false;
    }
    const auto is_continuation = [](char byte) { return (byte & 0xC0) == 0x80; };
    if (!std::ranges::all_of(bytes.substr(at + 1, length - 1), is_continuation)) {
      return false;
    }
    const uint32_t code = character_at(&bytes[at]).code;
    if (code < kLowest[length] || code >= kCodePoints || is_surrogate(code)) {
      return false;
    }
    at += length;
  }
  return true;
}

std::vector<size_t> job_bounds(std::span<const Text> texts, size_t job_length) {
  std::vector<size_t> bounds{0};
  size_t length = 0;
  for (size_t index = 0; index < texts.size(); ++index) {
    length += texts[index].length;
    if (length >= job_length || index + 1 == texts.size()) {
      bounds.push_back(index + 1);
      length = 0;
    }
  }
  return bounds;
}

size_t total_length(std::span<const Text> texts) {
  size_t length = 0;
  for (const Text& text : texts) {
    length += text.length;
  }
  return length;
}

}  // namespace ctok
