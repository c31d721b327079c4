#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <iterator>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/interrupts.hpp"
#include "base/thread_storage.hpp"

namespace ctok {

// Like OrderedJobs, for jobs that are read while earlier ones run.
//
// Only the caller's thread runs next_input(), which gives null at the end. An input may be a stream of jobs, such as a
// compressed file. The worker that takes it reads one job, and puts the rest back in the very next place. So while it
// works on that job, another worker reads on, and those that find every stream busy go on to a later input.
//
// The caller gathers and works too. A helper gathers only when it has no job to take, so results still come while the
// caller waits for input.
template <class Input, class Result, class NextInput, class Work, class Gather>
class StreamedJobs {
 public:
  StreamedJobs(size_t threads, const NextInput& next_input, Work work, Gather gather)
      : threads_(threads), next_input_(next_input), work_(work), gather_(gather) {}

  void run(Interrupts& interrupts) {
    std::exception_ptr error;
    try {
      lead(interrupts);
    } catch (...) {
      error = std::current_exception();
    }
    {
      const std::scoped_lock lock(mutex_);
      stopped_ = true;
    }
    job_ready_.notify_all();
    for (std::thread& helper : helpers_) {
      helper.join();
    }
    if (error || first_error_) {
      std::rethrow_exception(error ? error : first_error_);
    }
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  static constexpr size_t kQueuedPerHelper = 8;  // Enough for while the caller waits for a disk, or for memory.
  static constexpr size_t kJobsPerThread = 16;
  static constexpr size_t kSizePerThread = size_t{8} << 20;

  struct Stopped : std::exception {};

  // Destroying an input or an error may take the GIL, which must never happen under the lock.
  struct Job {
    std::unique_ptr<Input> input;
    size_t size = 0;
    std::unique_ptr<Result> result;  // It stays null for the end of a stream.
    std::exception_ptr error;
    bool is_taken = false;
    bool is_finished = false;
  };
  using Jobs = std::list<Job>;

  void lead(Interrupts& interrupts) {
    // Unlike a job's own error, an interrupt does not wait for its turn.
    std::exception_ptr interrupt;
    Interrupts own([&] {
      try {
        interrupts.check_if_due();
      } catch (...) {
        interrupt = std::current_exception();
        throw;
      }
    });
    bool has_more = true;
    while (!stopped_) {
      own.check_if_due();
      Lock lock(mutex_);
      if (can_gather()) {
        gather_first(lock);
      } else if (has_more && wants_an_input()) {
        has_more = queue_input(lock);
      } else if (const auto job = job_to_take(); job != jobs_.end()) {
        take(job, 0, own, lock);
      } else if (jobs_.empty()) {
        return;
      } else {
        progressed_.wait_for(lock, Interrupts::kPeriod);
      }
      if (interrupt) {
        std::rethrow_exception(interrupt);
      }
    }
  }

  void help(size_t worker) {
    Interrupts interrupts([this] {
      if (stopped_) {
        throw Stopped{};
      }
    });
    if (!has_room_for_thread_storage()) {
      return;
    }
    prepare_to_throw();
    Lock lock(mutex_);
    while (!stopped_) {
      if (const auto job = job_to_take(); job != jobs_.end()) {
        take(job, worker, interrupts, lock);
      } else if (can_gather()) {
        gather_first(lock);
      } else {
        ++idle_;
        job_ready_.wait(lock);
        --idle_;
      }
    }
  }

  bool can_gather() const { return !is_gathering_ && !stopped_ && !jobs_.empty() && jobs_.front().is_finished; }

  // Whether another job may follow so many, of this size in all. This is what bounds the memory.
  bool has_room_after(size_t jobs, size_t size) const {
    return jobs < threads_ || (jobs < kJobsPerThread * threads_ && size < kSizePerThread * threads_);
  }

  bool wants_an_input() const {
    return queued_ <= kQueuedPerHelper * helpers_.size() && has_room_after(jobs_.size(), size_held_);
  }

  // Only what lies before a job counts against it, so later inputs never hold up the one that is being gathered.
  Jobs::iterator job_to_take() {
    size_t jobs = 0;
    size_t size = 0;
    for (auto job = jobs_.begin(); job != jobs_.end() && has_room_after(jobs, size); ++job) {
      if (!job->is_taken) {
        return job;
      }
      ++jobs;
      size += job->size;
    }
    return jobs_.end();
  }

  bool queue_input(Lock& lock) {
    lock.unlock();
    Jobs added(1);
    added.front().input = next_input_();
    if (!added.front().input) {
      return false;
    }
    added.front().size = added.front().input->size();
    lock.lock();
    size_held_ += added.front().size;
    queue(added, jobs_.end(), 0, lock);
    return true;
  }

  // Ends with the lock given up.
  void queue(Jobs& added, Jobs::iterator before, size_t worker, Lock& lock) {
    jobs_.splice(before, added);
    ++queued_;
    const bool needs_a_helper = worker == 0 && queued_ > idle_ && helpers_.size() + 1 < threads_;
    lock.unlock();
    job_ready_.notify_one();
    if (worker != 0) {
      progressed_.notify_one();
    }
    if (needs_a_helper) {
      try {
        helpers_.emplace_back([this, helper = helpers_.size() + 1] { help(helper); });
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work.
      }
    }
  }

  void take(Jobs::iterator job, size_t worker, Interrupts& interrupts, Lock& lock) {
    job->is_taken = true;
    --queued_;
    lock.unlock();
    try {
      if (!job->input->is_stream() || read_from_stream(job, worker, lock)) {
        job->result = spare_result(lock);
        work_(worker, *job->input, *job->result, interrupts);
      }
    } catch (...) {
      job->error = std::current_exception();
    }
    job->input.reset();
    lock.lock();
    job->is_finished = true;
    progressed_.notify_one();
  }

  // Returns false at the stream's end.
  bool read_from_stream(Jobs::iterator job, size_t worker, Lock& lock) {
    Jobs rest(1);
    rest.front().input = std::move(job->input);
    job->input = rest.front().input->read_job();
    if (!job->input) {
      return false;
    }
    lock.lock();
    job->size = job->input->size();
    size_held_ += job->size;
    queue(rest, std::next(job), worker, lock);
    return true;
  }

  std::unique_ptr<Result> spare_result(Lock& lock) {
    std::unique_ptr<Result> result;
    lock.lock();
    if (!spare_.empty()) {
      result = std::move(spare_.back());
      spare_.pop_back();
    }
    lock.unlock();
    return result ? std::move(result) : std::make_unique<Result>();
  }

  void gather_first(Lock& lock) {
    Job& job = jobs_.front();
    is_gathering_ = true;
    lock.unlock();
    std::exception_ptr error;
    try {
      if (job.error) {
        std::rethrow_exception(job.error);
      }
      if (job.result) {
        gather_(*job.result);
      }
      lock.lock();
      if (job.result) {
        spare_.push_back(std::move(job.result));
      }
      size_held_ -= job.size;
      jobs_.pop_front();
      is_gathering_ = false;
    } catch (...) {
      error = std::current_exception();  // Microsoft's library copies it, and destroys the original as this block ends.
    }
    if (error) {
      if (!lock.owns_lock()) {
        lock.lock();
      }
      first_error_ = std::move(error);
      stopped_ = true;
    }
    progressed_.notify_one();
    if (queued_ > 0) {
      job_ready_.notify_one();  // One of them may have room now.
    }
  }

  size_t threads_;
  const NextInput& next_input_;
  Work work_;
  Gather gather_;
  std::vector<std::thread> helpers_;  // Only the caller's thread touches it.
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable job_ready_;
  std::condition_variable progressed_;
  Jobs jobs_;          // In order, and not yet gathered.
  size_t queued_ = 0;  // How many of those no thread has taken.
  size_t size_held_ = 0;
  size_t idle_ = 0;
  bool is_gathering_ = false;
  std::vector<std::unique_ptr<Result>> spare_;
  std::exception_ptr first_error_;
};

template <class Input, class Result, class NextInput, class Work, class Gather>
void run_streamed(size_t threads, Interrupts& interrupts, const NextInput& next_input, Work work, Gather gather) {
  StreamedJobs<Input, Result, NextInput, Work, Gather>(threads, next_input, work, gather).run(interrupts);
}

}  // namespace ctok
