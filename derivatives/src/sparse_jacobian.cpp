#include <algorithm>

#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/derivatives/jacobian.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/users_ops.hpp"
#include "compressed_jacobian.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff {

using namespace detail;

namespace {

void checkSparseArguments(const SDVariable& y, const SDVariables& xs) {
  Input(y).requireType(types::floating);
  if (xs.empty()) fail("it needs at least one variable to differentiate in");
  VariableSet seen;
  for (const SDVariable& x : xs) {
    if (!seen.insert(&graphOf(y).member(x)).second) fail("{} is among the xs twice", Input(x));
    Input(x).requireType(types::floating);
    Input(x).requireSameTypeAs(Input(xs.front()));
  }
}

SparseDerivative sparseDerivative(const SDVariable& y, const SDVariables& xs, const Arrays& feeds,
                                  bool isSymmetric) {
  const Differentiated f = functionOf(y, xs);
  VariableList ends = f.xs;
  ends.push_back(f.y());
  const PatternFinder finder(ends, feeds, PatternFinder::Constants::Read);
  std::optional<CompressedJacobian> jacobian = CompressedJacobian::of(f, finder);
  if (!jacobian) fail("the pattern is too large");
  const SDVariable values = isSymmetric ? jacobian->symmetricValues() : jacobian->values();

  const Pattern& pattern = jacobian->pattern();
  NDArray indices = allocateArray({pattern.entryCount(), 2}, DataType::Int64);
  auto next = indices.values<std::int64_t>().begin();
  for (std::int64_t row = 0; row < pattern.rowCount(); ++row) {
    for (const std::uint32_t column : pattern.row(row)) {
      *next++ = row;
      *next++ = column;
    }
  }
  return {
      indices, identityOf(onPremise(values, finder.premise())), {pattern.rowCount(), pattern.columnCount}};
}

}  // namespace

SparseDerivative sparseJacobian(const Argument& y, const SDVariables& xs, const Arrays& feeds) {
  return build("sparseJacobian", y, [&] {
    checkSparseArguments(y, xs);
    return sparseDerivative(y, xs, feeds, false);
  });
}

SparseDerivative sparseHessian(const Argument& y, const SDVariables& xs, const Arrays& feeds) {
  return build("sparseHessian", y, [&] {
    checkSparseArguments(y, xs);
    SDVariables slopes = gradients(y, xs);
    for (SDVariable& slope : slopes) slope = flattened(slope);
    // A user's rule need not be the derivative of anything.
    const bool isSymmetric = std::ranges::none_of(nodesOf({{&Access::variable(y)}}, carriesGradient),
                                                  [](const Node* node) { return hasUsersRule(*node); });
    return sparseDerivative(slopes.size() == 1 ? slopes[0] : concat(slopes), xs, feeds, isSymmetric);
  });
}

}  // namespace dodiff
