#include "binding/job_feed.hpp"
#include "binding/python.hpp"
#include "encode/last_pairs.hpp"
#include "segment/lattice.hpp"
#include "segment/loss_scorer.hpp"
#include "train/trainer.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace ctok {
namespace {

// Each split is a WordCounts and its Splitter.
void count_jobs(const nb::iterator& jobs, const nb::tuple& split_objects, const Stages& stages, size_t threads) {
  std::vector<WordCounts::Split> splits;
  for (const nb::handle each : split_objects) {
    splits.push_back({&nb::cast<WordCounts&>(each[0]), &nb::cast<const Splitter&>(each[1])});
  }
  JobFeed(jobs).run([&](const NextInput& next_input, Interrupts& interrupts) {
    WordCounts::add_streamed(splits, next_input, stages, threads, interrupts);
  });
}

void bind_corpus(nb::module_& module) {
  module.def("count_jobs", count_jobs);
  const nb::exception<BadCounts> bad_counts(module, "BadCountsError", PyExc_ValueError);
  nb::class_<WordCounts>(module, "WordCounts")
      .def(nb::init<bool>(), "keeps_documents"_a)
      .def("add",
           [](WordCounts& counts, const nb::tuple& block, nb::handle weight_objects, const Splitter& splitter,
              const Stages& stages, size_t threads) {
             const auto weights = numbers_of<uint64_t>(weight_objects);
             const std::vector<Text> texts = texts_of(block);
             without_gil([&](Interrupts& interrupts) {
               counts.add(texts, weights, splitter, stages, std::max<size_t>(threads, 1), interrupts);
             });
           })
      .def("arrays", [](const WordCounts& counts) { return to_plain_tuple(counts.arrays(), to_bytes); })
      .def(
          "add_arrays",
          [](WordCounts& counts, const nb::tuple& objects, uint64_t weight, uint64_t min_count,
             const WordCounts* unweighted) {
            WordCounts::Arrays arrays;
            for (size_t index = 0; index < std::min(arrays.size(), objects.size()); ++index) {
              arrays[index] = view_of(objects[index]);
            }
            without_gil(
                [&](Interrupts& interrupts) { counts.add_arrays(arrays, weight, min_count, unweighted, interrupts); });
          },
          "arrays"_a, "weight"_a, "min_count"_a, "unweighted"_a.none() = nb::none())
      .def_prop_ro("total_bytes", &WordCounts::total_bytes)
      .def_prop_ro("seconds_joining", &WordCounts::seconds_joining)
      .def(
          "pieces",
          [](const WordCounts& counts, bool clusters) {
            const Grain grain = clusters ? Grain::kCluster : Grain::kCharacter;
            const auto counted = without_gil([&](Interrupts& interrupts) { return counts.pieces(grain, interrupts); });
            nb::dict pieces;
            for (const auto& [piece, count] : counted) {
              pieces[to_str(piece)] = count;
            }
            return pieces;
          },
          "clusters"_a)
      .def("words",
           [](const WordCounts& counts) {
             nb::list words;
             for (size_t index = 0; index < counts.words().size(); ++index) {
               words.append(nb::make_tuple(to_str(counts.words()[index]), counts.word_count(index)));
             }
             return words;
           })
      .def("documents", [](const WordCounts& counts) {
        nb::list documents;
        for (size_t index = 0; index < counts.documents(); ++index) {
          documents.append(nb::make_tuple(to_list(counts.document(index)), counts.document_count(index)));
        }
        return documents;
      });
}

// glibc keeps what counting and merging have freed, where Python's allocator cannot use it.
void release_free_memory([[maybe_unused]] uint64_t corpus_bytes) {
#ifdef __GLIBC__
  if (corpus_bytes > 1'000'000) {
    malloc_trim(0);
  }
#endif
}

struct BoundTrainer : Trainer {
  using Trainer::Trainer;

  // One Python integer for each id, which all its merges share.
  nb::object number(TokenId id) {
    while (numbers.size() <= id) {
      numbers.push_back(nb::int_(numbers.size()));
    }
    return numbers[id];
  }

