#include "autodiff/build.hpp"

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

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

SDVariable scalarLike(const SDVariable& beside, const Scalar& number) {
  Graph& graph = graphOf(beside);
  const auto lock = graph.lock();
  SDVariable constant = graph.addConstant(number.toArray(beside.dataType()));
  Access::variable(constant).number = number;
  return constant;
}

}  // namespace dodiff::detail
