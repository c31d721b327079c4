// The trainer's counting.

#include <algorithm>
#include <bit>

#include "train/trainer.hpp"

namespace ctok {
namespace {

constexpr size_t kListedScores = 1024;

void add_to_list(Position start, Neighbours::Tally& tally) {
  *tally.next = start;
  tally.next += static_cast<int>(tally.occurrences != 0);
}

}  // namespace

// Joins the parts' tallies, and gives each pair that is a candidate its count and room for its occurrences. Each part's
// tally then points to where its own belong.
template <class PairIn>
void Trainer::make_lists(Parts parts, PairIn pair_in) {
  Neighbours& all = parts[0].neighbours;
  for (Part& part : parts.subspan(1)) {
    for (const uint32_t slot : part.neighbours.slots()) {
      part.neighbours[slot].occurrences = all.add_all(slot, part.neighbours[slot]);
    }
  }
  for (const uint32_t slot : all.slots()) {
    if (all[slot].weight >= floor_) {
      candidates_.prefetch_pair(pair_key(pair_in(slot)[0], pair_in(slot)[1]));
    }
  }
  recounted_.clear();
  for (const uint32_t slot : all.slots()) {
    uint32_t number = replaying_ ? candidates_.find(pair_in(slot)) : kNone;
    if (!replaying_ && all[slot].weight >= floor_) {
      number = candidates_.add(pair_in(slot));
    }
    make_list(number, all[slot]);
  }
  for (Part& part : parts.subspan(1)) {
    for (const uint32_t slot : part.neighbours.slots()) {
      Neighbours::Tally& tally = part.neighbours[slot];
      tally.next = all[slot].occurrences == 0 ? &part.unlisted : all[slot].next + tally.occurrences;
      tally.occurrences = all[slot].occurrences;
    }
  }
}

void Trainer::count_everything(Interrupts& interrupts) {
  queue_.clear();
  waiting_.assign(kListedScores, {});
  pool_ = {};
  lacks_sites_of_bytes_ = !is_following_ && count_pairs_of_bytes(interrupts);
  if (lacks_sites_of_bytes_) {
    return;
  }
  const auto for_each_leaf = [&](auto visit) {
    for (Position at = 0; at < arena_.size(); ++at) {
      if (const TokenId token = arena_.token(at); token != Arena::kPending) {
        visit(at, token);
      }
      interrupts.poll();
    }
  };
  std::vector<uint32_t> sizes(vocabulary_.size());
  for_each_leaf([&](Position, TokenId token) { ++sizes[token]; });
  sites_.assign(vocabulary_.size(), {});
  std::vector<Position*> ends(vocabulary_.size());
  for (TokenId token = 0; token < sizes.size(); ++token) {
    if (sizes[token] > 0) {
      const std::span<Position> list = pool_.take(sizes[token]);
      sites_[token].emplace_back(list);
      ends[token] = list.data();
    }
  }
  for_each_leaf([&](Position at, TokenId token) { *ends[token]++ = at; });
  for (TokenId token = 0; token < sizes.size(); ++token) {
    if (sizes[token] > 0) {
      recount(sites_[token][0], token, false, interrupts);
    }
  }
}

// The first count of BPE, if all leaves are still bytes. It reads the arena in order, where a count for each token
// would jump about in it. No merge makes a byte, so their sites are not listed, which saves as much memory as the arena
// takes.
bool Trainer::count_pairs_of_bytes(Interrupts& interrupts) {
  constexpr TokenId kBytes = 256;
  bool bytes_come_first = vocabulary_.size() >= kBytes;
  for (TokenId token = 0; token < kBytes && bytes_come_first; ++token) {
    bytes_come_first = vocabulary_[token].size() == 1;
  }
  if (rules_.merge_size != 2 || replaying_ || !arena_.has_only_sequences() || !bytes_come_first) {
    return false;
  }
  const Parts parts = Parts(parts_).first(std::clamp<size_t>(arena_.size() / least_part_ / 64, 1, parts_.size()));
  std::atomic<bool> are_all_bytes = true;
  const auto for_each_pair = [&](auto visit) {
    team_.run(parts.size(), interrupts, [&](size_t index, Interrupts& own_interrupts) {
      Neighbours& tallies = parts[index].neighbours;
      const auto end = static_cast<Position>(arena_.size() * (index + 1) / parts.size());
      for (auto at = static_cast<Position>(arena_.size() * index / parts.size()); at < end; ++at) {
        if (const TokenId first = arena_.token(at); first < kBytes) {
          if (const TokenId second = arena_.token(arena_.next(at)); second < kBytes) {
            visit(tallies, at, (first * kBytes) + second);
          }
        } else if (first != Arena::kPending) {
          are_all_bytes = false;
          return;
        }
        own_interrupts.poll();
      }
    });
  };
  for (Part& part : parts) {
    part.neighbours.reset(kBytes * kBytes / 2);  // A slot for each pair of bytes.
  }
  for_each_pair([&](Neighbours& tallies, Position at, uint32_t pair) {
    tallies.add(pair, static_cast<int64_t>(arena_.weight(at)));
  });
  if (!are_all_bytes) {
    return false;
  }
  sites_.assign(vocabulary_.size(), {});
  make_lists(parts, [](uint32_t pair) { return std::array{pair / kBytes, pair % kBytes}; });
  for_each_pair([](Neighbours& tallies, Position at, uint32_t pair) { add_to_list(at, tallies[pair]); });
  for (const uint32_t number : recounted_) {
    offer(number);
  }
  return true;
}

// Gives a candidate its count, and room for its occurrences. The tally then points there.
void Trainer::make_list(uint32_t number, Neighbours::Tally& tally) {
  if (number == kNone) {
    tally.next = &parts_[0].unlisted;
    tally.occurrences = 0;
    return;
  }
  Candidate& candidate = candidates_[number];
  candidate.count = tally.weight;
  candidate.size = tally.occurrences;
  candidate.starts = pool_.take(tally.occurrences).data();
  tally.next = candidate.starts;
  recounted_.push_back(number);
}

// Counts afresh every candidate that starts with the token, or if `look_left`, that holds it.
void Trainer::recount(std::span<const Position> sites, TokenId token, bool look_left, Interrupts& interrupts) {
  const Parts parts = parts_of(sites);
  tuple_occurrences_.clear();
  in_each(parts, interrupts, [&](Part& part, Interrupts& own_interrupts) {
    begin_recount(part);
    walk(arena_, part.list, own_interrupts, [&](Position at) {
      if (arena_.token(at) == token) {
        note_occurrences(part, at, token, look_left);
      }
    });
  });
  finish_recount(parts, token, interrupts);
}

void Trainer::begin_recount(Part& part) const {
  part.pair_occurrences.clear();
  part.neighbours.reset(vocabulary_.size());
}

void Trainer::finish_recount(Parts parts, TokenId token, Interrupts& interrupts) {
  make_lists(parts, [token](uint32_t slot) {
    const TokenId other = Neighbours::token_in(slot);
    return Neighbours::is_left(slot) ? std::array{other, token} : std::array{token, other};
  });
  in_each(parts, interrupts, [](Part& part, Interrupts& own_interrupts) {
    for (const auto [slot, start] : part.pair_occurrences) {
      add_to_list(start, part.neighbours[slot]);
    }
    own_interrupts.poll(part.pair_occurrences.size());
  });
  if (!replaying_ && floor_ > 1 && !tuple_occurrences_.empty()) {
    drop_tuples_under_floor(interrupts);
  }
  tally_tuples(interrupts);
  for (const uint32_t number : recounted_) {
    const Candidate& candidate = candidates_[number];
    if (arena_.has_groups()) {  // Only a group's occurrences can reach over others.
      std::sort(candidate.starts, candidate.starts + candidate.size);
    }
    if (!replaying_) {
      offer(number);
    }
  }
}

// Counts one candidate afresh, around the rarest of its tokens.
void Trainer::list_occurrences(uint32_t number, const Merge& merge, Interrupts& interrupts) {
  const TokenId rarest = std::ranges::min(merge, {}, [this](TokenId token) {
    size_t sites = 0;
    for (const auto list : sites_[token]) {
      sites += list.size();
    }
    return sites;
  });
  std::vector<Position> starts;
  int64_t count = 0;
  walk(arena_, sites_of(rarest), interrupts, [&](Position at) {
    if (arena_.token(at) == rarest) {
      occurrences_.around(at, true, rarest, [&](Position start, std::span<const TokenId> tokens, size_t shortest) {
        if (shortest <= merge.size() && merge.size() <= tokens.size() &&
            std::ranges::equal(merge, tokens.first(merge.size()))) {
          starts.push_back(start);
          count += static_cast<int64_t>(arena_.weight(at));
        }
      });
    }
  });
  std::ranges::sort(starts);
  Candidate& candidate = candidates_[number];
  candidate.count = count;
  candidate.size = static_cast<uint32_t>(starts.size());
  candidate.starts = pool_.take(starts.size()).data();
  std::ranges::copy(starts, candidate.starts);
}

int64_t Trainer::weight_of(const TupleOccurrence& occurrence) const {
  return static_cast<int64_t>(occurrence.weight != kNone ? occurrence.weight : arena_.weight(occurrence.start));
}

// Sums scores by hash. Tuples that share a sum only get more than their due, and all occurrences of one tuple
// share a sum, so it is kept whole or dropped whole.
void Trainer::drop_tuples_under_floor(Interrupts& interrupts) {
  const size_t size = std::min(std::bit_ceil((2 * tuple_occurrences_.size()) + 2), size_t{1} << 18);
  const int shift = 64 - std::countr_zero(size);
  sketch_.assign(size, 0);
  const auto sum_of = [&](const TupleOccurrence& occurrence) -> int64_t& {
    const uint64_t hash = (occurrence.key ^ (occurrence.key >> 29)) * kGoldenRatio;
    return sketch_[hash >> shift];
  };
  for (const TupleOccurrence& occurrence : tuple_occurrences_) {
    int64_t& sum = sum_of(occurrence);
    const int64_t score = weight_of(occurrence) * (occurrence.length() - 1);
    sum = std::min(floor_, sum + score);
  }
  interrupts.poll(tuple_occurrences_.size());
  TupleOccurrence* kept = tuple_occurrences_.data();
  for (const TupleOccurrence& occurrence : tuple_occurrences_) {
    const bool keep = sum_of(occurrence) >= floor_;
    *kept = occurrence;
    kept += static_cast<int>(keep);
  }
  tuple_occurrences_.commit(kept);
}

void Trainer::tally_tuples(Interrupts& interrupts) {
  const size_t pairs = recounted_.size();
  for (TupleOccurrence& occurrence : tuple_occurrences_) {
    const std::span<const TokenId> tuple = occurrences_.tokens_from(occurrence.start, occurrence.length());
    const uint32_t number = replaying_ ? candidates_.find(tuple) : candidates_.add(tuple);
    occurrence.key = number;
    if (number != kNone) {
      Candidate& candidate = candidates_[number];
      if (candidate.is_recounted == 0) {
        candidate.is_recounted = 1;
        candidate.count = 0;
        candidate.size = 0;
        recounted_.push_back(number);
      }
      candidate.count += weight_of(occurrence);
      ++candidate.size;
    }
    interrupts.poll();
  }
  for (const uint32_t number : std::span(recounted_).subspan(pairs)) {
    Candidate& candidate = candidates_[number];
    candidate.is_recounted = 0;
    candidate.starts = pool_.take(candidate.size).data();
    candidate.size = 0;  // It grows again as the list is filled.
  }
  for (const TupleOccurrence& occurrence : tuple_occurrences_) {
    if (occurrence.key != kNone) {
      Candidate& candidate = candidates_[static_cast<uint32_t>(occurrence.key)];
      candidate.starts[candidate.size++] = occurrence.start;
    }
    interrupts.poll();
  }
}

}  // namespace ctok