  std::vector<nb::object> numbers;
};

// The merges, new tokens, frequencies and totals of up to `count` steps, as four lists.
nb::tuple run_steps(BoundTrainer& trainer, size_t count) {
  const size_t first_new = trainer.vocabulary().size();
  const auto steps = without_gil([&](Interrupts& interrupts) { return trainer.run(count, interrupts); });
  nb::list merges;
  nb::list tokens;
  nb::list frequencies;
  nb::list totals;
  for (const Step& step : steps) {
    merges.append(to_plain_tuple(step.merge, [&](TokenId id) { return trainer.number(id); }));
    frequencies.append(step.frequency);
    totals.append(step.total_tokens);
  }
  for (auto id = static_cast<TokenId>(first_new); id < trainer.vocabulary().size(); ++id) {
    tokens.append(to_bytes(trainer.vocabulary()[id]));
  }
  return nb::make_tuple(merges, tokens, frequencies, totals);
}

// For each token, the ids of the pair that makes it, or None.
template <class RankOf>
nb::list last_pairs(const Vocabulary& vocabulary, bool by_character, RankOf rank_of) {
  Interrupts interrupts = python_interrupts();
  nb::list pairs;
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    const std::string_view token = vocabulary[id];
    const size_t cut = last_cut(token, by_character, rank_of);
    const TokenId left = cut == 0 ? kNone : vocabulary.find(token.substr(0, cut));
    const TokenId right = cut == 0 ? kNone : vocabulary.find(token.substr(cut));
    pairs.append(left == kNone || right == kNone ? nb::none() : nb::object(nb::make_tuple(left, right)));
    interrupts.poll(token.size() * token.size());
  }
  return pairs;
}

void bind_last_pairs(nb::module_& module) {
  module.def("last_pairs_by_token", [](const nb::list& tokens, nb::handle rank_objects, bool by_character) {
    const Vocabulary vocabulary = vocabulary_of(tokens);
    const auto ranks = numbers_of<uint32_t>(rank_objects);
    return last_pairs(vocabulary, by_character, [&](std::string_view left, std::string_view right) {
      const TokenId id = vocabulary.find({left.data(), left.size() + right.size()});
      return id < ranks.size() ? ranks[id] : kNone;
    });
  });
  module.def("last_pairs_by_merge", [](const nb::list& tokens, nb::handle merges, bool by_character) {
    const Vocabulary vocabulary = vocabulary_of(tokens);
    FlatMap ranks;
    uint32_t rank = 0;
    for (const Merge& merge : merges_of(merges)) {
      ranks.emplace(pair_key(merge.at(0), merge.at(1)), rank++);
    }
    return last_pairs(vocabulary, by_character, [&](std::string_view left, std::string_view right) {
      return ranks.find(pair_key(vocabulary.find(left), vocabulary.find(right)));
    });
  });
}

void bind_model(nb::module_& module) {
  module.def("merge_strings", [](const nb::tuple& merges, const nb::list& strings) {
    nb::list result;
    for (const nb::handle merge : merges) {
      result.append(to_plain_tuple(nb::cast<nb::tuple>(merge),
                                   [&](nb::handle id) { return nb::object(strings[nb::cast<size_t>(id)]); }));
    }
    return result;
  });
  module.def("count_sound_merges", [](const nb::list& tokens, const nb::tuple& merges) {
    constexpr size_t kMostBytes = 2'000'000'000;  // A small file could otherwise name a long token without end.
    const Vocabulary vocabulary = vocabulary_of(tokens);
    size_t count = 0;
    size_t bytes = 0;
    for (Merge merge; count < merges.size() && try_numbers(nb::tuple(merges[count]), merge); ++count) {
      for (const TokenId id : merge) {
        bytes += id < vocabulary.size() ? vocabulary[id].size() : 0;
      }
      if (bytes > kMostBytes) {
        throw std::length_error("its merges make over 2,000,000,000 bytes");
      }
      if (vocabulary.find_result(merge) == kNone) {
        break;
      }
    }
    return count;
  });
}

