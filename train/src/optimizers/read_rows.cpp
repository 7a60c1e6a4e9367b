#include "optimizers/read_rows.hpp"

#include <algorithm>

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/gradient_rows.hpp"
#include "autodiff/rule_ops.hpp"
#include "ops/last_places.hpp"

namespace dodiff::detail {
namespace {

SDVariable concatenated(const SDVariables& parts, int axis) {
  return parts.size() == 1 ? parts[0] : concat(parts, axis);
}

/// None unless all lie along one axis.
std::vector<GradientRows> termsOf(const SDVariable& gradient) {
  std::vector<GradientRows> terms = rowsOf(gradient);
  if (!terms.empty() && std::ranges::count(terms, terms[0].axis(), &GradientRows::axis) != std::ssize(terms))
    terms.clear();
  return terms;
}

}  // namespace

ReadRows::ReadRows(const SDVariable& gradient) {
  const std::vector<GradientRows> terms = termsOf(gradient);
  axis = terms[0].axis();
  SDVariables lists;
  SDVariables parts;
  for (const GradientRows& term : terms) {
    const int rank = term.indices().shape().rank();
    const SDVariable list = reshape(term.indices(), {-1});
    lists.push_back(terms.size() == 1 ? list : inType(list, DataType::Int64));
    parts.push_back(rank == 0 ? expandDims(term.rows(), axis) : mergeAxes(term.rows(), axis, axis + rank));
  }
  indices = concatenated(lists, 0);
  const SDVariable rows = concatenated(parts, axis);
  slopes = scatterAdd(zerosLike(rows), lastPlaces(indices, terms[0].zeros(), axis), rows, axis);
}

SDVariable ReadRows::from(const SDVariable& table) const { return gather(table, indices, axis); }

SDVariable ReadRows::into(const SDVariable& table, const SDVariable& rows) const {
  return scatterUpdate(table, indices, rows, axis);
}

bool areRowsKnown(const SDVariable& gradient) {
  const std::vector<GradientRows> terms = termsOf(gradient);
  return !terms.empty() && std::ranges::none_of(terms, &GradientRows::isPadded);
}

bool hasFewRows(const SDVariable& gradient) {
  // A row costs about as much as this many in a plain pass. An open batch may be of any size, but a pass over
  // a short table costs little.
  constexpr double rowCost = 8, openBatch = 512;
  double size = 0;
  for (const GradientRows& term : termsOf(gradient)) {
    double own = isKnown(term.rows().shape()) ? 1 : openBatch;
    for (const std::int64_t length : term.rows().shape()) own *= static_cast<double>(std::abs(length));
    size += own;
  }
  return size != 0 && isKnown(gradient.shape()) &&
         rowCost * size <= static_cast<double>(gradient.shape().elementCount());
}

}  // namespace dodiff::detail
