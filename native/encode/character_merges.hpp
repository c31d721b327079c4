#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <unordered_map>

#include "encode/merge_table.hpp"
#include "text/unicode.hpp"

namespace ctok {

// A set of bytes, by their low six bits. Bytes that share those only make a test more cautious.
using ByteSet = uint64_t;
inline constexpr unsigned kByteClasses = 64;
inline unsigned class_of(char byte) { return static_cast<uint8_t>(byte) % kByteClasses; }
inline ByteSet set_of(char byte) { return ByteSet{1} << class_of(byte); }

// What a character's bytes come to alone, and the neighbours beside which they might come to something else.
struct MergedCharacter {
  ByteSet disturbing_before = 0;
  ByteSet disturbing_after = 0;
  std::array<Item, 4> items{};
  uint32_t size = 0;
};

// Lets byte-level BPE start from characters. Until a character's own merges are done, one of them is always due, so no
// later step runs. If every merge over its edges is such a later step, doing its own first changes nothing.
class CharacterMerges {
 public:
  // Every merge must be a pair.
  CharacterMerges(const Vocabulary& vocabulary, const std::vector<Merge>& merges) {
    for (uint32_t step = 1; step <= merges.size(); ++step) {
      const Merge& merge = merges[step - 1];
      const std::string_view right = vocabulary[merge[1]];
      if (is_continuation(right.front())) {
        continue;
      }
      const std::string_view left = vocabulary[merge[0]];
      if (may_be_in_a_character(right)) {
        note(over_start_, merge[1], left.back(), step);
      }
      if (may_be_in_a_character(left)) {
        note(over_end_, merge[0], right.front(), step);
      }
    }
  }

  MergedCharacter merged(const MergeTable& table, std::span<const int32_t> byte_ids) const {
    MergedCharacter character;
    for (const int32_t id : byte_ids) {
      character.items.at(character.size++) = {static_cast<TokenId>(id), 0};
    }
    for (uint32_t latest = 0;;) {
      const std::span items = std::span(character.items).first(character.size);
      const auto [step, index] = first_due(table, items);
      latest = step == kNever ? latest : std::max(latest, step);
      character.disturbing_before |= neighbours(over_start_, items.front().token, latest);
      character.disturbing_after |= neighbours(over_end_, items.back().token, latest);
      if (step == kNever) {
        return character;
      }
      items[index] = table.made_at(step);
      std::ranges::copy(items.subspan(index + 2), items.subspan(index + 1).begin());
      --character.size;
    }
  }

 private:
  // For a token at a character's edge: the first step that merges it over that edge, by the byte beyond. 0 is none.
  using Crossings = std::unordered_map<TokenId, std::array<uint32_t, kByteClasses>>;

  static bool may_be_in_a_character(std::string_view token) {
    return token.size() <= 4 && static_cast<uint8_t>(token.front()) >= 0x80 &&
           std::ranges::all_of(token.substr(1), is_continuation);
  }

  static void note(Crossings& crossings, TokenId token, char beyond, uint32_t step) {
    uint32_t& first = crossings[token][class_of(beyond)];
    first = first == 0 ? step : first;
  }

  static ByteSet neighbours(const Crossings& crossings, TokenId token, uint32_t latest) {
    const auto found = crossings.find(token);
    ByteSet bytes = 0;
    for (unsigned index = 0; found != crossings.end() && index < kByteClasses; ++index) {
      const uint32_t step = found->second[index];
      bytes |= static_cast<ByteSet>(step != 0 && step <= latest) << index;
    }
    return bytes;
  }

  // The earliest step, and the leftmost pair that is due at it.
  static std::pair<uint32_t, size_t> first_due(const MergeTable& table, std::span<const Item> items) {
    std::pair<uint32_t, size_t> first{kNever, 0};
    for (size_t index = 0; index + 1 < items.size(); ++index) {
      const uint32_t node = table.pair(items[index].token, items[index + 1].token);
      first = std::min(first, {table.due(node, std::max(items[index].born, items[index + 1].born)), index});
    }
    return first;
  }

  Crossings over_start_;
  Crossings over_end_;
};

}  // namespace ctok
