#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/rule_ops.hpp"
#include "math/singularities.hpp"
#include "matrix/matrix_op.hpp"
#include "matrix/matrix_rules.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// The determinant times the inverse, which a singular matrix has too.
class Adjugate final : public MatrixOp<Adjugate> {
 public:
  static constexpr std::string_view name = "adjugate";
  static constexpr auto kind = MatrixStep::Kind::Adjugate;
  static constexpr int arity = 1;
  using MatrixOp::MatrixOp;

  Types calculateOutputTypes(InputTypes inputs) const override { return {matrices(inputs, 0, true).type()}; }

  /// That of the same function in other terms. For any constant P of rank one, with M = A + P and W its
  /// inverse, the adjugate is det(M) ((1 - tr(W P)) W + W P W). A P along the least singular vectors makes M
  /// regular even if A's rank is one short.
  SDVariables doDiff(const SDVariables& gradients) const override {
    const auto [u, s, vh] = svd(arg());
    const SDVariable largest = max(s, -1);
    const SDVariable size = asMatrices(cast(where(largest > 0, largest, 1), u.dataType()));
    const SDVariable p = stopGradient(matmul(stridedSlice(u, -1, {-1}), stridedSlice(vh, -2, {-1})) * size);
    const SDVariable m = arg() + p;
    const SDVariable w = inverse(m);
    const SDVariable wp = matmul(w, p);
    return {vjp(asMatrices(det(m)) * (asMatrices(1 - trace(wp)) * w + matmul(wp, w)), m,
                gradientAt(gradients, 0))};
  }
};

/// An op that gives one number for each matrix.
template <class Op>
class OfDeterminant : public MatrixOp<Op> {
 public:
  static constexpr int arity = 1;
  using MatrixOp<Op>::MatrixOp;

  Types calculateOutputTypes(InputTypes inputs) const final {
    const Input a = this->matrices(inputs, 0, true);
    return {{a.dataType, batchOf(a.shape)}};
  }
};

class Determinant final : public OfDeterminant<Determinant> {
 public:
  static constexpr std::string_view name = "det";
  static constexpr auto kind = MatrixStep::Kind::Determinant;
  using OfDeterminant::OfDeterminant;

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {chain(asMatrices(gradientAt(gradients, 0)), adjoint(addNode<Adjugate>({arg()})))};
  }
};

template <bool Absolute>
class LogDeterminant final : public OfDeterminant<LogDeterminant<Absolute>> {
 public:
  static constexpr std::string_view name = Absolute ? "log_abs_det" : "logdet";
  static constexpr auto kind =
      Absolute ? MatrixStep::Kind::LogAbsDeterminant : MatrixStep::Kind::LogDeterminant;
  using OfDeterminant<LogDeterminant>::OfDeterminant;

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable a = this->arg();
    const SDVariable y = asMatrices(this->outputVariable());
    const SDVariable isSingular = isInf(y);
    // `inverse` never sees a singular matrix. Its slope is y (y - y) instead, which is NaN at every order.
    const SDVariable regular = where(isSingular, cast(diagonalNumbers(a) == 0, a.dataType()), a);
    return {chain(asMatrices(gradientAt(gradients, 0)),
                  where(isSingular, y * (y - y), adjoint(inverse(regular))))};
  }

 private:
  OpTraits plannerTraits() const override { return {.singularity = atInfiniteResults()}; }
};

}  // namespace

void registerDeterminant(OpRegistry& registry) {
  registerOps<Adjugate, Determinant, LogDeterminant<false>, LogDeterminant<true>>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable det(const Argument& a) {
  return build("det", a, [&] { return addNode<Determinant>({a}); });
}

SDVariable logdet(const Argument& a) {
  return build("logdet", a, [&] { return addNode<LogDeterminant<false>>({a}); });
}

SDVariable logAbsDet(const Argument& a) {
  return build("logAbsDet", a, [&] {
    const SDVariable logarithm = addNode<LogDeterminant<true>>({a});
    return types::complex.has(a.dataType()) ? real(logarithm) : logarithm;
  });
}

}  // namespace dodiff
