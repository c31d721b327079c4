#include "encode/vertex_merger.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

namespace ctok {
namespace {

struct Due {
  uint32_t step;
  uint32_t start;
};

// A step and a start as one number, of which the lowest is due first.
constexpr int kStartBits = 6;
static_assert(kNever == INT32_MAX >> kStartBits);

int32_t key_of(uint32_t step, uint32_t start) { return static_cast<int32_t>((step << kStartBits) | start); }
Due due_of(int32_t key) {
  return {static_cast<uint32_t>(key) >> kStartBits, static_cast<uint32_t>(key) % (1U << kStartBits)};
}

template <size_t kSize>
int32_t lowest_of(const std::array<int32_t, kSize>& keys) {
  static_assert(kSize <= 1 << kStartBits);
  int32_t lowest = INT32_MAX;
  for (const int32_t key : keys) {
    lowest = std::min(lowest, key);
  }
  return lowest;
}

// What merge_sequence does, for the usual case: a short word, pairs alone, and no dropout. The items lie between two
// edges that pair with nothing, so the only branch is the loop's own. Each turn waits for two table lookups, and the
// lowest of the other keys is found meanwhile.
template <size_t kCells>
size_t merge_pairs(const MergeTable& table, uint32_t end, std::span<Item> items) {
  constexpr Item kEdge{kMaxVocabulary, 0};
  const auto size = static_cast<uint32_t>(items.size());
  std::array<Item, kCells> cells;
  std::array<int32_t, kCells> keys;  // For the pair that starts at each cell.
  const auto key_between = [&](uint32_t left, uint32_t right) {
    const uint32_t node = table.pair(cells[left].token, cells[right].token);
    const uint32_t step = table.due(node, std::max(cells[left].born, cells[right].born));
    return key_of(step, left);
  };
  keys.fill(INT32_MAX);
  cells[0] = kEdge;
  cells[1] = items[0];
  int32_t lowest = INT32_MAX;
  for (uint32_t at = 1; at < size; ++at) {
    cells[at + 1] = items[at];
    keys[at] = key_between(at, at + 1);
    lowest = std::min(lowest, keys[at]);
  }
  cells[size + 1] = kEdge;
  uint64_t in_use = ~uint64_t{0} >> (62 - size);
  for (Due due = due_of(lowest); due.step < end; due = due_of(lowest)) {
    const uint64_t later = in_use & (~uint64_t{1} << due.start);
    const auto gone = static_cast<uint32_t>(std::countr_zero(later));
    const auto after = static_cast<uint32_t>(std::countr_zero(later & (later - 1)));
    const auto before = static_cast<uint32_t>(63 - std::countl_zero(in_use & ((uint64_t{1} << due.start) - 1)));
    in_use ^= uint64_t{1} << gone;
    cells[due.start] = table.made_at(due.step);
    keys[before] = keys[due.start] = keys[gone] = INT32_MAX;
    const int32_t left = key_between(before, due.start);
    const int32_t right = key_between(due.start, after);
    lowest = std::min({lowest_of(keys), left, right});
    keys[before] = left;
    keys[due.start] = right;
  }
  size_t left = 0;
  for (in_use &= in_use - 1; (in_use & (in_use - 1)) != 0; in_use &= in_use - 1) {
    items[left++] = cells[std::countr_zero(in_use)];
  }
  return left;
}

}  // namespace

// For a few items, looking at all of them beats keeping them in order. A fixed size makes that free of branches.
template <size_t kCapacity>
class VertexMerger::ScanQueue {
 public:
  ScanQueue() { keys_.fill(INT32_MAX); }

  void set(uint32_t start, uint32_t step) { keys_[start] = key_of(step, start); }
  Due first() const { return due_of(lowest_of(keys_)); }

