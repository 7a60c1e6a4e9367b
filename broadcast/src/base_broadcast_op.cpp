#include "dodiff/broadcast/base_broadcast_op.hpp"

#include "autodiff/host_call.hpp"
#include "broadcast_kind.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// `x` and `y` are how messages call the two.
void requireAligned(std::string_view x, const Shape& xShape, std::string_view y, const Shape& yShape,
                    const Axes& dimension) {
  if (align(yShape, xShape, dimension)) return;
  if (dimension.empty()) {
    fail("{} has shape {}, but with no dimension it must be a scalar or have the shape of {}, {}", y, yShape,
         x, xShape);
  }
  std::vector<std::int64_t> wanted;
  for (const int axis : dimension) wanted.push_back(xShape[axis]);
  fail("{} has shape {}, but dimension {} of {} {} takes shape {}", y, yShape, dimension, x, xShape,
       Shape(wanted));
}

bool overlap(const NDArray& a, const NDArray& b) {
  return overlaps(rawData(a), byteCount(a), rawData(b), byteCount(b));
}

void execEagerly(const AlignedFunction& function, const NDArray& x, const NDArray& y, const NDArray& z,
                 const Axes& dimension) {
  if (x.dataType() != y.dataType())
    fail("x is {}, but y is {}; convert one with castTo", x.dataType(), y.dataType());
  requireAligned("x", x.shape(), "y", y.shape(), dimension);
  const std::array<TensorType, 2> inputTypes = {{{x.dataType(), x.shape()}, {y.dataType(), y.shape()}}};
  const TensorType result{function.resultType(x.dataType()), x.shape()};
  if (result != TensorType{z.dataType(), z.shape()}) {
    fail("z is {} {}, but the result is {} {}", z.dataType(), z.shape(), result.dataType, result.shape);
  }

  Kernel kernel = function.prepare({inputTypes, {&result, 1}, {}}, dimension);
  addHostCall(kernel);
  const bool inPlace = rawData(z) == rawData(x) && kernel.mayOverwrite(0, 0);
  const bool direct = !kernel.canFail && !overlap(z, y) && (inPlace || !overlap(z, x));
  const NDArray target = direct ? z : allocateArray(result.shape, result.dataType);
  const std::array inputs = {rawData(x), rawData(y)};
  void* output = writableData(target);
  kernel.run({inputs.data(), &output, nullptr});
  if (!direct) copyValues(target, z);
}

}  // namespace

BaseBroadcastOp::BaseBroadcastOp(OpType type, int number, const SDVariable& x, const SDVariable& y,
                                 Axes dimension)
    : DifferentialFunction({x, y}), kind_(broadcastKind(type, number)), dimension_(std::move(dimension)) {}

void BaseBroadcastOp::exec(OpType type, int number, const NDArray& x, const NDArray& y, NDArray& z,
                           const Axes& dimension) {
  const BroadcastKind& kind = broadcastKind(type, number);
  located({kind.definition.opName}, [&] { execEagerly(kind.function, x, y, z, dimension); });
}

std::string_view BaseBroadcastOp::opName() const { return kind_.definition.opName; }
int BaseBroadcastOp::opNum() const { return kind_.definition.opNum; }
OpType BaseBroadcastOp::opType() const { return kind_.definition.opType; }
Attributes BaseBroadcastOp::attributes() const { return {{"dimension", listAttribute(dimension_)}}; }

Types BaseBroadcastOp::calculateOutputTypes(InputTypes inputs) const {
  const Input x(*this, inputs, 0, "x");
  const Input y(*this, inputs, 1, "y");
  x.requireSameTypeAs(y);
  x.requireType(kind_.function.types());
  x.axes(dimension_);
  requireAligned(toText(x), x.shape, toText(y), y.shape, dimension_);
  return {{kind_.function.resultType(x.dataType), x.shape}};
}

void BaseBroadcastOp::forward(InputArrays inputs, OutputArrays outputs) const {
  kind_.function.forward(inputs[0], inputs[1], dimension_, outputs[0]);
}

SDVariables BaseBroadcastOp::doDiff(const SDVariables& gradients) const {
  return kind_.function.doDiff(*this, gradientAt(gradients, 0), dimension_);
}

std::unique_ptr<DifferentialFunction> BaseBroadcastOp::remade(const SDVariables& arguments,
                                                              const Attributes& /*given*/) const {
  return kind_.definition.factory(arguments, BaseBroadcastOp::attributes());
}

SDVariables BaseBroadcastOp::batched(const Batching& batching) const {
  const auto y = batching.lyingAlong(dimension_, 1, 0);
  if (!y) return {};
  return {addNode(kind_.definition.factory({batching.stacked(0), y->first.variable},
                                           {{"dimension", listAttribute(y->second)}}))};
}

OpTraits BaseBroadcastOp::plannerTraits() const { return {.singularity = kind_.function.singularity(*this)}; }

Kernel BaseBroadcastOp::prepareKernel(const KernelRequest& request) const {
  return kind_.function.prepare(request, dimension_);
}

}  // namespace dodiff
