#include <algorithm>
#include <vector>

#include "linalg/elementwise/xtensor_runs.hpp"
#include "linalg/reduce/sum_run.hpp"
#include "linalg/reduce/summation.hpp"

namespace dodiff::detail {

Runs SumSpec::runs() const {
  return {input, std::array{contiguousStrides(input), stridesOver(output, input, alignment)}};
}

double SumSpec::divisor() const {
  return mean ? static_cast<double>(input.elementCount()) / static_cast<double>(output.elementCount()) : 1;
}

void sumRuns(const SumSpec& spec, const NDArray& in, NDArray& out) {
  const Runs runs = spec.runs();
  const std::int64_t length = runs.run.size;
  const std::int64_t outStride = runs.run.strides[1];
  dispatch<types::numeric>(spec.type, [&]<class T>() {
    std::vector<Total<T>> totals(out.elementCount());
    forEachPosition(runs.outer, [&](const Odometer& at) {
      const T* terms = in.values<T>().data() + at.offset(0);
      Total<T>* total = totals.data() + at.offset(1);
      if (outStride == 0) {
        *total += sumRun(terms, length);
      } else if (outStride == 1) {
        auto row = adaptRun(total, length);
        xt::noalias(row) = xt::cast<Total<T>>(row + xt::cast<Total<T>>(adaptRun(terms, length)));
      } else {
        for (std::int64_t i = 0; i < length; ++i) total[i * outStride] += terms[i];
      }
    });
    std::ranges::transform(totals, out.values<T>().begin(), [divisor = spec.divisor()](Total<T> total) {
      return fromTotal<T>(total, divisor);
    });
  });
}

}  // namespace dodiff::detail
