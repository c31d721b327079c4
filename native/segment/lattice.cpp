#include "segment/lattice.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "base/parallel.hpp"
#include "segment/token_finder.hpp"
#include "text/unicode.hpp"

namespace ctok {
namespace {

constexpr size_t kWordsInAJob = 2048;
constexpr double kFarFromOne = 0x1p300;

}  // namespace

struct Lattice::Scratch {
  struct Edge {
    double share;  // Of the spellings up to its end, those that end with it.
    TokenId token;
    uint32_t characters;
  };

  Buffer<double> sums;
  Buffer<Edge> edges;
  Buffer<int64_t> uses;
};

Lattice::Lattice(const WordCounts& corpus, const Vocabulary& candidates, Interrupts& interrupts) {
  const TokenFinder finder(candidates, TokenFinder::Side::kEnd);
  std::vector<bool> are_text(candidates.size());
  for (TokenId id = 0; id < candidates.size(); ++id) {
    are_text[id] = is_utf8(candidates[id]);
  }
  for (TokenId id = 0; id < candidates.size(); ++id) {
    const size_t characters = candidates[id].size() - std::ranges::count_if(candidates[id], is_continuation);
    const TokenId shorter = finder.tokens()[id].shorter;
    if (characters > kMostCharacters || (characters > 1 && (shorter == kNone || !are_text[shorter]))) {
      throw std::invalid_argument("A candidate must have at most 32 characters, and each must be a candidate too.");
    }
    candidates_.push_back({0, static_cast<uint32_t>(characters), characters > 1 ? shorter : kNone});
  }
  Buffer<TokenId> by_byte;
  const auto add = [&](std::string_view word, Words& words) {
    by_byte.resize(word.size());
    finder.scan_forward(word, by_byte.data(), interrupts);
    for (size_t at = 0; at < word.size(); ++at) {
      if (at + 1 == word.size() || !is_continuation(word[at + 1])) {
        if (!are_text[by_byte[at]]) {
          throw std::invalid_argument("Each character of the words must be a candidate.");
        }
        words.longest.push_back(by_byte[at]);
      }
    }
    words.bounds.push_back(words.longest.size());
    interrupts.poll(word.size());
  };
  for (size_t index = 0; index < corpus.words().size(); ++index) {
    add(corpus.words()[index], words_);
    counts_.push_back(static_cast<int64_t>(corpus.word_count(index)));
  }
  for (TokenId id = 0; id < candidates.size(); ++id) {
    add(are_text[id] ? candidates[id] : "", own_texts_);
  }
}

Buffer<int64_t> Lattice::expected_uses(std::span<const double> probabilities, double scale, size_t threads,
                                       Interrupts& interrupts) {
  if (probabilities.size() != candidates_.size()) {
    throw std::invalid_argument("Each candidate needs one probability.");
  }
  for (TokenId id = 0; id < candidates_.size(); ++id) {
    Candidate& candidate = candidates_[id];
    candidate.probability = probabilities[id];
    if (!(probabilities[id] >= 0 && probabilities[id] <= 1) || (candidate.shorter == kNone && probabilities[id] == 0)) {
      throw std::invalid_argument("A probability must be from 0 to 1, and over 0 for a character.");
    }
    while (candidate.shorter != kNone && probabilities[candidate.shorter] == 0) {
      candidate.shorter = candidates_[candidate.shorter].shorter;
    }
  }
  std::vector<Scratch> scratches(threads);
  const auto work = [&](size_t worker, size_t job, int& /*result*/, Interrupts& own_interrupts) {
    Scratch& scratch = scratches[worker];
    if (scratch.uses.empty()) {
      scratch.uses.assign(candidates_.size(), 0);
    }
    for (size_t index = job * kWordsInAJob; index < std::min((job + 1) * kWordsInAJob, counts_.size()); ++index) {
      add_uses(words_[index], scale * static_cast<double>(counts_[index]), scratch);
      own_interrupts.poll(words_[index].size());
    }
  };
  run_in_order<int>((counts_.size() + kWordsInAJob - 1) / kWordsInAJob, threads, interrupts, work, [](int) {});
  Buffer<int64_t> uses(candidates_.size(), 0);
  for (const Scratch& scratch : scratches) {
    std::transform(scratch.uses.begin(), scratch.uses.end(), uses.begin(), uses.begin(), std::plus());
  }
  return uses;
}

// Forward, each position's sum is over all spellings up to it. Backward, it is the chance that a token ends there.
void Lattice::add_uses(std::span<TokenId> word, double weight, Scratch& scratch) const {
  scratch.sums.resize(word.size() + 1);
  scratch.edges.clear();
  double* const sums = scratch.sums.data();
  sums[0] = 1;
  for (size_t end = 1; end <= word.size(); ++end) {
    TokenId& longest = word[end - 1];
    if (candidates_[longest].probability == 0) {
      longest = candidates_[longest].shorter;
    }
    Scratch::Edge* const first = scratch.edges.room_for(kMostCharacters);
    Scratch::Edge* edge = first;
    double sum = 0;
    for (TokenId token = longest; token != kNone; token = candidates_[token].shorter) {
      const Candidate& candidate = candidates_[token];
      *edge = {sums[end - candidate.characters] * candidate.probability, token, candidate.characters};
      sum += edge++->share;
    }
    scratch.edges.commit(edge);
    sums[end] = sum;
    const double inverse = 1 / sum;
    for (edge = first; edge != scratch.edges.end(); ++edge) {
      edge->share *= inverse;
    }
    if (sum > kFarFromOne || sum < 1 / kFarFromOne) [[unlikely]] {  // By a power of two, which changes no ratio.
      for (size_t at = end - std::min(end, kMostCharacters); at <= end; ++at) {
        sums[at] *= sum > 1 ? 1 / kFarFromOne : kFarFromOne;
      }
    }
  }
  std::fill_n(sums, word.size(), 0);
  sums[word.size()] = weight;
  size_t end = word.size() + 1;
  for (const Scratch::Edge* edge = scratch.edges.end(); edge != scratch.edges.begin();) {
    --edge;
    end -= static_cast<size_t>(edge->characters == 1);  // A position's last edge is its own character.
    const double uses = sums[end] * edge->share;
    sums[end - edge->characters] += uses;
    scratch.uses[edge->token] += static_cast<int64_t>(uses);
  }
}

Buffer<double> Lattice::best_without(std::span<const double> scores, Interrupts& interrupts) const {
  if (scores.size() != candidates_.size()) {
    throw std::invalid_argument("Each candidate needs one score.");
  }
  constexpr double kNoSpelling = -std::numeric_limits<double>::infinity();
  Buffer<double> results(candidates_.size(), kNoSpelling);
  std::array<double, kMostCharacters + 1> best{};
  for (TokenId id = 0; id < candidates_.size(); ++id) {
    const size_t first = own_texts_.bounds[id];
    const size_t length = scores[id] == kNoSpelling ? 0 : own_texts_.bounds[id + 1] - first;
    for (size_t end = 1; end <= length; ++end) {
      best[end] = kNoSpelling;
      for (TokenId token = own_texts_.longest[first + end - 1]; token != kNone; token = candidates_[token].shorter) {
        best[end] =
            token == id ? best[end] : std::max(best[end], best[end - candidates_[token].characters] + scores[token]);
      }
      results[id] = best[end];
    }
    interrupts.poll(length);
  }
  return results;
}

}  // namespace ctok
