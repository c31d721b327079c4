#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <thread>
#include <utility>
#include <vector>

#include "base/interrupts.hpp"
#include "base/thread_storage.hpp"

namespace ctok {

// Threads for work that forks and joins thousands of times a second, where starting or waking one would cost more than
// it gains. So a helper looks for work for a while before it sleeps. The caller takes parts too, and waits only for
// those that a helper has begun, so a busy machine costs it little.
class Team {
 public:
  // Helpers start when they are first needed, and end with the shift. So none outlives a call, which keeps fork safe.
  class Shift {
   public:
    explicit Shift(Team& team) : team_(team) {}
    Shift(const Shift&) = delete;
    Shift& operator=(const Shift&) = delete;
    ~Shift() { team_.dismiss(); }

   private:
    Team& team_;
  };

  explicit Team(size_t threads) : errors_(std::max<size_t>(threads, 1)) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() { dismiss(); }

  size_t size() const { return errors_.size(); }

  // Runs work(part, interrupts) for each of up to size() parts. After an exception, the team must not be used.
  template <class Work>
  void run(size_t parts, Interrupts& interrupts, Work work) {
    if (parts == 1) {
      work(0, interrupts);
    } else {
      fork_and_join(parts, interrupts, std::ref(work));
    }
  }

 private:
  using Job = std::function<void(size_t, Interrupts&)>;
  struct Stopped : std::exception {};

  static constexpr int kDismissed = -1;
  static constexpr int kLooksBeforeSleep = 2000;  // About a millisecond.

  void fork_and_join(size_t parts, Interrupts& interrupts, const Job& job) {
    try {
      while (helpers_.size() + 1 < parts) {
        helpers_.emplace_back([this, helper = helpers_.size() + 1] { help(helper); });
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work.
    }
    job_ = &job;
    unfinished_ = static_cast<int>(parts);
    unclaimed_ = static_cast<int>(parts) - 1;
    unclaimed_.notify_all();
    do_part(0, 0, interrupts);
    while (unfinished_ > 0) {
      if (!take_a_part(0, interrupts)) {
        std::this_thread::yield();
      }
    }
    for (std::exception_ptr& error : errors_) {
      if (error) {
        std::rethrow_exception(std::exchange(error, nullptr));
      }
    }
  }

  void help(size_t helper) {
    if (!has_room_for_thread_storage()) {
      return;
    }
    prepare_to_throw();
    Interrupts interrupts([this] {
      if (has_failed_) {
        throw Stopped{};
      }
    });
    for (int looks = 0; unclaimed_ != kDismissed; ++looks) {
      if (take_a_part(helper, interrupts)) {
        looks = 0;
      } else if (looks < kLooksBeforeSleep) {
        std::this_thread::yield();
      } else {
        unclaimed_.wait(0);
        looks = 0;
      }
    }
  }

  bool take_a_part(size_t worker, Interrupts& interrupts) {
    int part = unclaimed_;
    if (part <= 0 || !unclaimed_.compare_exchange_strong(part, part - 1)) {
      return false;
    }
    do_part(worker, static_cast<size_t>(part), interrupts);
    return true;
  }

  void do_part(size_t worker, size_t part, Interrupts& interrupts) {
    try {
      if (!has_failed_) {
        (*job_)(part, interrupts);
      }
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): another thread has the reason.
    } catch (...) {
      errors_[worker] = std::current_exception();
      has_failed_ = true;
    }
    --unfinished_;
  }

  void dismiss() {
    unclaimed_ = kDismissed;
    unclaimed_.notify_all();
    for (std::thread& helper : helpers_) {
      helper.join();
    }
    helpers_.clear();
    unclaimed_ = 0;
  }

  std::vector<std::exception_ptr> errors_;  // One for each thread, the caller's first.
  std::vector<std::thread> helpers_;
  const Job* job_ = nullptr;
  std::atomic<bool> has_failed_ = false;
  std::atomic<int> unclaimed_ = 0;  // The parts from 1 to this.
  std::atomic<int> unfinished_ = 0;
};

}  // namespace ctok
