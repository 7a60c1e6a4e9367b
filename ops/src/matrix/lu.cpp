// The LU factors of a matrix of any shape. Sizes may be open, so its blocks are taken by gathers and masks.

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "matrix/matrix_op.hpp"
#include "ops/shape_ops.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// Its outputs are L and U in one matrix, and the order of the rows.
class LuOp final : public MatrixOp<LuOp> {
 public:
  static constexpr std::string_view name = "lu";
  static constexpr auto kind = MatrixStep::Kind::Lu;
  static constexpr int arity = 1;
  using MatrixOp::MatrixOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input a = matrices(inputs, 0, false);
    return {a.type(), {DataType::Int64, subShape(a.shape, 0, a.shape.rank() - 1)}};
  }

  /// The top left square of the pivoted matrix is L U. What lies to its right is L times the rest of U, and
  /// what lies below it is the rest of L times U.
  SDVariables doDiff(const SDVariables& gradients) const override {
    In g = gradientAt(gradients, 0);
    const SDVariable both = outputVariable(0);
    const SDVariable first = iota(both, {-2, -1});
    const SDVariable k = sizeAt(first, 0);
    const SDVariable top = gather(both, first, -2);
    const SDVariable square = gather(top, first, -1);
    const SDVariable gSquare = gather(gather(g, first, -2), first, -1);
    const SDVariable gRight = where(iota(g, -1) >= k, gather(g, first, -2), 0);
    const SDVariable gBelow = where(expandDims(iota(g, -2), 1) >= k, gather(g, first, -1), 0);

    const SDVariable l = tril(square, -1) + identityLike(square);
    const SDVariable inner = where(diagonalNumbers(square) < 0,
                                   product(l, true, gSquare, false) - product(gRight, false, top, true),
                                   product(triu(gSquare), false, triu(square), true) -
                                       product(gather(both, first, -1), true, gBelow, false));
    const auto underL = [&](In x) {
      return triangularSolve(square, x, {.adjoint = true, .unitDiagonal = true});
    };
    const SDVariable left = adjoint(
        triangularSolve(square, adjoint(scatterAdd(gBelow, first, underL(inner), -2)), {.lower = false}));
    const SDVariable pivoted =
        scatterAdd(scatterAdd(zerosLike(g), first, left, -1), first, underL(gRight), -2);
    return {gatherElements(pivoted, broadcastTo(expandDims(argsort(outputVariable(1)), -1), g), -2)};
  }
};

}  // namespace

void registerLu(OpRegistry& registry) { registerOps<LuOp>(registry); }

}  // namespace detail

using namespace detail;

Lu lu(const Argument& a) {
  return build("lu", a, [&] {
    const SDVariables outputs = addNode<LuOp>({a}).creator()->outputVariables();
    const SDVariable first = iota(a, {-2, -1});
    const SDVariable left = gather(outputs[0], first, -1);
    return Lu{tril(left, -1) + identityLike(left), triu(gather(outputs[0], first, -2)), outputs[1]};
  });
}

}  // namespace dodiff
