#include "text/nfc.hpp"

#include <algorithm>
#include <stdexcept>

#include "text/text.hpp"
#include "text/unicode.hpp"

namespace ctok {
namespace {

// Hangul composes by arithmetic.
constexpr uint32_t kFirstSyllable = 0xAC00;
constexpr uint32_t kFirstLead = 0x1100;
constexpr uint32_t kFirstVowel = 0x1161;
constexpr uint32_t kNoTail = 0x11A7;
constexpr uint32_t kLeads = 19;
constexpr uint32_t kVowels = 21;
constexpr uint32_t kTails = 28;

void check_code(uint32_t code) {
  if (code >= Nfc::kCodes) {
    throw std::invalid_argument("A character of the NFC tables is out of range.");
  }
}

}  // namespace

Nfc::Nfc(bool composes_hangul) {
  if (composes_hangul) {
    std::fill_n(&flags_[kFirstVowel], kVowels, kMayCompose);
    std::fill_n(&flags_[kNoTail + 1], kTails - 1, kMayCompose);
  }
}

void Nfc::set_class(uint32_t code, uint8_t combining_class) {
  check_code(code);
  flags_[code] |= combining_class;
}

void Nfc::add_decomposition(uint32_t code, std::span<const uint32_t> codes, bool is_kept) {
  check_code(code);
  const bool begins_with_a_second = !codes.empty() && (flags_of(codes[0]) & kMayCompose) != 0;
  flags_[code] |= is_kept && !begins_with_a_second ? kDecomposes : kDecomposes | kChanges;
  decomposition_starts_.emplace(code, static_cast<uint32_t>(decompositions_.size()));
  decompositions_.insert(decompositions_.end(), codes.begin(), codes.end());
  decompositions_.push_back(0);
}

void Nfc::add_composition(uint32_t first, uint32_t second, uint32_t composed) {
  check_code(second);
  flags_[second] |= kMayCompose;
  compositions_.emplace(pack(first, second), composed);
}

uint32_t Nfc::composed(uint32_t first, uint32_t second) const {
  if (first - kFirstLead < kLeads && second - kFirstVowel < kVowels) {
    return kFirstSyllable + ((((first - kFirstLead) * kVowels) + second - kFirstVowel) * kTails);
  }
  const uint32_t syllable = first - kFirstSyllable;
  if (syllable < kLeads * kVowels * kTails && syllable % kTails == 0 && second - kNoTail - 1 < kTails - 1) {
    return first + second - kNoTail;
  }
  return compositions_.find(pack(first, second));
}

// A segment is a character that nothing before it can change, and those that depend on it.
// Returns the start of the first segment that may not be in NFC, or `end`.
const char* Nfc::next_doubt(const char* at, const char* end) const {
  const char* segment = at;
  uint32_t previous = 0;
  uint16_t previous_flags = 0;
  while (at < end) {
    if (are_eight_ascii(at)) {
      segment = at + 7;
      previous = static_cast<uint8_t>(*segment);
      previous_flags = 0;
      at += 8;
      continue;
    }
    const Character character = character_at(at);
    const uint16_t flags = flags_of(character.code);
    if ((flags & kDependsOnBefore) == 0) {
      segment = at;
    } else {
      const int own_class = flags & kClassMask;
      const bool is_out_of_order = own_class != 0 && own_class < (previous_flags & kClassMask);
      const bool follows_plain_starter = (previous_flags & (kClassMask | kDecomposes)) == 0;
      const bool may_compose =
          (flags & kMayCompose) != 0 && (!follows_plain_starter || composed(previous, character.code) != kNone);
      if ((flags & kChanges) != 0 || is_out_of_order || may_compose) {
        return segment;
      }
    }
    previous = character.code;
    previous_flags = flags;
    at += character.length;
  }
  return end;
}

const char* Nfc::decompose_segment(const char* at, const char* end, std::vector<uint32_t>& codes) const {
  codes.clear();
  while (at < end) {
    const Character character = character_at(at);
    const uint16_t flags = flags_of(character.code);
    if ((flags & kDependsOnBefore) == 0 && !codes.empty()) {
      break;
    }
    if ((flags & kDecomposes) == 0) {
      codes.push_back(character.code);
    } else {
      for (size_t index = decomposition_starts_.find(character.code); decompositions_[index] != 0; ++index) {
        codes.push_back(decompositions_[index]);
      }
    }
    at += character.length;
  }
  return at;
}

void Nfc::order_marks(std::vector<uint32_t>& codes) const {
  constexpr ptrdiff_t kFewMarks = 8;  // stable_sort allocates, which so few are not worth.
  const auto class_of_code = [this](uint32_t code) { return class_of(code); };
  for (auto first = codes.begin(); first != codes.end();) {
    const auto last = std::ranges::find(first, codes.end(), 0, class_of_code);
    if (last - first > kFewMarks) {
      std::ranges::stable_sort(first, last, {}, class_of_code);
    } else {
      for (auto mark = first; mark != last; ++mark) {
        for (auto at = mark; at != first && class_of(at[-1]) > class_of(*at); --at) {
          std::iter_swap(at - 1, at);
        }
      }
    }
    first = last == codes.end() ? last : last + 1;
  }
}

void Nfc::compose(std::vector<uint32_t>& codes) const {
  size_t starter = SIZE_MAX;
  size_t kept = 0;
  for (const uint32_t code : codes) {
    if (starter != SIZE_MAX && (flags_of(code) & kMayCompose) != 0) {
      const bool is_blocked = kept - 1 != starter && class_of(codes[kept - 1]) >= class_of(code);
      const uint32_t result = is_blocked ? kNone : composed(codes[starter], code);
      if (result != kNone) {
        codes[starter] = result;
        continue;
      }
    }
    starter = class_of(code) == 0 ? kept : starter;
    codes[kept++] = code;
  }
  codes.resize(kept);
}

std::string_view Nfc::apply(std::string_view text, Buffer<char>& out, Interrupts& interrupts) const {
  const char* const end = text.data() + text.size();
  const char* done = text.data();
  const char* doubt = next_doubt(done, end);
  if (doubt == end) {
    return text;
  }
  out.clear();
  std::vector<uint32_t> codes;
  while (doubt != end) {
    out.append({done, doubt});
    done = decompose_segment(doubt, end, codes);
    order_marks(codes);
    compose(codes);
    char* next = out.room_for(4 * codes.size());
    for (const uint32_t code : codes) {
      next = put_character(code, next);
    }
    out.commit(next);
    interrupts.poll(codes.size());
    doubt = next_doubt(done, end);
  }
  out.append({done, end});
  return padded(out);
}

}  // namespace ctok
