#include "linalg/elementwise/element_map.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/elementwise/xtensor_runs.hpp"
#include "walk/matrix_copy.hpp"

namespace dodiff::detail {
namespace {

/// Computes `count` results from as many elements of each input.
using RunExpression = void (*)(const ElementCode& code, std::int64_t count, void* out,
                               const void* const* inputs);

/// xtensor is slow to compile, so all the functions of one signature share an expression.
template <class Result, class... Inputs>
void applySingly(const ElementCode& code, std::int64_t count, void* out, const void* const* inputs) {
  const auto single = reinterpret_cast<Result (*)(Inputs...)>(code.single);
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    auto results = adaptRun(static_cast<Result*>(out), count);
    xt::noalias(results) =
        xt::make_lambda_xfunction([single](Inputs... values) { return single(values...); },
                                  adaptRun(static_cast<const Inputs*>(inputs[I]), count)...);
  }(std::index_sequence_for<Inputs...>());
}

void applyLoop(const ElementCode& code, std::int64_t count, void* out, const void* const* inputs) {
  code.loop(count, out, inputs, 0);
}

/// The loop stands in where there is no function of one element, or it has a rare signature.
RunExpression expressionFor(const ElementCode& code, std::span<const NDArray> inputs) {
  RunExpression chosen = applyLoop;
  if (code.single == nullptr) return chosen;
  const auto offer = [&]<class Result, class... Inputs>(Result (* /*signature*/)(Inputs...)) {
    constexpr std::array wanted = {dataTypeOf<Inputs>()...};
    if (code.result == dataTypeOf<Result>() && std::ranges::equal(wanted, inputs, {}, {}, &NDArray::dataType))
      chosen = applySingly<Result, Inputs...>;
  };
  dispatch(inputs.back().dataType(), [&]<class T>() {
    offer(std::add_pointer_t<T(T)>());
    offer(std::add_pointer_t<T(T, T)>());
    offer(std::add_pointer_t<bool(T, T)>());
    if constexpr (types::floating.has(dataTypeOf<T>())) {
      offer(std::add_pointer_t<T(T, T, T)>());
      offer(std::add_pointer_t<T(bool, T, T)>());
    }
  });
  return chosen;
}

}  // namespace

void mapRuns(const ElementCode& code, std::span<const NDArray> inputs, std::span<const Strides> strides,
             const NDArray& out) {
  std::vector<Strides> arrays(strides.begin(), strides.end());
  arrays.push_back(contiguousStrides(out.shape()));
  const Runs runs(out.shape(), arrays);
  const RunExpression expression = expressionFor(code, inputs);
  std::array<NDArray, maxElementInputs> buffers;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (runs.run.strides[i] != 1) buffers[i] = allocateArray({runs.run.size}, inputs[i].dataType());
  }
  forEachPosition(runs.outer, [&](const Odometer& at) {
    std::array<const void*, maxElementInputs> sources{};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const auto size = static_cast<std::int64_t>(sizeOf(inputs[i].dataType()));
      const auto* first = static_cast<const std::byte*>(rawData(inputs[i])) + at.offset(i) * size;
      sources[i] = first;
      if (runs.run.strides[i] == 1) continue;
      auto* buffer = static_cast<std::byte*>(writableData(buffers[i]));
      copyMatrix(size, first, {}, {runs.run.size, {runs.run.strides[i], 1}}, buffer);
      sources[i] = buffer;
    }
    auto* results =
        static_cast<std::byte*>(writableData(out)) + at.offset(inputs.size()) * sizeOf(code.result);
    expression(code, runs.run.size, results, sources.data());
  });
}

}  // namespace dodiff::detail
