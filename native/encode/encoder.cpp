#include "encode/encoder.hpp"

#include "encode/whole_words.hpp"

namespace ctok {
namespace {

// Words go straight to ids, or if the model is connected, become items of their document.
void put(TokenId& out, Item item) { out = item.token; }
void put(Item& out, Item item) { out = item; }

}  // namespace

EncodingModel::EncodingModel(Vocabulary tokens, const Rule& rule, Units word_units, Splitter word_splitter,
                             size_t longest_merge, bool joins_words)
    : vocabulary(std::move(tokens)),
      table(vocabulary, rule),
      units(std::move(word_units)),
      splitter(std::move(word_splitter)),
      merge_size(longest_merge),
      connected(joins_words),
      ignore_merges(rule.ignore_merges),
      fused_unknown(rule.fuses_unknowns ? rule.unknown : kNone) {
  units.set_unknown(rule.unknown);
  const bool has_only_pairs = std::ranges::all_of(rule.merges, [](const Merge& merge) { return merge.size() == 2; });
  if (rule.kind == Rule::Kind::kFewest) {
    finder.emplace(vocabulary);
  } else if (rule.kind == Rule::Kind::kUnigram) {
    unigram.emplace(vocabulary, rule.costs);
  } else if (rule.kind == Rule::Kind::kLikelihood || rule.kind == Rule::Kind::kWordPiece) {
    character_tokens.emplace(vocabulary, rule);
  } else if (units.are_plain_bytes() && merge_size == 2 && has_only_pairs) {
    character_merges.emplace(vocabulary, rule.merges);
  }
  if (ignore_merges) {
    whole_words = whole_words_by_lookup(vocabulary);
  } else if (has_only_pairs && !units.claims()) {
    whole_words = whole_words_by_merging(vocabulary, rule.merges, table, units);
  }
}

Encoder::Encoder(const EncodingModel& model) : model_(model), merger_(model.table, model.merge_size) {
  const uint32_t step = model.table.first_across_spaces();
  const bool comes_late = step != kNever && step > model.table.steps() / 8;
  // A larger piece than a character might reach over a cut.
  if (comes_late && !model.connected && model.units.cut() == Grain::kCharacter) {
    chunks_end_ = step;
    unfinished_born_ = step - 1;
  }
}

void Encoder::encode(const Text& text, const Stages& stages, Buffer<TokenId>& ids, Interrupts& interrupts) {
  encode_utf8(to_utf8(text, utf8_), text.is_first, stages, ids, interrupts);
}

void Encoder::encode_utf8(std::string_view text, bool is_first_passage, const Stages& stages, Buffer<TokenId>& ids,
                          Interrupts& interrupts) {
  stages.cut(
      text, scratch_, interrupts, [&](std::string_view document) { encode_document(document, ids, interrupts); },
      [&](TokenId id) { ids.push_back(id); }, is_first_passage);
}

void Encoder::encode_document(std::string_view document, Buffer<TokenId>& ids, Interrupts& interrupts) {
  if (model_.connected && model_.finder) {
    if (model_.units.claims()) {  // Otherwise the leaves join to the text itself.
      model_.splitter.split(document,
                            [&](auto bounds) { encode_words(document, bounds, document_items_, interrupts); });
      document = join(document_items_);
      document_items_.clear();
    }
    ids.append(segmenter_.segment(*model_.finder, document, interrupts));
  } else if (model_.connected) {
    model_.splitter.split(document, [&](auto bounds) { encode_words(document, bounds, document_items_, interrupts); });
    finish_sequence(ids, interrupts);
  } else if (chunks_end_ == kNever) {
    model_.splitter.split(document, [&](auto bounds) { encode_words(document, bounds, ids, interrupts); });
  } else {
    model_.splitter.split(document, [&](auto bounds) {
      for (size_t index = 0; index + 1 < bounds.size(); ++index) {
        encode_by_chunks(word_at(document, bounds, index), ids, interrupts);
      }
    });
  }
}

void Encoder::encode_by_chunks(std::string_view word, Buffer<TokenId>& ids, Interrupts& interrupts) {
  std::array<uint32_t, Splitter::kMaxBatch + 1> bounds;
  for (bounds[0] = 0; bounds[0] < word.size();) {
    size_t size = 1;
    for (uint32_t at = bounds[0] + 1; at < word.size() && size < bounds.size(); ++at) {
      bounds[size] = at;
      size += static_cast<size_t>(is_space_cut(word[at - 1], word[at]));
    }
    if (size < bounds.size()) {
      bounds[size++] = static_cast<uint32_t>(word.size());
    }
    encode_words(word, std::span(bounds).first(size), document_items_, interrupts);
    bounds[0] = bounds[size - 1];
  }
  finish_sequence(ids, interrupts);
}

void Encoder::finish_sequence(Buffer<TokenId>& ids, Interrupts& interrupts) {
  const size_t size = merger_.merge_before(kNever, document_items_, interrupts);
  TokenId* const out = ids.room_for(size);
  std::ranges::transform(std::span(document_items_).first(size), out, &Item::token);
  ids.commit(out + size);
  document_items_.clear();
}

template <class Out>
void Encoder::encode_words(std::string_view text, std::span<const uint32_t> bounds, Buffer<Out>& out,
                           Interrupts& interrupts) {
  const size_t size = bounds.size() - 1;
  std::array<WordKey, Splitter::kMaxBatch> keys;
  std::array<uint64_t, Splitter::kMaxBatch> hashes;
  auto slots = words_.slots();
  for (size_t index = 0; index < size; ++index) {
    keys[index] = WordKey::of(word_at(text, bounds, index));
    hashes[index] = keys[index].hash();
    prefetch_to_read(&slots[hashes[index] & (slots.size() - 1)]);
  }
  // There is always room for the rest of the batch's inline tokens, so they are copied without a check.
  const size_t room = (size * kInlineTokens) + 1;
  Out* end = out.room_for(room);
  for (size_t index = 0; index < size; ++index) {
    const auto* slot = &slots[hashes[index] & (slots.size() - 1)];
    if (!slot->key.equals(keys[index])) [[unlikely]] {
      slot = &words_.find(word_at(text, bounds, index), keys[index], hashes[index]);
    }
    const CachedWord& cached = slot->value;
    const uint32_t tokens = cached.size;
    if (tokens - 1 < kInlineTokens) [[likely]] {  // An empty slot's size is 0, which wraps round.
      if constexpr (std::is_same_v<Out, TokenId>) {
        std::memcpy(end, &cached, sizeof cached);
      } else {
        end[0] = {cached.tokens[0], tokens == 1 ? cached.tokens[1] : unfinished_born_};
        end[1] = {cached.tokens[1], unfinished_born_};
        end[2] = {cached.tokens[2], unfinished_born_};
      }
      end += tokens;
    } else {
      out.commit(end);
      encode_rare_word(word_at(text, bounds, index), keys[index], out, interrupts);
      end = out.room_for(room);
      slots = words_.slots();
    }
  }
  out.commit(end);
  interrupts.poll(size);
}

// It has too many tokens for its slot, or is not in the cache.
template <class Out>
CTOK_NOINLINE void Encoder::encode_rare_word(std::string_view word, WordKey key, Buffer<Out>& out,
                                             Interrupts& interrupts) {
  auto& slot = words_.find(word, key, key.hash());
  if (!slot.empty()) {
    Out* end = out.room_for(slot.value.size);
    for (const TokenId token : std::span(&spilled_[slot.value.tokens[0]], slot.value.size)) {
      put(*end++, {token, unfinished_born_});
    }
    out.commit(end);
    return;
  }
  const std::span<const Item> items = encode_word(word, interrupts);
  Out* end = out.room_for(items.size());
  for (const Item item : items) {
    put(*end++, item);
  }
  out.commit(end);
  const auto keeps_its_birth = [this](Item item) { return item.born <= unfinished_born_; };
  if (word.size() <= kLongestCachedWord && (items.size() == 1 || std::ranges::all_of(items, keeps_its_birth))) {
    words_.fill(slot, word, key, to_cached(items));
  }
  if (words_.size() == kWordsOfALongText && !has_whole_words_) [[unlikely]] {
    cache_whole_words();
  }
  if (cache_bytes() + words_.bytes_to_grow() > kMaxCacheBytes) {
    make_room_in_cache();
  }
}

void Encoder::cache_whole_words() {
  has_whole_words_ = true;
  words_.reserve(words_.size() + (model_.whole_words.size() * 5 / 4));
  for (const Item item : model_.whole_words) {
    std::array<char, WordKey::kMaxShort + 1> padded{};
    const std::string_view token = model_.vocabulary[item.token];
    const std::string_view word(padded.data(), token.copy(padded.data(), WordKey::kMaxShort));
    const WordKey key = WordKey::of(word);
    if (auto& slot = words_.find(word, key, key.hash()); slot.empty() && item.born < chunks_end_) {
      words_.fill(slot, word, key, to_cached({&item, 1}));
    }
  }
}

std::span<const Item> Encoder::encode_word(std::string_view word, Interrupts& interrupts) {
  word_items_.clear();
  if (const TokenId token = model_.ignore_merges ? model_.vocabulary.find(word) : kNone; token != kNone) {
    word_items_.push_back({token, 0});
  } else if (model_.unigram || model_.character_tokens) {
    const std::span<const TokenId> ids =
        model_.unigram ? unigram_segmenter_.segment(*model_.unigram, word, interrupts)
                       : character_segmenter_.segment(*model_.character_tokens, model_.units, word, interrupts);
    word_items_.resize(ids.size());
    std::ranges::transform(ids, word_items_.data(), [](TokenId id) { return Item{id, 0}; });
  } else if (!model_.finder) {
    if (model_.character_merges && chunks_end_ == kNever) {
      add_merged_characters(*model_.character_merges, word, interrupts);
    } else {
      add_pieces(word, interrupts);
    }
    const size_t size = chunks_end_ == kNever ? merger_.merge(Shape::kSequence, word_items_, interrupts)
                                              : merger_.merge_before(chunks_end_, word_items_, interrupts);
    word_items_.resize(size);
    if (const TokenId unknown = model_.fused_unknown; unknown != kNone) {
      const auto are_unknown = [unknown](Item left, Item right) {
        return left.token == unknown && right.token == unknown;
      };
      word_items_.commit(std::unique(word_items_.begin(), word_items_.end(), are_unknown));
    }
  } else {
    if (model_.units.claims()) {
      add_pieces(word, interrupts);
      word = join(word_items_);
      word_items_.clear();
    }
    for (const TokenId id : segmenter_.segment(*model_.finder, word, interrupts)) {
      word_items_.push_back({id, 0});
    }
  }
  return word_items_;
}

void Encoder::add_pieces(std::string_view word, Interrupts& interrupts) {
  for_each_piece(word, model_.units.cut(), [&](std::string_view text, uint32_t code) {
    const uint32_t number = piece_numbers_.number_of(text, code);
    if (number == pieces_.size()) [[unlikely]] {
      cache_piece(text, interrupts);
    }
    const CachedPiece& piece = pieces_[number];
    word_items_.push_back(piece.first);
    for (uint32_t more = piece.more_begin; more < piece.more_end; ++more) {
      word_items_.push_back(more_items_[more]);
    }
    interrupts.poll();
  });
}

void Encoder::add_merged_characters(const CharacterMerges& merges, std::string_view word, Interrupts& interrupts) {
  size_t start = 0;
  for_each_piece(word, Grain::kCharacter, [&](std::string_view text, uint32_t code) {
    const uint32_t number = character_numbers_.number_of(text, code);
    if (number == characters_.size()) [[unlikely]] {
      characters_.push_back(merges.merged(model_.table, model_.units.children_from(text)));
    }
    const MergedCharacter& character = characters_[number];
    const size_t end = start + text.size();
    const ByteSet before = start > 0 ? set_of(word[start - 1]) : 0;
    const ByteSet after = end < word.size() ? set_of(word[end]) : 0;
    if (((before & character.disturbing_before) | (after & character.disturbing_after)) == 0) {
      Item* const out = word_items_.room_for(character.items.size());
      std::ranges::copy(character.items, out);
      word_items_.commit(out + character.size);
    } else {
      for (const char byte : text) {
        word_items_.push_back({model_.units.byte_id(byte), 0});
      }
    }
    start = end;
    interrupts.poll();
  });
}

// Valid until the next call.
std::string_view Encoder::join(std::span<const Item> items) {
  joined_.clear();
  for (const Item& item : items) {
    joined_.append(model_.vocabulary[item.token]);
  }
  return {joined_.data(), joined_.size()};
}

Encoder::CachedWord Encoder::to_cached(std::span<const Item> items) {
  CachedWord cached{{items[0].token, items[0].born, 0}, static_cast<uint32_t>(items.size())};
  if (items.size() > kInlineTokens) {
    cached.tokens[0] = static_cast<uint32_t>(spilled_.size());
    for (const Item item : items) {
      spilled_.push_back(item.token);
    }
  } else {
    std::ranges::transform(items, cached.tokens.begin(), &Item::token);
  }
  return cached;
}

CTOK_NOINLINE void Encoder::cache_piece(std::string_view piece, Interrupts& interrupts) {
  const Forest forest = model_.units.children_from(piece);
  const auto begin = static_cast<uint32_t>(more_items_.size());
  for (auto next = forest.begin(); next != forest.end();) {
    add_vertex(next, more_items_, interrupts);
  }
  pieces_.push_back({more_items_[begin], begin + 1, static_cast<uint32_t>(more_items_.size())});
}

// NOLINTNEXTLINE(misc-no-recursion): kMaxGraphDepth bounds it.
void Encoder::add_vertex(Forest::const_iterator& next, Buffer<Item>& items, Interrupts& interrupts) {
  const int32_t code = *next++;
  if (is_leaf(code)) {
    items.push_back({static_cast<TokenId>(code), 0});
    return;
  }
  const size_t first = items.size();
  for (int32_t child = 0; child < children_of(code); ++child) {
    add_vertex(next, items, interrupts);
  }
  const std::span children = std::span(items).subspan(first);
  const size_t left = merger_.merge(shape_of(code), children, interrupts);
  items.resize(first + left);
}

size_t Encoder::cache_bytes() const {
  return words_.bytes_held() + spilled_.bytes_held() + piece_numbers_.bytes_held() + pieces_.bytes_held() +
         more_items_.bytes_held() + character_numbers_.bytes_held() + characters_.bytes_held();
}

size_t Encoder::bytes_held() const {
  return cache_bytes() + merger_.bytes_held() + segmenter_.bytes_held() + unigram_segmenter_.bytes_held() +
         character_segmenter_.bytes_held() + joined_.bytes_held() + utf8_.bytes_held() + scratch_.bytes_held() +
         word_items_.bytes_held() + document_items_.bytes_held();
}

// The vocabulary was learned from frequent words, so those of few tokens are the ones that will come again.
void Encoder::make_room_in_cache() {
  spilled_ = {};
  words_.keep_only([](const CachedWord& word) { return word.size <= 2; });
  piece_numbers_ = {};
  pieces_ = {};
  more_items_ = {};
  character_numbers_ = {};
  characters_ = {};
}

}  // namespace ctok
