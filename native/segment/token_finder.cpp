#include "segment/token_finder.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <iterator>
#include <stdexcept>
#include <utility>

namespace ctok {

TokenFinder::TokenFinder(const Vocabulary& vocabulary, Side side)
    : states_(512, State{}), tokens_(vocabulary.size(), {0, kNone, 0}) {
  std::vector<std::pair<std::string, TokenId>> keys;  // The tokens, in the order in which a scan meets their bytes.
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    if (!vocabulary[id].empty()) {
      std::string& key = keys.emplace_back(vocabulary[id], id).first;
      if (side == Side::kStart) {
        std::ranges::reverse(key);
      }
    }
  }
  const auto is_a_byte = [](const auto& entry) { return entry.first.size() == 1; };
  if (std::ranges::count_if(keys, is_a_byte) != 256) {
    throw std::invalid_argument("The vocabulary must hold every byte.");
  }
  std::ranges::sort(keys);

  // Breadth first, so that whatever a state falls back to is there before it.
  struct Open {
    uint32_t state;
    size_t depth;
    std::span<const std::pair<std::string, TokenId>> longer;  // The tokens that go on from it.
  };
  std::vector<uint8_t> bytes;
  for (std::deque<Open> open{{0, 0, keys}}; !open.empty(); open.pop_front()) {
    const uint32_t parent = open.front().state;
    const size_t depth = open.front().depth;
    auto longer = open.front().longer;
    const auto byte_of = [depth](const auto& entry) { return static_cast<uint8_t>(entry.first[depth]); };
    bytes.clear();
    std::ranges::transform(longer, std::back_inserter(bytes), byte_of);
    bytes.erase(std::unique(bytes.begin(), bytes.end()), bytes.end());
    const uint32_t children = find_room(bytes);
    states_[parent].children = children;
    for (const uint8_t byte : bytes) {
      const auto own_end = std::ranges::upper_bound(longer, byte, {}, byte_of);
      auto own = longer.first(own_end - longer.begin());
      longer = longer.subspan(own.size());
      const uint32_t fallback = parent == 0 ? 0 : next(states_[parent].fallback, byte);
      State& child = states_[children + byte];
      child = {0, parent, fallback, states_[fallback].longest};
      for (; !own.empty() && own[0].first.size() == depth + 1; own = own.subspan(1)) {
        const TokenId shorter = states_[fallback].longest;
        const uint64_t shorter_lengths = shorter == kNone ? 0 : tokens_[shorter].lengths;
        const uint64_t own_length = depth < 64 ? uint64_t{1} << depth : 0;
        tokens_[own[0].second] = {static_cast<uint32_t>(depth + 1), shorter, shorter_lengths | own_length};
        child.longest = own[0].second;
      }
      if (!own.empty()) {
        open.push_back({children + byte, depth + 1, own});
      }
    }
  }
}

void TokenFinder::scan_forward(std::string_view text, TokenId* longest, Interrupts& interrupts) const {
  constexpr size_t kShortestLane = 16;
  size_t at = 0;
  uint32_t state = 0;
  if (text.size() >= kLanes * kShortestLane) {
    at = text.size() / kLanes * kLanes;
    scan_in_lanes(text.substr(0, at), longest, interrupts);
    state = longest[at - 1];
    std::transform(longest, longest + at, longest, [this](uint32_t each) { return states_[each].longest; });
  }
  for (; at < text.size(); ++at) {
    state = next(state, static_cast<uint8_t>(text[at]));
    longest[at] = states_[state].longest;
  }
}

// Each step waits for the memory of the one before, so several stretches of the text are scanned side by side.
void TokenFinder::scan_in_lanes(std::string_view text, uint32_t* states, Interrupts& interrupts) const {
  const auto byte_at = [text](size_t at) { return static_cast<uint8_t>(text[at]); };
  const size_t lane_length = text.size() / kLanes;
  std::array<uint32_t, kLanes> lanes{};
  for (size_t offset = 0; offset < lane_length; ++offset) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const size_t at = (lane * lane_length) + offset;
      lanes[lane] = next(lanes[lane], byte_at(at));
      states[at] = lanes[lane];
    }
    interrupts.poll();
  }
  // A lane began without the text before it. It is right from where it meets the state that comes from there.
  for (size_t lane = 1; lane < kLanes; ++lane) {
    for (size_t at = lane * lane_length; at < (lane + 1) * lane_length; ++at) {
      const uint32_t state = next(states[at - 1], byte_at(at));
      if (std::exchange(states[at], state) == state) {
        break;
      }
    }
  }
}

// Several children are only fitted in near the end, which keeps this linear. Single ones fill the gaps.
uint32_t TokenFinder::find_room(std::span<const uint8_t> bytes) {
  const auto is_free = [this](size_t at) { return at >= states_.size() || states_[at].parent == kNone; };
  while (!is_free(first_free_)) {
    ++first_free_;
  }
  size_t children = first_free_ - bytes[0];
  if (bytes.size() > 1) {
    children = std::max(children, states_.size() - 512);
  }
  while (!std::ranges::all_of(bytes, [&](uint8_t byte) { return is_free(children + byte); })) {
    ++children;
  }
  while (states_.size() < children + 256) {
    states_.push_back({});
  }
  if (states_.size() >= kNone) {
    throw std::length_error("The tokens are too long in all. Use a smaller vocabulary.");
  }
  return static_cast<uint32_t>(children);
}

}  // namespace ctok
