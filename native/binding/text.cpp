#include "binding/python.hpp"
#include "split/splitter.hpp"
#include "text/specials.hpp"
#include "text/units.hpp"

namespace ctok {
namespace {

void bind_splitting(nb::module_& module) {
  nb::enum_<Scanner>(module, "Scanner")
      .value("whole", Scanner::kWhole)
      .value("runs", Scanner::kRuns)
      .value("letters", Scanner::kLetters)
      .value("cased_letters", Scanner::kCasedLetters)
      .value("phrases", Scanner::kPhrases)
      .value("numbers", Scanner::kNumbers);

  nb::class_<Pattern>(module, "Pattern")
      .def(
          "__init__",
          [](Pattern* self, Scanner scanner, int max_digits, bool contractions, bool marks_are_letters,
             bool whole_final_space) {
            if (max_digits < 1 || max_digits > Pattern::kMostDigits) {
              throw std::invalid_argument("max_digits must be from 1 to 3.");
            }
            new (self) Pattern{scanner, max_digits, contractions, marks_are_letters, whole_final_space};
          },
          "scanner"_a, nb::kw_only(), "max_digits"_a = Pattern::kMostDigits, "contractions"_a = false,
          "marks_are_letters"_a = false, "whole_final_space"_a = false);

  nb::class_<Splitter>(module, "Splitter")
      .def(
          "__init__",
          [](Splitter* self, const nb::list& patterns, bool vectorised) {
            std::vector<Pattern> chain;
            for (const nb::handle pattern : patterns) {
              chain.push_back(nb::cast<Pattern>(pattern));
            }
            new (self) Splitter(std::move(chain), vectorised);
          },
          "chain"_a, "vectorised"_a = true)
      .def_static(
          "calling", [](const nb::callable& function) { return Splitter(callback<std::vector<uint32_t>>(function)); },
          nb::keep_alive<0, 1>())
      .def("split", [](const Splitter& splitter, nb::handle object) {
        Buffer<char> scratch;
        const std::string_view text = to_utf8(text_of(object, "text"), scratch);
        nb::list words;
        splitter.split(text, [&](std::span<const uint32_t> bounds) {
          for (size_t index = 0; index + 1 < bounds.size(); ++index) {
            words.append(to_str(word_at(text, bounds, index)));
          }
        });
        return words;
      });
}

}  // namespace

void bind_text(nb::module_& module) {
  bind_splitting(module);
  nb::enum_<Grain>(module, "Grain")
      .value("byte", Grain::kByte)
      .value("character", Grain::kCharacter)
      .value("cluster", Grain::kCluster)
      .value("word", Grain::kWord);

  nb::class_<Specials>(module, "Specials").def("__init__", [](Specials* self, const nb::list& pairs) {
    std::vector<std::pair<std::string, TokenId>> specials;
    Buffer<char> scratch;
    for (const nb::handle pair : pairs) {
      specials.emplace_back(to_utf8(text_of(pair[0], "A special token"), scratch), nb::cast<TokenId>(pair[1]));
    }
    new (self) Specials(specials);
  });

  module.def(
      "to_utf8",
      [](nb::handle text, const char* argument) {
        Buffer<char> scratch;
        return to_bytes(to_utf8(text_of(text, argument), scratch));
      },
      "text"_a.none(), "argument"_a = "text");

  module.def("is_utf8", [](const nb::bytes& bytes) { return is_utf8(view_of(bytes)); });
  module.def("count_lines", [](const nb::bytes& bytes) {
    size_t lines = 0;
    const std::string_view text = view_of(bytes);
    for (size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) {
      ++lines;
    }
    return lines;
  });

  module.def("split_clusters", [](nb::handle object) {
    Buffer<char> scratch;
    nb::list clusters;
    for (std::string_view rest = to_utf8(text_of(object, "text"), scratch); !rest.empty();) {
      const std::string_view cluster(rest.data(), cluster_end(rest.data(), rest.data() + rest.size()));
      clusters.append(to_str(cluster));
      rest.remove_prefix(cluster.size());
    }
    return clusters;
  });

  module.def("letters_and_marks", [](nb::handle object) {
    Buffer<char> scratch;
    std::string kinds;
    for_each_piece(to_utf8(text_of(object, "text"), scratch), Grain::kCharacter, [&](std::string_view, uint32_t code) {
      const int kind = kind_of(code);
      const bool is_letter = (kind & (kUpper | kLower | kCaseless)) != 0;
      const char other = kind == kMark ? 'M' : ' ';
      kinds += is_letter ? 'L' : other;
    });
    return to_str(kinds);
  });

  module.def("take_texts", [](const nb::iterator& texts, size_t length) {
    constexpr size_t kCostOfAText = 16;  // So that endless empty texts end a batch too.
    nb::list batch;
    for (size_t taken = 0; taken < length;) {
      const auto text = nb::steal(into_python([&] { return PyIter_Next(texts.ptr()); }));
      if (!text.is_valid()) {
        if (PyErr_Occurred() != nullptr) {
          throw nb::python_error();
        }
        break;
      }
      taken += text_of(text, kItemOfTexts).length + kCostOfAText;
      batch.append(text);
    }
    return nb::tuple(batch);
  });
}

}  // namespace ctok
