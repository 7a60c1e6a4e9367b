#include "dodiff/autodiff/gradients.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"
#include "autodiff/sweeps.hpp"

namespace dodiff {

using namespace detail;

namespace {

SDVariables differentiate(const SDVariable& y, const SDVariables& cotangents, const SDVariables& xs) {
  const Graph& graph = graphOf(y);
  return backpropagate({membersOf(graph, {y})}, cotangents, membersOf(graph, xs));
}

/// A tangent or a cotangent, which must turn out to be like its variable.
SDVariable weightsFor(const SDVariable& variable, const SDVariable& weights, const std::string& role) {
  Input(weights, role).requireSameTypeAs(Input(variable));
  return requireShapeOf(weights, variable, role);
}

}  // namespace

SDVariable grad(const Argument& y, const SDVariable& x) {
  return build("grad", y, [&] { return differentiate(y, {}, {x}).front(); });
}

SDVariables gradients(const Argument& y, const SDVariables& xs) {
  return build("gradients", y, [&] { return differentiate(y, {}, xs); });
}

SDVariable vjp(const Argument& y, const SDVariable& x, const SDVariable& cotangent) {
  return vjp(y, SDVariables{x}, cotangent).front();
}

SDVariables vjp(const Argument& y, const SDVariables& xs, const SDVariable& cotangent) {
  return build("vjp", y, [&] { return differentiate(y, {weightsFor(y, cotangent, "cotangent")}, xs); });
}

SDVariable jvp(const Argument& y, const SDVariable& x, const SDVariable& tangent) {
  return jvp(y, SDVariables{x}, SDVariables{tangent});
}

SDVariable jvp(const Argument& y, const SDVariables& xs, const SDVariables& tangents) {
  return build("jvp", y, [&] {
    Input(y).requireType(types::differentiable);
    const Graph& graph = graphOf(y);
    const VariableList members = membersOf(graph, xs);
    if (tangents.size() != xs.size()) fail("it has {} tangents for {} variables", tangents.size(), xs.size());
    SDVariables weights;
    for (std::size_t i = 0; i < xs.size(); ++i) weights.push_back(weightsFor(xs[i], tangents[i], "tangent"));
    return pushForward({membersOf(graph, {y})}, members, weights).front();
  });
}

SDVariable hvp(const Argument& y, const SDVariable& x, const SDVariable& vector) {
  return build("hvp", y, [&] { return vjp(grad(y, x), x, vector); });
}

}  // namespace dodiff
