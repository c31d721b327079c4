#include "count/word_counts.hpp"

#include <bit>
#include <mutex>
#include <stdexcept>

#include "base/parallel.hpp"
#include "base/streamed_jobs.hpp"
#include "base/word_map.hpp"

namespace ctok {
namespace {

// Long jobs repeat fewer words between them, short ones keep their tables in the cache.
constexpr size_t kLongestJob = size_t{1} << 22;

// Adds weighted bytes to a total. Below the limit, no count or score can overflow.
void add_bytes(uint64_t& total, uint64_t bytes, uint64_t weight) {
  constexpr uint64_t kLimit = uint64_t{1} << 54;
  const bool could_wrap = bytes > 0 && weight > 0 && std::bit_width(bytes) + std::bit_width(weight) > 62;
  if (could_wrap || total + (bytes * weight) > kLimit) {
    throw std::length_error("The texts times their counts come to over 2^54 bytes. Scale the counts down.");
  }
  total += bytes * weight;
}

void add_count(Buffer<uint64_t>& counts, uint32_t index, uint64_t count) {
  if (index == counts.size()) {
    counts.push_back(0);
  }
  counts[index] += count;
}

template <class T>
std::string_view bytes_of(std::span<T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

void require(bool holds, const char* otherwise) {
  if (!holds) {
    throw BadCounts(otherwise);
  }
}

template <class OnEntry>
void for_each_entry(std::string_view bytes, std::string_view ends, std::string_view counts, OnEntry on_entry) {
  static_assert(sizeof(size_t) == sizeof(uint64_t));
  require(ends.size() == counts.size() && ends.size() % sizeof(uint64_t) == 0, "its arrays differ in length");
  uint64_t start = 0;
  for (size_t at = 0; at < ends.size(); at += sizeof(uint64_t)) {
    const uint64_t end = load64(&ends[at]);
    const uint64_t count = load64(&counts[at]);
    require(start < end && end <= bytes.size() && count > 0, "an entry is empty, or out of bounds");
    on_entry(bytes.substr(start, end - start), count);
    start = end;
  }
}

}  // namespace

// One job's counts, under word numbers of its own.
class WordCounts::Share {
 public:
  struct Tally {
    uint64_t count;
    uint32_t number;
  };
  struct Document {
    size_t end;  // In `numbers`.
    uint64_t weight;
    bool continues;  // The one before it, from an earlier passage.
    bool may_go_on;
  };

  void reset() {
    words.clear();
    numbers.clear();
    documents.clear();
    total_bytes = 0;
  }

  void count(std::string_view text, std::span<const uint32_t> bounds, uint64_t weight, bool keep_numbers) {
    const size_t size = bounds.size() - 1;
    std::array<WordKey, Splitter::kMaxBatch> keys;
    std::array<uint64_t, Splitter::kMaxBatch> hashes;
    for (size_t index = 0; index < size; ++index) {
      keys[index] = WordKey::of(word_at(text, bounds, index));
      hashes[index] = keys[index].hash();
      words.prefetch(hashes[index]);
    }
    uint32_t* const out = numbers.room_for(size);
    for (size_t index = 0; index < size; ++index) {
      const std::string_view word = word_at(text, bounds, index);
      auto& slot = words.find(word, keys[index], hashes[index]);
      if (slot.empty()) [[unlikely]] {
        out[index] = static_cast<uint32_t>(words.size());
        words.fill(slot, word, keys[index], {weight, out[index]});
      } else {
        slot.value.count += weight;
        out[index] = slot.value.number;
      }
    }
    numbers.commit(keep_numbers ? out + size : out);
  }

  // Lists the words by number, so that `join`, which runs on one thread at a time, has less to do.
  void list_words() {
    listed.resize(words.size());
    for (const auto& slot : words.slots()) {
      if (!slot.empty()) {
        const std::string_view word = words.word_in(slot);
        listed[slot.value.number] = {word, slot.value.count, Interner::hash_of(word)};
      }
    }
  }

  struct Listed {
    std::string_view word;
    uint64_t count;
    uint32_t hash;
  };

