#include "segment/loss_scorer.hpp"

#include <stdexcept>

#include "base/parallel.hpp"

namespace ctok {
namespace {

constexpr size_t kScoringJobLength = size_t{1} << 16;
constexpr size_t kPassageLength = size_t{1} << 10;  // Its lattice stays in the cache.

// Gives the joined leaves of words' graphs.
class Leaves {
 public:
  Leaves(const Units& units, const Vocabulary& vocabulary) : units_(units), vocabulary_(vocabulary) {}

  void append(std::string_view word, std::string& out) {
    for_each_piece(word, units_.cut(), [&](std::string_view piece, uint32_t code) {
      const uint32_t number = numbers_.number_of(piece, code);
      if (number == joined_.size()) {
        std::string& joined = joined_.emplace_back();
        for (const int32_t vertex : units_.children_from(piece)) {
          joined += is_leaf(vertex) ? vocabulary_[vertex] : "";
        }
      }
      out += joined_[number];
    });
  }

 private:
  const Units& units_;
  const Vocabulary& vocabulary_;
  PieceNumbers numbers_;
  std::vector<std::string> joined_;
};

}  // namespace

LossScorer::LossScorer(const WordCounts& corpus, const Units& units, const Vocabulary& vocabulary, bool connected,
                       Interrupts& interrupts) {
  const TokenFinder finder(vocabulary);
  tokens_ = finder.tokens();
  Leaves leaves(units, vocabulary);
  std::string text;
  const size_t texts = connected ? corpus.documents() : corpus.words().size();
  for (size_t index = 0; index < texts; ++index) {
    const auto own = static_cast<uint32_t>(index);
    const std::span<const uint32_t> words = connected ? corpus.document(index) : std::span(&own, 1);
    text.clear();
    for (const uint32_t word : words) {
      leaves.append(corpus.words()[word], text);
    }
    TokenId* const out = longest_.room_for(text.size());
    finder.scan(text, [&](size_t at, TokenId token) {
      out[at] = token;
      interrupts.poll();
    });
    longest_.commit(out + text.size());
    end_text(static_cast<int64_t>(connected ? corpus.document_count(index) : corpus.word_count(index)));
  }
}

// No score depends on what lies past a position that no token spans. So a long text is cut there, for threads to share.
void LossScorer::end_text(int64_t weight) {
  size_t start = bounds_[weights_.size()];
  size_t reach = start;
  const bool is_long = longest_.size() - start > kScoringJobLength;
  for (size_t at = start; is_long && at < longest_.size(); ++at) {
    if (at == reach && at - start >= kPassageLength) {
      bounds_.push_back(at);
      weights_.push_back(weight);
      start = at;
    }
    reach = std::max(reach, at + tokens_[longest_[at]].length);
  }
  bounds_.push_back(longest_.size());
  weights_.push_back(weight);
}

// Any other segmentation must cover a used token's first byte with another token. So the best one without that use is
// the best through any of those, which the fewest tokens before and after each position give at once.
class LossScorer::Worker {
 public:
  struct Entry {
    uint32_t length;
    TokenId shorter;     // As for the finder, but only among the tokens to look at.
    TokenId first_used;  // Itself, or the longest token in use that it begins with.
  };

  Worker(std::span<const Entry> entries, bool with_unused)
      : scores{{entries.size(), 0}, {entries.size(), 0}}, entries_(entries), with_unused_(with_unused) {}

  void add(std::span<const TokenId> longest, int64_t weight, Interrupts& interrupts) {
    choose(longest, interrupts);
    const uint32_t fewest = lattice_[0].after;
    uint32_t next_use = 0;
    for (uint32_t at = 0; at < longest.size(); ++at) {
      Node& here = lattice_[at];
      if (next_use < at) {
        next_use += entries_[lattice_[next_use].choice].length;
      }
      for (TokenId token = first_to_see(longest[at]); token != kNone; token = entries_[token].shorter) {
        const uint32_t end = at + entries_[token].length;
        const uint32_t through = here.before + 1 + lattice_[end].after;
        if (entries_[token].first_used != token) {
          if (through < fewest) {
            note(token, weight, fewest - through);
          }
          continue;
        }
        lattice_[end].before = std::min(lattice_[end].before, here.before + 1);
        if (at != next_use || token != here.choice) {
          for (uint32_t use = next_use; use < end; use += entries_[lattice_[use].choice].length) {
            lattice_[use].otherwise = std::min(lattice_[use].otherwise, through);
          }
        }
      }
      if (at == next_use) {
        note(here.choice, weight, entries_[here.choice].length > 1 ? here.otherwise - fewest : 0);
      }
      interrupts.poll();
    }
  }

