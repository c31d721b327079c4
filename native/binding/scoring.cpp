#include "binding/python.hpp"
#include "score/top_logits.hpp"

namespace ctok {
namespace {

template <class Real>
nb::tuple top_logprobs(const nb::ndarray<const Real, nb::ndim<1>, nb::c_contig, nb::device::cpu>& row, size_t count,
                       bool vectorised) {
  const TopLogits found =
      without_gil([&](Interrupts&) { return top_logits<Real>({row.data(), row.size()}, count, vectorised); });
  nb::list top;
  for (const auto [logit, id] : found.top) {
    top.append(nb::make_tuple(id, logit - found.highest - found.log_sum));
  }
  return nb::make_tuple(top, found.highest, found.log_sum);
}

}  // namespace

void bind_scoring(nb::module_& module) {
  module.def("top_logprobs", top_logprobs<float>, "row"_a.noconvert(), "count"_a, "vectorised"_a = true);
  module.def("top_logprobs", top_logprobs<double>, "row"_a.noconvert(), "count"_a, "vectorised"_a = true);
}

}  // namespace ctok
