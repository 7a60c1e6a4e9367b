#include "autodiff/build.hpp"

namespace dodiff::detail {

SDVariable addNode(std::unique_ptr<DifferentialFunction> op) {
  Graph& graph = graphOf(op->arg());
  const auto lock = graph.lock();
  return Access::handle(*graph.addNode(std::move(op)).outputs.front());
}

SDVariable scalarLike(const SDVariable& beside, const Scalar& number) {
  Graph& graph = graphOf(beside);
  const auto lock = graph.lock();
  SDVariable constant = graph.addConstant(number.toArray(beside.dataType()));
  Access::variable(constant).number = number;
  return constant;
}

}  // namespace dodiff::detail
