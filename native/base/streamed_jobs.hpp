#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/interrupts.hpp"
#include "base/thread_storage.hpp"

namespace ctok {

// Like OrderedJobs, for jobs that are read while earlier ones run.
//
// Only the caller's thread runs read(input, gathered), which is told how many jobs are done with, and returns the new
// job's size, or 0 at the end. It keeps a queue filled, and between reads it gathers and works too. A helper gathers
// only when it has no job to take, so results still come while the caller waits for input.
template <class Input, class Result, class Read, class Work, class Gather>
class StreamedJobs {
 public:
  StreamedJobs(size_t threads, Read read, Work work, Gather gather)
      : threads_(threads), read_(read), work_(work), gather_(gather) {}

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
    job_queued_.notify_all();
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

  struct Job {
    Input input;
    size_t size = 0;
    std::unique_ptr<Result> result;
    std::exception_ptr error;
    bool is_finished = false;
  };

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
      } else if (has_more && wants_a_job()) {
        has_more = read_job(lock);
      } else if (queued() > 0) {
        take_job(0, own, lock);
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
      if (queued() > 0) {
        take_job(worker, interrupts, lock);
      } else if (can_gather()) {
        gather_first(lock);
      } else {
        ++idle_;
        job_queued_.wait(lock);
        --idle_;
      }
    }
  }

  size_t queued() const { return jobs_.size() - taken_; }
  bool can_gather() const { return !is_gathering_ && !stopped_ && !jobs_.empty() && jobs_.front().is_finished; }

  bool wants_a_job() const {
    const bool has_room = jobs_.size() < kJobsPerThread * threads_ && size_held_ < kSizePerThread * threads_;
    return queued() <= kQueuedPerHelper * helpers_.size() && (has_room || jobs_.size() < threads_);
  }

  bool read_job(Lock& lock) {
    const size_t gathered = gathered_;
    lock.unlock();
    Job job;
    job.size = read_(job.input, gathered);
    if (job.size == 0) {
      return false;
    }
    lock.lock();
    size_held_ += job.size;
    jobs_.push_back(std::move(job));
    const bool needs_a_helper = queued() > idle_ && helpers_.size() + 1 < threads_;
    lock.unlock();
    job_queued_.notify_one();
    if (needs_a_helper) {
      try {
        helpers_.emplace_back([this, worker = helpers_.size() + 1] { help(worker); });
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work.
      }
    }
    return true;
  }

  void take_job(size_t worker, Interrupts& interrupts, Lock& lock) {
    Job& job = jobs_[taken_++];
    if (!spare_.empty()) {
      job.result = std::move(spare_.back());
      spare_.pop_back();
    }
    lock.unlock();
    try {
      if (!job.result) {
        job.result = std::make_unique<Result>();
      }
      work_(worker, job.input, *job.result, interrupts);
    } catch (...) {
      job.error = std::current_exception();
    }
    lock.lock();
    job.is_finished = true;
    progressed_.notify_one();
  }

  // A job that failed stays in jobs_: destroying a Python error takes the GIL, which must not happen under the lock.
  void gather_first(Lock& lock) {
    Job& job = jobs_.front();
    is_gathering_ = true;
    lock.unlock();
    try {
      if (job.error) {
        std::rethrow_exception(job.error);
      }
      gather_(*job.result);
      lock.lock();
      spare_.push_back(std::move(job.result));
      size_held_ -= job.size;
      jobs_.pop_front();
      --taken_;
      ++gathered_;
      is_gathering_ = false;
    } catch (...) {
      if (!lock.owns_lock()) {
        lock.lock();
      }
      first_error_ = std::current_exception();
      stopped_ = true;
    }
    progressed_.notify_one();
  }

  size_t threads_;
  Read read_;
  Work work_;
  Gather gather_;
  std::vector<std::thread> helpers_;  // Only the caller's thread touches it.
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable job_queued_;
  std::condition_variable progressed_;
  std::deque<Job> jobs_;  // Read, and not yet gathered.
  size_t taken_ = 0;      // How many of those a thread has begun.
  size_t size_held_ = 0;
  size_t gathered_ = 0;
  size_t idle_ = 0;
  bool is_gathering_ = false;
  std::vector<std::unique_ptr<Result>> spare_;
  std::exception_ptr first_error_;
};

template <class Input, class Result, class Read, class Work, class Gather>
void run_streamed(size_t threads, Interrupts& interrupts, Read read, Work work, Gather gather) {
  StreamedJobs<Input, Result, Read, Work, Gather>(threads, read, work, gather).run(interrupts);
}

}  // namespace ctok
