#pragma once

#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "base/interrupts.hpp"
#include "base/vocabulary.hpp"
#include "count/word_counts.hpp"

namespace ctok {

// Every way to spell some counted words in candidate tokens, for training by likelihood. Its twin is
// training/unigram.py. For each character it holds only the longest candidate that ends there, and each candidate
// knows the next shorter one.
class Lattice {
 public:
  static constexpr size_t kMostCharacters = 32;  // In a candidate. No ratio of two sums can then overflow.

  // The vocabulary holds every byte. Those that are no characters are no candidates.
  Lattice(const WordCounts& corpus, const Vocabulary& candidates, Interrupts& interrupts);

  // Returns each candidate's expected uses times `scale`. They are whole numbers, so their order of adding is nothing
  // to the sum. A candidate with a probability of 0 is out for good.
  Buffer<int64_t> expected_uses(std::span<const double> probabilities, double scale, size_t threads,
                                Interrupts& interrupts);

  // Returns for each candidate the best score of its text in other ones. That is -infinity for a single character.
  Buffer<double> best_without(std::span<const double> scores, Interrupts& interrupts) const;

 private:
  struct Candidate {
    double probability;
    uint32_t characters;
    TokenId shorter;
  };

  struct Words {
    std::span<TokenId> operator[](size_t index) {
      return {longest.data() + bounds[index], bounds[index + 1] - bounds[index]};
    }

    Buffer<TokenId> longest;
    Buffer<size_t> bounds{1, 0};
  };

  struct Scratch;
  void add_uses(std::span<TokenId> word, double weight, Scratch& scratch) const;

  std::vector<Candidate> candidates_;
  Words words_;
  Words own_texts_;  // Of the candidates.
  Buffer<int64_t> counts_;
};

}  // namespace ctok
