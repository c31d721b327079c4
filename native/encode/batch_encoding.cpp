#include "encode/batch_encoding.hpp"

#include <charconv>

#include "base/parallel.hpp"
#include "base/streamed_jobs.hpp"

namespace ctok {
namespace {

using Texts = std::vector<Text>;

// A job is one batch, however short, so that a pipe is answered line by line.
auto batch_by_batch(const ReadTexts& read) {
  return [&read](Texts& texts, size_t jobs_done) { return read(texts, 1, jobs_done); };
}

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
  for (size_t document = 0; document + 1 < batch.bounds.size(); ++document) {
    const std::span ids(batch.ids.data() + batch.bounds[document], batch.ids.data() + batch.bounds[document + 1]);
    for (const TokenId id : ids) {
      out = std::to_chars(out, out + kMostPerId, id).ptr;
      *out++ = ' ';
    }
    out -= static_cast<int>(!ids.empty());
    *out++ = '\n';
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
  for (const Text& text : texts) {
    for_each_document(text, encoder->utf8_scratch(), [&](std::string_view document) {
      batch.ids.append(before_each);
      encoder->encode_utf8(document, stages, batch.ids, interrupts);
      batch.ids.append(after_each);
      batch.bounds.push_back(static_cast<int64_t>(batch.ids.size()));
    });
  }
  encoders[worker] = std::move(encoder);
}

EncodedBatch BatchEncoding::to_batch(std::span<const Text> texts, Interrupts& interrupts) const {
  const std::vector<size_t> jobs = job_bounds(texts, kEncodingJobLength);
  EncodedBatch batch;
  const auto work = [&](size_t worker, size_t job, EncodedBatch& share, Interrupts& own_interrupts) {
    encode_job(worker, texts.subspan(jobs[job], jobs[job + 1] - jobs[job]), share, own_interrupts);
  };
  run_in_order<EncodedBatch>(jobs.size() - 1, encoders.size(), interrupts, work,
                             [&batch](const EncodedBatch& share) { append(batch, share); });
  return batch;
}

EncodedBatch BatchEncoding::to_batch(const ReadTexts& read, Interrupts& interrupts) const {
  EncodedBatch batch;
  run_streamed<Texts, EncodedBatch>(encoders.size(), interrupts, batch_by_batch(read),
                                    std::bind_front(&BatchEncoding::encode_job, this),
                                    [&batch](const EncodedBatch& share) { append(batch, share); });
  return batch;
}

void BatchEncoding::to_batches(const ReadTexts& read, const std::function<void(EncodedBatch)>& take,
                               Interrupts& interrupts) const {
  run_streamed<Texts, EncodedBatch>(encoders.size(), interrupts, batch_by_batch(read),
                                    std::bind_front(&BatchEncoding::encode_job, this),
                                    [&take](EncodedBatch& share) { take(std::exchange(share, {})); });
}

void BatchEncoding::to_lines(const ReadTexts& read, const std::function<void(std::string_view)>& take,
                             Interrupts& interrupts) const {
  struct Share {
    EncodedBatch batch;
    Buffer<char> lines;
  };
  const auto work = [this](size_t worker, const Texts& texts, Share& share, Interrupts& own_interrupts) {
    encode_job(worker, texts, share.batch, own_interrupts);
    write_lines(share.batch, share.lines);
  };
  run_streamed<Texts, Share>(encoders.size(), interrupts, batch_by_batch(read), work,
                             [&take](const Share& share) { take({share.lines.data(), share.lines.size()}); });
}

}  // namespace ctok
