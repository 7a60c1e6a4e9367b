#include <algorithm>
#include <vector>

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/rule_ops.hpp"
#include "matrix/matrix_op.hpp"
#include "matrix/matrix_rules.hpp"
#include "matrix/spectrum.hpp"
#include "ops/shape_ops.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

SDVariable hermitianPart(In x) { return 0.5 * (x + adjoint(x)); }
SDVariable lessAdjoint(In x) { return x - adjoint(x); }

/// Real values as one row or one column, in the type of `like`.
SDVariable asRow(In values, In like) { return expandDims(cast(values, like.dataType()), -2); }
SDVariable asColumn(In values, In like) { return expandDims(cast(values, like.dataType()), -1); }

class Cholesky final : public MatrixOp<Cholesky> {
 public:
  static constexpr std::string_view name = "cholesky";
  static constexpr auto kind = MatrixStep::Kind::Cholesky;
  static constexpr int arity = 1;
  using MatrixOp::MatrixOp;

  Types calculateOutputTypes(InputTypes inputs) const override { return {matrices(inputs, 0, true).type()}; }

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable l = outputVariable();
    const auto underAdjoint = [&](In x) { return triangularSolve(l, x, {.adjoint = true}); };
    return {hermitianPart(underAdjoint(
        adjoint(underAdjoint(lowerHalf(product(l, true, tril(gradientAt(gradients, 0)), false))))))};
  }
};

/// An op of one matrix, whose rule is cheaper, and holds for more matrices, where some outputs are unused.
template <class Op>
class Factorization : public MatrixOp<Op> {
 public:
  static constexpr int arity = 1;
  using MatrixOp<Op>::MatrixOp;

  SDVariables doDiff(const SDVariables& gradients) const final { return {slope(gradients)}; }

 protected:
  SDVariable orZeros(const SDVariables& gradients, int index) const {
    return gradientAt(gradients, index).empty() ? zerosLike(this->outputVariable(index)) : gradients[index];
  }

 private:
  OpTraits plannerTraits() const final {
    if constexpr (requires { Op::values; }) {
      return {.hasFreePhase = types::complex.has(this->arg().dataType()),
              .singularity = {.order = 1, .output = Op::values, .gap = Op::gap}};
    } else {
      return {};
    }
  }

  /// An unused output's gradient is empty.
  virtual SDVariable slope(const SDVariables& gradients) const = 0;

  SDVariables differentiate(const SDVariables& gradients, const ArgSet& /*wanted*/) const final {
    return doDiff(gradients);
  }
};

/// One formula for tall and wide matrices, since the sizes may be unknown. Q depends only on as many of the
/// first columns as R has rows.
SDVariable slopeOfThinQr(In q, In r, In gQ, In gR) {
  const SDVariable inside = product(q, true, gQ, false);
  const SDVariable turn = lowerHalf(lessAdjoint(inside - product(gR, false, r, true)));
  const SDVariable first = iota(r, -2);
  const SDVariable moved =
      triangularSolve(gather(r, first, -1), adjoint(gQ + matmul(q, turn - inside)), {.lower = false});
  return scatterAdd(matmul(q, gR), first, adjoint(moved), -1);
}

class QrOp final : public Factorization<QrOp> {
 public:
  static constexpr std::string_view name = "qr";
  static constexpr auto kind = MatrixStep::Kind::Qr;
  using Factorization::Factorization;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const auto [type, shape] = matrices(inputs, 0, false).type();
    const std::int64_t k = std::min(shape[-2], shape[-1]);
    return {{type, within(batchOf(shape), {shape[-2], k})}, {type, within(batchOf(shape), {k, shape[-1]})}};
  }

 private:
  SDVariable slope(const SDVariables& gradients) const override {
    return slopeOfThinQr(outputVariable(0), outputVariable(1), orZeros(gradients, 0),
                         triu(orZeros(gradients, 1)));
  }
};

class CompleteQr final : public Factorization<CompleteQr> {
 public:
  static constexpr std::string_view name = "complete_qr";
  static constexpr auto kind = MatrixStep::Kind::CompleteQr;
  using Factorization::Factorization;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input a = matrices(inputs, 0, false);
    const std::int64_t rows = a.shape[-2];
    if (Shape{rows, rows}.elementCount() > mostFactorizedElements)
      fail("{} has shape {}, but its complete q can have at most {} elements", a, a.shape,
           mostFactorizedElements);
    return {{a.dataType, within(batchOf(a.shape), {rows, rows})}, a.type()};
  }

 private:
  /// What the gradient g of the whole Q adds to that of its thin part, through the other columns. A product
  /// of Householder reflections is I - D M^-H D^H, where D is the thin identity less the thin Q, and M is the
  /// top square of D. That is singular where a column needed no reflection, and there Q jumps.
  static SDVariable throughOtherColumns(In thin, In g) {
    const SDVariable first = iota(thin, -1);
    const SDVariable others = where(iota(g, -1) >= sizeAt(first, 0), g, 0);
    const SDVariable d = identityLike(thin) - thin;
    const SDVariable top = gather(d, first, -2);
    const SDVariable m = where(sizeAt(thin, -2) > sizeAt(thin, -1), top, identityLike(top));
    const SDVariable w = adjoint(inverse(m));
    const SDVariable back = product(others, true, matmul(d, w), false);
    const SDVariable outer = matmul(others, product(d, false, w, true)) + back;
    return scatterAdd(outer, first, -matmul(w, product(d, true, back, false)), -2);
  }

  SDVariable slope(const SDVariables& gradients) const override {
    const SDVariable first = iota(arg(), {-2, -1});
    const SDVariable q = gather(outputVariable(0), first, -1);
    SDVariable gQ = gather(orZeros(gradients, 0), first, -1);
    if (!gradientAt(gradients, 0).empty()) gQ += throughOtherColumns(q, gradients[0]);
    return slopeOfThinQr(q, gather(outputVariable(1), first, -2), gQ,
                         triu(gather(orZeros(gradients, 1), first, -2)));
  }
};

