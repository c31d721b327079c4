#include "binding/job_feed.hpp"
#include "binding/python.hpp"
#include "decode/decoder.hpp"
#include "decode/restorer.hpp"
#include "encode/batch_encoding.hpp"
#include "encode/sampling.hpp"

namespace ctok {
namespace {

// Lends encoders, and so their caches, to one call at a time. The GIL is its lock, which makes it safe
// across fork. An encoder that an exception went through is not taken back.
class EncoderPool {
 public:
  explicit EncoderPool(EncodingModel model) : model_(std::move(model)) {}

  nb::list encode(nb::handle object, const Stages& stages) {
    constexpr size_t kWorthReleasingGil = 512;
    const Text text = text_of(object, "text");
    std::unique_ptr<Encoder> encoder = borrow();
    Buffer<TokenId> ids;
    {
      Interrupts interrupts = python_interrupts();
      std::optional<GilReleased> released;
      if (text.length >= kWorthReleasingGil) {
        released.emplace();
      }
      encoder->encode(text, stages, ids, interrupts);
    }
    take_back(std::move(encoder));
    return to_list(ids);
  }

  nb::list encode_with_dropout(nb::handle object, const Stages& stages, uint64_t seed, uint64_t threshold) const {
    const Text text = text_of(object, "text");
    return to_list(without_gil([&](Interrupts& interrupts) {
      return DropoutEncoder(model_, {seed, threshold}, interrupts).encode(text, stages);
    }));
  }

  nb::list sample(nb::handle object, const Stages& stages, double alpha, uint64_t seed) const {
    const Text text = text_of(object, "text");
    return to_list(
        without_gil([&](Interrupts& interrupts) { return sample_ids(model_, text, stages, alpha, seed, interrupts); }));
  }

  // Making a number takes longer than encoding its token, so each id's is made once.
  nb::list to_shared_list(std::span<const TokenId> ids) {
    auto list = checked<nb::list>(PyList_New(static_cast<Py_ssize_t>(ids.size())));
    for (size_t index = 0; index < ids.size(); ++index) {
      const TokenId id = ids[index];
      if (id >= numbers_.size()) [[unlikely]] {
        numbers_.resize(std::max<size_t>(id + 1, model_.vocabulary.size()));
      }
      if (!numbers_[id].is_valid()) [[unlikely]] {
        numbers_[id] = checked(PyLong_FromUnsignedLong(id));
      }
      NB_LIST_SET_ITEM(list.ptr(), static_cast<Py_ssize_t>(index), numbers_[id].inc_ref().ptr());
    }
    return list;
  }

  EncodedBatch encode_batch(const std::vector<Text>& texts, const Stages& stages, size_t threads) {
    const size_t length = total_length(texts);
    const size_t jobs = (length / encoding_job_length(length)) + 1;
    EncodedBatch batch;
    lend(std::min(threads, jobs), [&](std::span<std::unique_ptr<Encoder>> encoders) {
      const BatchEncoding encoding{model_, encoders, stages, {}, {}};
      batch = without_gil([&](Interrupts& interrupts) { return encoding.to_batch(texts, interrupts); });
    });
    return batch;
  }

  // Runs work(encoding, next_input, interrupts) on a reader's jobs.
  template <class Work>
  void stream(const nb::iterator& jobs, const Stages& stages, nb::handle before_each, nb::handle after_each,
              size_t threads, Work work) {
    const auto before = numbers_of<TokenId>(before_each);
    const auto after = numbers_of<TokenId>(after_each);
    const auto is_known = [this](TokenId id) { return id < model_.vocabulary.size(); };
    if (!std::ranges::all_of(before, is_known) || !std::ranges::all_of(after, is_known)) {
      throw std::invalid_argument("The ids around a document must be in the vocabulary.");
    }
    lend(threads, [&](std::span<std::unique_ptr<Encoder>> encoders) {
      const BatchEncoding encoding{model_, encoders, stages, before, after};
      JobFeed(jobs).run(
          [&](const NextInput& next_input, Interrupts& interrupts) { work(encoding, next_input, interrupts); });
    });
  }

  size_t bytes_held() const {
    size_t bytes = 0;
    for (const auto& encoder : idle_) {
      bytes += encoder->bytes_held();
    }
    return bytes;
  }

  static constexpr size_t kMaxBytesEach = size_t{64} << 20;

 private:
  template <class Use>
  void lend(size_t threads, Use use) {
    std::vector<std::unique_ptr<Encoder>> encoders(std::max<size_t>(model_.splitter.useful_threads(threads), 1));
    std::generate_n(encoders.begin(), std::min(encoders.size(), idle_.size()), [this] { return borrow(); });
    use(encoders);
    for (auto& encoder : encoders) {
      if (encoder) {
        take_back(std::move(encoder));
      }
    }
  }

