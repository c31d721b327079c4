#include "encode/batch_encoding.hpp"

#include <charconv>

#include "base/parallel.hpp"
#include "base/streamed_jobs.hpp"

namespace ctok {
namespace {

void append(EncodedBatch& batch, const EncodedBatch& more) {
  for (const int64_t end : std::span(more.bounds).subspan(1)) {
    batch.bounds.push_back(static_cast<int64_t>(batch.ids.size()) + end);
  }
  batch.ids.append(more.ids);
}

void write_lines(const EncodedBatch& batch, Buffer<char>& lines) {
  constexpr size_t kMostPerId = 8;  // Seven digits and a space.
  static_assert(kMaxVocabulary <= 10'000'000);
  lines.clear();
  char* out = lines.room_for((kMostPerId * batch.ids.size()) + batch.bounds.size());
  bool is_midway = batch.begins_midway;
  for (size_t document = 0; document < batch.bounds.size(); ++document) {
    const bool ends = document + 1 < batch.bounds.size();
    const TokenId* const end = ends ? batch.ids.data() + batch.bounds[document + 1] : batch.ids.end();
    for (const TokenId id : std::span(batch.ids.data() + batch.bounds[document], end)) {
      *out = ' ';
      out += static_cast<int>(std::exchange(is_midway, true));
      out = std::to_chars(out, out + kMostPerId, id).ptr;
    }
    if (ends) {
      *out++ = '\n';
      is_midway = false;
    }
  }
  lines.commit(out);
}

}  // namespace

void BatchEncoding::encode_job(size_t worker, std::span<const Text> texts, EncodedBatch& batch,
                               Interrupts& interrupts) const {
  // An encoder that an exception goes through must not be used again, so it is put back only at the end.
  std::unique_ptr<Encoder> encoder = encoders[worker] ? std::move(encoders[worker]) : std::make_unique<Encoder>(model);
  batch.ids.clear();
  batch.bounds.assign(1, 0);
  batch.begins_midway = !texts.empty() && !texts.front().is_first;
  for (const Text& text : texts) {
    for_each_document(text, encoder->utf8_scratch(), [&](std::string_view document) {
      if (text.is_first) {
        batch.ids.append(before_each);
      }
      encoder->encode_utf8(document, text.is_first, stages, batch.ids, interrupts);
      if (text.is_last) {
        batch.ids.append(after_each);
        batch.bounds.push_back(static_cast<int64_t>(batch.ids.size()));
      }
    });
  }
  encoders[worker] = std::move(encoder);
}

EncodedBatch BatchEncoding::to_batch(std::span<const Text> texts, Interrupts& interrupts) const {
  const std::vector<size_t> jobs = job_bounds(texts, encoding_job_length(total_length(texts)));
  EncodedBatch batch;
  const auto work = [&](size_t worker, size_t job, EncodedBatch& share, Interrupts& own_interrupts) {
    encode_job(worker, texts.subspan(jobs[job], jobs[job + 1] - jobs[job]), share, own_interrupts);
  };
  run_in_order<EncodedBatch>(jobs.size() - 1, encoders.size(), interrupts, work,
                             [&batch](const EncodedBatch& share) { append(batch, share); });
  return batch;
}

template <class Gather>
void BatchEncoding::stream(const NextInput& next_input, Gather gather, Interrupts& interrupts) const {
  const auto work = [this](size_t worker, TextInput& input, EncodedBatch& share, Interrupts& own_interrupts) {
    encode_job(worker, input.texts(), share, own_interrupts);
  };
  run_streamed<TextInput, EncodedBatch>(encoders.size(), interrupts, next_input, work, gather);
}

EncodedBatch BatchEncoding::to_batch(const NextInput& next_input, Interrupts& interrupts) const {
  EncodedBatch batch;
  stream(next_input, [&batch](const EncodedBatch& share) { append(batch, share); }, interrupts);
  return batch;
}

void BatchEncoding::to_batches(const NextInput& next_input, const std::function<void(EncodedBatch)>& take,
                               Interrupts& interrupts) const {
  stream(next_input, [&take](EncodedBatch& share) { take(std::exchange(share, {})); }, interrupts);
}

void BatchEncoding::to_lines(const NextInput& next_input, const std::function<void(std::string_view)>& take,
                             Interrupts& interrupts) const {
  struct Share {
    EncodedBatch batch;
    Buffer<char> lines;
  };
  const auto work = [this](size_t worker, TextInput& input, Share& share, Interrupts& own_interrupts) {
    encode_job(worker, input.texts(), share.batch, own_interrupts);
    write_lines(share.batch, share.lines);
  };
  run_streamed<TextInput, Share>(encoders.size(), interrupts, next_input, work,
                                 [&take](const Share& share) { take({share.lines.data(), share.lines.size()}); });
}

}  // namespace ctok
