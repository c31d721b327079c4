#pragma once

#include <span>

#include "base/buffer.hpp"
#include "base/interrupts.hpp"
#include "encode/dropout.hpp"
#include "encode/merge_table.hpp"
#include "text/units.hpp"

namespace ctok {

// Replays a model on one vertex whose children are done.
//
// Children do not depend on their parent, and an occurrence's step depends only on when its leaves were
// born. So taking the occurrence that is due first, the leftmost on a tie, again and again, is replay.
class VertexMerger {
 public:
  VertexMerger(const MergeTable& table, size_t merge_size) : table_(table), merge_size_(merge_size) {}

  // Merges in place and returns how many items are left. More than one are marked kNever.
  size_t merge(Shape shape, std::span<Item> items, Interrupts& interrupts);

  // Likewise for a sequence, but only the steps before `end`, and without marking.
  size_t merge_before(uint32_t end, std::span<Item> items, Interrupts& interrupts);

  // `positions` says where each item of the next call starts. A group's are changed.
  void use_dropout(const Dropout* dropout, uint32_t* positions) {
    dropout_ = dropout;
    positions_ = positions;
  }

  size_t bytes_held() const { return links_.bytes_held() + dues_.bytes_held() + heap_.bytes_held(); }

 private:
  struct Links {
    uint32_t previous;
    uint32_t next;
  };
  template <size_t kCapacity>
  class ScanQueue;
  class HeapQueue;

  uint32_t due_at(uint32_t node, uint32_t born, size_t start) const;
  size_t merge_tree(std::span<Item> items) const;
  size_t merge_group(std::span<Item> items) const;
  template <class Queue>
  size_t merge_sequence(uint32_t end, std::span<Item> items, Queue queue);
  uint32_t due_from(std::span<const Item> items, uint32_t start) const;

  const MergeTable& table_;
  size_t merge_size_;
  const Dropout* dropout_ = nullptr;
  uint32_t* positions_ = nullptr;
  Buffer<Links> links_;
  Buffer<uint32_t> dues_;
  Buffer<uint64_t> heap_;
};

}  // namespace ctok
