#pragma once

#include <chrono>
#include <shared_mutex>
#include <span>

#include "base/buffer.hpp"
#include "base/interner.hpp"
#include "base/interrupts.hpp"
#include "split/splitter.hpp"
#include "text/stages.hpp"
#include "text/text.hpp"
#include "text/units.hpp"

namespace ctok {

struct BadCounts : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// The distinct words of a corpus with their counts, in first-seen order, and if asked for, its distinct
// documents likewise, each as an array of word numbers.
class WordCounts {
 public:
  explicit WordCounts(bool keeps_documents) : keeps_documents_(keeps_documents) {}

  // `weights` says how often each text counts; without any, each counts once.
  void add(std::span<const Text> texts, std::span<const uint64_t> weights, const Splitter& splitter,
           const Stages& stages, size_t threads, Interrupts& interrupts);

  // Adds each text that is read to every one of the counts, as cut by its splitter.
  struct Split {
    WordCounts* counts;
    const Splitter* splitter;
  };
  static void add_streamed(std::span<const Split> splits, const NextInput& next_input, const Stages& stages,
                           size_t threads, Interrupts& interrupts);

  // For words and then documents: their bytes, where each ends, and their counts. The last two have 64 bits each.
  using Arrays = std::array<std::string_view, 6>;
  Arrays arrays() const;

  // Adds another's arrays, which are checked, without its words of fewer than `min_count`. Those cut documents.
  // `unweighted`, if any, has the same words, and its counts are the ones that are judged.
  void add_arrays(const Arrays& arrays, uint64_t weight, uint64_t min_count, const WordCounts* unweighted,
                  Interrupts& interrupts);

  bool keeps_documents() const { return keeps_documents_; }
  uint64_t total_bytes() const { return total_bytes_; }
  double seconds_joining() const { return joining_.count(); }  // On one thread at a time, so it bounds what more give.

  const Interner& words() const { return words_; }
  uint64_t word_count(size_t index) const { return word_counts_[index]; }

  size_t documents() const { return documents_.size(); }
  uint64_t document_count(size_t index) const { return document_counts_[index]; }
  std::span<const uint32_t> document(size_t index) const {
    const std::string_view bytes = documents_[index];
    return {reinterpret_cast<const uint32_t*>(bytes.data()), bytes.size() / sizeof(uint32_t)};
  }

  // The distinct characters or clusters, with their counts.
  std::vector<std::pair<std::string_view, uint64_t>> pieces(Grain grain, Interrupts& interrupts) const;

 private:
  class Share;
  template <class WeightOf>
  void count_share(std::span<const Text> texts, WeightOf weight_of, const Splitter& splitter, const Stages& stages,
                   Share& share, Interrupts& interrupts) const;
  void find_known_words(Share& share) const;
  void join(Share& share);
  void end_open_document();
  void add_document(std::span<const uint32_t> numbers, uint64_t count);

  bool keeps_documents_;
  uint64_t total_bytes_ = 0;
  std::chrono::duration<double> joining_{};
  mutable std::shared_mutex words_mutex_;  // Workers look words up while a share is joined.
  Interner words_;
  Buffer<uint64_t> word_counts_;
  Interner documents_;
  Buffer<uint64_t> document_counts_;
  Buffer<uint32_t> open_document_;  // The words so far of one that comes in passages.
  uint64_t open_weight_ = 0;
};

}  // namespace ctok
