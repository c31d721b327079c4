#include "score/top_logits.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "base/compiler.hpp"
#include "base/system.hpp"

namespace ctok {
namespace {

// The loops below run over blocks of this size with no branch, so that the compiler vectorises them. On Arm,
// every build has NEON for that.
constexpr size_t kBlock = 64;

template <class Real>
using Bits = std::conditional_t<sizeof(Real) == 4, int32_t, int64_t>;

bool ranks_before(const Ranked& left, const Ranked& right) {
  return left.logit > right.logit || (left.logit == right.logit && left.id < right.id);
}

// e^x for x <= 0, as 2^k * e^r with r under ln(2) / 2, to about the type's precision. std::exp is not vectorised.
template <class Real>
CTOK_ALWAYS_INLINE Real exponential(Real x) {
  constexpr int kMantissa = std::numeric_limits<Real>::digits - 1;
  constexpr int kTerms = sizeof(Real) == 4 ? 7 : 13;
  constexpr Real kRounder = Real{1.5} * (Bits<Real>{1} << kMantissa);  // Adding it leaves k in the low bits.
  constexpr Real kLn2High = 0.693359375;                               // So short that k times it is exact.
  constexpr auto kLn2Low = static_cast<Real>(-2.1219444005469058277e-4);
  constexpr auto kCoefficients = [] {
    std::array<Real, kTerms + 1> inverse_factorials{1};
    for (int term = 1; term <= kTerms; ++term) {
      inverse_factorials[term] = inverse_factorials[term - 1] / static_cast<Real>(term);
    }
    return inverse_factorials;
  }();
  // The sum is at least 1, so e^-80 is as good as 0. Without their signs, such numbers are in the order of their bits.
  constexpr auto kMagnitude = std::numeric_limits<Bits<Real>>::max();
  x = -std::bit_cast<Real>(std::min(std::bit_cast<Bits<Real>>(x) & kMagnitude, std::bit_cast<Bits<Real>>(Real{80})));
  const Real rounded = (x * std::numbers::log2e_v<Real>)+kRounder;
  const Real k = rounded - kRounder;
  const Real r = x - (k * kLn2High) - (k * kLn2Low);
  Real power = kCoefficients[kTerms];
  CTOK_UNROLL
  for (int term = kTerms - 1; term >= 0; --term) {
    power = (power * r) + kCoefficients[term];
  }
  using Unsigned = std::make_unsigned_t<Bits<Real>>;
  return std::bit_cast<Real>(std::bit_cast<Unsigned>(power) + (std::bit_cast<Unsigned>(rounded) << kMantissa));
}

template <class Real>
class Selection {
 public:
  Selection(std::span<const Real> logits, size_t count) : logits_(logits), count_(std::min(count, logits.size())) {
    top_.reserve(count_);
  }

  CTOK_ALWAYS_INLINE TopLogits run() {
    const size_t whole = logits_.size() - (logits_.size() % kBlock);
    for (size_t start = 0; start < whole; start += kBlock) {
      Bits<Real> to_beat = 0;
      for (size_t at = 0; at < kBlock; ++at) {
        to_beat |= static_cast<Bits<Real>>(!(logits_[start + at] <= threshold_));  // True of NaN too.
      }
      if (to_beat != 0 || top_.size() < count_) {
        consider(start, start + kBlock);
      }
    }
    consider(whole, logits_.size());
    if (highest_ == -kInfinity) {
      throw std::invalid_argument("logits needs at least one value above -inf in each row.");
    }
    std::ranges::sort_heap(top_, ranks_before);
    return {std::move(top_), highest_, std::log(sum_of_exponentials(whole))};
  }

 private:
  static constexpr Real kInfinity = std::numeric_limits<Real>::infinity();

  // The heap has the worst on top. Ids come in order, so one that only ties with the worst stays out.
  void consider(size_t start, size_t end) {
    for (size_t id = start; id < end; ++id) {
      const Real logit = logits_[id];
      if (logit <= threshold_ && top_.size() == count_) {
        continue;
      }
      if (!(logit < kInfinity)) {
        throw std::invalid_argument("logits holds NaN or +inf. To rule a token out, give it -inf.");
      }
      highest_ = std::max(highest_, logit);
      if (count_ == 0) {
        threshold_ = highest_;
        continue;
      }
      if (top_.size() == count_) {
        std::ranges::pop_heap(top_, ranks_before);
        top_.pop_back();
      }
      top_.push_back({logit, id});
      std::ranges::push_heap(top_, ranks_before);
      threshold_ = static_cast<Real>(top_.front().logit);
    }
  }

  CTOK_ALWAYS_INLINE double sum_of_exponentials(size_t whole) const {
    std::array<double, kBlock> sums{};
    const Real highest = highest_;
    for (size_t start = 0; start < whole; start += kBlock) {
      for (size_t at = 0; at < kBlock; ++at) {
        sums[at] += exponential(logits_[start + at] - highest);
      }
    }
    double sum = 0;
    for (size_t at = 0; at < kBlock; ++at) {
      sum += sums[at] + (whole + at < logits_.size() ? exponential(logits_[whole + at] - highest) : 0);
    }
    return sum;
  }

  std::span<const Real> logits_;
  size_t count_;
  std::vector<Ranked> top_;
  Real highest_ = -kInfinity;
  Real threshold_ = -kInfinity;
};

#ifdef CTOK_X86
template <class Real>
CTOK_TARGET("avx2,fma")
TopLogits with_avx2(std::span<const Real> logits, size_t count) {
  return Selection<Real>(logits, count).run();
}
#endif

}  // namespace

template <class Real>
TopLogits top_logits(std::span<const Real> logits, size_t count, [[maybe_unused]] bool vectorised) {
#ifdef CTOK_X86
  if (vectorised && has_avx2()) {
    return with_avx2(logits, count);
  }
#endif
  return Selection<Real>(logits, count).run();
}

template TopLogits top_logits(std::span<const float>, size_t, bool);
template TopLogits top_logits(std::span<const double>, size_t, bool);

}  // namespace ctok
