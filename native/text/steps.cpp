#include "text/steps.hpp"

#include <stdexcept>

#include "text/text.hpp"
#include "text/unicode.hpp"

namespace ctok {
namespace {

constexpr std::string_view kMarker = "\xE2\x96\x81";
constexpr size_t kLongestMapping = 256;  // Bytes, on either side. Real maps have under 40.

// Copies a text with some of its parts replaced, and copies nothing if none is.
class Rewriter {
 public:
  Rewriter(std::string_view text, Buffer<char>& out) : text_(text), out_(out) { out.clear(); }

  void replace(size_t start, size_t length, std::string_view replacement) {
    out_.append(text_.substr(done_, start - done_));
    out_.append(replacement);
    done_ = start + length;
    if (out_.size() > 3 * kMaxDocumentBytes) {
      throw std::length_error("A document grows past 3,000,000,000 bytes when it is normalized. Split it.");
    }
  }

  std::string_view result() {
    if (done_ == 0) {
      return text_;
    }
    out_.append(text_.substr(done_));
    return padded(out_);
  }

 private:
  std::string_view text_;
  Buffer<char>& out_;
  size_t done_ = 0;
};

uint32_t offset_of(uint32_t unit) { return (unit >> 10) << ((unit & (1U << 9)) >> 6); }

bool is_ascii(char byte) { return static_cast<uint8_t>(byte) < 0x80; }

}  // namespace

void CharacterTable::set(uint32_t first, uint32_t last, std::string_view text, bool surrounds) {
  if (first > last || last >= kCodePoints || entries_.size() > UINT16_MAX) {
    throw std::invalid_argument("A table of characters is out of range.");
  }
  entry_by_code_.resize(std::max<size_t>(entry_by_code_.size(), last + 1));
  std::fill_n(&entry_by_code_[first], last - first + 1, static_cast<uint16_t>(entries_.size()));
  entries_.push_back({std::string(text), surrounds});
}

std::string_view CharacterTable::apply(std::string_view text, Buffer<char>& out, Interrupts& interrupts) const {
  Rewriter rewriter(text, out);
  const std::span<const uint16_t> entry_by_code = entry_by_code_;
  for (size_t at = 0; at < text.size();) {
    const Character character = character_at(&text[at]);
    if (character.code < entry_by_code.size() && entry_by_code[character.code] != 0) [[unlikely]] {
      const Entry& entry = entries_[entry_by_code[character.code]];
      rewriter.replace(at, character.length, entry.text);
      if (entry.surrounds) {
        out.append(text.substr(at, character.length));
        out.append(entry.text);
      }
      interrupts.poll();
    }
    at += character.length;
  }
  return rewriter.result();
}

CharacterMap::CharacterMap(std::string_view map, bool by_clusters, Specials kept)
    : by_clusters_(by_clusters), kept_(std::move(kept)) {
  constexpr size_t kUnit = sizeof(uint32_t);
  uint32_t size = 0;
  map.copy(reinterpret_cast<char*>(&size), kUnit);
  if (size < kUnit || size % kUnit != 0 || map.size() <= kUnit + size || map.back() != '\0') {
    throw std::invalid_argument("its character map is cut off");
  }
  units_.resize(size / kUnit);
  std::memcpy(units_.data(), map.data() + kUnit, size);
  replacements_ = map.substr(kUnit + size);
  for (size_t start = 0; start < replacements_.size();) {
    const std::string_view replacement(&replacements_[start]);
    if (replacement.size() > kLongestMapping || !is_utf8(replacement)) {
      throw std::invalid_argument("its character map has a replacement that is too long, or no text");
    }
    start += replacement.size() + 1;
  }
  for (uint8_t first = 0; first < 0x80; ++first) {
    is_plain_[first] = kept_.empty() && first != '\r';
    for (uint8_t second = 0; second < 0x80; ++second) {
      const uint32_t node = offset_of(units_[0]) ^ first;
      const bool begins_a_key = node < units_.size() && (units_[node] & 0x800000FF) == first;
      const uint32_t next = begins_a_key ? node ^ offset_of(units_[node]) ^ second : 0;
      const bool goes_on = begins_a_key && second != 0 && next < units_.size() && (units_[next] & 0x800000FF) == second;
      is_plain_[first] = is_plain_[first] && !goes_on && !(begins_a_key && (units_[node] & 0x100) != 0);
    }
  }
}

// Whatever a damaged trie says, a match is whole characters, and so is its replacement.
CharacterMap::Match CharacterMap::match(std::string_view text) const {
  Match found;
  uint32_t node = offset_of(units_[0]);
  for (size_t at = 0; at < std::min(text.size(), kLongestMapping); ++at) {
    const auto byte = static_cast<uint8_t>(text[at]);
    node ^= byte;
    if (byte == 0 || node >= units_.size() || (units_[node] & 0x800000FF) != byte) {
      break;
    }
    const bool has_leaf = (units_[node] & 0x100) != 0;
    node ^= offset_of(units_[node]);
    if (has_leaf && node < units_.size() && (at + 1 == text.size() || !is_continuation(text[at + 1]))) {
      const uint32_t start = units_[node] & 0x7FFFFFFF;
      if (start < replacements_.size() && !is_continuation(replacements_[start])) {
        found = {at + 1, &replacements_[start]};
        if (by_clusters_) {
          break;
        }
      }
    }
  }
  return found;
}

std::string_view CharacterMap::apply(std::string_view text, Buffer<char>& out, Interrupts& interrupts) const {
  constexpr size_t kShortCluster = 5;
  Rewriter rewriter(text, out);
  const auto replaces = [&](size_t at, size_t length) {
    const Match found = match(text.substr(at, length));
    if (found.length > 0) {
      rewriter.replace(at, by_clusters_ ? length : found.length, found.replacement);
    }
    return found.length;
  };
  for (size_t at = 0; at < text.size();) {
    if (is_plain_[static_cast<uint8_t>(text[at])] && is_ascii(*(&text[at] + 1))) {
      ++at;
      continue;
    }
    interrupts.poll();
    if (!by_clusters_) {
      const size_t kept = kept_.longest_prefix(text.substr(at)).second;
      const size_t length = kept > 0 ? kept : replaces(at, text.size());
      at += length > 0 ? length : character_at(&text[at]).length;
      continue;
    }
    const auto end = static_cast<size_t>(cluster_end(&text[at], text.data() + text.size()) - text.data());
    const bool is_one_character = end == at + character_at(&text[at]).length;
    if ((end - at > kShortCluster || replaces(at, end - at) == 0) && !is_one_character) {
      for (; at < end; at += character_at(&text[at]).length) {
        replaces(at, character_at(&text[at]).length);
      }
    }
    at = end;
  }
  return rewriter.result();
}

Replacement::Replacement(std::string_view old_text, std::string_view new_text, bool takes_runs)
    : old_(old_text), new_(new_text), takes_runs_(takes_runs) {
  if (old_.empty() || std::max(old_.size(), new_.size()) > kLongestMapping || (takes_runs && !is_ascii(old_.back()))) {
    throw std::invalid_argument("it replaces a text that is empty or too long");
  }
}

std::string_view Replacement::apply(std::string_view text, Buffer<char>& out, Interrupts& interrupts) const {
  Rewriter rewriter(text, out);
  for (size_t at = text.find(old_); at != std::string_view::npos; at = text.find(old_, at)) {
    size_t end = at + old_.size();
    if (takes_runs_) {
      end = std::min(text.find_first_not_of(old_.back(), end), text.size());
    }
    rewriter.replace(at, end - at, new_);
    at = end;
    interrupts.poll();
  }
  return rewriter.result();
}

std::string_view Stripping::apply(std::string_view text, Buffer<char>& /*out*/, Interrupts& /*interrupts*/) const {
  text.remove_prefix(left_ ? end_of_space(text, 0) : 0);
  return text.substr(0, right_ ? start_of_space(text, text.size(), 0) : text.size());
}

std::string_view WordSpaces::apply(std::string_view text, Buffer<char>& out, Interrupts& interrupts) const {
  out.clear();
  char* const start = out.room_for(text.size() + 2);
  char* end = start;
  *end = ' ';
  end += static_cast<int>(before_first_);
  bool follows_space = true;
  for (const char byte : text) {
    const bool is_space = byte == ' ';
    *end = byte;
    end += static_cast<int>(!(is_space && follows_space));
    follows_space = is_space;
  }
  std::string_view words(start, end);
  while (words.ends_with(' ') || (trims_markers_ && words.ends_with(kMarker))) {
    words.remove_suffix(words.ends_with(' ') ? 1 : kMarker.size());
  }
  end = start + words.size();
  if (marker_suffices_ && words.find(kMarker) != std::string_view::npos) {
    end = start;
    for (size_t at = 0; at < words.size(); ++at) {
      const bool is_spare = words[at] == ' ' && words.substr(at + 1).starts_with(kMarker);
      *end = words[at];
      end += static_cast<int>(!is_spare);
    }
  }
  out.commit(end);
  interrupts.poll(text.size());
  return padded(out);
}

}  // namespace ctok