  std::unique_ptr<Encoder> borrow() {
    if (idle_.empty()) {
      return std::make_unique<Encoder>(model_);
    }
    auto encoder = std::move(idle_.back());
    idle_.pop_back();
    return encoder;
  }

  void take_back(std::unique_ptr<Encoder> encoder) {
    if (encoder->bytes_held() <= kMaxBytesEach) {  // A huge document leaves huge scratch space behind.
      idle_.push_back(std::move(encoder));
    }
  }

  EncodingModel model_;
  std::vector<std::unique_ptr<Encoder>> idle_;
  std::vector<nb::object> numbers_;
};

TokenId id_or_none(nb::handle id) { return id.is_none() ? kNone : nb::cast<TokenId>(id); }

nb::tuple to_arrays(EncodedBatch batch) {
  return nb::make_tuple(to_array(std::move(batch.ids)), to_array(std::move(batch.bounds)));
}

// Calls a Python function from any thread. Its arguments are made once the GIL is held.
template <class MakeArguments>
void call_back(nb::handle function, MakeArguments make_arguments) {
  keep_thread_state();
  const GilHeld gil;
  const nb::tuple arguments = make_arguments();
  checked(into_python([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); }));
}

nb::tuple encode_jobs(EncoderPool& pool, const nb::iterator& jobs, const Stages& stages, size_t threads) {
  EncodedBatch all;
  pool.stream(jobs, stages, nb::tuple(), nb::tuple(), threads,
              [&](const BatchEncoding& encoding, const NextInput& next_input, Interrupts& interrupts) {
                all = encoding.to_batch(next_input, interrupts);
              });
  return to_arrays(std::move(all));
}

void stream_arrays(EncoderPool& pool, const nb::iterator& jobs, const Stages& stages, nb::handle before_each,
                   nb::handle after_each, size_t threads, const nb::callable& take) {
  const auto hand_on = [&](EncodedBatch batch) { call_back(take, [&] { return to_arrays(std::move(batch)); }); };
  pool.stream(jobs, stages, before_each, after_each, threads,
              [&](const BatchEncoding& encoding, const NextInput& next_input, Interrupts& interrupts) {
                encoding.to_batches(next_input, hand_on, interrupts);
              });
}

void stream_lines(EncoderPool& pool, const nb::iterator& jobs, const Stages& stages, nb::handle before_each,
                  nb::handle after_each, size_t threads, const nb::callable& take) {
  const auto hand_on = [&](std::string_view lines) {
    call_back(take, [&] { return nb::make_tuple(to_bytes(lines)); });
  };
  pool.stream(jobs, stages, before_each, after_each, threads,
              [&](const BatchEncoding& encoding, const NextInput& next_input, Interrupts& interrupts) {
                encoding.to_lines(next_input, hand_on, interrupts);
              });
}

Buffer<char> join_tokens(const Decoder& decoder, const nb::list& items) {
  Buffer<TokenId> ids;
  ids.reserve(items.size());
  // An item's __index__ may change the list, so its size is read anew each time, and the item is held.
  for (size_t index = 0; index < items.size(); ++index) {
    const auto item = nb::borrow(NB_LIST_GET_ITEM(items.ptr(), static_cast<Py_ssize_t>(index)));
    int overflow = 0;
    const auto read = [&] { return PyLong_AsLongLongAndOverflow(item.ptr(), &overflow); };
    const long long id = PyLong_Check(item.ptr()) ? read() : into_python(read);
    if (id < 0 || std::cmp_greater_equal(id, decoder.size())) {
      if (PyErr_Occurred() != nullptr) {
        PyErr_Clear();
        PyErr_Format(PyExc_TypeError, "Each item of ids must be an integer, not %U.", type_name_of(item).ptr());
      } else {
        PyErr_Format(PyExc_ValueError, "The id %S is not in the vocabulary, whose ids run from 0 to %zu.", item.ptr(),
                     decoder.size() - 1);
      }
      throw nb::python_error();
    }
    ids.push_back(static_cast<TokenId>(id));
  }
  return decoder.join(ids);
}

}  // namespace

