#include "train/trainer.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "text/text.hpp"

namespace ctok {
namespace {

constexpr size_t kSitesThatStayCached = 2048;
constexpr size_t kMostThreads = 8;  // Each has sums of its own for every token, which one thread then joins.

size_t words_in(std::string_view token) {
  size_t words = 0;
  for (size_t at = 0; at < token.size(); ++at) {
    const bool begins_a_word = token[at] != ' ' && (at == 0 || token[at - 1] == ' ');
    words += static_cast<size_t>(begins_a_word);
  }
  return words;
}

bool is_a_digit(std::string_view token) {
  if (token.size() > 4 || !is_utf8(token)) {
    return false;
  }
  const Character first = character_at(token.data());
  return first.length == token.size() && kind_of(first.code) == kNumber;
}

// Whether an @ stands as in an e-mail address. Any byte beyond ASCII may be a letter's.
bool has_an_address(std::string_view token) {
  const auto is_among = [](char byte, std::string_view others) {
    const bool is_letter = is_ascii_letter(byte) || static_cast<uint8_t>(byte) >= 0x80;
    const bool is_digit = byte >= '0' && byte <= '9';
    return is_letter || is_digit || others.find(byte) != std::string_view::npos;
  };
  for (size_t at = token.find('@', 1); at < token.size() - 1; at = token.find('@', at + 1)) {
    if (is_among(token[at - 1], "_.%+-") && is_among(token[at + 1], "_-")) {
      return true;
    }
  }
  return false;
}

// On real text the last of n merges scores about bytes / (50 n). A floor well under that is seldom reached.
int64_t first_floor(uint64_t corpus_bytes, size_t expected_steps) {
  return static_cast<int64_t>(corpus_bytes / 128 / (expected_steps + 1)) + 1;
}

}  // namespace

Trainer::Trainer(const WordCounts& corpus, const WordCounts* unweighted, const Units& units, Vocabulary vocabulary,
                 TrainingRules rules, size_t expected_steps, Sharing sharing, Interrupts& interrupts)
    : rules_(rules),
      vocabulary_(std::move(vocabulary)),
      least_part_(std::max<size_t>(sharing.least_part, 1)),
      team_(std::min(sharing.threads, kMostThreads)),
      arena_(corpus, units, rules.connected, least_part_, team_, interrupts),
      occurrences_(arena_, rules.merge_size),
      total_tokens_(arena_.first_leaves()),
      floor_(std::max(rules.min_frequency, first_floor(corpus.total_bytes(), expected_steps))),
      parts_(rules.merge_size == 2 && arena_.has_only_sequences() ? team_.size() : 1) {
  if (rules.merge_size < 2 || rules.merge_size > kMaxMergeSize || rules.min_frequency < 1) {
    throw std::invalid_argument("merge_size must be from 2 to 64, and min_frequency at least 1.");
  }
  if (unweighted != nullptr &&
      unweighted_.emplace(*unweighted, units, rules.connected, least_part_, team_, interrupts).size() !=
          arena_.size()) {
    throw std::invalid_argument("The unweighted corpus must have the same words and documents.");
  }
}

void Trainer::replay(const std::vector<Merge>& merges, Interrupts& interrupts) {
  if (merges.empty()) {
    return;
  }
  const Team::Shift shift(team_);
  candidates_ = {};
  std::vector<std::pair<uint32_t, TokenId>> steps;
  for (const Merge& merge : merges) {
    const TokenId token = vocabulary_.result_of(merge);
    steps.emplace_back(candidates_.add(merge), token);
  }
  replaying_ = true;
  count_everything(interrupts);
  for (const auto& [candidate, token] : steps) {
    apply(candidate, token, interrupts);
  }
  replaying_ = false;
  counted_ = false;
}

std::vector<Step> Trainer::run(size_t count, Interrupts& interrupts) {
  const Team::Shift shift(team_);
  std::vector<Step> steps;
  while (steps.size() < count) {
    std::optional<Step> next = step(interrupts);
    if (!next) {
      break;
    }
    steps.push_back(std::move(*next));
  }
  return steps;
}

std::optional<Step> Trainer::step(Interrupts& interrupts) {
  uint32_t best = counted_ ? best_candidate() : kNone;
  while (best == kNone) {
    if (counted_) {
      if (floor_ == rules_.min_frequency) {  // A score is never under its count, so nothing allowed was forgotten.
        return std::nullopt;
      }
      floor_ = std::max(rules_.min_frequency, floor_ / 8);
    }
    candidates_ = {};
    count_everything(interrupts);
    counted_ = true;
    best = best_candidate();
  }
  Step step{.merge = {}, .token = kNone, .frequency = candidates_[best].count, .total_tokens = 0};
  candidates_.read_tuple(best, step.merge);
  step.token = id_for(step.merge);
  apply(best, step.token, interrupts);
  step.total_tokens = total_tokens_;
  return step;
}

void Trainer::follow(const Merge& merge, Interrupts& interrupts) {
  if (merge.size() < 2 || std::ranges::max(merge) >= vocabulary_.size()) {
    throw std::invalid_argument("A merge must join two or more tokens of the vocabulary.");
  }
  const Team::Shift shift(team_);
  is_following_ = true;
  if (!counted_ || lacks_sites_of_bytes_) {
    candidates_ = {};
    count_everything(interrupts);
    counted_ = true;
  }
  const TokenId token = id_for(merge);
  if (std::ranges::none_of(merge, [this](TokenId member) { return sites_[member].empty(); })) {
    const uint32_t number = candidates_.add(merge);
    if (candidates_[number].score() < floor_) {  // Then it may have been forgotten.
      list_occurrences(number, merge, interrupts);
    }
    apply(number, token, interrupts);
  }
}

TokenId Trainer::id_for(const Merge& merge) {
  const std::string token = vocabulary_.join(merge);
  if (const TokenId id = vocabulary_.find(token); id != kNone) {
    return id;
  }
  sites_.emplace_back();
  return vocabulary_.add(token);
}

// Choosing

uint32_t Trainer::best_candidate() {
  while (!queue_.empty() || refill_queue()) {
    std::ranges::pop_heap(queue_, [this](const Entry& left, const Entry& right) { return ranks_below(left, right); });
    const Entry top = queue_.back();
    queue_.pop_back();
    const Candidate& candidate = candidates_[top.candidate];
    if (candidate.score() < floor_ || candidate.score() > top.score) {  // If it rose, it has a newer entry.
      continue;
    }
    if (candidate.score() < top.score) {
      offer(top.candidate);
      continue;
    }
    candidates_.read_tuple(top.candidate, tuple_);
    if (const uint64_t tie = tie_of(top.candidate); tie != top.tie) {
      enqueue({top.score, tie, top.candidate});
    } else if (is_allowed(candidate)) {
      if (!queue_.empty()) {  // Late merges are small, and would otherwise spend their time waiting for memory.
        const Candidate& next = candidates_[queue_.front().candidate];
        std::ranges::for_each(next.starts, next.starts + std::min<size_t>(next.size, kAhead),
                              [this](Position at) { arena_.prefetch(at); });
      }
      return top.candidate;
    }
  }
  return kNone;
}

bool Trainer::ranks_below(const Entry& left, const Entry& right) const {
  if (left.score != right.score) {
    return left.score < right.score;
  }
  if (left.tie != right.tie || !rules_.ties_by_ids) {
    return left.tie > right.tie;
  }
  Merge left_tuple;
  Merge right_tuple;
  candidates_.read_tuple(left.candidate, left_tuple);
  candidates_.read_tuple(right.candidate, right_tuple);
  return left_tuple > right_tuple;
}

void Trainer::enqueue(Entry entry) {
  queue_.push_back(entry);
  std::ranges::push_heap(queue_, [this](const Entry& left, const Entry& right) { return ranks_below(left, right); });
}

void Trainer::offer(uint32_t number) {
  const Candidate& candidate = candidates_[number];
  if (candidate.score() < floor_) {
    return;
  }
  if (std::cmp_less(candidate.score(), waiting_.size())) {
    waiting_[candidate.score()].push_back(number);
  } else {
    candidates_.read_tuple(number, tuple_);
    enqueue({candidate.score(), tie_of(number), number});
  }
}

bool Trainer::refill_queue() {
  while (queue_.empty() && !waiting_.empty()) {
    const std::vector<uint32_t> numbers = std::move(waiting_.back());
    waiting_.pop_back();
    for (size_t index = 0; index < numbers.size(); ++index) {
      const auto ahead = [&](size_t by) -> auto& {
        return candidates_[numbers[std::min(index + by, numbers.size() - 1)]];
      };
      prefetch_to_read(&ahead(kAhead));
      prefetch_to_read(ahead(2 * kAhead / 3).starts);
      if (const Candidate& soon = ahead(kAhead / 3); soon.size > 0 && std::cmp_equal(soon.score(), waiting_.size())) {
        arena_.prefetch(*soon.starts);
      }
      if (std::cmp_less_equal(candidates_[numbers[index]].score(), waiting_.size())) {  // Or it has a newer entry.
        offer(numbers[index]);
      }
    }
  }
  return !queue_.empty();
}

// The candidate's tokens are in tuple_.
uint64_t Trainer::tie_of(uint32_t number) {
  if (rules_.ties_by_ids) {
    return pair_key(tuple_[0], tuple_[1]);
  }
  // Its count is exact and positive, so an occurrence is left.
  for (Candidate& candidate = candidates_[number];; ++candidate.starts, --candidate.size) {
    const Position start = *candidate.starts;
    if (const Position last = occurrences_.last_cell(start, tuple_); last != kNone) {
      // Of two occurrences with one start in a sequence, the shorter ends first.
      return pack(start, occurrences_.in_group(start) ? last : candidate.length);
    }
  }
}

// The candidate's tokens are in tuple_.
bool Trainer::is_allowed(const Candidate& candidate) const {
  size_t bytes = 0;
  bool has_at_sign = false;
  for (const TokenId member : tuple_) {
    if (rules_.digits_stay_apart && is_a_digit(vocabulary_[member])) {
      return false;
    }
    bytes += vocabulary_[member].size();
    has_at_sign = has_at_sign || vocabulary_[member].find('@') != std::string_view::npos;
  }
  if (has_at_sign && !rules_.learns_addresses && has_an_address(vocabulary_.join(tuple_))) {
    return false;
  }
  if (bytes > rules_.max_token_bytes || !occurs_often_enough(candidate)) {
    return false;
  }
  // A word has at least a byte, so a short token need not be joined.
  return bytes <= rules_.max_words || words_in(vocabulary_.join(tuple_)) <= rules_.max_words;
}

// The candidate's tokens are in tuple_.
bool Trainer::occurs_often_enough(const Candidate& candidate) const {
  if (!unweighted_) {
    return candidate.count >= rules_.min_frequency;
  }
  uint64_t count = 0;
  Position before = kNone;
  for (const Position start : std::span(candidate.starts, candidate.size)) {
    if (std::exchange(before, start) != start) {  // In a group, a start is listed for each of its partners.
      count += occurrences_.count_at(start, tuple_) * unweighted_->weight(start);
    }
    if (std::cmp_greater_equal(count, rules_.min_frequency)) {
      return true;
    }
  }
  return false;
}

// Merging

Trainer::Parts Trainer::parts_of(std::span<const Position> list) {
  const size_t count = list.size() < 2 * least_part_ ? 1 : std::min(list.size() / least_part_, parts_.size());
  for (size_t index = 0; index + 1 < count; ++index) {
    const Position cut = list.empty() ? 0 : arena_.cut_from(list[list.size() / (count - index)]);
    parts_[index].list = {list.begin(), std::ranges::lower_bound(list, cut)};
    list = list.subspan(parts_[index].list.size());
  }
  parts_[count - 1].list = list;
  return {parts_.data(), count};
}

void Trainer::apply(uint32_t number, TokenId token, Interrupts& interrupts) {
  candidates_.read_tuple(number, applied_);
  Position* const starts = candidates_[number].starts;
  const size_t size = std::exchange(candidates_[number].size, 0);
  const Parts parts = parts_of({starts, size});
  tuple_occurrences_.clear();
  std::vector<std::span<const Position>>& sites = sites_[token];

  // The recount can follow one site behind, while its cells are in the cache: only the next merge can change a pair's
  // neighbour. If the token turns out to have other sites too, it is done again.
  const bool is_long = size > kSitesThatStayCached || parts.size() > 1;
  const bool only_pairs = rules_.merge_size == 2 && applied_.size() == 2;
  const bool recounts_at_once = only_pairs && !arena_.has_groups() && sites.empty() && is_long;
  in_each(parts, interrupts, [&](Part& part, Interrupts& own_interrupts) {
    merge_part(part, starts + (part.list.data() - starts), token, recounts_at_once, own_interrupts);
  });

  // The list is used up, so it becomes the list of the token's sites.
  size_t merged = 0;
  for (Part& part : parts) {
    if (&part != parts.data()) {
      std::memmove(starts + merged, part.list.data(), part.merged * sizeof(Position));
    }
    merged += part.merged;
    total_tokens_ -= (applied_.size() - 1) * part.merged_weight;
    candidates_[number].count -= static_cast<int64_t>(part.weight_as_pairs);
    for (const auto [loser, weight] : part.losers) {
      candidates_[loser].count -= weight;
    }
  }
  hand_on_to_waiting_cells(parts, token, interrupts);
  if (merged > 0) {
    sites.emplace_back(starts, merged);
    if (recounts_at_once && sites.size() == 1) {
      finish_recount(parts, token, interrupts);
    } else {
      recount(sites_of(token), token, true, interrupts);
    }
  }
}

// `starts` is the part's list, whose first entries become the sites that were merged.
inline void Trainer::merge_part(Part& part, Position* starts, TokenId token, bool recounts_at_once,
                                Interrupts& interrupts) {
  const std::span<const TokenId> merge = applied_;
  const bool only_pairs = rules_.merge_size == 2 && merge.size() == 2;
  size_t merged = 0;
  uint64_t merged_weight = 0;
  uint64_t weight_as_pairs = 0;
  begin_recount(part);
  Neighbours& losses = recounts_at_once ? part.early_losses : part.neighbours;
  losses.reset(vocabulary_.size());
  const auto count_around_last_site = [&] {
    if (recounts_at_once && part.waiting.empty() && merged > 0) {
      note_occurrences(part, starts[merged - 1], token, true);
    }
  };
  walk(arena_, part.list, interrupts, [&](Position start) {
    if (const Position last = occurrences_.last_cell(start, merge); last != kNone) {
      merged_weight += arena_.weight(start);
      if (only_pairs && arena_.shape(start) == Shape::kSequence) [[likely]] {
        weight_as_pairs += arena_.weight(start);
        merge_pair(start, last, token, losses);
      } else {
        merge_cells(start, last, token);
      }
      count_around_last_site();
      starts[merged++] = start;
      note_if_row_is_done(part, start);
    }
  });
  count_around_last_site();
  find_losers(losses, part.losers);
  part.merged = merged;
  part.merged_weight = merged_weight;
  part.weight_as_pairs = weight_as_pairs;
}

inline void Trainer::note_if_row_is_done(Part& part, Position at) const {
  if (const auto waiting = arena_.waiting_for(at); !waiting.empty()) {
    part.waiting.push_back(waiting);
  }
}

// A token is longer than those it joins, so the cells that become it now cannot be in this same merge.
void Trainer::hand_on_to_waiting_cells(Parts merged, TokenId token, Interrupts& interrupts) {
  std::vector<std::span<const Position>>& sites = sites_[token];
  const auto take_waiting = [&sites](Parts parts) {
    for (Part& part : parts) {
      sites.insert(sites.end(), part.waiting.begin(), part.waiting.end());
      part.waiting.clear();
    }
  };
  size_t list = sites.size();
  for (take_waiting(merged); list < sites.size(); ++list) {
    const Parts parts = parts_of(sites[list]);
    in_each(parts, interrupts, [&](Part& part, Interrupts& own_interrupts) {
      walk(arena_, part.list, own_interrupts, [&](Position at) {
        arena_.set_token(at, token);
        note_if_row_is_done(part, at);
      });
    });
    take_waiting(parts);
  }
}

void Trainer::merge_cells(Position start, Position last, TokenId token) {
  blank(start);
  if (occurrences_.in_group(start)) [[unlikely]] {
    blank(last);
    arena_.remove(arena_.previous(last), last);
  } else {
    for (Position at = start; at != last;) {
      at = arena_.next(at);
      blank(at);
    }
    for (Position gone = start; gone != last;) {
      gone = arena_.next(start);
      arena_.remove(start, gone);
    }
  }
  arena_.set_token(start, token);
}

// Makes a leaf pending, and takes the occurrences that held it off their counts. Some hold the token being
// made, and were never counted. That does no harm: the recount to come sets such a count afresh, or else
// finds the true one under the floor.
inline void Trainer::blank(Position at) {
  if (!replaying_) {
    const auto weight = static_cast<int64_t>(arena_.weight(at));
    occurrences_.around(at, true, Arena::kPending, [&](Position, std::span<const TokenId> tokens, size_t shortest) {
      uint32_t number = candidates_.find_pair(pair_key(tokens[0], tokens[1]));
      for (size_t length = 2; number != kNone; ++length) {
        candidates_[number].count -= length >= shortest ? weight : 0;
        number = length < tokens.size() ? candidates_.find_extension(number, tokens[length]) : kNone;
      }
    });
  }
  arena_.set_token(at, Arena::kPending);
}

// What merge_cells does for a pair in a sequence, but with the losses left to be summed first.
inline void Trainer::merge_pair(Position start, Position last, TokenId token, Neighbours& losses) {
  const auto weight = static_cast<int64_t>(arena_.weight(start));
  if (const TokenId left = arena_.token(arena_.previous(start)); left != Arena::kPending && !replaying_) {
    losses.add(Neighbours::left_slot(left), weight);
  }
  if (const TokenId right = arena_.token(arena_.next(last)); right != Arena::kPending && !replaying_) {
    losses.add(Neighbours::right_slot(right), weight);
  }
  arena_.remove(start, last);
  arena_.set_token(start, token);
}

void Trainer::find_losers(Neighbours& losses, Buffer<Loser>& losers) const {
  const Merge& merge = applied_;
  const auto key_of = [&](uint32_t slot) {
    const TokenId other = Neighbours::token_in(slot);
    return Neighbours::is_left(slot) ? pair_key(other, merge[0]) : pair_key(merge[1], other);
  };
  for (const uint32_t slot : losses.slots()) {
    candidates_.prefetch_pair(key_of(slot));
  }
  losers.clear();
  Loser* end = losers.room_for(losses.slots().size());
  for (const uint32_t slot : losses.slots()) {
    *end = {candidates_.find_pair(key_of(slot)), losses[slot].weight};
    end += static_cast<int>(end->candidate != kNone);
  }
  losers.commit(end);
}

// In order. Some of the cells may hold another token by now.
std::span<const Position> Trainer::sites_of(TokenId token) {
  const auto& lists = sites_[token];
  if (lists.size() == 1) {
    return lists[0];
  }
  joined_sites_.clear();
  std::vector<size_t> bounds{0};
  for (const auto list : lists) {
    joined_sites_.append(list);
    bounds.push_back(joined_sites_.size());
  }
  Position* const all = joined_sites_.data();
  for (size_t width = 1; width < lists.size(); width *= 2) {
    for (size_t list = 0; list + width < lists.size(); list += 2 * width) {
      const size_t end = std::min(list + (2 * width), lists.size());
      std::inplace_merge(all + bounds[list], all + bounds[list + width], all + bounds[end]);
    }
  }
  return joined_sites_;
}

}  // namespace ctok
