#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/nn.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/built_in_op.hpp"
#include "linalg/array_access.hpp"
#include "linalg/simd_math.hpp"
#include "linalg/sum_run.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// Rows go through exp together, so that short ones fill the registers too.
constexpr std::int64_t mostRowsAtOnce = 64;

template <class T, bool Logarithm>
void normalizeGroup(const T* in, std::int64_t rows, std::int64_t length, T* out) {
  constexpr T minusInfinity = -std::numeric_limits<T>::infinity();
  std::array<T, mostRowsAtOnce> shifts;
  for (std::int64_t row = 0; row < rows; ++row) {
    const T* x = in + row * length;
    const T* largest = std::max_element(x, x + length);
    const T shift = shifts[row] = *largest == minusInfinity ? 0 : *largest;
    for (std::int64_t i = 0; i < length; ++i) out[row * length + i] = x[i] - shift;
    // The largest term is 1. Left out, it cannot swallow the others before log1p sees them.
    if (T& own = out[row * length + (largest - x)]; Logarithm && own == 0) own = minusInfinity;
  }
  transformBatches(out, rows * length, out, [](const Batch<T>& x) { return simd::exp(x); });

  std::array<T, mostRowsAtOnce> sums;
  for (std::int64_t row = 0; row < rows; ++row)
    sums[row] = static_cast<T>(sumRun(out + row * length, length));
  if (Logarithm)
    transformBatches(sums.data(), rows, sums.data(), [](const Batch<T>& x) { return xsimd::log1p(x); });
  for (std::int64_t row = 0; row < rows; ++row, in += length, out += length) {
    const T shift = shifts[row];
    const T sum = Logarithm || sums[row] != 0 ? sums[row] : 1;
    for (std::int64_t i = 0; i < length; ++i) out[i] = Logarithm ? (in[i] - shift) - sum : out[i] / sum;
  }
}

template <class T, bool Logarithm>
void normalizeRows(const void* in, std::int64_t begin, std::int64_t end, std::int64_t length, void* out) {
  const std::int64_t group = std::clamp<std::int64_t>(2048 / length, 1, mostRowsAtOnce);
  for (std::int64_t row = begin; row < end; row += group) {
    normalizeGroup<T, Logarithm>(static_cast<const T*>(in) + row * length, std::min(group, end - row), length,
                                 static_cast<T*>(out) + row * length);
  }
}

/// Softmax or its logarithm, along the last axis.
template <class Op, bool Logarithm>
class RowNormalizer : public BuiltInOp<Op> {
 public:
  static constexpr int arity = 1;
  using BuiltInOp<Op>::BuiltInOp;

  Types calculateOutputTypes(InputTypes inputs) const final {
    const Input x(*this, inputs, 0);
    x.requireType(types::floating);
    x.requireRankAtLeast(1);
    return {x.type()};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const final {
    if (inputs[0].elementCount() == 0) return;
    const AxisSplit rows(inputs[0].shape(), -1);
    loopFor(inputs[0].dataType())(rawData(inputs[0]), 0, rows.outer, rows.length, writableData(outputs[0]));
  }

 private:
  static auto loopFor(DataType type) {
    return dispatch<types::floating>(type, []<class T>() { return &normalizeRows<T, Logarithm>; });
  }

  Kernel prepareKernel(const KernelRequest& request) const final {
    constexpr std::int64_t passes = 8;
    const AxisSplit rows(request.inputs[0].shape, -1);
    const Tasks tasks(rows.length == 0 ? 0 : rows.outer, grainFor(passes * rows.length));
    return {
        [tasks, length = rows.length, loop = loopFor(request.inputs[0].dataType)](const Buffers& buffers) {
          tasks.run([&](std::int64_t begin, std::int64_t end) {
            loop(buffers.inputs[0], begin, end, length, buffers.outputs[0]);
          });
        }};
  }
};

SDVariable sumRows(const SDVariable& x) { return sum(x, -1, {.keepDims = true}); }

class Softmax final : public RowNormalizer<Softmax, false> {
 public:
  static constexpr std::string_view name = "softmax";
  using RowNormalizer::RowNormalizer;

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable& g = gradients.at(0);
    const SDVariable y = outputVariable();
    return {chain(y, g - sumRows(chain(g, y)))};
  }
};

class LogSoftmax final : public RowNormalizer<LogSoftmax, true> {
 public:
  static constexpr std::string_view name = "log_softmax";
  using RowNormalizer::RowNormalizer;

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable& g = gradients.at(0);
    const SDVariable probabilities = exp(outputVariable());
    // This is g - p sum(g), without its cancellation where a probability is near 1.
    const SDVariable slope = chain(probabilities, g - sumRows(g)) - chain(g, expm1(outputVariable()));
    return {where(sumRows(probabilities) == 0, 0, slope)};
  }
};

template <class Op>
SDVariable alongAxis(const SDVariable& x, int givenAxis) {
  const Input input(x);
  input.requireType(types::floating);
  if (input.shape.rank() == 0) return squeeze(alongAxis<Op>(expandDims(x, 0), givenAxis), 0);
  const int axis = input.axis(givenAxis);
  if (axis == input.shape.rank() - 1) return addNode<Op>({x});
  std::vector<int> swapped(input.shape.rank());
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[axis], swapped.back());
  return permute(addNode<Op>({permute(x, swapped)}), swapped);
}

}  // namespace

void registerSoftmax(OpRegistry& registry) { registerOps<Softmax, LogSoftmax>(registry); }

}  // namespace detail

using namespace detail;

SDVariable softmax(const Argument& x, int axis) {
  return build("softmax", x, [&] { return alongAxis<Softmax>(x, axis); });
}

SDVariable logSoftmax(const Argument& x, int axis) {
  return build("logSoftmax", x, [&] { return alongAxis<LogSoftmax>(x, axis); });
}

}  // namespace dodiff
