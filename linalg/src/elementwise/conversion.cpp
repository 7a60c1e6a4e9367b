#include <concepts>
#include <limits>

#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/elementwise/element_code.hpp"

namespace dodiff::detail {
namespace {

template <class To, class From>
To convert(From value) {
  if constexpr (std::same_as<To, bool>) {
    return value != From{};
  } else if constexpr (isComplex<From> && !isComplex<To>) {
    return convert<To>(value.real());
  } else if constexpr (std::floating_point<From> && std::integral<To>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return std::isnan(value) ? To{} : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace

ElementCode conversion(DataType from, DataType to) {
  return dispatch(from, [&]<class From>() {
    return dispatch(to, []<class To>() -> ElementCode {
      // A conversion has no formula for xtensor to add to, so all 81 of them do with the one loop.
      using Loops = ElementLoops<convert<To, From>>;
      return {dataTypeOf<To>(), Loops::loop,
              [](std::int64_t count, void* out, const void* const* in) { Loops::loop(count, out, in, 0); }};
    });
  });
}

}  // namespace dodiff::detail

namespace dodiff {

NDArray NDArray::castTo(DataType type) const {
  NDArray copy = detail::allocateArray(shape_, type);
  const void* source = data_.get();
  detail::conversion(type_, type).loop(elementCount(), copy.data_.get(), &source, 0);
  return copy;
}

}  // namespace dodiff
