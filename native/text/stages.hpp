#pragma once

#include <string_view>

#include "base/buffer.hpp"
#include "base/interrupts.hpp"
#include "text/nfc.hpp"
#include "text/specials.hpp"
#include "text/text.hpp"

namespace ctok {

// Which stretches of text get a space in front. text/normalizers.py explains them.
enum class Prefix : uint8_t { kNowhere, kAlways, kUnlessSpace, kAtStart };

// All that happens to a text before it is cut into words. text/stages.py is its twin.
struct Stages {
  struct Scratch {
    Buffer<char> normal;
    Buffer<char> prefixed;
    size_t bytes_held() const { return normal.bytes_held() + prefixed.bytes_held(); }
  };

  // Calls on_document for each stretch between tokens, padded, and on_token for each of those. A text that is not
  // the first passage of its document goes on with the stretch before it, so it gets no space in front.
  template <class OnDocument, class OnToken>
  void cut(std::string_view text, Scratch& scratch, Interrupts& interrupts, OnDocument on_document, OnToken on_token,
           bool is_first_passage = true) const {
    const auto on_stretch = [&](std::string_view stretch) {
      const bool is_first = stretch.data() == text.data();
      const bool goes_on = is_first && !is_first_passage;
      if (nfc != nullptr) {
        stretch = nfc->normalize(stretch, scratch.normal, interrupts);
      } else if (has_space_marker) {
        stretch = with_markers_as_spaces(stretch, scratch.normal);
      }
      if (prefix == Prefix::kAlways && !goes_on) {
        stretch = prefixed(stretch, scratch.prefixed);
      }
      const auto on_rest = [&](std::string_view document) {
        const bool is_at_start = is_first && document.data() == stretch.data();
        const bool wants_space = prefix == Prefix::kUnlessSpace || (prefix == Prefix::kAtStart && is_at_start);
        const bool gets_space = wants_space && document[0] != ' ' && !(goes_on && is_at_start);
        on_document(gets_space ? prefixed(document, scratch.prefixed) : document);
      };
      late.cut(stretch, on_rest, on_token);
    };
    early.cut(text, on_stretch, on_token);
  }

  Specials early;  // Found in the text as it is.
  Specials late;   // Found in what is left, once it is normalized.
  const Nfc* nfc;
  bool has_space_marker;
  Prefix prefix;

 private:
  static std::string_view prefixed(std::string_view text, Buffer<char>& out) {
    out.clear();
    out.push_back(' ');
    out.append(text);
    return padded(out);
  }

  static std::string_view with_markers_as_spaces(std::string_view text, Buffer<char>& out) {
    constexpr std::string_view kMarker = "\xE2\x96\x81";
    size_t at = text.find(kMarker);
    if (at == std::string_view::npos) {
      return text;
    }
    out.clear();
    for (; at != std::string_view::npos; at = text.find(kMarker)) {
      out.append(text.substr(0, at));
      out.push_back(' ');
      text.remove_prefix(at + kMarker.size());
    }
    out.append(text);
    return padded(out);
  }
};

}  // namespace ctok
