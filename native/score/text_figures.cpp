#include "score/text_figures.hpp"

#include <stdexcept>

#include "base/parallel.hpp"
#include "text/unicode.hpp"
#include "text/units.hpp"

namespace ctok {
namespace {

constexpr size_t kJobLength = size_t{1} << 16;

// Calls count(index, text, counts, worker) for each text, and add(counts) for each run of them, in order.
template <class Counts, class Count, class Add>
void count_each(std::span<const Text> texts, size_t threads, Interrupts& interrupts, Count count, Add add) {
  struct Share {
    Counts counts;
    Buffer<char> utf8;
  };
  const std::vector<size_t> jobs = job_bounds(texts, kJobLength);
  const auto work = [&](size_t worker, size_t job, Share& share, Interrupts& own_interrupts) {
    share.counts = {};
    for (size_t index = jobs[job]; index < jobs[job + 1]; ++index) {
      count(index, to_utf8(texts[index], share.utf8), share.counts, worker);
      own_interrupts.poll(texts[index].length);
    }
  };
  run_in_order<Share>(jobs.size() - 1, threads, interrupts, work, [&](const Share& share) { add(share.counts); });
}

// A quick test, which misses most such places outside ASCII.
bool is_surely_between_clusters(const char* at) {
  return static_cast<bool>(static_cast<int>(((at[-1] | at[0]) & 0x80) == 0) & static_cast<int>(at[-1] != '\r'));
}

uint64_t count_words(std::string_view text) {
  uint64_t words = 0;
  bool is_after_space = true;
  for (size_t at = 0; at < text.size();) {
    const auto [code, length] = character_at(&text[at]);
    const bool is_separator = code - 0x1C < 4;  // Python takes these four controls for white space too.
    const bool is_space = ((kind_of(code) & (kBlank | kNewline)) | static_cast<int>(is_separator)) != 0;
    words += static_cast<uint64_t>(is_after_space) & static_cast<uint64_t>(!is_space);
    is_after_space = is_space;
    at += length;
  }
  return words;
}

uint64_t count_clusters(std::string_view text) {
  const char* const end = text.data() + text.size();
  uint64_t clusters = 0;
  for (const char* at = text.data(); at < end; ++clusters) {
    at = is_surely_between_clusters(at + 1) ? at + 1 : cluster_end(at, end);
  }
  return clusters;
}

bool add_splits(std::string_view text, std::span<const TokenId> ids, const Vocabulary& tokens, std::string_view prefix,
                Splits& splits) {
  const char* const end = text.data() + text.size();
  const char* at = text.data();
  const char* character_end = at;
  const char* cluster = at;  // The end of the last cluster that was looked at.
  uint64_t characters = 0;
  uint64_t clusters = 0;
  for (const TokenId id : ids) {
    std::string_view token = tokens[id];
    if (token.empty() || !token.starts_with(prefix)) {
      return false;
    }
    token.remove_prefix(std::exchange(prefix, {}).size());
    if (!std::string_view(at, end).starts_with(token)) {
      return false;
    }
    at += token.size();
    if (at == end || at == text.data()) {
      continue;
    }
    if (is_surely_between_clusters(at)) {
      cluster = at;
      continue;
    }
    if (at >= character_end && is_continuation(*at)) {
      ++characters;
      character_end = std::find_if_not(at, end, is_continuation);
    }
    if (at > cluster) {
      while (cluster < at) {
        cluster = cluster_end(cluster, end);
      }
      clusters += static_cast<uint64_t>(cluster > at);
    }
  }
  if (at != end) {
    return false;
  }
  splits.characters += characters;
  splits.clusters += clusters;
  return true;
}

// One thread's walk along the clusters of a text and its tokens, side by side.
class ScriptWalk {
 public:
  explicit ScriptWalk(const ScriptTokens& model) : model_(model) {}

  bool add_splits(std::string_view text, std::span<const TokenId> ids, Splits& splits) {
    ids_ = ids;
    next_ = 0;
    done_ = 0;
    token_end_ = 0;
    text_end_ = text.data() + text.size();
    cluster_end_ = text.data();
    characters_ = 0;
    clusters_ = 0;
    model_.splitter.split(text, [&](std::span<const uint32_t> bounds) {
      for (size_t index = 0; index + 1 < bounds.size(); ++index) {
        const auto on_cluster = [this](std::string_view cluster, uint32_t code) { walk_over(cluster, code); };
        for_each_piece(word_at(text, bounds, index), Grain::kCluster, on_cluster);
      }
    });
    if (next_ != ids.size() || token_end_ != done_) {
      return false;
    }
    splits.characters += characters_;
    splits.clusters += clusters_;
    return true;
  }

 private:
  void walk_over(std::string_view cluster, uint32_t code) {
    const uint32_t number = numbers_.number_of(cluster, code);
    if (number == spelled_sizes_.size()) [[unlikely]] {
      const std::vector<uint32_t> size = model_.spelled_size(cluster);
      spelled_sizes_.push_back(size.empty() ? 0 : size[0]);
    }
    const bool is_claimed = spelled_sizes_[number] > 0;
    const size_t start = std::exchange(done_, done_ + (is_claimed ? spelled_sizes_[number] : cluster.size()));
    size_t first_cut_token = ids_.size();
    const char* character_end = cluster.data();
    for (; token_end_ < done_ && next_ < ids_.size(); token_end_ += model_.tokens[ids_[next_++]].size()) {
      if (token_end_ == start) {
        note_cut(cluster.data());
      } else if (is_claimed) {
        note_cut(cluster.data(), true);
        first_cut_token = std::min(first_cut_token, next_ - 1);
      } else {
        const char* const at = cluster.data() + (token_end_ - start);
        note_cut(at);
        if (at >= character_end && is_continuation(*at)) {
          ++characters_;
          character_end = std::find_if_not(at, text_end_, is_continuation);
        }
      }
    }
    if (first_cut_token < next_) {
      count_unheld(cluster, code != kNone, ids_.subspan(first_cut_token, next_ - first_cut_token));
    }
  }

