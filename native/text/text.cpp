#include "text/text.hpp"

#include <array>
#include <bit>
#include <cstdio>
#include <stdexcept>

#include "base/hash.hpp"
#include "text/unicode.hpp"

namespace ctok {
namespace {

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

constexpr size_t kLookBack = 3;
constexpr size_t kCheckedAtOnce = 64;

// Whether a byte cannot follow the three before it. It has no branch, so that loops over it become vector code.
uint8_t breaks_utf8(const char* at) {
  const auto byte = static_cast<uint8_t>(at[0]);
  const auto last = static_cast<uint8_t>(at[-1]);
  const auto bit = [](bool holds) { return static_cast<uint8_t>(holds); };
  const uint8_t must_continue =
      bit(last >= 0xC0) | bit(static_cast<uint8_t>(at[-2]) >= 0xE0) | bit(static_cast<uint8_t>(at[-3]) >= 0xF0);
  const uint8_t is_overlong = bit(static_cast<uint8_t>(byte | 1U) == 0xC1) | (bit(last == 0xE0) & bit(byte < 0xA0)) |
                              (bit(last == 0xF0) & bit(byte < 0x90));
  const uint8_t is_in_surrogate = bit(last == 0xED) & bit(byte >= 0xA0);
  const uint8_t is_too_high = bit(byte >= 0xF5) | (bit(last == 0xF4) & bit(byte >= 0x90));
  return (must_continue ^ bit(is_continuation(at[0]))) | is_overlong | is_in_surrogate | is_too_high;
}

bool is_sound_block(const char* block) {
  uint64_t all_bits = load64(block - kLookBack);
  for (size_t at = 0; at < kCheckedAtOnce; at += sizeof all_bits) {
    all_bits |= load64(block + at);
  }
  if ((all_bits & 0x8080808080808080) == 0) {
    return true;
  }
  uint8_t faults = 0;
  for (size_t at = 0; at < kCheckedAtOnce; ++at) {
    faults |= breaks_utf8(block + at);
  }
  return faults == 0;
}

// For a block at either end, with zeros in place of what lies outside.
bool is_sound_edge(std::string_view bytes, size_t start) {
  std::array<char, kLookBack + kCheckedAtOnce> copy{};
  const size_t back = std::min(start, kLookBack);
  std::ranges::copy(bytes.substr(start - back, back + kCheckedAtOnce), &copy[kLookBack - back]);
  return is_sound_block(&copy[kLookBack]);
}

}  // namespace

void refuse_surrogate(uint32_t code, size_t position) {
  std::array<char, 200> message{};
  (void)std::snprintf(message.data(), message.size(),
                      "The text has a lone surrogate, U+%04X, at position %zu, which UTF-8 cannot hold. "
                      "Remove it, or read the source in its real encoding.",
                      code, position);
  throw std::invalid_argument(message.data());
}

std::string_view to_utf8(const Text& text, Buffer<char>& scratch) {
  check_size(text.length);
  if (text.width == Text::Width::kPadded) {
    return {static_cast<const char*>(text.data), text.length};
  }
  const size_t most_bytes_each = text.width >= Text::Width::kUtf8 ? 1 : static_cast<size_t>(text.width) + 1;
  scratch.clear();
  char* const start = scratch.room_for((text.length * most_bytes_each) + kPadding);
  char* end = start;
  switch (text.width) {
    case Text::Width::kAscii:
    case Text::Width::kUtf8:
    case Text::Width::kLines:
    case Text::Width::kPadded:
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
  // The last block reaches past the end, which shows a character that is cut off.
  for (size_t start = 0; start <= bytes.size(); start += kCheckedAtOnce) {
    const bool is_inner = start > 0 && start + kCheckedAtOnce <= bytes.size();
    if (!(is_inner ? is_sound_block(&bytes[start]) : is_sound_edge(bytes, start))) {
      return false;
    }
  }
  return true;
}

size_t count_lines(std::string_view bytes) {
  constexpr size_t kRun = 240;  // Its count fits a byte, so the loop takes a whole vector at a time.
  size_t lines = 0;
  for (size_t start = 0; start < bytes.size(); start += kRun) {
    uint8_t in_run = 0;
    for (const char byte : bytes.substr(start, kRun)) {
      in_run += static_cast<uint8_t>(byte == '\n');
    }
    lines += in_run;
  }
  return lines;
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
