#include "autodiff/build.hpp"

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

Graph& graphAmong(std::span<const Companion> given) {
  for (const Companion& each : given) {
    if (!each.array()) return graphOf(each.variable());
  }
  failOnArraysAlone();
}

void failOnArraysAlone() {
  fail("it needs a variable among its arguments; for arrays alone, call it inside compute");
}

SDVariable addNode(std::unique_ptr<DifferentialFunction> op) {
  Graph& graph = graphOf(op->arg());
  const auto lock = graph.lock();
  return Access::handle(*graph.addNode(std::move(op)).outputs.front());
}

const SDVariable& gradientAt(const SDVariables& gradients, std::size_t output) {
  if (output >= gradients.size())
    fail("doDiff takes a gradient for each output, but has none for output {}", output);
  return gradients[output];
}

SDVariable scalarIn(Graph& graph, DataType type, const Scalar& number) {
  const auto lock = graph.lock();
  SDVariable constant = graph.addConstant(number.toArray(type));
  Access::variable(constant).number = number;
  return constant;
}

SDVariable scalarLike(const SDVariable& beside, const Scalar& number) {
  return scalarIn(graphOf(beside), beside.dataType(), number);
}

}  // namespace dodiff::detail

namespace dodiff {

SDVariable Operand::beside(const SDVariable& other) const {
  if (number_) return detail::scalarLike(other, *number_);
  return array() ? other.sameDiff().constant(*array()) : SDVariable(variable());
}

}  // namespace dodiff