  Scores scores;

 private:
  // A position between two bytes of the text.
  struct Node {
    uint32_t before;     // The fewest tokens up to it.
    uint32_t after;      // The fewest from it on.
    uint32_t otherwise;  // The fewest in all, without its choice.
    TokenId choice;
  };

  TokenId first_to_see(TokenId longest) const { return with_unused_ ? longest : entries_[longest].first_used; }

  void choose(std::span<const TokenId> longest, Interrupts& interrupts) {
    lattice_.resize(longest.size() + 1);
    lattice_[longest.size()] = {kNone, 0, kNone, kNone};
    for (size_t at = longest.size(); at-- > 0;) {
      Node best{kNone, kNone, kNone, kNone};
      for (TokenId token = entries_[longest[at]].first_used; token != kNone;) {
        const uint32_t cost = lattice_[at + entries_[token].length].after + 1;
        best.choice = cost < best.after ? token : best.choice;
        best.after = std::min(cost, best.after);
        token = entries_[token].shorter;
        token = with_unused_ && token != kNone ? entries_[token].first_used : token;
      }
      lattice_[at] = best;
      interrupts.poll();
    }
    lattice_[0].before = 0;
  }

  void note(TokenId token, int64_t weight, uint32_t tokens) {
    scores.uses[token] += weight;
    scores.losses[token] += weight * tokens;
  }

  std::span<const Entry> entries_;
  bool with_unused_;
  Buffer<Node> lattice_;
};

LossScorer::Scores LossScorer::score(std::string_view in_use, bool with_unused, size_t threads,
                                     Interrupts& interrupts) const {
  if (in_use.size() != tokens_.size()) {
    throw std::invalid_argument("Each token needs one flag.");
  }
  const auto first_used = [&](TokenId token) {
    while (token != kNone && in_use[token] == 0 && tokens_[token].length > 1) {
      token = tokens_[token].shorter;
    }
    return token;
  };
  std::vector<Worker::Entry> entries;
  for (TokenId token = 0; token < tokens_.size(); ++token) {
    const auto [length, shorter, lengths] = tokens_[token];
    entries.push_back({length, with_unused ? shorter : first_used(shorter), first_used(token)});
  }
  const size_t jobs = (longest_.size() / kScoringJobLength) + 1;
  std::vector<Worker> workers;
  while (workers.size() < std::clamp<size_t>(threads, 1, jobs)) {
    workers.emplace_back(entries, with_unused);
  }
  const auto score_job = [&](size_t worker, size_t job, int&, Interrupts& own_interrupts) {
    const auto first = std::ranges::lower_bound(bounds_, job * kScoringJobLength);
    const size_t job_end = (job + 1) * kScoringJobLength;
    for (size_t index = first - bounds_.begin(); index < weights_.size() && bounds_[index] < job_end; ++index) {
      const std::span<const TokenId> longest(&longest_[bounds_[index]], bounds_[index + 1] - bounds_[index]);
      workers[worker].add(longest, weights_[index], own_interrupts);
    }
  };
  run_in_order<int>(jobs, workers.size(), interrupts, score_job, [](int) {});
  Scores total = std::move(workers[0].scores);
  for (const Worker& worker : std::span(workers).subspan(1)) {
    for (size_t token = 0; token < tokens_.size(); ++token) {
      total.uses[token] += worker.scores.uses[token];
      total.losses[token] += worker.scores.losses[token];
    }
  }
  return total;
}

}  // namespace ctok
