#include "matrix/einsum_equation.hpp"

#include <algorithm>
#include <map>
#include <string>

#include "autodiff/checks.hpp"

namespace dodiff::detail {
namespace {

constexpr std::string_view ellipsis = "...";

bool hasEllipsis(std::string_view term) { return term.find(ellipsis) != std::string_view::npos; }

int letterCount(std::string_view term) {
  return static_cast<int>(term.size() - (hasEllipsis(term) ? ellipsis.size() : 0));
}

Labels labelsOf(std::string_view term, int ellipsisRank) {
  Labels labels;
  for (std::size_t i = 0; i < term.size(); ++i) {
    if (i == term.find(ellipsis)) {
      for (int label = -ellipsisRank; label < 0; ++label) labels.push_back(label);
      i += ellipsis.size() - 1;
    } else if ((term[i] >= 'a' && term[i] <= 'z') || (term[i] >= 'A' && term[i] <= 'Z')) {
      labels.push_back(term[i]);
    } else {
      fail(R"(the term "{}" must be letters from a to z or A to Z, with "..." at most once)", term);
    }
  }
  return labels;
}

}  // namespace

EinsumEquation::EinsumEquation(std::string_view text, const SDVariables& variables) {
  std::string equation(text);
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  std::vector<std::string> terms(1);
  for (const char each : equation.substr(0, arrow)) {
    if (each == ',') terms.emplace_back();
    if (each != ',') terms.back() += each;
  }
  if (terms.size() != variables.size())
    fail("\"{}\" has terms for {} operands, but {} were given", text, terms.size(), variables.size());

  std::map<int, int> uses;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const Input operand(variables[i]);
    operands.push_back(labelsOf(terms[i], operand.shape.rank() - letterCount(terms[i])));
    if (std::ssize(operands.back()) != operand.shape.rank())
      fail("{} has shape {}, but the term \"{}\" names {} axes", operand, operand.shape, terms[i],
           letterCount(terms[i]));
    for (const int label : operands.back()) ++uses[label];
  }

  if (arrow == std::string::npos) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) result.push_back(label);
    }
    return;
  }
  result = labelsOf(equation.substr(arrow + 2), uses.empty() ? 0 : -uses.begin()->first);
  for (const int label : result) {
    if (!uses.contains(label) || std::ranges::count(result, label) > 1)
      fail("the result of \"{}\" has {}, which must be in an operand, and in the result once", text,
           static_cast<char>(label));
  }
}

}  // namespace dodiff::detail
