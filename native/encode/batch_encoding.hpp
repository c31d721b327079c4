#pragma once

// Encoding many documents on many threads. Each function runs on as many as it is given places for encoders, and fills
// a place when its thread first needs it.

#include <algorithm>
#include <functional>
#include <memory>
#include <span>

#include "encode/encoder.hpp"

namespace ctok {

// A batch of middling size gets shorter jobs, so that its threads end together. A small one is not worth a thread.
inline size_t encoding_job_length(size_t total_length) {
  constexpr size_t kLongest = size_t{1} << 16;
  return total_length < kLongest ? kLongest : std::clamp(total_length / 32, kLongest / 8, kLongest);
}

// Document i is ids[bounds[i], bounds[i + 1]). Ids after the last bound are of a document that the next batch goes on
// with.
struct EncodedBatch {
  Buffer<TokenId> ids;
  Buffer<int64_t> bounds{1, 0};
  bool begins_midway = false;
};

struct BatchEncoding {
  EncodedBatch to_batch(std::span<const Text> texts, Interrupts& interrupts) const;
  EncodedBatch to_batch(const NextInput& next_input, Interrupts& interrupts) const;

  // These hand on each job's documents in order, from any thread, as soon as they are done.
  void to_batches(const NextInput& next_input, const std::function<void(EncodedBatch)>& take,
                  Interrupts& interrupts) const;
  // A document is a line of decimal ids between spaces.
  void to_lines(const NextInput& next_input, const std::function<void(std::string_view)>& take,
                Interrupts& interrupts) const;

  template <class Gather>
  void stream(const NextInput& next_input, Gather gather, Interrupts& interrupts) const;
  void encode_job(size_t worker, std::span<const Text> texts, EncodedBatch& batch, Interrupts& interrupts) const;

  const EncodingModel& model;
  std::span<std::unique_ptr<Encoder>> encoders;
  const Stages& stages;
  std::span<const TokenId> before_each;  // Put around each document.
  std::span<const TokenId> after_each;
};

}  // namespace ctok
