#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/product/matrix_product.hpp"
#include "matrix/matrix_rules.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// Checks two factors, which are summed along the given axes, and returns their batch's shape.
Shape checkFactors(const Input& a, int aAxis, const Input& b, int bAxis) {
  a.requireSameTypeAs(b);
  a.requireType(types::numeric);
  if (!mayEqual(a.shape[aAxis], b.shape[bAxis])) {
    fail("{} {} has {} columns, but {} {} has {} rows", a, a.shape, a.shape[aAxis], b, b.shape,
         b.shape[bAxis]);
  }
  return jointBatchOf(a, b);
}

/// Of rank 2 or more. The adjoints let its gradients do without transposes.
class MatMul final : public BuiltInOp<MatMul> {
 public:
  static constexpr std::string_view name = "matmul";
  static constexpr int arity = 2;
  using BuiltInOp::BuiltInOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input a(*this, inputs, 0);
    const Input b(*this, inputs, 1);
    a.requireRankAtLeast(2);
    b.requireRankAtLeast(2);
    std::vector<std::int64_t> sizes = checkFactors(a, adjointA_ ? -2 : -1, b, adjointB_ ? -1 : -2).toVector();
    sizes.push_back(a.shape[adjointA_ ? -1 : -2]);
    sizes.push_back(b.shape[adjointB_ ? -2 : -1]);
    return {{a.dataType, sizes}};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    multiplyMatrices({inputs[0].dataType(),
                      {inputs[0].shape(), adjointA_},
                      {inputs[1].shape(), adjointB_},
                      outputs[0].shape()},
                     writableData(outputs[0]), rawData(inputs[0]), rawData(inputs[1]));
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable& g = gradientAt(gradients, 0);
    const SDVariable a = larg();
    const SDVariable b = rarg();
    const auto forB = [&](const SDVariable& left, const SDVariable& upstream) {
      return adjointB_ ? product(upstream, true, left, adjointA_)
                       : product(left, !adjointA_, upstream, false);
    };
    const SDVariable ofA = adjointA_ ? product(b, adjointB_, g, true) : product(g, false, b, !adjointB_);
    // With one b for the whole batch, one tall product does the sum over the batch too.
    const int rowAxes = a.shape().rank() - 1;
    if (b.shape().rank() == 2 && !adjointA_)
      return {ofA, forB(mergeAxes(a, 0, rowAxes), mergeAxes(g, 0, rowAxes))};
    return {collect(ofA, a), collect(forB(a, g), b)};
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    const bool sharesFirst = !batching.isBatched(0) && batching.rank(0) == 2 && batching.rank(1) == 2 &&
                             !types::complex.has(larg().dataType());
    if (!sharesFirst) return batching.broadcasting();
    // One matrix times each entry's columns is one product, with those columns as its rows.
    const SDVariable rows = adjointB_ ? batching[1] : permute(batching[1], {0, 2, 1});
    return {permute(product(rows, false, batching[0], !adjointA_), {0, 2, 1})};
  }

  OpTraits plannerTraits() const override {
    const bool isPlain =
        types::floating.has(larg().dataType()) && larg().shape().rank() == 2 && rarg().shape().rank() == 2;
    return {.costly = true, .totalOverSteps = isPlain ? totalOverSteps : nullptr};
  }

  /// The steps join the axis that is summed anyway.
  static SDVariable totalOverSteps(const DifferentialFunction& op, const SDVariables& stacks) {
    const auto& self = static_cast<const MatMul&>(op);
    const auto rowsOf = [](const SDVariable& stack, bool sumsRows) {
      return mergeAxes(sumsRows ? stack : permute(stack, {0, 2, 1}), 0, 2);
    };
    return product(rowsOf(stacks[0], self.adjointA_), true, rowsOf(stacks[1], !self.adjointB_), false);
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    return {.product = std::make_shared<ProductSpec>(ProductSpec{request.inputs[0].dataType,
                                                                 {request.inputs[0].shape, adjointA_},
                                                                 {request.inputs[1].shape, adjointB_},
                                                                 request.outputs[0].shape})};
  }

  bool adjointA_ = attribute<bool>("adjointA");
  bool adjointB_ = attribute<bool>("adjointB");
};

}  // namespace

Shape jointBatchOf(const Input& a, const Input& b) {
  const auto batch = broadcastShapes(batchOf(a.shape), batchOf(b.shape));
  if (!batch)
    fail("the axes before the last two of {} {} and {} {} do not broadcast", a, a.shape, b, b.shape);
  return *batch;
}

SDVariable product(const SDVariable& a, bool adjointA, const SDVariable& b, bool adjointB) {
  return addNode<MatMul>({a, b}, {{"adjointA", adjointA}, {"adjointB", adjointB}});
}

void registerMatMul(OpRegistry& registry) { registerOps<MatMul>(registry); }

}  // namespace detail

using namespace detail;

SDVariable matmul(const Companion& a, const Companion& b) {
  return buildOn<2>("matmul", {a, b}, [](In first, In second) {
    const Input left(first);
    const Input right(second);
    left.requireRankAtLeast(1);
    right.requireRankAtLeast(1);
    const bool isRow = left.shape.rank() == 1;
    const bool isColumn = right.shape.rank() == 1;
    checkFactors(left, -1, right, isColumn ? -1 : -2);  // while errors can name the user's own variables

    SDVariable result = product(isRow ? expandDims(first, 0) : first, false,
                                isColumn ? expandDims(second, 1) : second, false);
    if (isRow) result = squeeze(result, -2);
    return isColumn ? squeeze(result, -1) : result;
  });
}

}  // namespace dodiff
