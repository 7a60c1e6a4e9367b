#pragma once

#include <array>

#include "autodiff/built_in_op.hpp"
#include "autodiff/elementwise.hpp"

namespace dodiff::detail {

/// An elementwise function of x and y, where y lies on the axes `dimension` of x. The shapes must fit.
class AlignedFunction {
 public:
  /// A reversed function takes y first.
  AlignedFunction(const ElementFunction& function, bool reversed = false)
      : function_(function), reversed_(reversed) {}

  TypeSet types() const { return function_.types; }
  DataType resultType(DataType type) const { return function_.code(type).result; }

  void forward(const NDArray& x, const NDArray& y, const Axes& dimension, const NDArray& z) const;
  Kernel prepare(const KernelRequest& request, const Axes& dimension) const;
  SDVariables doDiff(const DifferentialFunction& op, const SDVariable& gradient, const Axes& dimension) const;
  Singularity singularity(const DifferentialFunction& op) const;

 private:
  /// The function's arguments, from what stands for x and for y; or the other way round.
  template <class T>
  std::array<T, 2> ordered(const T& first, const T& second) const {
    return reversed_ ? std::array{second, first} : std::array{first, second};
  }

  const ElementFunction& function_;
  bool reversed_;
};

}  // namespace dodiff::detail
