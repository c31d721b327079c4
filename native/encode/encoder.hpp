#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/word_map.hpp"
#include "encode/character_merges.hpp"
#include "encode/merge_table.hpp"
#include "encode/rule.hpp"
#include "encode/vertex_merger.hpp"
#include "segment/fewest_segmenter.hpp"
#include "segment/likelihood.hpp"
#include "segment/unigram.hpp"
#include "split/splitter.hpp"
#include "text/stages.hpp"
#include "text/text.hpp"
#include "text/units.hpp"

namespace ctok {

// All that encoding reads. It never changes, so threads share it.
struct EncodingModel {
  EncodingModel(Vocabulary tokens, const Rule& rule, Units word_units, Splitter word_splitter, size_t longest_merge,
                bool joins_words);

  Vocabulary vocabulary;
  MergeTable table;
  Units units;
  Splitter splitter;
  size_t merge_size;
  bool connected;
  bool ignore_merges;
  TokenId fused_unknown;                            // Of which a run is one.
  std::optional<CharacterTokens> character_tokens;  // For the likelihood and WordPiece rules.
  std::optional<TokenFinder> finder;                // For the fewest rule.
  std::optional<UnigramTable> unigram;              // For the unigram rule, which has no scripts and is not connected.
  std::optional<CharacterMerges> character_merges;  // For BPE on plain bytes.
  std::vector<Item> whole_words;                    // Short words that are known to come to one token.
};

// One thread's encoder. It remembers what words and pieces came to, and forgets the rarer ones at a bound.
class Encoder {
 public:
  static constexpr size_t kMaxCacheBytes = size_t{56} << 20;

  explicit Encoder(const EncodingModel& model);

  // Appends the text's ids. After an exception, an encoder must not be used.
  void encode(const Text& text, const Stages& stages, Buffer<TokenId>& ids, Interrupts& interrupts);

  // Likewise for a text that comes from to_utf8.
  void encode_utf8(std::string_view text, bool is_first_passage, const Stages& stages, Buffer<TokenId>& ids,
                   Interrupts& interrupts);
  Buffer<char>& utf8_scratch() { return utf8_; }

  size_t bytes_held() const;

 private:
  static constexpr size_t kInlineTokens = 3;
  static constexpr size_t kLongestCachedWord = 128;
  static constexpr size_t kWordsOfALongText = 1000;  // Distinct ones. From there on, caching all whole words pays.

  // One token is followed by its birth. More than kInlineTokens are in spilled_, from tokens[0] on.
  struct CachedWord {
    std::array<TokenId, kInlineTokens> tokens;
    uint32_t size;
  };

  // A piece's items. All but the first are in more_items_.
  struct CachedPiece {
    Item first;
    uint32_t more_begin;
    uint32_t more_end;
  };

  void encode_document(std::string_view document, Buffer<TokenId>& ids, Interrupts& interrupts);
  void encode_by_chunks(std::string_view word, Buffer<TokenId>& ids, Interrupts& interrupts);
  void finish_sequence(Buffer<TokenId>& ids, Interrupts& interrupts);
  template <class Out>
  void encode_words(std::string_view text, std::span<const uint32_t> bounds, Buffer<Out>& out, Interrupts& interrupts);
  template <class Out>
  void encode_rare_word(std::string_view word, WordKey key, Buffer<Out>& out, Interrupts& interrupts);
  void cache_whole_words();
  std::span<const Item> encode_word(std::string_view word, Interrupts& interrupts);
  std::string_view join(std::span<const Item> items);
  void add_pieces(std::string_view word, Interrupts& interrupts);
  void add_merged_characters(const CharacterMerges& merges, std::string_view word, Interrupts& interrupts);
  CachedWord to_cached(std::span<const Item> items);
  void cache_piece(std::string_view piece, Interrupts& interrupts);
  void add_vertex(Forest::const_iterator& next, Buffer<Item>& items, Interrupts& interrupts);
  size_t cache_bytes() const;
  void make_room_in_cache();

  const EncodingModel& model_;
  VertexMerger merger_;
  // Up to this step nothing joins over a space cut. So if it comes late, as in SuperBPE, a long word's chunks between
  // those cuts are cached like words, as they stand before it. Otherwise it is kNever.
  uint32_t chunks_end_ = kNever;
  uint32_t unfinished_born_ = kNever;  // The birth of the tokens of a cached word that has several.
  WordMap<CachedWord> words_;
  bool has_whole_words_ = false;
  Buffer<TokenId> spilled_;
  PieceNumbers piece_numbers_;
  Buffer<CachedPiece> pieces_;
  Buffer<Item> more_items_;
  PieceNumbers character_numbers_;
  Buffer<MergedCharacter> characters_;

  FewestSegmenter segmenter_;
  UnigramSegmenter unigram_segmenter_;
  CharacterSegmenter character_segmenter_;
  Buffer<char> joined_;
  Buffer<char> utf8_;
  Stages::Scratch scratch_;
  Buffer<Item> word_items_;
  Buffer<Item> document_items_;
};

}  // namespace ctok
