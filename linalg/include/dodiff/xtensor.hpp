// The opt-in bridge between NDArray and xtensor, for users' own code and kernels.
#pragma once

#include <cstddef>
#include <vector>

#if __has_include(<xtensor/containers/xadapt.hpp>)  // the headers moved in xtensor 0.26
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/core/xmath.hpp>
#include <xtensor/core/xnoalias.hpp>
#else
#include <xtensor/xadapt.hpp>
#include <xtensor/xmath.hpp>
#include <xtensor/xnoalias.hpp>
#endif

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff {

namespace detail {

template <class T>
auto adaptValues(std::span<T> values, const Shape& shape) {
  return xt::adapt(values.data(), values.size(), xt::no_ownership(),
                   std::vector<std::size_t>(shape.begin(), shape.end()));
}

template <class Expression>
Shape shapeOfXtensor(const Expression& expression) {
  return std::vector<std::int64_t>(expression.shape().begin(), expression.shape().end());
}

}  // namespace detail

/// An xtensor adaptor over the array's own buffer, valid while that buffer lives.
/// Throws as NDArray::values does.
template <class T>
auto asXtensor(NDArray& array) {
  return detail::adaptValues(array.values<T>(), array.shape());
}
template <class T>
auto asXtensor(const NDArray& array) {
  return detail::adaptValues(array.values<T>(), array.shape());
}
template <class T>
void asXtensor(NDArray&& array) = delete;  // would dangle

/// An array over the buffer of a row-major xarray or xtensor, which the caller keeps alive.
template <class Container>
  requires(Container::static_layout == xt::layout_type::row_major && Container::contiguous_layout)
NDArray borrowXtensor(Container& container) {
  return NDArray::borrow(detail::shapeOfXtensor(container), container.data() + container.data_offset());
}

/// The values of any xtensor expression, in a new array.
template <class Expression>
NDArray fromXtensor(const xt::xexpression<Expression>& expression) {
  using T = typename Expression::value_type;
  const Expression& source = expression.derived_cast();
  NDArray array = NDArray::zeros(detail::shapeOfXtensor(source), dataTypeOf<T>());
  std::copy(source.template cbegin<xt::layout_type::row_major>(),
            source.template cend<xt::layout_type::row_major>(), array.values<T>().begin());
  return array;
}

}  // namespace dodiff
