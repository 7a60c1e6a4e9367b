#include "dodiff/autodiff/gradients.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"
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
    detail::Input(cotangent, "cotangent").requireSameTypeAs(detail::Input(y));
    return differentiate(y, {detail::requireShapeOf(cotangent, y, "cotangent")}, {x}).front();
  });
}

}  // namespace dodiff
