#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff {

/// f's result, where f is given a variable for each array. It builds and plans a graph for this one call.
NDArray computeOnAll(const std::function<SDVariable(const SDVariables&)>& f,
                     const std::vector<NDArray>& arrays);

/// Any function of variables, on arrays: `compute([](auto& a, auto& b) { return tanh(matmul(a, b)); }, x,
/// w)`.
template <class Function, std::same_as<NDArray>... Inputs>
  requires(sizeof...(Inputs) > 0)
NDArray compute(const Function& f, const Inputs&... arrays) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return computeOnAll([&](const SDVariables& variables) -> SDVariable { return f(variables[I]...); },
                        {arrays...});
  }(std::index_sequence_for<Inputs...>());
}

}  // namespace dodiff
