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
  const auto for_each_pair = [&](auto visit) {
    for (Position at = 0; at < arena_.size(); ++at) {
      if (const TokenId first = arena_.token(at); first < kBytes) {
        if (const TokenId second = arena_.token(arena_.next(at)); second < kBytes) {
          visit(at, (first * kBytes) + second);
        }
      } else if (first != Arena::kPending) {
        return false;
      }
      interrupts.poll();
    }
    return true;
  };
  std::vector<Neighbours::Tally> tallies(size_t{kBytes} * kBytes);
  const bool are_all_bytes = for_each_pair([&](Position at, size_t pair) {
    tallies[pair].weight += static_cast<int64_t>(arena_.weight(at));
    ++tallies[pair].occurrences;
  });
  if (!are_all_bytes) {
    return false;
  }
  sites_.assign(vocabulary_.size(), {});
  recounted_.clear();
  for (TokenId pair = 0; pair < tallies.size(); ++pair) {
    const std::array tuple{pair / kBytes, pair % kBytes};
    make_list(tallies[pair].weight >= floor_ ? candidates_.add(tuple) : kNone, tallies[pair]);
  }
  for_each_pair([&](Position at, size_t pair) { add_to_list(at, tallies[pair]); });
  for (const uint32_t number : recounted_) {
    offer(number);
  }
  return true;
}

// Gives a candidate its count, and room for its occurrences. The tally then points there.
void Trainer::make_list(uint32_t number, Neighbours::Tally& tally) {
  if (number == kNone) {
    tally = {.next = &unlisted_, .occurrences = 0};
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
  begin_recount();
  walk(arena_, sites, interrupts, [&](Position at) {
    if (arena_.token(at) == token) {
      note_occurrences(at, token, look_left);
    }
  });
  finish_recount(token, interrupts);
}

void Trainer::begin_recount() {
  tuple_occurrences_.clear();
  pair_occurrences_.clear();
  neighbours_.reset(vocabulary_.size());
  recounted_.clear();
}

void Trainer::finish_recount(TokenId token, Interrupts& interrupts) {
  tally_pairs(token, interrupts);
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

void Trainer::tally_pairs(TokenId token, Interrupts& interrupts) {
  const auto pair_in = [token](uint32_t slot) {
    const TokenId other = Neighbours::token_in(slot);
    return Neighbours::is_left(slot) ? std::array{other, token} : std::array{token, other};
  };
  for (const uint32_t slot : neighbours_.slots()) {
    if (neighbours_[slot].weight >= floor_) {
      candidates_.prefetch_pair(pair_key(pair_in(slot)[0], pair_in(slot)[1]));
    }
  }
  for (const uint32_t slot : neighbours_.slots()) {
    Neighbours::Tally& tally = neighbours_[slot];
    uint32_t number = replaying_ ? candidates_.find(pair_in(slot)) : kNone;
    if (!replaying_ && tally.weight >= floor_) {
      number = candidates_.add(pair_in(slot));
    }
    make_list(number, tally);
  }
  for (const auto [slot, start] : pair_occurrences_) {
    add_to_list(start, neighbours_[slot]);
  }
  interrupts.poll(pair_occurrences_.size());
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
