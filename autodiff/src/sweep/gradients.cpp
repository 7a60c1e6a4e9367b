#include "dodiff/autodiff/gradients.hpp"

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "sweep/sweep.hpp"

namespace dodiff {
namespace {

SDVariables differentiate(const SDVariable& y, const SDVariables& cotangents, const SDVariables& xs) {
  const detail::Graph& graph = detail::graphOf(y);
  return detail::backpropagate({membersOf(graph, {y})}, cotangents, membersOf(graph, xs));
}

}  // namespace

SDVariable grad(const Argument& y, const SDVariable& x) {
  return detail::build("grad", y, [&] { return differentiate(y, {}, {x}).front(); });
}

SDVariables gradients(const Argument& y, const SDVariables& xs) {
  return detail::build("gradients", y, [&] { return differentiate(y, {}, xs); });
}

SDVariable vjp(const Argument& y, const SDVariable& x, const SDVariable& cotangent) {
  return detail::build("vjp", y, [&] {
    const detail::Input weights(cotangent, "cotangent");
    const detail::Input result(y);
    weights.requireSameTypeAs(result);
    if (!detail::mayEqual(weights.shape, result.shape)) {
      detail::fail("{} has shape {}, but {} has shape {}", weights, weights.shape, result, result.shape);
    }
    // reshapeLike holds the two to one size also where that is known only when the graph is fed.
    return differentiate(y, {reshapeLike(cotangent, y)}, {x}).front();
  });
}

}  // namespace dodiff
