#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "base/flat_map.hpp"
#include "base/interrupts.hpp"
#include "text/steps.hpp"

namespace ctok {

// Unicode's NFC (UAX #15), on the tables of the Python that runs it. The tests hold it to unicodedata.
class Nfc : public TextStep {
 public:
  static constexpr uint32_t kCodes = 0x30000;  // No later character has a class or a decomposition.

  // Without `composes_hangul` and compositions, it only puts marks in order.
  explicit Nfc(bool composes_hangul);

  void set_class(uint32_t code, uint8_t combining_class);
  // `is_kept` says that the character is in NFC by itself.
  void add_decomposition(uint32_t code, std::span<const uint32_t> codes, bool is_kept);
  void add_composition(uint32_t first, uint32_t second, uint32_t composed);

  // Returns the text itself if it is in NFC, and otherwise that form in `out`, padded.
  std::string_view apply(std::string_view text, Buffer<char>& out, Interrupts& interrupts) const override;

 private:
  static constexpr uint16_t kClassMask = 0xFF;
  static constexpr uint16_t kChanges = 0x100;
  static constexpr uint16_t kMayCompose = 0x200;  // With a character before it.
  static constexpr uint16_t kDecomposes = 0x400;
  static constexpr uint16_t kDependsOnBefore = kClassMask | kChanges | kMayCompose;

  uint16_t flags_of(uint32_t code) const { return code < kCodes ? flags_[code] : 0; }
  int class_of(uint32_t code) const { return flags_of(code) & kClassMask; }
  uint32_t composed(uint32_t first, uint32_t second) const;
  const char* next_doubt(const char* at, const char* end) const;
  const char* decompose_segment(const char* at, const char* end, std::vector<uint32_t>& codes) const;
  void order_marks(std::vector<uint32_t>& codes) const;
  void compose(std::vector<uint32_t>& codes) const;

  Buffer<uint16_t> flags_{kCodes, 0};
  FlatMap decomposition_starts_;
  std::vector<uint32_t> decompositions_;  // Each ends with 0.
  FlatMap compositions_;
};

}  // namespace ctok
