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

/// Returns the shape of the batch. b's rows lie along `rowAxis`.
Shape checkSystem(const Input& a, const Input& b, int rowAxis) {
  a.requireSameTypeAs(b);
  if (!mayEqual(a.shape[-2], b.shape[rowAxis]))
    fail("{} {} has {} rows, but {} {} has {}", a, a.shape, a.shape[-2], b, b.shape, b.shape[rowAxis]);
  return jointBatchOf(a, b);
}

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
};

class Solve final : public System<Solve> {
 public:
  static constexpr std::string_view name = "solve";
  static constexpr std::string_view flaw = "is singular, at least to the precision of its type";
  using System::System;

  template <class T>
  struct Worker {
    Worker(Workspace& space, const MatrixSizes& sizes)
        : lu(space, sizes.rows), x(space, sizes.rows, sizes.lastColumns) {}

    bool operator()(const Solve& /*op*/, const Buffers& one) {
      lu.factor(one.input<T>(0));
      if (lu.isSingular()) return false;
      x.read(one.input<T>(1));
      lu.solve(x);
      x.write(one.output<T>());
      return true;
    }

    LuFactors<T> lu;
    ColumnMajor<T> x;
  };

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable ofB = addNode<Solve>({adjoint(larg()), gradientAt(gradients, 0)});
    return {collect(-product(ofB, false, outputVariable(), true), larg()), collect(ofB, rarg())};
  }
};

class TriangularSolve final : public System<TriangularSolve> {
 public:
  static constexpr std::string_view name = "triangular_solve";
  static constexpr std::string_view flaw = "is singular: it has a zero on its diagonal";
  static constexpr bool wantsFinite = false;  // the other triangle may hold anything
  using System::System;

  template <class T>
  struct Worker {
    Worker(Workspace& space, const MatrixSizes& sizes)
        : a(space, sizes.rows, sizes.rows), x(space, sizes.rows, sizes.lastColumns) {}

    bool operator()(const TriangularSolve& op, const Buffers& one) const {
      a.read(one.input<T>(0));
      x.read(one.input<T>(1));
      if (!solveTriangular(a, op.triangle_, x)) return false;
      x.write(one.output<T>());
      return true;
    }

    ColumnMajor<T> a, x;
  };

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

void registerSolve(OpRegistry& registry) { registerOps<Solve, TriangularSolve>(registry); }

}  // namespace detail

using namespace detail;

SDVariable solve(const Argument& a, const SDVariable& b) {
  return build("solve", a, [&] { return solveBy<Solve>(a, b); });
}

SDVariable triangularSolve(const Argument& a, const SDVariable& b, const TriangularSolveAttrs& attrs) {
  return build("triangularSolve", a, [&] {
    return solveBy<TriangularSolve>(
        a, b, {{"lower", attrs.lower}, {"adjoint", attrs.adjoint}, {"unitDiagonal", attrs.unitDiagonal}});
  });
}

SDVariable inverse(const Argument& a) {
  return build("inverse", a,
               [&] { return addNode<Solve>({a, cast(diagonalNumbers(a) == 0, a.dataType())}); });
}

}  // namespace dodiff