class EighOp final : public Factorization<EighOp> {
 public:
  static constexpr std::string_view name = "eigh";
  static constexpr auto kind = MatrixStep::Kind::Eigh;
  static constexpr std::size_t values = 0;
  using Factorization::Factorization;

  static SDVariable gap(const DifferentialFunction& op) { return isSimple(op.outputVariable(values)); }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const auto [type, shape] = matrices(inputs, 0, true).type();
    return {{realTypeOf(type), subShape(shape, 0, shape.rank() - 1)}, {type, shape}};
  }

 private:
  SDVariable slope(const SDVariables& gradients) const override {
    const SDVariable v = outputVariable(1);
    const SDVariable ofValues = v * asRow(orZeros(gradients, 0), v);
    if (gradientAt(gradients, 1).empty()) return hermitianPart(product(ofValues, false, v, true));
    // Where two vectors are not used, it does not matter that their gap is 0.
    const SDVariable turn = chainOver(0.5 * product(v, true, gradients[1], false),
                                      cast(halfGaps(outputVariable(0)), v.dataType()));
    const SDVariable left = ofValues + matmul(v, where(diagonalNumbers(turn) == 0, 0, turn));
    return unlessPhaseMatters(hermitianPart(product(left, false, v, true)), {{v, gradients[1]}});
  }
};

class SvdOp final : public Factorization<SvdOp> {
 public:
  static constexpr std::string_view name = "svd";
  static constexpr auto kind = MatrixStep::Kind::Svd;
  static constexpr std::size_t values = 1;
  using Factorization::Factorization;

  /// A value of 0 is repeated too, by what the thin factors leave out.
  static SDVariable gap(const DifferentialFunction& op) {
    return isSimple(op.outputVariable(values)) * withoutRounding(op.outputVariable(values));
  }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const auto [type, shape] = matrices(inputs, 0, false).type();
    const Shape batch = batchOf(shape);
    const std::int64_t k = std::min(shape[-2], shape[-1]);
    return {{type, within(batch, {shape[-2], k})},
            {realTypeOf(type), within(batch, {k})},
            {type, within(batch, {k, shape[-1]})}};
  }

 private:
  /// What the gradient g of one side's vectors adds to gA, but for the other side's factor: how the vectors
  /// turn among themselves, and how they leave their span.
  SDVariable turning(const VectorsAndGradient& side) const {
    const auto& [vectors, g] = side;
    const SDVariable s = outputVariable(1);
    const SDVariable halves = asRow(0.5 * s, g);
    const SDVariable inside = product(vectors, true, g, false);
    const SDVariable skew = chainOver(0.5 * lessAdjoint(inside), halves + asColumn(0.5 * s, g));
    // The diagonal is the complex phase, which the two sides share. Elsewhere the ratio comes first, so that
    // nothing has the size of a value's square.
    const SDVariable among =
        chain(skew, where(diagonalNumbers(skew) == 0, 0.5, halves / cast(halfGaps(s), g.dataType())));
    const SDVariable outside = chainOver(g - matmul(vectors, inside), asRow(withoutRounding(s), g));
    const SDVariable sizes = shapeOf(vectors);
    const SDVariable spansAll = stridedSlice(sizes, {{-2, -1}}) == stridedSlice(sizes, {{-1}});
    return matmul(vectors, among) + where(spansAll, 0, outside);
  }

  SDVariable slope(const SDVariables& gradients) const override {
    const SDVariable u = outputVariable(0);
    const SDVariable vh = outputVariable(2);
    SDVariable left = u * asRow(orZeros(gradients, 1), u);
    std::vector<VectorsAndGradient> sides;
    if (!gradientAt(gradients, 0).empty()) {
      sides.push_back({u, gradients[0]});
      left += turning(sides.back());
    }
    SDVariable total = matmul(left, vh);
    if (!gradientAt(gradients, 2).empty()) {
      sides.push_back({adjoint(vh), adjoint(gradients[2])});
      total += product(u, false, turning(sides.back()), true);
    }
    return unlessPhaseMatters(total, sides);
  }
};

template <class Op>
SDVariables factorsOf(std::string_view function, const Argument& a) {
  return build(function, a, [&] { return addNode<Op>({a}).creator()->outputVariables(); });
}

}  // namespace

void registerDecompositions(OpRegistry& registry) {
  registerOps<Cholesky, QrOp, CompleteQr, EighOp, SvdOp>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable cholesky(const Argument& a) { return factorsOf<Cholesky>("cholesky", a).front(); }

Qr qr(const Argument& a, const QrAttrs& attrs) {
  const SDVariables factors = attrs.complete ? factorsOf<CompleteQr>("qr", a) : factorsOf<QrOp>("qr", a);
  return {factors[0], factors[1]};
}

Eigh eigh(const Argument& a) {
  const SDVariables factors = factorsOf<EighOp>("eigh", a);
  return {factors[0], factors[1]};
}

Svd svd(const Argument& a) {
  const SDVariables factors = factorsOf<SvdOp>("svd", a);
  return {factors[0], factors[1], factors[2]};
}

}  // namespace dodiff
