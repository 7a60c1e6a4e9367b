// Linear systems.

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"

#include "autodiff/rule_ops.hpp"
#include "matrix/matrix_op.hpp"
#include "matrix/matrix_rules.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

template <class Op>
class System : public MatrixOp<Op> {
 public:
  static constexpr int arity = 2;
  using MatrixOp<Op>::MatrixOp;

  Types calculateOutputTypes(InputTypes inputs) const final {
    const Input a = this->matrices(inputs, 0, true);
    const Input b = this->matrices(inputs, 1, false);
    return {
        {a.dataType, this->within(checkSystem(a, b, -2), {std::max(a.shape[-2], b.shape[-2]), b.shape[-1]})}};
  }

 private:
  /// A matrix that all entries share is factorised once.
  SDVariables batched(const Batching& batching) const final {
    if (batching.isBatched(0) || batching.rank(0) != 2 || batching.rank(1) != 2)
      return batching.broadcasting();
    return {
        sideBySide(batching[1], [&](const SDVariable& b) { return batching.again({batching[0], b})[0]; })};
  }
};

class Solve final : public System<Solve> {
 public:
  static constexpr std::string_view name = "solve";
  static constexpr auto kind = MatrixStep::Kind::Solve;
  using System::System;

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable ofB = addNode<Solve>({adjoint(larg()), gradientAt(gradients, 0)});
    return {collect(-product(ofB, false, outputVariable(), true), larg()), collect(ofB, rarg())};
  }
};

class TriangularSolve final : public System<TriangularSolve> {
 public:
  static constexpr std::string_view name = "triangular_solve";
  static constexpr auto kind = MatrixStep::Kind::TriangularSolve;
  using System::System;

  SDVariables doDiff(const SDVariables& gradients) const override {
    const auto [lower, isAdjoint, unitDiagonal] = triangle_;
    const SDVariable x = outputVariable();
    const SDVariable ofB =
        triangularSolve(larg(), gradientAt(gradients, 0), {lower, !isAdjoint, unitDiagonal});
    const SDVariable whole = -(isAdjoint ? product(x, false, ofB, true) : product(ofB, false, x, true));
    const int offset = unitDiagonal ? 1 : 0;
    return {collect(lower ? tril(whole, -offset) : triu(whole, offset), larg()), collect(ofB, rarg())};
  }

 private:
  Triangle triangle() const override { return triangle_; }

  Triangle triangle_{attribute<bool>("lower"), attribute<bool>("adjoint"), attribute<bool>("unitDiagonal")};
};

/// A b of rank 1 is one column.
template <class Op>
SDVariable solveBy(const SDVariable& a, const SDVariable& b, const Attributes& attributes = {}) {
  if (b.shape().rank() != 1) return addNode<Op>({a, b}, attributes);
  Input(a).requireRankAtLeast(2);
  checkSystem(Input(a), Input(b), -1);  // while errors can name the user's own variable
  return squeeze(addNode<Op>({a, expandDims(b, 1)}, attributes), -1);
}

}  // namespace

Shape checkSystem(const Input& a, const Input& b, int rowAxis) {
  a.requireSameTypeAs(b);
  if (!mayEqual(a.shape[-2], b.shape[rowAxis]))
    fail("{} {} has {} rows, but {} {} has {}", a, a.shape, a.shape[-2], b, b.shape, b.shape[rowAxis]);
  return jointBatchOf(a, b);
}

void registerSolve(OpRegistry& registry) { registerOps<Solve, TriangularSolve>(registry); }

}  // namespace detail

using namespace detail;

SDVariable solve(const Companion& a, const Companion& b) {
  return buildOn<2>("solve", {a, b}, [](In matrix, In sides) { return solveBy<Solve>(matrix, sides); });
}

SDVariable triangularSolve(const Companion& a, const Companion& b, const TriangularSolveAttrs& attrs) {
  return buildOn<2>("triangularSolve", {a, b}, [&](In matrix, In sides) {
    return solveBy<TriangularSolve>(
        matrix, sides,
        {{"lower", attrs.lower}, {"adjoint", attrs.adjoint}, {"unitDiagonal", attrs.unitDiagonal}});
  });
}

SDVariable inverse(const Argument& a) {
  return build("inverse", a, [&] { return addNode<Solve>({a, identityLike(a)}); });
}

}  // namespace dodiff
