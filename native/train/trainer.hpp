#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/interrupts.hpp"
#include "base/vocabulary.hpp"
#include "train/arena.hpp"
#include "train/candidates.hpp"
#include "train/neighbours.hpp"
#include "train/occurrences.hpp"

namespace ctok {

struct TrainingRules {
  size_t merge_size;
  bool connected;
  bool ties_by_ids;  // Otherwise by first occurrence.
  int64_t min_frequency;
  size_t max_token_bytes;
  size_t max_words;
  bool digits_stay_apart;
  bool learns_addresses;
};

// No result depends on these.
struct Sharing {
  size_t threads;
  size_t least_part;  // How many sites are worth a thread of their own.
};

struct Step {
  Merge merge;
  TokenId token;
  int64_t frequency;
  uint64_t total_tokens;
};

// The incremental merge loop. A merge visits only its own occurrences: it takes the occurrences that it
// destroys off their candidates' counts, and then recounts around the token that it made.
//
// An occurrence only ever appears when one of its tokens is made, and a recount counts all that hold that
// token. So between recounts a count can only fall, and a candidate that scores under a floor can be
// forgotten: most are. When the best score reaches the floor, all is counted again with a lower one.
//
// Where only pairs merge in sequences, a long list of sites is cut between words, and each thread merges and counts
// around its own part. The sums are then joined in the list's order, so they are just those of one thread.
//
// After an exception, a trainer must not be used.
class Trainer {
 public:
  // `expected_steps` only guides the first floor. No result depends on it.
  // `unweighted`, if any, is the same corpus under other counts, by which min_frequency is judged.
  Trainer(const WordCounts& corpus, const WordCounts* unweighted, const Units& units, Vocabulary vocabulary,
          TrainingRules rules, size_t expected_steps, Sharing sharing, Interrupts& interrupts);

  void replay(const std::vector<Merge>& merges, Interrupts& interrupts);

  // Learns and applies the best merge this many times, or until none is left.
  std::vector<Step> run(size_t count, Interrupts& interrupts);

  // Applies a merge that another trainer, with the same vocabulary, has just learned.
  void follow(const Merge& merge, Interrupts& interrupts);

  const Vocabulary& vocabulary() const { return vocabulary_; }
  uint64_t total_tokens() const { return total_tokens_; }

 private:
  // Entries are optimistic: each candidate at or above the floor has one that ranks no lower than it does.
  // So when the top entry proves true, it is the best.
  struct Entry {
    int64_t score;
    uint64_t tie;  // Lowest wins.
    uint32_t candidate;
  };

  struct PairOccurrence {
    uint32_t slot;  // In its part's neighbours.
    Position start;
  };

  // An occurrence of three or more tokens during a recount.
  struct TupleOccurrence {
    uint64_t key;  // A hash, with the length in its low half. Later, its candidate.
    Position start;
    uint32_t weight;  // kNone if it is too large for this field.
    uint32_t length() const { return static_cast<uint32_t>(key); }
  };

  // A candidate that a merge has destroyed occurrences of.
  struct Loser {
    uint32_t candidate;
    int64_t weight;
  };

  // One thread's share of a list of sites, and its scratch space.
  struct Part {
    std::span<const Position> list;
    Neighbours neighbours;
    Neighbours early_losses;  // For when `neighbours` is taken.
    Buffer<Loser> losers;
    Buffer<PairOccurrence> pair_occurrences;
    std::vector<std::span<const Position>> waiting;  // For the rows that have become one token.
    size_t merged = 0;
    uint64_t merged_weight = 0;
    uint64_t weight_as_pairs = 0;
    Position unlisted = 0;  // Takes the occurrences of pairs that are no candidates, which saves a branch for each.
    std::array<char, 64> gap{};  // So that no two parts share a cache line.
  };
  using Parts = std::span<Part>;

  std::optional<Step> step(Interrupts& interrupts);
  Parts parts_of(std::span<const Position> list);
  template <class Work>
  void in_each(Parts parts, Interrupts& interrupts, Work work) {
    team_.run(parts.size(), interrupts, [&](size_t index, Interrupts& own) { work(parts[index], own); });
  }

