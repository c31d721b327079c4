#include "decode/restorer.hpp"

#include <array>
#include <string>

#include "text/unicode.hpp"

namespace ctok {
namespace {

constexpr char kPartMark = '\xFF';
constexpr size_t kLongestPart = 5;
constexpr size_t kLargestGroup = 8;

}  // namespace

uint32_t Restorer::add_path(std::string_view bytes, bool in_spelling) {
  uint32_t node = 0;
  for (const char byte : bytes) {
    node = children_.emplace(pack(node, static_cast<uint8_t>(byte)), static_cast<uint32_t>(nodes_.size()));
    nodes_.resize(std::max<size_t>(nodes_.size(), node + 1));
    nodes_[node].in_spelling |= in_spelling;
  }
  return node;
}

void Restorer::add_part(std::string_view part, uint32_t rank) {
  Node& node = nodes_[add_path(part, false)];
  node.is_part = true;
  node.rank = rank;
  has_groups_ |= rank != kNone;
}

void Restorer::add_spelling(std::string_view spelling, std::string_view character) {
  const uint32_t node = add_path(spelling, true);
  nodes_[node].character = characters_.intern(character);
}

// The root, with length 0, if the text does not begin with a part.
Restorer::Match Restorer::part_at(std::string_view text) const {
  uint32_t node = 0;
  for (size_t at = 0; at < std::min(text.size(), kLongestPart) && node != kNone; ++at) {
    node = child(node, text[at]);
    if (node != kNone && nodes_[node].is_part) {
      return {node, at + 1};
    }
  }
  return {0, 0};
}

void Restorer::sort_groups(Buffer<char>& text) const {
  const std::string_view all(text.data(), text.size());
  for (size_t at = all.find(kPartMark); at != std::string_view::npos; at = all.find(kPartMark, at)) {
    const size_t start = at;
    std::array<std::pair<uint32_t, std::string_view>, kLargestGroup> run;
    size_t size = 0;
    while (size < kLargestGroup) {
      const Match part = part_at(all.substr(at));
      const uint32_t rank = nodes_[part.node].rank;
      if (rank == kNone) {
        break;
      }
      run[size++] = {rank, all.substr(at, part.length)};
      at += part.length;
    }
    if (size == 0) {
      ++at;
    }
    const std::span members(run.data(), size);
    if (!std::ranges::is_sorted(members)) {
      std::string sorted;
      std::ranges::stable_sort(members);
      for (const auto& member : members) {
        sorted += member.second;
      }
      std::ranges::copy(sorted, &text[start]);
    }
  }
}

// Writes what the text's first part begins, and returns how many bytes that used up.
size_t Restorer::unspell(std::string_view text, Match part, Buffer<char>& out) const {
  if (!nodes_[part.node].in_spelling) {
    out.append(text.substr(1, part.length - 1));
    return part.length;
  }
  size_t at = part.length;
  for (uint32_t node = part.node;; ++at) {
    if (nodes_[node].character != kNone) {
      out.append(characters_[nodes_[node].character]);
      return at;
    }
    node = at < text.size() ? child(node, text[at]) : kNone;
    if (node == kNone) {
      break;
    }
  }
  out.append(std::string_view("\xEF\xBF\xBD"));
  if (at == text.size()) {
    return at;
  }
  // The character or part that the spelling broke off in survives.
  while (is_continuation(text[at])) {
    --at;
  }
  if (at > 0 && text[at - 1] == kPartMark) {
    --at;
  }
  return std::max(part.length, at);
}

Buffer<char> Restorer::restore(Buffer<char>& text) const {
  if (has_groups_) {
    sort_groups(text);
  }
  Buffer<char> out;
  out.reserve(text.size());
  for (std::string_view rest(text.data(), text.size()); !rest.empty();) {
    const Match part = rest[0] == kPartMark ? part_at(rest) : Match{0, 0};
    if (part.length > 0) {
      rest.remove_prefix(unspell(rest, part, out));
    } else {
      const std::string_view plain = rest.substr(0, rest.find(kPartMark, 1));
      out.append(plain);
      rest.remove_prefix(plain.size());
    }
  }
  return out;
}

}  // namespace ctok
