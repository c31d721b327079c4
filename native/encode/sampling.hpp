#pragma once

// Encoding at random. No two occurrences of a word are alike then, so nothing here has a cache.

#include "encode/encoder.hpp"

namespace ctok {

// Draws each word's spelling in proportion to its probability to the power of `alpha`.
inline Buffer<TokenId> sample_ids(const EncodingModel& model, const Text& text, const Stages& stages, double alpha,
                                  uint64_t seed, Interrupts& interrupts) {
  if (!model.character_tokens || model.character_tokens->rule.kind != Rule::Kind::kLikelihood) {
    throw std::invalid_argument("Only the likelihood rule samples.");
  }
  Buffer<char> utf8;
  Stages::Scratch scratch;
  CharacterSegmenter segmenter;
  Buffer<TokenId> ids;
  uint64_t position = 0;
  const auto add_word = [&](std::string_view word) {
    ids.append(segmenter.sample(*model.character_tokens, model.units, word, alpha, seed, position, interrupts));
    position += word.size();
  };
  const auto add_document = [&](std::string_view document) { model.splitter.for_each_word(document, add_word); };
  stages.cut(to_utf8(text, utf8), scratch, interrupts, add_document, [&](TokenId id) { ids.push_back(id); });
  return ids;
}

// Encodes one text with dropout.
class DropoutEncoder {
 public:
  DropoutEncoder(const EncodingModel& model, Dropout dropout, Interrupts& interrupts)
      : model_(model), dropout_(dropout), merger_(model.table, model.merge_size), interrupts_(interrupts) {}

  Buffer<TokenId> encode(const Text& text, const Stages& stages) {
    Buffer<char> utf8;
    Stages::Scratch scratch;
    stages.cut(
        to_utf8(text, utf8), scratch, interrupts_, [this](std::string_view document) { add_document(document); },
        [this](TokenId id) { items_.push_back({id, kNever}); });
    Buffer<TokenId> ids;
    for (const Item& item : items_) {
      ids.push_back(item.token);
    }
    return ids;
  }

 private:
  // A fallback token is one byte, though the vocabulary here has none for it.
  uint32_t length_of(TokenId id) const { return std::max<uint32_t>(model_.vocabulary[id].size(), 1); }

  template <class AddChildren>
  void add_vertex(Shape shape, AddChildren add_children) {  // NOLINT(misc-no-recursion): kMaxGraphDepth bounds it.
    const size_t first = items_.size();
    uint32_t position = position_;
    add_children();
    const std::span children = std::span(items_).subspan(first);
    positions_.clear();
    for (const Item& item : children) {
      positions_.push_back(position);
      position += length_of(item.token);
    }
    merger_.use_dropout(&dropout_, positions_.data());
    items_.resize(first + merger_.merge(shape, children, interrupts_));
    interrupts_.poll();
  }

  void add_document(std::string_view document) {
    if (model_.unigram) {
      model_.splitter.for_each_word(document, [&](std::string_view word) { add_sampled(*model_.unigram, word); });
      return;
    }
    const auto add_word = [this](std::string_view word) { add_vertex(Shape::kSequence, [&] { add_pieces(word); }); };
    const Shape shape = model_.connected ? Shape::kSequence : Shape::kUnconnected;
    add_vertex(shape, [&] { model_.splitter.for_each_word(document, add_word); });
  }

  void add_sampled(const UnigramTable& table, std::string_view word) {
    const auto skips = [this](TokenId token, size_t start) {
      return dropout_.skips(token, position_ + static_cast<uint32_t>(start));
    };
    for (const TokenId token : segmenter_.sample(table, word, skips, interrupts_)) {
      items_.push_back({token, 0});
    }
    position_ += static_cast<uint32_t>(word.size());
  }

  void add_pieces(std::string_view word) {
    for_each_piece(word, model_.units.cut(), [&](std::string_view piece, uint32_t) {
      const Forest forest = model_.units.children_from(piece);
      for (auto next = forest.begin(); next != forest.end();) {
        add_graph(next);
      }
      interrupts_.poll(piece.size());
    });
  }

  void add_graph(Forest::const_iterator& next) {  // NOLINT(misc-no-recursion)
    const int32_t code = *next++;
    if (is_leaf(code)) {
      items_.push_back({static_cast<TokenId>(code), 0});
      position_ += length_of(code);
      return;
    }
    add_vertex(shape_of(code), [&] {  // NOLINT(misc-no-recursion)
      for (int32_t child = 0; child < children_of(code); ++child) {
        add_graph(next);
      }
    });
  }

  const EncodingModel& model_;
  Dropout dropout_;
  VertexMerger merger_;
  UnigramSegmenter segmenter_;
  Interrupts& interrupts_;
  Buffer<Item> items_;
  Buffer<uint32_t> positions_;
  uint32_t position_ = 0;  // How many bytes the leaves so far have.
};

}  // namespace ctok