  uint32_t best_candidate();
  bool ranks_below(const Entry& left, const Entry& right) const;
  void enqueue(Entry entry);
  void offer(uint32_t number);
  bool refill_queue();
  uint64_t tie_of(uint32_t number);
  bool is_allowed(const Candidate& candidate) const;
  bool occurs_often_enough(const Candidate& candidate) const;

  TokenId id_for(const Merge& merge);
  void list_occurrences(uint32_t number, const Merge& merge, Interrupts& interrupts);
  void apply(uint32_t number, TokenId token, Interrupts& interrupts);
  void merge_part(Part& part, Position* starts, TokenId token, bool recounts_at_once, Interrupts& interrupts);
  void hand_on_to_waiting_cells(Parts merged, TokenId token, Interrupts& interrupts);
  void note_if_row_is_done(Part& part, Position at) const;
  void merge_cells(Position start, Position last, TokenId token);
  void blank(Position at);
  void merge_pair(Position start, Position last, TokenId token, Neighbours& losses);
  void find_losers(Neighbours& losses, Buffer<Loser>& losers) const;
  std::span<const Position> sites_of(TokenId token);

  void count_everything(Interrupts& interrupts);
  bool count_pairs_of_bytes(Interrupts& interrupts);
  template <class PairIn>
  void make_lists(Parts parts, PairIn pair_in);
  void make_list(uint32_t number, Neighbours::Tally& tally);
  void recount(std::span<const Position> sites, TokenId token, bool look_left, Interrupts& interrupts);
  void begin_recount(Part& part) const;
  void note_occurrences(Part& part, Position at, TokenId token, bool look_left);
  void finish_recount(Parts parts, TokenId token, Interrupts& interrupts);
  void drop_tuples_under_floor(Interrupts& interrupts);
  void tally_tuples(Interrupts& interrupts);
  int64_t weight_of(const TupleOccurrence& occurrence) const;

  TrainingRules rules_;
  Vocabulary vocabulary_;
  size_t least_part_;
  Team team_;
  Arena arena_;
  std::optional<Arena> unweighted_;  // It has the same layout, and never merges.
  OccurrenceReader occurrences_;
  uint64_t total_tokens_;
  int64_t floor_;
  bool counted_ = false;       // Whether every candidate at or above the floor is in the queue.
  bool replaying_ = false;     // Then only the merges to replay are candidates, and counts do not matter.
  bool is_following_ = false;  // Only `follow` needs the sites of bytes.
  bool lacks_sites_of_bytes_ = false;

  Candidates candidates_;
  PositionPool pool_;
  std::vector<Entry> queue_;  // A heap.
  // Most candidates score little, and fall or go before their turn. So each score under this vector's size has a
  // plain list, whose candidates join the heap only when all better ones are done.
  std::vector<std::vector<uint32_t>> waiting_;
  // By token, sorted lists of the cells that it was put in. A token that is made again needs its old ones.
  std::vector<std::vector<std::span<const Position>>> sites_;

  // Scratch space.
  Merge tuple_;
  Merge applied_;
  std::vector<Part> parts_;
  Buffer<TupleOccurrence> tuple_occurrences_;
  Buffer<int64_t> sketch_;
  Buffer<uint32_t> recounted_;
  Buffer<Position> joined_sites_;
};

// Notes the occurrences that hold the token at `at`.
CTOK_ALWAYS_INLINE void Trainer::note_occurrences(Part& part, Position at, TokenId token, bool look_left) {
  const uint64_t weight = arena_.weight(at);
  occurrences_.around(at, look_left, token, [&](Position start, std::span<const TokenId> tokens, size_t shortest) {
    uint64_t hash = pair_key(tokens[0], tokens[1]);
    if (shortest == 2) {
      const uint32_t slot = tokens[0] == token ? Neighbours::right_slot(tokens[1]) : Neighbours::left_slot(tokens[0]);
      part.neighbours.add(slot, static_cast<int64_t>(weight));
      part.pair_occurrences.push_back({slot, start});
    }
    for (uint32_t length = 3; length <= tokens.size(); ++length) {
      hash = mix(hash, tokens[length - 1]);
      if (length >= shortest) {
        const uint64_t key = (hash << 32) | length;
        const auto capped_weight = static_cast<uint32_t>(std::min<uint64_t>(weight, kNone));
        tuple_occurrences_.push_back({key, start, capped_weight});
      }
    }
  });
}

}  // namespace ctok
