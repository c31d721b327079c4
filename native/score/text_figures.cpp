#include "score/text_figures.hpp"

#include <stdexcept>

#include "base/parallel.hpp"
#include "text/unicode.hpp"

namespace ctok {
namespace {

constexpr size_t kJobLength = size_t{1} << 16;

// Calls count(index, text, share) for each text, and add(share) for each run of them, in order.
template <class Counts, class Count, class Add>
void count_each(std::span<const Text> texts, size_t threads, Interrupts& interrupts, Count count, Add add) {
  struct Share {
    Counts counts;
    Buffer<char> utf8;
  };
  const std::vector<size_t> jobs = job_bounds(texts, kJobLength);
  const auto work = [&](size_t, size_t job, Share& share, Interrupts& own_interrupts) {
    share.counts = {};
    for (size_t index = jobs[job]; index < jobs[job + 1]; ++index) {
      count(index, to_utf8(texts[index], share.utf8), share.counts);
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

}  // namespace

TextSizes sizes_of(std::span<const Text> texts, size_t threads, Interrupts& interrupts) {
  TextSizes total{.characters = total_length(texts)};
  const auto count = [](size_t, std::string_view text, TextSizes& sizes) {
    sizes.bytes += text.size();
    sizes.words += count_words(text);
    sizes.clusters += count_clusters(text);
  };
  count_each<TextSizes>(texts, threads, interrupts, count, [&](const TextSizes& sizes) {
    total.bytes += sizes.bytes;
    total.words += sizes.words;
    total.clusters += sizes.clusters;
  });
  return total;
}

Splits splits_of(std::span<const Text> texts, std::span<const TokenId> ids, std::span<const int64_t> bounds,
                 const Vocabulary& tokens, std::string_view prefix, size_t threads, Interrupts& interrupts) {
  const bool bounds_fit = bounds.size() == texts.size() + 1 && bounds.front() == 0 && std::ranges::is_sorted(bounds) &&
                          std::cmp_equal(bounds.back(), ids.size());
  if (!bounds_fit || (!ids.empty() && std::ranges::max(ids) >= tokens.size())) {
    throw std::invalid_argument("The ids and their bounds do not fit the texts and the vocabulary.");
  }
  Splits total;
  const auto count = [&](size_t index, std::string_view text, Splits& splits) {
    if (!add_splits(text, {ids.data() + bounds[index], ids.data() + bounds[index + 1]}, tokens, prefix, splits)) {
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

}  // namespace ctok
