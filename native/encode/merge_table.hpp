#pragma once

#include <span>
#include <stdexcept>
#include <vector>

#include "base/fixed_map.hpp"
#include "base/vocabulary.hpp"
#include "encode/rule.hpp"

namespace ctok {

// Time is counted in steps: merge i of a model runs at step i + 1.
inline constexpr uint32_t kNever = (1U << 25) - 1;
static_assert(kMaxMerges < kNever);

// A token in a vertex's list of children, with the step that made it a leaf there. The tokens of a child
// that never becomes one leaf are listed too, with kNever.
struct Item {
  TokenId token;
  uint32_t born;
};

// Whether a run of spaces begins between two bytes.
inline bool is_space_cut(char before, char after) { return static_cast<bool>((before != ' ') & (after == ' ')); }

// Says at which step replay would merge a tuple: the first one for that tuple after all its leaves are born.
// By rank, every token counts as born at the start, so a tuple is due at its step whenever it turns up.
class MergeTable {
 public:
  MergeTable(const Vocabulary& vocabulary, const Rule& rule)
      : steps_(rule.merges.size() + 1), by_rank_(rule.kind == Rule::Kind::kRank) {
    const std::vector<Merge>& merges = rule.merges;
    if (merges.size() > kMaxMerges) {
      throw std::length_error("A model may have at most 2^24 merges.");
    }
    // A tuple's node is its first step. Prefixes that are no merge get numbers from kNever on, and shorter
    // tuples go in first, so that a merge is never taken for a mere prefix.
    std::vector<uint32_t> by_length(merges.size());
    for (uint32_t step = 1; step <= merges.size(); ++step) {
      const Merge& merge = merges[step - 1];
      steps_[step] = {vocabulary.result_of(merge), static_cast<uint32_t>(merge.size()), kNever};
      by_length[step - 1] = step;
      for (size_t index = 1; index < merge.size() && first_across_spaces_ == kNever; ++index) {
        if (is_space_cut(vocabulary[merge[index - 1]].back(), vocabulary[merge[index]].front())) {
          first_across_spaces_ = step;
        }
      }
    }
    const auto length_of = [this](uint32_t step) { return steps_[step].length; };
    if (!std::ranges::is_sorted(by_length, {}, length_of)) {
      std::ranges::stable_sort(by_length, {}, length_of);
    }
    std::vector<uint32_t> latest(steps_.size());
    uint32_t prefixes = kNever;
    FlatMap trie;
    for (const uint32_t step : by_length) {
      const Merge& merge = merges[step - 1];
      uint64_t key = pair_key(merge[0], merge[1]);
      for (size_t index = 2; index < merge.size(); ++index) {
        const uint32_t prefix = trie.emplace(key, prefixes++);
        key = extension_key(prefix, merge[index]);
      }
      const uint32_t first = trie.emplace(key, step);
      if (first != step && !by_rank_) {  // By rank, a repeated pair has its first rank alone, under dropout too.
        steps_[latest[first]].again = step;
      }
      latest[first] = step;
    }
    trie_ = FixedMap(trie);
    while (steps_in_order_ < merges.size() && steps_[steps_in_order_ + 1].token == steps_[1].token + steps_in_order_) {
      ++steps_in_order_;
    }
    token_before_first_ = merges.empty() ? 0 : steps_[1].token - 1;
  }

  // Nodes stand for tuples. Each of these gives kNone if no merge starts that way.
  uint32_t pair(TokenId first, TokenId second) const { return trie_.find(pair_key(first, second)); }
  uint32_t extend(uint32_t node, TokenId next) const { return trie_.find(extension_key(node, next)); }

  uint32_t due(uint32_t node, uint32_t born) const {
    uint32_t step = std::min(node, kNever);
    while (step <= born && step != kNever) [[unlikely]] {
      step = steps_[step].again;
    }
    return step;
  }

  size_t steps() const { return steps_.size() - 1; }

  // The first step that joins two tokens over a space cut, or kNever.
  uint32_t first_across_spaces() const { return by_rank_ ? kNever : first_across_spaces_; }

  // Most models number their tokens as they were made, and then the next lookup need not wait for memory.
  Item made_at(uint32_t step) const {
    if (step > steps_in_order_) [[unlikely]] {
      return {steps_[step].token, by_rank_ ? 0 : step};
    }
    return {token_before_first_ + step, by_rank_ ? 0 : step};
  }
  uint32_t length_at(uint32_t step) const { return steps_[step].length; }

 private:
  struct Step {
    TokenId token;
    uint32_t length;
    uint32_t again;  // The next step with the same tuple.
  };

  FixedMap trie_{FlatMap{}};
  std::vector<Step> steps_;
  bool by_rank_;
  uint32_t steps_in_order_ = 0;
  TokenId token_before_first_ = 0;
  uint32_t first_across_spaces_ = kNever;
};

}  // namespace ctok
