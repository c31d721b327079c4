#pragma once

#include <cstdint>
#include <vector>

#include "base/vocabulary.hpp"

namespace ctok {

// How a graph becomes tokens. Each kind has its reference in the package's rules/.
struct Rule {
  enum class Kind : uint8_t { kReplay, kRank, kFewest, kUnigram };

  Kind kind;
  std::vector<Merge> merges;
  bool ignore_merges = false;    // For kRank: a word that is a token is that token.
  std::vector<uint8_t> costs{};  // For kUnigram: by id.
};

}  // namespace ctok