void bind_trainer(nb::module_& module) {
  module.def("release_free_memory", release_free_memory);
  nb::class_<BoundTrainer>(module, "Trainer")
      .def(
          "__init__",
          [](BoundTrainer* self, const WordCounts& corpus, const WordCounts* unweighted, const nb::list& tokens,
             Grain grain, nb::handle alphabet, nb::handle claim, size_t merge_size, bool connected, bool ties_by_ids,
             int64_t min_frequency, size_t max_token_bytes, size_t max_words, bool digits_stay_apart,
             bool learns_addresses, size_t expected_steps, size_t threads, size_t least_part) {
            Vocabulary vocabulary = vocabulary_of(tokens);
            const Units units(vocabulary, grain, numbers_of<TokenId>(alphabet), callback<Forest>(claim));
            const TrainingRules rules{merge_size,      connected, ties_by_ids,       min_frequency,
                                      max_token_bytes, max_words, digits_stay_apart, learns_addresses};
            without_gil([&](Interrupts& interrupts) {
              new (self) BoundTrainer(corpus, unweighted, units, std::move(vocabulary), rules, expected_steps,
                                      {threads, least_part}, interrupts);
            });
          },
          "corpus"_a, "unweighted"_a.none(), "tokens"_a, "grain"_a, "alphabet"_a, "claim"_a.none(), "merge_size"_a,
          "connected"_a, "ties_by_ids"_a, "min_frequency"_a, "max_token_bytes"_a, "max_words"_a, "digits_stay_apart"_a,
          "learns_addresses"_a, "expected_steps"_a, "threads"_a, "least_part"_a)
      .def("replay",
           [](BoundTrainer& trainer, nb::handle objects) {
             const std::vector<Merge> merges = merges_of(objects);
             without_gil([&](Interrupts& interrupts) { trainer.replay(merges, interrupts); });
           })
      .def("follow",
           [](BoundTrainer& trainer, nb::handle ids) {
             const Merge merge = numbers_of<TokenId>(ids);
             without_gil([&](Interrupts& interrupts) { trainer.follow(merge, interrupts); });
           })
      .def("run", run_steps)
      .def_prop_ro("total_tokens", &Trainer::total_tokens);
}

void bind_loss_scorer(nb::module_& module) {
  nb::class_<LossScorer>(module, "LossScorer")
      .def(
          "__init__",
          [](LossScorer* self, const WordCounts& corpus, const nb::list& tokens, Grain grain, nb::handle alphabet,
             nb::handle claim, bool connected) {
            const Vocabulary vocabulary = vocabulary_of(tokens);
            const Units units(vocabulary, grain, numbers_of<TokenId>(alphabet), callback<Forest>(claim));
            without_gil([&](Interrupts& interrupts) {
              new (self) LossScorer(corpus, units, vocabulary, connected, interrupts);
            });
          },
          "corpus"_a, "tokens"_a, "grain"_a, "alphabet"_a, "claim"_a.none(), "connected"_a)
      .def("score", [](const LossScorer& scorer, const nb::bytes& in_use, bool with_unused, size_t threads) {
        const std::string_view flags = view_of(in_use);
        auto scores =
            without_gil([&](Interrupts& interrupts) { return scorer.score(flags, with_unused, threads, interrupts); });
        return nb::make_tuple(to_array(std::move(scores.uses)), to_array(std::move(scores.losses)));
      });
}

void bind_lattice(nb::module_& module) {
  module.attr("MAX_CANDIDATE_CHARACTERS") = Lattice::kMostCharacters;
  nb::class_<Lattice>(module, "Lattice")
      .def("__init__",
           [](Lattice* self, const WordCounts& corpus, const nb::list& candidates) {
             const Vocabulary vocabulary = vocabulary_of(candidates);
             without_gil([&](Interrupts& interrupts) { new (self) Lattice(corpus, vocabulary, interrupts); });
           })
      .def("expected_uses",
           [](Lattice& lattice, const Numbers<double>& probabilities, double scale, size_t threads) {
             return to_array(without_gil([&](Interrupts& interrupts) {
               return lattice.expected_uses({probabilities.data(), probabilities.size()}, scale, threads, interrupts);
             }));
           })
      .def("best_without", [](const Lattice& lattice, const Numbers<double>& scores) {
        return to_array(without_gil(
            [&](Interrupts& interrupts) { return lattice.best_without({scores.data(), scores.size()}, interrupts); }));
      });
}

}  // namespace

void bind_training(nb::module_& module) {
  bind_corpus(module);
  bind_model(module);
  bind_last_pairs(module);
  bind_trainer(module);
  bind_loss_scorer(module);
  bind_lattice(module);
}

}  // namespace ctok
