#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/elementwise/element_code.hpp"

namespace dodiff::detail {
namespace {

template <class To>
struct Conversion {
  template <class T>
  static auto kernel(T value) {
    return number::converted<To>(value);
  }
};

}  // namespace

ElementCode conversion(DataType from, DataType to) {
  return dispatch(from, [&]<class From>() {
    return dispatch(to, []<class To>() -> ElementCode {
      ElementCode code = elementCode<Conversion<To>, From>();
      code.single = nullptr;  // every copy comes this way, and has nothing to gain from an expression
      return code;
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
