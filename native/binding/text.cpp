#include "binding/python.hpp"
#include "split/splitter.hpp"
#include "text/nfc.hpp"
#include "text/stages.hpp"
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
      .value("numbers", Scanner::kNumbers)
      .value("ideographs", Scanner::kIdeographs)
      .value("visible_symbols", Scanner::kVisibleSymbols)
      .value("spaces", Scanner::kSpaces);

  nb::class_<Pattern>(module, "Pattern")
      .def(
          "__init__",
          [](Pattern* self, Scanner scanner, int max_digits, bool contractions, bool marks_are_letters,
             bool whole_final_space, bool marks_follow_letters, bool cuts_at_stops, const nb::bytes& uncut_after) {
            if (max_digits < 1 || max_digits > Pattern::kMostDigits) {
              throw std::invalid_argument("max_digits must be from 1 to 3.");
            }
            new (self) Pattern{scanner,           max_digits,           contractions,  marks_are_letters,
                               whole_final_space, marks_follow_letters, cuts_at_stops, {}};
            for (const char byte : view_of(uncut_after)) {
              self->uncut_after.set(static_cast<uint8_t>(byte));
            }
          },
          "scanner"_a, nb::kw_only(), "max_digits"_a = Pattern::kMostDigits, "contractions"_a = false,
          "marks_are_letters"_a = false, "whole_final_space"_a = false, "marks_follow_letters"_a = false,
          "cuts_at_stops"_a = false, "uncut_after"_a = nb::bytes("", 0));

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
        splitter.for_each_word(text, [&](std::string_view word) { words.append(to_str(word)); });
        return words;
      });
}

// Each is a text, an id, and whether it strips white space on the left and on the right.
Specials specials_of(const nb::list& tokens) {
  std::vector<std::pair<std::string, Specials::Token>> specials;
  Buffer<char> scratch;
  for (const nb::handle each : tokens) {
    const Specials::Token token{nb::cast<TokenId>(each[1]), nb::cast<bool>(each[2]), nb::cast<bool>(each[3])};
    specials.emplace_back(to_utf8(text_of(each[0], "A special token"), scratch), token);
  }
  return Specials(specials);
}

std::vector<const TextStep*> steps_of(const nb::tuple& objects) {
  std::vector<const TextStep*> steps;
  for (const nb::handle step : objects) {
    steps.push_back(&nb::cast<const TextStep&>(step));
  }
  return steps;
}

void bind_steps(nb::module_& module) {
  nb::class_<TextStep>(module, "Step").def("normalize", [](const TextStep& step, nb::handle text) {
    Buffer<char> utf8;
    Buffer<char> normal;
    Interrupts interrupts = python_interrupts();
    return to_str(step.apply(to_utf8(text_of(text, "text"), utf8), normal, interrupts));
  });
  nb::class_<CharacterTable, TextStep>(module, "CharacterTable")
      .def(nb::init<>())
      .def("set", [](CharacterTable& table, uint32_t first, uint32_t last, nb::handle text, bool surrounds) {
        Buffer<char> scratch;
        table.set(first, last, to_utf8(text_of(text, "text"), scratch), surrounds);
      });
  nb::class_<CharacterMap, TextStep>(module, "CharacterMap")
      .def("__init__", [](CharacterMap* self, const nb::bytes& map, bool by_clusters, const nb::list& kept) {
        new (self) CharacterMap(view_of(map), by_clusters, specials_of(kept));
      });
  nb::class_<Replacement, TextStep>(module, "Replacement")
      .def("__init__", [](Replacement* self, nb::handle old_text, nb::handle new_text, bool takes_runs) {
        std::array<Buffer<char>, 2> scratch;
        new (self) Replacement(to_utf8(text_of(old_text, "text"), scratch[0]),
                               to_utf8(text_of(new_text, "text"), scratch[1]), takes_runs);
      });
  nb::class_<Stripping, TextStep>(module, "Stripping").def(nb::init<bool, bool>());
  nb::class_<WordSpaces, TextStep>(module, "WordSpaces").def(nb::init<bool, bool, bool>());
  nb::class_<Nfc, TextStep>(module, "Nfc")
      .def(nb::init<bool>())
      .def("set_class", &Nfc::set_class)
      .def("add_composition", &Nfc::add_composition)
      .def("add_decomposition", [](Nfc& nfc, uint32_t code, nb::handle codes, bool is_kept) {
        nfc.add_decomposition(code, numbers_of<uint32_t>(codes), is_kept);
      });
}

void bind_stages(nb::module_& module) {
  nb::enum_<Prefix>(module, "Prefix")
      .value("never", Prefix::kNowhere)
      .value("always", Prefix::kAlways)
      .value("unless_space", Prefix::kUnlessSpace)
      .value("at_start", Prefix::kAtStart);

  nb::class_<Stages>(module, "Stages")
      .def(
          "__init__",
          [](Stages* self, const nb::list& early, const nb::list& late, const nb::tuple& normalizing,
             const nb::tuple& spacing, Prefix prefix) {
            new (self) Stages{specials_of(early), specials_of(late), steps_of(normalizing), steps_of(spacing), prefix};
          },
          "early"_a, "late"_a, "normalizing"_a, "spacing"_a, "prefix"_a, nb::keep_alive<1, 4>(),
          nb::keep_alive<1, 5>());
}

}  // namespace

void bind_text(nb::module_& module) {
  bind_splitting(module);
  bind_steps(module);
  bind_stages(module);
  nb::enum_<Grain>(module, "Grain")
      .value("byte", Grain::kByte)
      .value("character", Grain::kCharacter)
      .value("cluster", Grain::kCluster)
      .value("word", Grain::kWord);

  module.def(
      "to_utf8",
      [](nb::handle text, const char* argument) {
        Buffer<char> scratch;
        return to_bytes(to_utf8(text_of(text, argument), scratch));
      },
      "text"_a.none(), "argument"_a = "text");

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
    return batch;
  });
}

}  // namespace ctok
