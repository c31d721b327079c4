#pragma once

// The steps of a normalizer. text/steps.py has their twins.

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "base/interrupts.hpp"
#include "text/specials.hpp"

namespace ctok {

class TextStep {
 public:
  TextStep() = default;
  TextStep(const TextStep&) = delete;
  TextStep& operator=(const TextStep&) = delete;
  virtual ~TextStep() = default;

  // Returns the text itself or a part of it, or else what it became, in `out`. Both are padded UTF-8.
  virtual std::string_view apply(std::string_view text, Buffer<char>& out, Interrupts& interrupts) const = 0;
};

// Replaces single characters.
class CharacterTable : public TextStep {
 public:
  // With `surrounds`, the character stays, and has the text on both sides.
  void set(uint32_t first, uint32_t last, std::string_view text, bool surrounds);
  std::string_view apply(std::string_view text, Buffer<char>& out, Interrupts& interrupts) const override;

 private:
  struct Entry {
    std::string text;
    bool surrounds;
  };

  std::vector<uint16_t> entry_by_code_ = std::vector<uint16_t>(0x80);  // 0 leaves it alone.
  std::vector<Entry> entries_{1};
};

// SentencePiece's precompiled map: a size, a double-array trie of that size, and replacements that end in NUL.
class CharacterMap : public TextStep {
 public:
  // sentencepiece takes the longest match, and leaves the `kept` texts alone. With `by_clusters`, this does as
  // tokenizers does: it takes the shortest match in a short grapheme cluster, for all of the cluster.
  CharacterMap(std::string_view map, bool by_clusters, Specials kept);
  std::string_view apply(std::string_view text, Buffer<char>& out, Interrupts& interrupts) const override;

 private:
  struct Match {
    size_t length = 0;
    const char* replacement = nullptr;
  };

  Match match(std::string_view text) const;

  std::vector<uint32_t> units_;
  std::string replacements_;
  bool by_clusters_;
  Specials kept_;
  std::array<bool, 256> is_plain_{};  // ASCII that stays as it is before other ASCII.
};

// Replaces a text. With `takes_runs`, more of its last byte go with it.
class Replacement : public TextStep {
 public:
  Replacement(std::string_view old_text, std::string_view new_text, bool takes_runs);
  std::string_view apply(std::string_view text, Buffer<char>& out, Interrupts& interrupts) const override;

 private:
  std::string old_;
  std::string new_;
  bool takes_runs_;
};

// Takes white space off the ends.
class Stripping : public TextStep {
 public:
  Stripping(bool left, bool right) : left_(left), right_(right) {}
  std::string_view apply(std::string_view text, Buffer<char>& out, Interrupts& interrupts) const override;

 private:
  bool left_;
  bool right_;
};

// Leaves one space before each word, and no other.
class WordSpaces : public TextStep {
 public:
  WordSpaces(bool before_first, bool marker_suffices, bool trims_markers)
      : before_first_(before_first), marker_suffices_(marker_suffices), trims_markers_(trims_markers) {}
  std::string_view apply(std::string_view text, Buffer<char>& out, Interrupts& interrupts) const override;

 private:
  bool before_first_;
  bool marker_suffices_;  // A word that begins with SentencePiece's marker gets none.
  bool trims_markers_;    // Markers at the end go too.
};

}  // namespace ctok