  // A pattern may cut a cluster of the text, so these clusters are not those of the words.
  void note_cut(const char* at, bool is_in_its_parts = false) {
    while (cluster_end_ <= at) {
      cluster_start_ = std::exchange(cluster_end_, cluster_end(cluster_end_, text_end_));
      is_counted_ = false;
    }
    if (is_in_its_parts || at > cluster_start_) {
      clusters_ += static_cast<uint64_t>(!std::exchange(is_counted_, true));
    }
  }

  void count_unheld(std::string_view cluster, bool is_one_character, std::span<const TokenId> ids) {
    for_each_piece(cluster, Grain::kCharacter, [&](std::string_view character, uint32_t) {
      const auto holds = [&](TokenId id) { return model_.characters[id].find(character) != std::string_view::npos; };
      characters_ += static_cast<uint64_t>(is_one_character || std::ranges::none_of(ids, holds));
    });
  }

  const ScriptTokens& model_;
  PieceNumbers numbers_;
  Buffer<uint32_t> spelled_sizes_;  // By number. 0 is for a cluster that no script claims.
  std::span<const TokenId> ids_;
  size_t next_ = 0;
  size_t done_ = 0;  // In the bytes of the tokens, like the next.
  size_t token_end_ = 0;
  const char* text_end_ = nullptr;
  const char* cluster_start_ = nullptr;
  const char* cluster_end_ = nullptr;
  bool is_counted_ = false;  // That cluster, as split.
  uint64_t characters_ = 0;
  uint64_t clusters_ = 0;
};

// add_splits(text, ids, splits, worker) says whether it could count the text.
template <class AddSplits>
Splits total_splits(std::span<const Text> texts, std::span<const TokenId> ids, std::span<const int64_t> bounds,
                    size_t vocabulary_size, size_t threads, Interrupts& interrupts, AddSplits add_splits) {
  const bool bounds_fit = bounds.size() == texts.size() + 1 && bounds.front() == 0 && std::ranges::is_sorted(bounds) &&
                          std::cmp_equal(bounds.back(), ids.size());
  if (!bounds_fit || (!ids.empty() && std::ranges::max(ids) >= vocabulary_size)) {
    throw std::invalid_argument("The ids and their bounds do not fit the texts and the vocabulary.");
  }
  Splits total;
  const auto count = [&](size_t index, std::string_view text, Splits& splits, size_t worker) {
    if (!add_splits(text, {ids.data() + bounds[index], ids.data() + bounds[index + 1]}, splits, worker)) {
      splits.unmatched.push_back(static_cast<uint32_t>(index));
    }
  };
  count_each<Splits>(texts, threads, interrupts, count, [&](const Splits& splits) {
    total.characters += splits.characters;
    total.clusters += splits.clusters;
    total.unmatched.insert(total.unmatched.end(), splits.unmatched.begin(), splits.unmatched.end());
  });
  return total;
}

}  // namespace

TextSizes sizes_of(std::span<const Text> texts, size_t threads, Interrupts& interrupts) {
  TextSizes total;
  const auto count = [](size_t, std::string_view text, TextSizes& sizes, size_t) {
    sizes.bytes += text.size();
    sizes.characters += text.size() - static_cast<size_t>(std::ranges::count_if(text, is_continuation));
    sizes.words += count_words(text);
    sizes.clusters += count_clusters(text);
  };
  count_each<TextSizes>(texts, threads, interrupts, count, [&](const TextSizes& sizes) {
    total.bytes += sizes.bytes;
    total.characters += sizes.characters;
    total.words += sizes.words;
    total.clusters += sizes.clusters;
  });
  return total;
}

Splits splits_of(std::span<const Text> texts, std::span<const TokenId> ids, std::span<const int64_t> bounds,
                 const Vocabulary& tokens, std::string_view prefix, size_t threads, Interrupts& interrupts) {
  return total_splits(texts, ids, bounds, tokens.size(), threads, interrupts,
                      [&](std::string_view text, std::span<const TokenId> own_ids, Splits& splits, size_t) {
                        return add_splits(text, own_ids, tokens, prefix, splits);
                      });
}

Splits splits_of(std::span<const Text> texts, std::span<const TokenId> ids, std::span<const int64_t> bounds,
                 const ScriptTokens& model, size_t threads, Interrupts& interrupts) {
  std::vector<std::unique_ptr<ScriptWalk>> walks(std::max<size_t>(model.splitter.useful_threads(threads), 1));
  const size_t size = std::min(model.tokens.size(), model.characters.size());
  return total_splits(texts, ids, bounds, size, walks.size(), interrupts,
                      [&](std::string_view text, std::span<const TokenId> own_ids, Splits& splits, size_t worker) {
                        if (!walks[worker]) {
                          walks[worker] = std::make_unique<ScriptWalk>(model);
                        }
                        return walks[worker]->add_splits(text, own_ids, splits);
                      });
}

}  // namespace ctok
