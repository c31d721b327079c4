#pragma once

#include <deque>

#include "binding/python.hpp"
#include "text/documents.hpp"

namespace ctok {

// Reads a reader's batches for the workers, and keeps each alive until they are done with it.
// reading/batches.py says what a batch may be.
class BatchFeed {
 public:
  explicit BatchFeed(nb::iterator batches) : batches_(std::move(batches)) {}

  // Runs work(read, interrupts) without the GIL. The reader's error comes after all that was read before it is done.
  template <class Work>
  void run(Work work) {
    const ReadTexts read = [this](std::vector<Text>& texts, size_t length, size_t jobs_done) {
      const GilHeld gil;
      for (; jobs_dropped_ < jobs_done; ++jobs_dropped_) {
        held_.pop_front();
      }
      return read_job(texts, length);
    };
    without_gil([&](Interrupts& interrupts) { work(read, interrupts); });
    if (error_) {
      std::rethrow_exception(error_);
    }
  }

 private:
  static constexpr size_t kCostOfAText = 16;  // So that endless empty documents end a job too.

  size_t read_job(std::vector<Text>& texts, size_t length) {
    nb::list& held = held_.emplace_back();
    size_t size = 0;
    while (size < length && !has_ended_) {
      const auto batch = nb::steal(into_python([&] { return PyIter_Next(batches_.ptr()); }));
      if (!batch.is_valid()) {
        end();
        break;
      }
      const size_t before = texts.size();
      held.append(add_texts(batch, texts));
      size += total_length(std::span(texts).subspan(before)) + (kCostOfAText * (texts.size() - before));
    }
    return size;
  }

  void end() {
    has_ended_ = true;
    if (PyErr_Occurred() == nullptr) {
      return;
    }
    if (PyErr_ExceptionMatches(PyExc_Exception) == 0) {  // Ctrl-C waits for nothing.
      throw nb::python_error();
    }
    error_ = std::make_exception_ptr(nb::python_error());
  }

  // Returns what owns the texts.
  static nb::object add_texts(const nb::object& batch, std::vector<Text>& texts) {
    if (PyBytes_Check(batch.ptr())) {
      const std::string_view lines = view_of(batch);
      texts.push_back({lines.data(), lines.size(), Text::Width::kLines});
      return batch;
    }
    if (nb::isinstance<Documents>(batch)) {
      const auto& documents = nb::cast<const Documents&>(batch);
      for (size_t index = 0; index < documents.size(); ++index) {
        texts.push_back({documents[index].data(), documents[index].size(), Text::Width::kPadded});
      }
      return batch;
    }
    nb::tuple strings(batch);
    for (const nb::handle string : strings) {
      texts.push_back(text_of(string, kItemOfTexts));
    }
    return strings;
  }

  nb::iterator batches_;
  std::deque<nb::list> held_;  // For each job.
  size_t jobs_dropped_ = 0;
  bool has_ended_ = false;
  std::exception_ptr error_;
};

}  // namespace ctok
