#include <string>
#include <vector>

#include "autodiff/graph.hpp"
#include "autodiff/text_table.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {
namespace {

std::string originOf(const detail::Variable& variable) {
  if (variable.creator == nullptr) return std::string(detail::toText(publicKind(variable)));
  std::string inputs;
  for (const detail::Variable* input : variable.creator->inputs)
    inputs += (inputs.empty() ? "" : ", ") + input->name;
  return fmt::format("{}({})", variable.creator->op->opName(), inputs);
}

}  // namespace

std::string SameDiff::summary() const {
  const auto lock = graph().lock();
  std::vector<detail::TableRow> rows = {{"Name", "Type", "Shape", "Made by"}};
  std::size_t parameters = 0;
  for (const auto& variable : graph_->variables()) {
    const auto& [dataType, shape] = variable->type;
    rows.push_back(
        {variable->name, std::string(toString(dataType)), detail::toText(shape), originOf(*variable)});
    if (isTrained(*variable)) parameters += shape.elementCount();
  }

  using detail::counted;
  return detail::tableText(rows) + fmt::format("{}, {}, {}\n", counted(rows.size() - 1, "variable"),
                                               counted(graph_->nodeCount(), "op"),
                                               counted(parameters, "trained parameter"));
}

}  // namespace dodiff
