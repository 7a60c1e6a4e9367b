// A dense Jacobian is a vjp for each of its rows, or a jvp for each of its columns.

#include "dodiff/derivatives/jacobian.hpp"

#include <algorithm>

#include "dodiff/autodiff/control_flow.hpp"
#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/users_ops.hpp"
#include "compressed_jacobian.hpp"
#include "ops/shape_ops.hpp"

namespace dodiff {

using namespace detail;

namespace {

Axes axesOf(const SDVariable& x) { return otherAxes({}, x.shape().rank()); }

SDVariable jacobianLike(In y, In x) { return likeAxes({{y, axesOf(y)}, {x, axesOf(x)}}); }

/// `product` of each of a variable's basis vectors.
SDVariables overBasisOf(In variable, const Differentiated& f, const std::function<SDVariables(In)>& product) {
  const SDVariable elements = flattened(variable);
  const SDVariable numbers = reshapeLike(iota(elements, 0), variable);
  return alongDirections(f, elements,
                         [&](In number) { return product(cast(numbers == number, variable.dataType())); });
}

SDVariables byRows(In y, const SDVariables& xs) {
  SDVariables blocks = overBasisOf(y, functionOf(y, xs), [&](In cotangent) { return vjp(y, xs, cotangent); });
  for (std::size_t i = 0; i < xs.size(); ++i) blocks[i] = reshapeLike(blocks[i], jacobianLike(y, xs[i]));
  return blocks;
}

SDVariables byColumns(In y, const SDVariables& xs) {
  SDVariables blocks;
  for (const SDVariable& x : xs) {
    const auto column = [&](In tangent) { return SDVariables{inType(jvp(y, x, tangent), x.dataType())}; };
    const SDVariable columns = overBasisOf(x, functionOf(y, {x}), column)[0];
    blocks.push_back(reshapeLike(movedAxes(columns, 0, 1, y.shape().rank()), jacobianLike(y, x)));
  }
  return blocks;
}

/// Whether to look for a pattern. That takes a moment, which a small matrix would not repay. A product fills
/// a matrix in, a loop is slow to trace, and a user's rule may not be linear.
bool mayBeSparse(const Differentiated& f, std::int64_t shorterSide) {
  constexpr std::int64_t longSide = 128;
  const auto isAgainst = [](const Node* node) {
    return node->traits.costly || node->traits.isControlFlow() || isUsers(*node);
  };
  const auto isOpen = [](const Node* node) {
    return std::ranges::any_of(node->inputs,
                               [](const Variable* input) { return !isKnown(input->type.shape); });
  };
  return shorterSide >= longSide && std::ranges::none_of(nodesOf(f.region, carriesGradient), isAgainst) &&
         std::ranges::none_of(nodesOf(f.region, needsArgument), isOpen);
}

/// A matrix that is mostly zeros, whatever the values and the indices, takes only a few passes. Else an empty
/// handle.
SDVariable fromFewEntries(In y, In x) {
  constexpr std::int64_t zerosForEachEntry = 32;
  const Differentiated f = functionOf(y, {x});
  const std::int64_t width = x.shape().elementCount();
  if (!mayBeSparse(f, std::min(y.shape().elementCount(), width))) return {};
  const PatternFinder finder({f.xs[0], f.y()}, {}, PatternFinder::Constants::Ignored);
  const SDVariable like = jacobianLike(y, x);
  const auto sparse = CompressedJacobian::of(f, finder, like.shape().elementCount() / zerosForEachEntry);
  if (!sparse) return {};

  std::vector<std::int64_t> places;
  for (std::int64_t row = 0; row < sparse->pattern().rowCount(); ++row) {
    for (const std::uint32_t column : sparse->pattern().row(row)) places.push_back(row * width + column);
  }
  const SDVariable zeros = spread(scalarLike(x, 0), flattened(like));
  const SDVariable indices = indicesOf(graphOf(y), places, zeros.shape()[0]);
  return reshapeLike(scatterUpdate(zeros, indices, sparse->values()), like);
}

SDVariable countOf(In x) { return termCount(cast(x, DataType::Bool), axesOf(x)); }

SDVariables denseJacobian(In y, const SDVariables& xs) {
  Graph& graph = graphOf(y);
  const auto rows = [&] { return byRows(y, xs); };
  const auto columns = [&] { return byColumns(y, xs); };
  const auto isSized = [](In each) { return isKnown(each.shape()); };
  if (!isSized(y) || !std::ranges::all_of(xs, isSized)) {
    // The predicate is a constant to a plan, which so keeps one side.
    const auto either = [&] {
      SDVariable width = countOf(xs[0]);
      for (const SDVariable& x : std::span(xs).subspan(1)) width += countOf(x);
      return cond(width < countOf(y), columns, rows);
    };
    return firstThatWorks(graph, {either, rows, columns}, 1);
  }
  std::int64_t width = 0;
  for (const SDVariable& x : xs) width += x.shape().elementCount();
  return width < y.shape().elementCount() ? firstThatWorks(graph, {columns, rows}, 1)
                                          : firstThatWorks(graph, {rows, columns}, 0);
}

}  // namespace

SDVariable jacobian(const Argument& y, const SDVariable& x) { return jacobian(y, SDVariables{x}).front(); }

SDVariables jacobian(const Argument& y, const SDVariables& xs) {
  return build("jacobian", y, [&] {
    Input(y).requireType(types::floating);
    SDVariables blocks;
    SDVariables rest;
    for (const SDVariable& x : xs) {
      Input(x).requireType(types::floating);
      if (blocks.emplace_back(fromFewEntries(y, x)).empty()) rest.push_back(x);
    }
    if (rest.empty()) return blocks;
    const SDVariables dense = denseJacobian(y, rest);
    for (auto next = dense.begin(); SDVariable & block : blocks) {
      if (block.empty()) block = *next++;
    }
    return blocks;
  });
}

SDVariable hessian(const Argument& y, const SDVariable& x) {
  return hessian(y, SDVariables{x}).front().front();
}

std::vector<SDVariables> hessian(const Argument& y, const SDVariables& xs) {
  return build("hessian", y, [&] {
    const auto reverse = [&] { return gradients(y, xs); };
    const auto forward = [&] { return jacobian(sum(y), xs); };  // which a while loop with no bound has
    std::vector<SDVariables> blocks;
    for (const SDVariable& slope : firstThatWorks(graphOf(y), {reverse, forward}, 0))
      blocks.push_back(jacobian(slope, xs));
    return blocks;
  });
}

}  // namespace dodiff
