#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "autodiff/graph.hpp"
#include "linalg/fail.hpp"

namespace dodiff {
namespace {

using Row = std::array<std::string, 4>;

std::string originOf(const detail::Variable& variable) {
  constexpr std::array leafKinds = {"placeHolder", "var", "state", "constant", "", "parameter"};
  if (variable.creator == nullptr) return leafKinds.at(static_cast<std::size_t>(variable.kind));
  std::string inputs;
  for (const detail::Variable* input : variable.creator->inputs)
    inputs += (inputs.empty() ? "" : ", ") + input->name;
  return fmt::format("{}({})", variable.creator->op->opName(), inputs);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

std::string SameDiff::summary() const {
  const auto lock = graph().lock();
  std::vector<Row> rows = {{"Name", "Type", "Shape", "Made by"}};
  std::size_t parameters = 0;
  for (const auto& variable : graph_->variables()) {
    const auto& [dataType, shape] = variable->type;
    rows.push_back(
        {variable->name, std::string(toString(dataType)), detail::toText(shape), originOf(*variable)});
    if (variable->kind == VariableType::Variable) parameters += shape.elementCount();
  }

  std::array<std::size_t, 3> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) text += fmt::format("{:<{}}  ", row[i], widths[i]);
    text += row.back() + '\n';
  }
  return text + fmt::format("{}, {}, {}\n", counted(rows.size() - 1, "variable"),
                            counted(graph_->nodeCount(), "op"), counted(parameters, "trained parameter"));
}

}  // namespace dodiff