  Buffer<char> utf8;
  Stages::Scratch scratch;
  WordMap<Tally> words;
  Buffer<Listed> listed;
  Buffer<uint32_t> renumbered;  // By a word's number here, its number in the corpus. It is kNone until that is known.
  Buffer<uint32_t> unknown;     // The numbers here of the words that the corpus lacked.
  Buffer<uint32_t> numbers;
  Buffer<Document> documents;
  uint64_t total_bytes = 0;
};

template <class WeightOf>
void WordCounts::count_share(std::span<const Text> texts, WeightOf weight_of, const Splitter& splitter,
                             const Stages& stages, Share& share, Interrupts& interrupts) const {
  share.reset();
  for (size_t index = 0; index < texts.size(); ++index) {
    const uint64_t weight = weight_of(index);
    const Text& text = texts[index];
    bool continues = !text.is_first;
    const auto on_token = [&continues](TokenId) { continues = false; };
    const auto count_document = [&](std::string_view document) {
      add_bytes(share.total_bytes, document.size(), weight);
      splitter.split(document, [&](std::span<const uint32_t> bounds) {
        share.count(document, bounds, weight, keeps_documents_);
        interrupts.poll(bounds.back() - bounds.front());
      });
      if (keeps_documents_) {
        share.documents.push_back({share.numbers.size(), weight, std::exchange(continues, false), !text.is_last});
      }
    };
    if (weight > 0) {
      for_each_document(text, share.utf8, [&](std::string_view document) {
        stages.cut(document, share.scratch, interrupts, count_document, on_token, text.is_first);
      });
    }
  }
  share.list_words();
  find_known_words(share);
}

// Most of a large corpus's words are in it already, and finding those needs no turn at joining.
void WordCounts::find_known_words(Share& share) const {
  constexpr size_t kWordsAtOnce = 64;
  const std::span<const Share::Listed> listed = share.listed;
  share.renumbered.resize(listed.size());
  share.unknown.clear();
  for (size_t first = 0; first < listed.size(); first += kWordsAtOnce) {
    const size_t end = std::min(first + kWordsAtOnce, listed.size());
    const std::shared_lock lock(words_mutex_);
    for (size_t number = first; number < end; ++number) {
      words_.prefetch(listed[number].hash);
      prefetch_to_read(listed[number].word.data());
    }
    for (size_t number = first; number < end; ++number) {
      share.renumbered[number] = words_.find(listed[number].word, listed[number].hash);
      if (share.renumbered[number] == kNone) {
        share.unknown.push_back(static_cast<uint32_t>(number));
      }
    }
  }
}

void WordCounts::add(std::span<const Text> texts, std::span<const uint64_t> weights, const Splitter& splitter,
                     const Stages& stages, size_t threads, Interrupts& interrupts) {
  if (!weights.empty() && weights.size() != texts.size()) {
    throw std::invalid_argument("Each text needs one weight.");
  }
  const size_t job_length = std::clamp<size_t>((total_length(texts) / threads) + 1, 1 << 14, kLongestJob);
  const std::vector<size_t> jobs = job_bounds(texts, job_length);
  const auto count_job = [&](size_t, size_t job, Share& share, Interrupts& own_interrupts) {
    const size_t first = jobs[job];
    const auto weight_of = [&](size_t index) { return weights.empty() ? 1 : weights[first + index]; };
    count_share(texts.subspan(first, jobs[job + 1] - first), weight_of, splitter, stages, share, own_interrupts);
  };
  run_in_order<Share>(jobs.size() - 1, splitter.useful_threads(threads), interrupts, count_job,
                      [this](Share& share) { join(share); });
}

void WordCounts::add_streamed(std::span<const Split> splits, const NextInput& next_input, const Stages& stages,
                              size_t threads, Interrupts& interrupts) {
  using Shares = std::vector<Share>;
  size_t useful_threads = 1;
  for (const Split& split : splits) {
    useful_threads = std::max(useful_threads, split.splitter->useful_threads(threads));
  }
  const auto count_job = [&](size_t, TextInput& input, Shares& shares, Interrupts& own_interrupts) {
    const std::span<const Text> texts = input.texts();
    shares.resize(splits.size());
    for (size_t index = 0; index < splits.size(); ++index) {
      const auto [counts, splitter] = splits[index];
      counts->count_share(texts, [](size_t) { return uint64_t{1}; }, *splitter, stages, shares[index], own_interrupts);
    }
  };
  const auto join_job = [&](Shares& shares) {
    for (size_t index = 0; index < splits.size(); ++index) {
      splits[index].counts->join(shares[index]);
    }
  };
  run_streamed<TextInput, Shares>(useful_threads, interrupts, next_input, count_job, join_job);
  for (const Split& split : splits) {
    split.counts->end_open_document();
  }
}

void WordCounts::join(Share& share) {
  constexpr size_t kWordsAhead = 8;
  const auto began = std::chrono::steady_clock::now();
  add_bytes(total_bytes_, share.total_bytes, 1);
  std::unique_lock lock(words_mutex_);
  for (size_t index = 0; index < share.unknown.size(); ++index) {
    if (index + kWordsAhead < share.unknown.size()) {
      const auto& ahead = share.listed[share.unknown[index + kWordsAhead]];
      words_.prefetch(ahead.hash);
      prefetch_to_read(ahead.word.data());
    }
    const auto& listed = share.listed[share.unknown[index]];
    share.renumbered[share.unknown[index]] = words_.intern(listed.word, listed.hash);
  }
  lock.unlock();
  for (size_t number = 0; number < share.listed.size(); ++number) {
    add_count(word_counts_, share.renumbered[number], share.listed[number].count);
  }
  for (uint32_t& number : share.numbers) {
    number = share.renumbered[number];
  }
  size_t start = 0;
  for (const auto [end, weight, continues, may_go_on] : share.documents) {
    const auto numbers = std::span(share.numbers).subspan(start, end - start);
    start = end;
    if (!continues) {
      end_open_document();
    }
    if (open_document_.empty() && !may_go_on) {
      add_document(numbers, weight);
      continue;
    }
    open_document_.append(numbers);
    open_weight_ = weight;
    if (!may_go_on) {
      end_open_document();
    }
  }
  joining_ += std::chrono::steady_clock::now() - began;
}

void WordCounts::end_open_document() {
  if (!open_document_.empty()) {
    add_document(open_document_, open_weight_);
    open_document_ = {};
  }
}

void WordCounts::add_document(std::span<const uint32_t> numbers, uint64_t count) {
  if (!numbers.empty()) {
    add_count(document_counts_, documents_.intern(bytes_of(numbers)), count);
  }
}

WordCounts::Arrays WordCounts::arrays() const {
  return {bytes_of(words_.bytes()),     bytes_of(words_.ends()),     bytes_of(std::span(word_counts_)),
          bytes_of(documents_.bytes()), bytes_of(documents_.ends()), bytes_of(std::span(document_counts_))};
}

void WordCounts::add_arrays(const Arrays& arrays, uint64_t weight, uint64_t min_count, const WordCounts* unweighted,
                            Interrupts& interrupts) {
  std::vector<uint32_t> renumbered;
  std::vector<uint64_t> unplaced;  // How many of each word's occurrences no document has accounted for.
  for_each_entry(arrays[0], arrays[1], arrays[2], [&](std::string_view word, uint64_t count) {
    require(word.size() <= kMaxDocumentBytes && is_utf8(word), "a word is too long, or not UTF-8");
    require(unweighted == nullptr || renumbered.size() < unweighted->words().size(), "its two counts differ");
    const uint64_t occurrences = unweighted == nullptr ? count : unweighted->word_count(renumbered.size());
    unplaced.push_back(count);
    renumbered.push_back(kNone);
    if (occurrences >= min_count) {
      uint64_t weighted = 0;
      add_bytes(weighted, count, weight);
      add_bytes(total_bytes_, word.size(), weighted);
      renumbered.back() = words_.intern(word);
      add_count(word_counts_, renumbered.back(), weighted);
    }
    interrupts.poll(word.size());
  });
  if (!keeps_documents_) {
    return;
  }
  std::vector<uint32_t> numbers;
  for_each_entry(arrays[3], arrays[4], arrays[5], [&](std::string_view document, uint64_t count) {
    require(document.size() % sizeof(uint32_t) == 0, "a document is not a list of words");
    for (size_t at = 0; at < document.size(); at += sizeof(uint32_t)) {
      uint32_t word = 0;
      std::memcpy(&word, &document[at], sizeof word);
      require(word < unplaced.size() && count <= unplaced[word], "its documents do not agree with its words");
      unplaced[word] -= count;
      if (renumbered[word] != kNone) {
        numbers.push_back(renumbered[word]);
      } else {
        add_document(numbers, count * weight);
        numbers.clear();
      }
      interrupts.poll();
    }
    add_document(numbers, count * weight);
    numbers.clear();
  });
  require(std::ranges::all_of(unplaced, std::logical_not{}), "its documents do not agree with its words");
}

std::vector<std::pair<std::string_view, uint64_t>> WordCounts::pieces(Grain grain, Interrupts& interrupts) const {
  std::vector<std::pair<std::string_view, uint64_t>> counts;
  PieceNumbers numbers;
  for (size_t word = 0; word < words_.size(); ++word) {
    for_each_piece(words_[word], grain, [&](std::string_view piece, uint32_t code) {
      const uint32_t number = numbers.number_of(piece, code);
      if (number == counts.size()) {
        counts.emplace_back(piece, 0);
      }
      counts[number].second += word_counts_[word];
      interrupts.poll();
    });
  }
  return counts;
}

}  // namespace ctok
