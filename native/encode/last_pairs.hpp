#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "base/flat_map.hpp"
#include "text/unicode.hpp"

namespace ctok {

// Where the last merge joins, when a token's bytes or characters are merged by rank, or 0 if they never become it.
// rank_of(left, right) gives kNone for a pair that does not merge. Its twin is in tests/rules/test_rules.py.
template <class RankOf>
size_t last_cut(std::string_view token, bool by_character, RankOf rank_of) {
  struct Start {
    size_t at;
    uint32_t rank;  // Of the pair that starts here.
  };
  std::vector<Start> starts;
  for (size_t at = 0; at <= token.size(); ++at) {
    if (!by_character || at == 0 || at == token.size() || !is_continuation(token[at])) {
      starts.push_back({at, kNone});
    }
  }
  const auto rank_pair = [&](size_t index) {
    const auto part = [&](size_t of) { return token.substr(starts[of].at, starts[of + 1].at - starts[of].at); };
    starts[index].rank = index + 2 < starts.size() ? rank_of(part(index), part(index + 1)) : kNone;
  };
  for (size_t index = 0; index < starts.size(); ++index) {
    rank_pair(index);
  }
  while (starts.size() > 2) {
    const auto best = std::ranges::min_element(starts, {}, &Start::rank);
    if (best->rank == kNone) {
      break;
    }
    if (starts.size() == 3) {
      return starts[1].at;
    }
    const auto index = static_cast<size_t>(best - starts.begin());
    starts.erase(best + 1);
    rank_pair(index);
    if (index > 0) {
      rank_pair(index - 1);
    }
  }
  return 0;
}

}  // namespace ctok