 private:
  std::array<int32_t, kCapacity> keys_;
};

// A heap, whose stale entries are dropped when they come up. For a very long sequence that would miss the cache at
// every turn, so later steps wait in a list each, which is then walked in order with its cells prefetched.
class VertexMerger::HeapQueue {
 public:
  HeapQueue(VertexMerger& owner, std::span<const Item> items, Interrupts& interrupts)
      : owner_(owner), dues_(owner.dues_), heap_(owner.heap_), items_(items), interrupts_(interrupts) {
    dues_.resize(items.size());
    heap_.clear();
    if (items.size() > std::max<size_t>(owner.table_.steps() / 4, 256)) {
      lists_.resize(owner.table_.steps() + 1);
      step_ = 0;
    }
  }

  void set(uint32_t start, uint32_t step) {
    dues_[start] = step;
    if (step != kNever && step > step_) {
      lists_[step].push_back(start);
    } else if (step != kNever) {
      heap_.push_back(pack(step, start));
      std::ranges::push_heap(heap_, std::greater{});
    }
    interrupts_.poll();
  }

  Due first() {
    while (!heap_.empty() || walked_ < list_.size() || take_next_list()) {
      const bool list_has_more = walked_ < list_.size();
      const bool list_is_first = list_has_more && (heap_.empty() || pack(step_, list_[walked_]) < heap_[0]);
      const Due due = list_is_first ? next_in_list() : next_in_heap();
      if (dues_[due.start] == due.step) {
        return due;
      }
      interrupts_.poll();
    }
    return {kNever, 0};
  }

 private:
  Due next_in_heap() {
    std::ranges::pop_heap(heap_, std::greater{});
    const uint64_t entry = heap_[heap_.size() - 1];
    heap_.resize(heap_.size() - 1);
    return {static_cast<uint32_t>(entry >> 32), static_cast<uint32_t>(entry)};
  }

  Due next_in_list() {
    const uint32_t ahead = list_[std::min(walked_ + 12, list_.size() - 1)];
    for (const uint32_t cell : {ahead - std::min(ahead, 4U), ahead + 6}) {  // Its neighbours are read too.
      prefetch_to_read(dues_.data() + cell);
      prefetch_to_read(items_.data() + cell);
      prefetch_to_read(owner_.links_.data() + cell);
    }
    return {step_, list_[walked_++]};
  }

  bool take_next_list() {
    while (step_ + size_t{1} < lists_.size()) {
      if (!lists_[++step_].empty()) {
        list_ = std::move(lists_[step_]);
        if (!std::ranges::is_sorted(list_)) {
          std::ranges::stable_sort(list_);  // It is a few sorted runs, which merging suits.
        }
        walked_ = 0;
        return true;
      }
    }
    return false;
  }

