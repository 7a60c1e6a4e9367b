#pragma once

#include <algorithm>

#include "autodiff/built_in_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff::detail {

/// An op of its arguments' shapes alone. `Op::fill` writes its one output, which by default is false
/// throughout, and serves as a `like`. `Op::fillInC` says the same in C.
template <class Op>
class OfShape : public BuiltInOp<Op> {
 public:
  static constexpr int arity = 1;

  OfShape(const SDVariables& arguments, Attributes given) : BuiltInOp<Op>(arguments, std::move(given)) {
    if (arguments.empty()) fail("it takes at least one argument");
  }

  static void fill(const Shape& /*shape*/, std::int64_t count, void* out) {
    std::fill_n(static_cast<bool*>(out), count, false);
  }

  static std::string fillInC(const Shape& /*shape*/) {
    return "for (ptrdiff_t i = 0; i < count; ++i) out0[i] = false;";
  }

  void forward(InputArrays inputs, OutputArrays outputs) const final {
    Op::fill(inputs[0].shape(), outputs[0].elementCount(), writableData(outputs[0]));
  }

 private:
  OpTraits plannerTraits() const final {
    OpTraits traits;
    for (std::size_t i = 0; i < this->args().size(); ++i) traits.shapeOnly.add(i);
    return traits;
  }

  Kernel prepareKernel(const KernelRequest& request) const final {
    const Shape& shape = request.inputs[0].shape;
    const std::int64_t count = request.outputs[0].shape.elementCount();
    return {.run = [=](const Buffers& buffers) { Op::fill(shape, count, buffers.outputs[0]); },
            .inC = [=] { return CCode{DataType::Int64, Op::fillInC(shape), {{"count", count}}}; }};
  }
};

}  // namespace dodiff::detail
