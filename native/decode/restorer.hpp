#pragma once

#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "base/flat_map.hpp"
#include "base/interner.hpp"

namespace ctok {

// Turns joined tokens back into text: it sorts each run of group parts, and then replaces spellings and parts.
// A part is the byte 0xFF and a character. A spelling begins with a part, and none begins with another.
class Restorer {
 public:
  // Group parts are sorted by `rank`, which is kNone for any other part.
  void add_part(std::string_view part, uint32_t rank);
  void add_spelling(std::string_view spelling, std::string_view character);

  // Sorts `text` in place.
  Buffer<char> restore(Buffer<char>& text) const;

 private:
  struct Node {
    uint32_t rank = kNone;
    uint32_t character = kNone;  // In characters_, if a spelling ends here.
    bool is_part = false;
    bool in_spelling = false;
  };
  struct Match {
    uint32_t node;
    size_t length;
  };

  uint32_t add_path(std::string_view bytes, bool in_spelling);
  uint32_t child(uint32_t node, char byte) const { return children_.find(pack(node, static_cast<uint8_t>(byte))); }
  Match part_at(std::string_view text) const;
  void sort_groups(Buffer<char>& text) const;
  size_t unspell(std::string_view text, Match part, Buffer<char>& out) const;

  FlatMap children_;  // A trie over bytes, with the root at node 0.
  std::vector<Node> nodes_{Node{}};
  Interner characters_;
  bool has_groups_ = false;
};

}  // namespace ctok
