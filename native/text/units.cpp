#include "text/units.hpp"

#include <stdexcept>

namespace ctok {

Units::Units(const Vocabulary& vocabulary, Grain grain, const std::vector<TokenId>& alphabet, Claim claim)
    : grain_(grain),
      cut_(std::max(grain, claim ? Grain::kCluster : Grain::kCharacter)),
      claim_(std::move(claim)),
      vocabulary_size_(vocabulary.size()) {
  for (size_t value = 0; value < byte_ids_.size(); ++value) {
    const auto byte = static_cast<char>(value);
    byte_ids_[value] = vocabulary.find({&byte, 1});
  }
  for (const TokenId id : alphabet) {
    if (id >= vocabulary.size()) {
      throw std::invalid_argument("The vocabulary must hold the alphabet.");
    }
    alphabet_.emplace(character_at(vocabulary[id].data()).code, id);
  }
}

void Units::add_fallback(uint8_t byte, TokenId id) {
  if (id >= vocabulary_size_) {
    throw std::invalid_argument("The vocabulary must hold the fallback tokens.");
  }
  byte_ids_[byte] = byte_ids_[byte] == kNone ? id : byte_ids_[byte];
}

Forest Units::children_from(std::string_view piece) const {
  Forest forest = claim_ ? claim_(piece) : Forest{};
  if (!forest.empty()) {
    check(forest);
  } else if (grain_ != Grain::kCharacter) {
    add_bytes(piece, grain_ != Grain::kByte, forest);
  } else {
    for (size_t at = 0; at < piece.size();) {
      const Character character = character_at(&piece[at]);
      if (const TokenId id = alphabet_.find(character.code); id != kNone) {
        forest.push_back(static_cast<int32_t>(id));
      } else if (unknown_ != kNone && (character.length > 1 || byte_id(piece[at]) == kNone)) {
        forest.push_back(static_cast<int32_t>(unknown_));
      } else {
        add_bytes(piece.substr(at, character.length), true, forest);
      }
      at += character.length;
    }
  }
  return forest;
}

void Units::add_bytes(std::string_view bytes, bool nested, Forest& forest) const {
  if (bytes.size() >= size_t{1} << 29) {
    throw std::length_error("A grapheme cluster may have at most 2^29 bytes. Use other units for this text.");
  }
  if (nested && bytes.size() > 1) {
    forest.push_back(-4 * static_cast<int32_t>(bytes.size()));
  }
  for (const char byte : bytes) {
    forest.push_back(static_cast<int32_t>(checked_byte_id(byte)));
  }
}

TokenId Units::checked_byte_id(char byte) const {
  const auto value = static_cast<uint8_t>(byte);
  if (byte_ids_[value] == kNone) {
    constexpr std::string_view kDigits = "0123456789ABCDEF";
    throw std::invalid_argument(std::string("This model has no token for the byte 0x") + kDigits[value / 16] +
                                kDigits[value % 16] +
                                ", and its own library would drop it. "
                                "Take it out of the text, or train the model further on text that has it.");
  }
  return byte_ids_[value];
}

void Units::set_unknown(TokenId id) {
  if (id != kNone && id >= vocabulary_size_) {
    throw std::invalid_argument("The vocabulary must hold the unknown token.");
  }
  unknown_ = id;
}

void Units::check(const Forest& forest) const {
  std::vector<int32_t> awaited;  // How many children each open vertex still lacks.
  bool valid = true;
  for (const int32_t code : forest) {
    if (!awaited.empty()) {
      --awaited.back();
    }
    if (is_leaf(code)) {
      valid = valid && static_cast<size_t>(code) < vocabulary_size_;
    } else {
      valid = valid && code != INT32_MIN && children_of(code) >= 2 && awaited.size() < kMaxGraphDepth;
      awaited.push_back(valid ? children_of(code) : 0);
    }
    while (!awaited.empty() && awaited.back() == 0) {
      awaited.pop_back();
    }
  }
  if (!valid || !awaited.empty()) {
    throw std::invalid_argument("A graph must be made of known tokens, and be at most 64 levels deep.");
  }
}

}  // namespace ctok
