#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <utility>

#include "base/compiler.hpp"

namespace ctok {

// Lets a long loop be interrupted. The loop polls with the work that it has done, and about every kPeriod
// that runs a check, which throws to stop it. Each thread has its own.
class Interrupts {
 public:
  static constexpr std::chrono::milliseconds kPeriod{50};

  explicit Interrupts(std::function<void()> check) : check_(std::move(check)) {}

  void poll(size_t work = 1) {
    work_ += work;
    if (work_ >= kWorkPerClockRead) [[unlikely]] {
      check_if_due();
    }
  }

  CTOK_NOINLINE void check_if_due() {
    work_ = 0;
    const auto now = std::chrono::steady_clock::now();
    if (now - last_check_ >= kPeriod) {
      last_check_ = now;
      check_();
    }
  }

 private:
  static constexpr size_t kWorkPerClockRead = size_t{1} << 16;

  std::function<void()> check_;
  size_t work_ = 0;
  std::chrono::steady_clock::time_point last_check_;
};

}  // namespace ctok
