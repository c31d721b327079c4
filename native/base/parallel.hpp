#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/interrupts.hpp"
#include "base/thread_storage.hpp"

namespace ctok {

// Runs work(worker, job, result, interrupts) for every job on up to `threads` threads, the caller's among
// them, and gather(result) on each result in job order, one at a time. So the outcome, and which error
// is thrown, cannot depend on the threads. Results are reused, and `work` must reset them.
// No thread outlives the call, which keeps fork safe.
template <class Result, class Work, class Gather>
class OrderedJobs {
 public:
  OrderedJobs(size_t jobs, Work work, Gather gather) : work_(work), gather_(gather), finished_(jobs) {}

  void run(size_t threads, Interrupts& interrupts) {
    std::vector<std::thread> helpers;
    helpers.reserve(threads);
    outranked_.reserve(threads + 1);  // Recording an error must need no memory.
    try {
      for (size_t worker = 1; worker < std::min(threads, finished_.size()); ++worker) {
        helpers.emplace_back([this, worker] { help(worker); });
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work.
    }
    Interrupts own([&] { check_caller(interrupts); });
    take_jobs(0, own);
    wait_for(helpers.size(), interrupts);
    for (std::thread& helper : helpers) {
      helper.join();
    }
    if (error_) {
      std::rethrow_exception(error_);
    }
  }

 private:
  struct Stopped : std::exception {};

  void help(size_t worker) {
    Interrupts interrupts([this] {
      if (interrupted_) {
        throw Stopped{};
      }
    });
    if (has_room_for_thread_storage()) {
      prepare_to_throw();
      take_jobs(worker, interrupts);
    }
    const std::scoped_lock lock(mutex_);
    ++helpers_done_;
    helper_done_.notify_one();
  }

  void check_caller(Interrupts& interrupts) {
    try {
      interrupts.check_if_due();
    } catch (...) {
      fail(0);
      interrupted_ = true;
      throw;
    }
  }

  void wait_for(size_t helpers, Interrupts& interrupts) {
    std::unique_lock lock(mutex_);
    while (!helper_done_.wait_for(lock, Interrupts::kPeriod, [&] { return helpers_done_ == helpers; })) {
      lock.unlock();
      try {
        check_caller(interrupts);
      } catch (...) {  // NOLINT(bugprone-empty-catch): check_caller has recorded it.
      }
      lock.lock();
    }
  }

  void take_jobs(size_t worker, Interrupts& interrupts) {
    for (size_t job = next_job_++; job < finished_.size(); job = next_job_++) {
      try {
        std::unique_ptr<Result> result = spare_result();
        work_(worker, job, *result, interrupts);
        hand_in(job, std::move(result));
      } catch (...) {
        fail(job);
      }
    }
  }

  std::unique_ptr<Result> spare_result() {
    const std::scoped_lock lock(mutex_);
    if (spare_.empty()) {
      return std::make_unique<Result>();
    }
    auto result = std::move(spare_.back());
    spare_.pop_back();
    return result;
  }

  // Whoever finds the next result in order gathers it; the others go on working.
  void hand_in(size_t job, std::unique_ptr<Result> result) {
    std::unique_lock lock(mutex_);
    finished_[job] = std::move(result);
    while (gathered_ < finished_.size() && finished_[gathered_]) {
      auto next = std::move(finished_[gathered_]);
      lock.unlock();
      gather_(*next);
      lock.lock();
      spare_.push_back(std::move(next));
      ++gathered_;
    }
  }

  void fail(size_t job) {
    next_job_ = finished_.size();
    std::exception_ptr error = std::current_exception();  // Microsoft's library copies it here, which may take the GIL.
    const std::scoped_lock lock(mutex_);
    if (!error_ || job < failed_job_) {
      // Kept, not dropped: destroying a Python error takes the GIL, which must not happen under this lock.
      outranked_.push_back(std::exchange(error_, std::move(error)));
      failed_job_ = job;
    }
  }

  Work work_;
  Gather gather_;
  std::atomic<size_t> next_job_ = 0;
  std::atomic<bool> interrupted_ = false;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable helper_done_;
  size_t helpers_done_ = 0;
  std::vector<std::unique_ptr<Result>> finished_;
  std::vector<std::unique_ptr<Result>> spare_;
  size_t gathered_ = 0;
  std::exception_ptr error_;
  std::vector<std::exception_ptr> outranked_;
  size_t failed_job_ = 0;
};

template <class Result, class Work, class Gather>
void run_in_order(size_t jobs, size_t threads, Interrupts& interrupts, Work work, Gather gather) {
  OrderedJobs<Result, Work, Gather>(jobs, work, gather).run(threads, interrupts);
}

}  // namespace ctok
