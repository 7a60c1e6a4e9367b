#include <algorithm>
#include <ostream>
#include <string>
#include <vector>

#include "dodiff/linalg/ndarray.hpp"

#include "linalg/array/strides.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {
namespace {

constexpr std::int64_t mostShownWhole = 1000;
constexpr std::int64_t shownAtEachEnd = 3;

class Printer {
 public:
  Printer(const NDArray& array, int precision)
      : array_(array), strides_(detail::contiguousStrides(array.shape())), precision_(precision) {}

  std::string text() {
    print(0, 0);  // once to find the widest element
    text_.clear();
    print(0, 0);
    return text_;
  }

 private:
  std::string element(std::int64_t offset) const {
    return detail::dispatch(array_.dataType(), [&]<class T>() {
      const T value = array_.values<T>()[offset];
      if constexpr (detail::isComplex<T>) {
        return fmt::format("{:.{}g}{:+.{}g}i", value.real(), precision_, value.imag(), precision_);
      } else if constexpr (std::floating_point<T>) {
        return fmt::format("{:.{}g}", value, precision_);
      } else {
        return fmt::format("{}", value);
      }
    });
  }

  void print(int axis, std::int64_t offset) {
    const int axesLeft = array_.shape().rank() - axis;
    if (axesLeft == 0) {
      const std::string value = element(offset);
      width_ = std::max(width_, value.size());
      text_ += fmt::format("{:>{}}", value, width_);
      return;
    }
    const std::int64_t size = array_.shape()[axis];
    const bool shortened = array_.elementCount() > mostShownWhole && size > 2 * shownAtEachEnd;
    const std::string separator =
        axesLeft == 1 ? ", " : "," + std::string(axesLeft - 1, '\n') + std::string(axis + 1, ' ');
    text_ += '[';
    for (std::int64_t i = 0; i < size; ++i) {
      if (i != 0) text_ += separator;
      if (shortened && i == shownAtEachEnd) {
        text_ += "..." + separator;
        i = size - shownAtEachEnd;
      }
      print(axis + 1, offset + i * strides_[axis]);
    }
    text_ += ']';
  }

  const NDArray array_;
  detail::Strides strides_;
  int precision_;
  std::size_t width_ = 1;
  std::string text_;
};

}  // namespace

std::ostream& operator<<(std::ostream& stream, const NDArray& array) {
  if (array.elementCount() == 0) return stream << "[] of shape " << array.shape();
  // As in printf, a negative precision is the default one. No double has more than 767 digits.
  const std::streamsize precision =
      stream.precision() < 0 ? 6 : std::min<std::streamsize>(stream.precision(), 767);
  return stream << Printer(array, static_cast<int>(precision)).text();
}

}  // namespace dodiff
