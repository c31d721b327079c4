#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "base/interrupts.hpp"
#include "text/specials.hpp"
#include "text/steps.hpp"
#include "text/text.hpp"

namespace ctok {

// Which stretches of text get a space in front. text/normalizers.py explains them.
enum class Prefix : uint8_t { kNowhere, kAlways, kUnlessSpace, kAtStart };

// All that happens to a text before it is cut into words. text/stages.py is its twin.
struct Stages {
  struct Scratch {
    std::array<Buffer<char>, 2> normal;
    std::array<Buffer<char>, 2> spaced;
    Buffer<char> prefixed;
    size_t bytes_held() const {
      return normal[0].bytes_held() + normal[1].bytes_held() + spaced[0].bytes_held() + spaced[1].bytes_held() +
             prefixed.bytes_held();
    }
  };

  // Calls on_document for each stretch between tokens, padded, and on_token for each of those. A text that is not
  // the first passage of its document goes on with the stretch before it, so it gets no space in front.
  template <class OnDocument, class OnToken>
  void cut(std::string_view text, Scratch& scratch, Interrupts& interrupts, OnDocument on_document, OnToken on_token,
           bool is_first_passage = true) const {
    const auto on_stretch = [&](std::string_view stretch) {
      const bool is_first = stretch.data() == text.data();
      const bool goes_on = is_first && !is_first_passage;
      stretch = through(normalizing, stretch, scratch.normal, interrupts);
      if (prefix == Prefix::kAlways && !goes_on) {
        stretch = prefixed(stretch, scratch.prefixed);
      }
      const auto on_rest = [&](std::string_view document) {
        const bool is_at_start = is_first && document.data() == stretch.data();
        document = through(spacing, document, scratch.spaced, interrupts);
        if (document.empty()) {
          return;
        }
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
  std::vector<const TextStep*> normalizing;
  std::vector<const TextStep*> spacing;  // For what lies between the late tokens.
  Prefix prefix;

 private:
  static std::string_view prefixed(std::string_view text, Buffer<char>& out) {
    out.clear();
    out.push_back(' ');
    out.append(text);
    return padded(out);
  }

  static std::string_view through(const std::vector<const TextStep*>& steps, std::string_view text,
                                  std::array<Buffer<char>, 2>& buffers, Interrupts& interrupts) {
    size_t free = 0;
    for (const TextStep* step : steps) {
      text = step->apply(text, buffers[free], interrupts);
      free ^= static_cast<size_t>(text.data() == buffers[free].data());
    }
    return text;
  }
};

}  // namespace ctok