void bind_encoding(nb::module_& module) {
  module.attr("MAX_CACHE_BYTES") = EncoderPool::kMaxBytesEach;
  nb::class_<Rule>(module, "Rule")
      .def_static("replay", [](nb::handle merges) { return Rule{Rule::Kind::kReplay, merges_of(merges)}; })
      .def_static(
          "rank",
          [](nb::handle merges, bool ignore_merges, nb::handle unknown, bool fuses_unknowns) {
            return Rule{Rule::Kind::kRank, merges_of(merges), ignore_merges, {}, id_or_none(unknown), fuses_unknowns};
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def_static(
          "likelihood",
          [](nb::handle scores, nb::handle unknown, bool sums_floats, bool cuts_at_spaces) {
            return Rule{.kind = Rule::Kind::kLikelihood,
                        .merges = {},
                        .unknown = id_or_none(unknown),
                        .scores = numbers_of<double>(scores),
                        .sums_floats = sums_floats,
                        .cuts_at_spaces = cuts_at_spaces};
          },
          nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def_static("wordpiece",
                  [](TokenId unknown, size_t longest_word) {
                    return Rule{
                        .kind = Rule::Kind::kWordPiece, .merges = {}, .unknown = unknown, .longest_word = longest_word};
                  })
      .def_static("fewest", [] { return Rule{Rule::Kind::kFewest, {}}; })
      .def_static("unigram", [](const nb::bytes& costs) {
        const std::string_view view = view_of(costs);
        return Rule{Rule::Kind::kUnigram, {}, false, {view.begin(), view.end()}};
      });

  nb::class_<EncoderPool>(module, "Encoder")
      .def(
          "__init__",
          [](EncoderPool* self, const nb::list& tokens, Grain grain, nb::handle alphabet, nb::handle claim,
             const Rule& rule, const Splitter& splitter, size_t merge_size, bool connected,
             const nb::dict& fallback_ids) {
            Vocabulary vocabulary = vocabulary_of(tokens);
            Units units(vocabulary, grain, numbers_of<TokenId>(alphabet), callback<Forest>(claim));
            for (const auto [byte, id] : fallback_ids) {
              units.add_fallback(nb::cast<uint8_t>(byte), nb::cast<TokenId>(id));
            }
            new (self) EncoderPool({std::move(vocabulary), rule, std::move(units), splitter, merge_size, connected});
          },
          "tokens"_a, "grain"_a, "alphabet"_a, "claim"_a.none(), "rule"_a, "splitter"_a, "merge_size"_a, "connected"_a,
          "fallback_ids"_a = nb::dict())
      .def("encode_with_dropout", &EncoderPool::encode_with_dropout, nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("sample", &EncoderPool::sample, nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("encode", &EncoderPool::encode, nb::arg().none(), nb::arg())
      .def("encode_batch",
           [](EncoderPool& pool, const nb::tuple& texts, const Stages& stages, size_t threads) {
             const EncodedBatch batch = pool.encode_batch(texts_of(texts), stages, threads);
             Interrupts interrupts = python_interrupts();
             nb::list lists;
             for (size_t index = 0; index < texts.size(); ++index) {
               const std::span ids(batch.ids.data() + batch.bounds[index], batch.ids.data() + batch.bounds[index + 1]);
               lists.append(pool.to_shared_list(ids));
               interrupts.poll(ids.size());
             }
             return lists;
           })
      .def("encode_to_numpy",
           [](EncoderPool& pool, const nb::tuple& texts, const Stages& stages, size_t threads) {
             return to_arrays(pool.encode_batch(texts_of(texts), stages, threads));
           })
      .def("encode_jobs", encode_jobs)
      .def("stream_arrays", stream_arrays)
      .def("stream_lines", stream_lines)
      .def_prop_ro("bytes_held", &EncoderPool::bytes_held);

  nb::class_<Decoder>(module, "Decoder")
      .def("__init__",
           [](Decoder* self, const nb::list& tokens, bool starts_prefixed, nb::handle prefixed_after) {
             Decoder decoder;
             for (const nb::handle token : tokens) {
               decoder.add_token(view_of(token));
             }
             if (starts_prefixed) {
               decoder.drop_prefixes(numbers_of<TokenId>(prefixed_after));
             }
             new (self) Decoder(std::move(decoder));
           })
      .def(
          "decode_bytes",
          [](const Decoder& decoder, const nb::list& ids, const Restorer* restorer) {
            Buffer<char> text = join_tokens(decoder, ids);
            if (restorer != nullptr) {
              text = restorer->restore(text);
            }
            return to_bytes({text.data(), text.size()});
          },
          "ids"_a, "restorer"_a.none());

  nb::class_<Restorer>(module, "Restorer")
      .def("__init__",
           [](Restorer* self, const nb::list& parts, const nb::list& group_parts, const nb::dict& characters) {
             Restorer restorer;
             for (const nb::handle part : parts) {
               restorer.add_part(view_of(part), kNone);
             }
             for (uint32_t rank = 0; rank < group_parts.size(); ++rank) {
               restorer.add_part(view_of(group_parts[rank]), rank);
             }
             Buffer<char> scratch;
             for (const auto [spelling, character] : characters) {
               restorer.add_spelling(view_of(spelling), to_utf8(text_of(character, "A spelled character"), scratch));
             }
             new (self) Restorer(std::move(restorer));
           });
}

}  // namespace ctok
