#pragma once

// A reader's jobs as inputs for the workers. base/batches.py says what a job and a batch may be.

#include "binding/python.hpp"
#include "text/documents.hpp"

namespace ctok {

class JobFeed {
 public:
  explicit JobFeed(nb::iterator jobs) : jobs_(std::move(jobs)) {}

  // Runs work(next_input, interrupts) without the GIL. The reader's error comes after all that was read before it.
  template <class Work>
  void run(Work work) {
    const NextInput next_input = [this] {
      const GilHeld gil;
      return input_or_end();
    };
    prepare_to_throw();
    Interrupts interrupts([this] {
      const GilHeld gil;
      if (interrupt_) {
        std::rethrow_exception(interrupt_);
      }
      if (PyErr_CheckSignals() != 0) {
        throw nb::python_error();
      }
    });
    {
      const GilReleased released;
      work(next_input, interrupts);
    }
    if (error_) {
      std::rethrow_exception(error_);
    }
  }

 private:
  // A list of blocks, or an iterator of such lists. Any thread may use it, with or without the GIL.
  class Input : public TextInput {
   public:
    Input(JobFeed& feed, nb::object object)
        : feed_(feed), is_stream_(!nb::isinstance<nb::list>(object)), object_(std::move(object)) {
      if (!is_stream_) {
        for (const nb::handle block : object_) {
          size_ += nb::cast<size_t>(block[0]);
        }
      }
    }
    Input(const Input&) = delete;
    Input& operator=(const Input&) = delete;

    ~Input() override {
      try {
        const GilHeld gil;
        into_python([this] {  // Closing a stream's file may give up the GIL.
          Py_XDECREF(object_.release().ptr());
          Py_XDECREF(owners_.release().ptr());
        });
      } catch (const std::exception&) {  // Python is exiting, so nothing needs freeing.
        (void)object_.release();
        (void)owners_.release();
      }
    }

    bool is_stream() const override { return is_stream_; }
    size_t size() const override { return size_; }

    std::unique_ptr<TextInput> read_job() override {
      keep_thread_state();
      const GilHeld gil;
      return feed_.next_of(object_);
    }

    std::span<const Text> texts() override {
      keep_thread_state();
      const GilHeld gil;
      for (const nb::handle block : object_) {
        const nb::object parse = block[1];
        const auto batch = nb::steal(into_python([&] { return PyObject_CallNoArgs(parse.ptr()); }));
        if (!batch.is_valid()) {
          feed_.throw_error();
        }
        owners_.append(add_texts(batch));
      }
      return texts_;
    }

   private:
    // Returns what owns the texts.
    nb::object add_texts(const nb::object& batch) {
      if (PyBytes_Check(batch.ptr())) {
        const std::string_view lines = view_of(batch);
        texts_.push_back({lines.data(), lines.size(), Text::Width::kLines});
      } else if (nb::isinstance<nb::tuple>(batch)) {
        const std::string_view passage = view_of(batch[0]);
        const bool is_first = nb::cast<bool>(batch[1]);
        const bool is_last = nb::cast<bool>(batch[2]);
        texts_.push_back({passage.data(), passage.size(), Text::Width::kUtf8, is_first, is_last});
      } else if (nb::isinstance<Documents>(batch)) {
        const auto& documents = nb::cast<const Documents&>(batch);
        for (size_t index = 0; index < documents.size(); ++index) {
          texts_.push_back({documents[index].data(), documents[index].size(), Text::Width::kPadded});
        }
      } else {
        nb::tuple strings(batch);
        for (const nb::handle string : strings) {
          texts_.push_back(text_of(string, kItemOfTexts));
        }
        return strings;
      }
      return batch;
    }

    JobFeed& feed_;
    bool is_stream_;
    nb::object object_;
    nb::list owners_;
    size_t size_ = 0;
    std::vector<Text> texts_;
  };

  std::unique_ptr<TextInput> next_of(nb::handle iterator) {
    auto item = nb::steal(into_python([&] { return PyIter_Next(iterator.ptr()); }));
    if (PyErr_Occurred() != nullptr) {
      throw_error();
    }
    return item.is_valid() ? std::make_unique<Input>(*this, std::move(item)) : nullptr;
  }

  std::unique_ptr<TextInput> input_or_end() {
    try {
      return next_of(jobs_);
    } catch (const nb::python_error&) {
      if (interrupt_) {
        throw;
      }
      error_ = std::current_exception();
      return nullptr;
    }
  }

  // Ctrl-C may strike while the caller runs a late job. It must not wait for that job's turn.
  [[noreturn]] void throw_error() {
    if (PyErr_ExceptionMatches(PyExc_Exception) != 0) {
      throw nb::python_error();
    }
    interrupt_ = std::make_exception_ptr(nb::python_error());
    std::rethrow_exception(interrupt_);
  }

  nb::iterator jobs_;
  std::exception_ptr error_;
  std::exception_ptr interrupt_;  // The GIL guards it.
};

}  // namespace ctok
