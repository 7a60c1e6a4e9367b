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

RowReads::RowReads(const SDVariable& gradient) {
  const std::vector<GradientRows> terms = termsOf(gradient);
  axis = terms[0].axis();
  SDVariables lists;
  SDVariables parts;
  for (const GradientRows& term : terms) {
    const int rank = term.indices().shape().rank();
    const SDVariable list = reshape(term.indices(), {-1});
    lists.push_back(terms.size() == 1 ? list : inType(list, DataType::Int64));
    parts.push_back(rank == 0 ? expandDims(term.rows(), axis) : mergeAxes(term.rows(), axis, rank));
  }
  indices = concatenated(lists, 0);
  slopes = concatenated(parts, axis);
  zeros = terms[0].zeros();
}

ReadRows::ReadRows(const SDVariable& gradient) {
  const RowReads reads(gradient);
  indices = reads.indices;
  axis = reads.axis;
  slopes = scatterAdd(zerosLike(reads.slopes), lastPlaces(indices, reads.zeros, axis), reads.slopes, axis);
}

SDVariable ReadRows::from(const SDVariable& table) const { return gather(table, indices, axis); }

SDVariable ReadRows::into(const SDVariable& table, const SDVariable& rows) const {
  return scatterUpdate(table, indices, rows, axis);
}

bool isInRows(const SDVariable& gradient) { return !termsOf(gradient).empty(); }

bool hasPaddedRows(const SDVariable& gradient) {
  return std::ranges::any_of(termsOf(gradient), &GradientRows::isPadded);
}

}  // namespace dodiff::detail