  VertexMerger& owner_;
  Buffer<uint32_t>& dues_;
  Buffer<uint64_t>& heap_;
  std::span<const Item> items_;
  Interrupts& interrupts_;
  uint32_t step_ = kNever;  // Steps after this one go to lists_.
  std::vector<std::vector<uint32_t>> lists_;
  std::vector<uint32_t> list_;  // For step_.
  size_t walked_ = 0;
};

size_t VertexMerger::merge_before(uint32_t end, std::span<Item> items, Interrupts& interrupts) {
  if (items.size() < 2) {
    return items.size();
  }
  if (const size_t cells = items.size() + 2; cells <= 64 && merge_size_ == 2 && dropout_ == nullptr) {
    if (cells <= 16) {
      return merge_pairs<16>(table_, end, items);
    }
    return cells <= 32 ? merge_pairs<32>(table_, end, items) : merge_pairs<64>(table_, end, items);
  }
  if (items.size() <= 8) {
    return merge_sequence(end, items, ScanQueue<8>());
  }
  if (items.size() <= 24) {
    return merge_sequence(end, items, ScanQueue<24>());
  }
  if (items.size() <= 64) {
    return merge_sequence(end, items, ScanQueue<64>());
  }
  return merge_sequence(end, items, HeapQueue(*this, items, interrupts));
}

size_t VertexMerger::merge(Shape shape, std::span<Item> items, Interrupts& interrupts) {
  size_t size = items.size();
  if (size < 2) {
    return size;
  }
  if (shape == Shape::kSequence) {
    size = merge_before(kNever, items, interrupts);
  } else if (shape == Shape::kTree) {
    size = merge_tree(items);
  } else if (shape == Shape::kGroup) {
    size = merge_group(items);
  }
  if (size > 1) {
    for (Item& item : items.first(size)) {
      item.born = kNever;
    }
  }
  return size;
}

CTOK_ALWAYS_INLINE uint32_t VertexMerger::due_at(uint32_t node, uint32_t born, size_t start) const {
  uint32_t step = table_.due(node, born);
  while (dropout_ != nullptr && step != kNever && dropout_->skips(step, positions_[start])) [[unlikely]] {
    step = table_.due(node, step);
  }
  return step;
}

size_t VertexMerger::merge_tree(std::span<Item> items) const {
  uint32_t node = table_.pair(items[0].token, items[1].token);
  for (const Item& item : items.subspan(2)) {
    node = node == kNone ? kNone : table_.extend(node, item.token);
  }
  const Item youngest = std::ranges::max(items, {}, &Item::born);
  const uint32_t step = due_at(node, youngest.born, 0);
  if (step == kNever) {
    return items.size();
  }
  items[0] = table_.made_at(step);
  return 1;
}

size_t VertexMerger::merge_group(std::span<Item> items) const {
  while (true) {
    Due best{kNever, 0};
    size_t partner = 0;
    for (uint32_t first = 0; first < items.size(); ++first) {
      for (size_t second = first + 1; second < items.size(); ++second) {
        const uint32_t born = std::max(items[first].born, items[second].born);
        const uint32_t node = table_.pair(items[first].token, items[second].token);
        const uint32_t step = due_at(node, born, first);
        if (step < best.step) {
          best = {step, first};
          partner = second;
        }
      }
    }
    if (best.step == kNever) {
      return items.size();
    }
    items[best.start] = table_.made_at(best.step);
    std::ranges::copy(items.subspan(partner + 1), &items[partner]);
    if (positions_ != nullptr) {
      std::copy(positions_ + partner + 1, positions_ + items.size(), positions_ + partner);
    }
    items = items.first(items.size() - 1);
  }
}

// The first step that would merge a run that starts at `start`.
CTOK_ALWAYS_INLINE uint32_t VertexMerger::due_from(std::span<const Item> items, uint32_t start) const {
  uint32_t at = links_[start].next;
  if (at == items.size()) {
    return kNever;
  }
  uint32_t node = table_.pair(items[start].token, items[at].token);
  uint32_t born = std::max(items[start].born, items[at].born);
  uint32_t step = due_at(node, born, start);
  for (size_t length = 3; length <= merge_size_ && node != kNone; ++length) {
    at = links_[at].next;
    if (at == items.size()) {
      break;
    }
    node = table_.extend(node, items[at].token);
    born = std::max(born, items[at].born);
    step = std::min(step, due_at(node, born, start));
  }
  return step;
}

template <class Queue>
size_t VertexMerger::merge_sequence(uint32_t end, std::span<Item> items, Queue queue) {
  const auto size = static_cast<uint32_t>(items.size());
  links_.resize(size + 1);
  for (uint32_t at = 0; at <= size; ++at) {
    links_[at] = {at - 1, at + 1};
  }
  for (uint32_t at = 0; at < size; ++at) {
    queue.set(at, due_from(items, at));
  }
  for (Due due = queue.first(); due.step < end; due = queue.first()) {
    uint32_t after = links_[due.start].next;
    for (uint32_t gone = 1; gone < table_.length_at(due.step); ++gone) {
      queue.set(after, kNever);
      after = links_[after].next;
    }
    items[due.start] = table_.made_at(due.step);
    links_[due.start].next = after;
    links_[after].previous = due.start;
    uint32_t at = due.start;
    for (size_t back = 0; back < merge_size_ && at != kNone; ++back, at = links_[at].previous) {
      queue.set(at, due_from(items, at));
    }
  }
  size_t left = 0;
  for (uint32_t at = 0; at < size; at = links_[at].next) {
    items[left++] = items[at];
  }
  return left;
}

}  // namespace ctok
