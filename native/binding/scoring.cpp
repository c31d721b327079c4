#include "binding/python.hpp"
#include "score/text_figures.hpp"
#include "score/top_logits.hpp"

namespace ctok {
namespace {

template <class Real>
nb::tuple top_logprobs(const Numbers<Real>& row, size_t count, bool vectorised) {
  const TopLogits found =
      without_gil([&](Interrupts&) { return top_logits<Real>({row.data(), row.size()}, count, vectorised); });
  nb::list top;
  for (const auto [logit, id] : found.top) {
    top.append(nb::make_tuple(id, logit - found.highest - found.log_sum));
  }
  return nb::make_tuple(top, found.highest, found.log_sum);
}

nb::tuple text_sizes(const nb::tuple& objects, size_t threads) {
  const std::vector<Text> texts = texts_of(objects, "Each document");
  const TextSizes sizes = without_gil([&](Interrupts& interrupts) { return sizes_of(texts, threads, interrupts); });
  return nb::make_tuple(sizes.bytes, sizes.characters, sizes.words, sizes.clusters);
}

struct SplitCounter {
  nb::tuple count(const nb::tuple& objects, const Numbers<TokenId>& ids, const Numbers<int64_t>& bounds,
                  size_t threads) const {
    const std::vector<Text> texts = texts_of(objects);
    const Splits splits = without_gil([&](Interrupts& interrupts) {
      return splits_of(texts, {ids.data(), ids.size()}, {bounds.data(), bounds.size()}, tokens,
                       starts_prefixed ? " " : "", threads, interrupts);
    });
    return nb::make_tuple(splits.characters, splits.clusters, to_list(splits.unmatched));
  }

  Vocabulary tokens;
  bool starts_prefixed;
};

nb::tuple count_with_scripts(const ScriptTokens& model, const nb::tuple& objects, const Numbers<TokenId>& ids,
                             const Numbers<int64_t>& bounds, size_t threads) {
  const std::vector<Text> texts = texts_of(objects);
  const Splits splits = without_gil([&](Interrupts& interrupts) {
    return splits_of(texts, {ids.data(), ids.size()}, {bounds.data(), bounds.size()}, model, threads, interrupts);
  });
  return nb::make_tuple(splits.characters, splits.clusters, to_list(splits.unmatched));
}

}  // namespace

void bind_scoring(nb::module_& module) {
  module.def("text_sizes", text_sizes);
  nb::class_<SplitCounter>(module, "SplitCounter")
      .def("__init__", [](SplitCounter* self, const nb::list& tokens,
                          bool starts_prefixed) { new (self) SplitCounter{vocabulary_of(tokens), starts_prefixed}; })
      .def("count", &SplitCounter::count);
  nb::class_<ScriptTokens>(module, "ScriptSplitCounter")
      .def(
          "__init__",
          [](ScriptTokens* self, const nb::list& tokens, const nb::list& characters, const Splitter& splitter,
             nb::handle spelled_size) {
            new (self) ScriptTokens{vocabulary_of(tokens), vocabulary_of(characters), splitter,
                                    callback<std::vector<uint32_t>>(spelled_size)};
          },
          nb::keep_alive<1, 4>(), nb::keep_alive<1, 5>())
      .def("count", count_with_scripts);
  module.def("top_logprobs", top_logprobs<float>, "row"_a.noconvert(), "count"_a, "vectorised"_a = true);
  module.def("top_logprobs", top_logprobs<double>, "row"_a.noconvert(), "count"_a, "vectorised"_a = true);
}

}  // namespace ctok
