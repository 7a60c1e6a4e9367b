// An Einstein sum is a series of matrix products, between operands that are permuted to suit them.

#include <algorithm>
#include <limits>
#include <map>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"
#include "matrix/einsum_equation.hpp"
#include "ops/shape_ops.hpp"

namespace dodiff {

using namespace detail;

namespace {

bool has(const Labels& labels, int label) { return std::ranges::find(labels, label) != labels.end(); }

Labels operator+(Labels a, const Labels& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// Those of `labels` that are among `others`, and those that are not.
Labels among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int label) { return !has(others, label); });
  return labels;
}
Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int label) { return has(others, label); });
  return labels;
}

int countOf(const Labels& labels) { return static_cast<int>(labels.size()); }

std::string textOf(const Labels& labels) {
  std::string text;
  for (const int label : labels) text += label < 0 ? '.' : static_cast<char>(label);
  return text;
}

struct Term {
  int axisOf(int label) const { return static_cast<int>(std::ranges::find(labels, label) - labels.begin()); }
  std::int64_t sizeOf(int label) const { return value.shape()[axisOf(label)]; }

  std::vector<int> axesOf(const Labels& some) const {
    std::vector<int> axes;
    for (const int label : some) axes.push_back(axisOf(label));
    return axes;
  }

  SDVariable inOrder(const Labels& order) const {
    return order == labels ? value : permute(value, axesOf(order));
  }

  /// Takes the diagonal along each repeated label.
  void mergeRepeats() {
    for (int axis = countOf(labels) - 1; axis > 0; --axis) {
      const int label = labels[axis];
      if (axisOf(label) == axis) continue;
      const Axes pair = {axisOf(label), axis};
      const Axes others = otherAxes(pair, countOf(labels));
      const std::vector<int> order = Labels(others.begin(), others.end()) + Labels{pair[0], pair[1]};
      const SDVariable square = likeAxes({{value, others}, {value, pair[0]}, {value, pair[0]}});
      value = diagonal(requireShapeOf(permute(value, order), square, "the operand with a repeated letter"));
      labels.erase(labels.begin() + pair[1]);
      labels.erase(labels.begin() + pair[0]);
      labels.push_back(label);
      return mergeRepeats();
    }
  }

  void sumAllBut(const Labels& kept) {
    const Labels summed = without(labels, kept);
    if (summed.empty()) return;
    value = sum(value, axesOf(summed));
    labels = among(labels, kept);
  }

  SDVariable value;
  Labels labels;
};

/// The sizes that are known, with a size of 1 giving way to any other.
std::map<int, std::int64_t> sizesOf(const std::vector<Term>& terms) {
  std::map<int, std::int64_t> sizes;
  for (const auto& [value, labels] : terms) {
    for (int axis = 0; axis < countOf(labels); ++axis) {
      const int label = labels[axis];
      std::int64_t& size = sizes.emplace(label, 1).first->second;
      const auto joint = broadcastShapes({size}, {value.shape()[axis]});
      if (!joint) {
        fail("{} {} has size {} for {}, which elsewhere has size {}", Input(value), value.shape(),
             value.shape()[axis], textOf({label}), size);
      }
      size = (*joint)[0];
    }
  }
  return sizes;
}

/// The product of two terms, summed over all that is not `kept`.
Term contract(Term a, Term b, const Labels& kept) {
  // What is repeated along a summed axis is a factor of the other's sum.
  Labels stretched;
  for (const int label : among(a.labels, b.labels)) {
    if (a.sizeOf(label) == 1 || b.sizeOf(label) == 1) stretched.push_back(label);
  }
  const Labels shared = without(among(a.labels, b.labels), without(stretched, kept));
  a.sumAllBut(kept + shared);
  b.sumAllBut(kept + shared);

  const Labels batch = among(shared, kept);
  const Labels summed = without(shared, kept);
  const Labels rows = without(a.labels, shared);
  const Labels columns = without(b.labels, shared);
  const auto asMatrices = [&](const SDVariable& x, const Labels& first, const Labels& second) {
    const int middle = countOf(batch + first);
    return mergeAxes(mergeAxes(x, middle, countOf(second)), countOf(batch), middle - countOf(batch));
  };
  const SDVariable matching =
      likeAxes({{b.value, b.axesOf(batch)}, {a.value, a.axesOf(summed)}, {b.value, b.axesOf(columns)}});
  const SDVariable left = asMatrices(a.inOrder(batch + rows + summed), rows, summed);
  const SDVariable right = asMatrices(
      requireShapeOf(b.inOrder(batch + summed + columns), matching,
                     fmt::format("with its axes in the order {}, operand", textOf(batch + summed + columns))),
      summed, columns);
  const SDVariable product = summed.empty() ? left * right : matmul(left, right);
  const SDVariable like = likeAxes(
      {{product, otherAxes({}, countOf(batch))}, {a.value, a.axesOf(rows)}, {b.value, b.axesOf(columns)}});
  return {reshapeLike(product, like), batch + rows + columns};
}

/// The labels that are still needed once terms i and j are gone.
Labels neededBeside(const std::vector<Term>& terms, std::size_t i, std::size_t j, Labels result) {
  for (std::size_t k = 0; k < terms.size(); ++k) {
    if (k != i && k != j) result = std::move(result) + terms[k].labels;
  }
  return result;
}

/// Replaces with their product the two terms for which that takes the fewest multiplications.
void contractCheapest(std::vector<Term>& terms, const Labels& result) {
  constexpr double guessedSize = 256;
  const std::map<int, std::int64_t> sizes = sizesOf(terms);
  std::tuple<bool, double, std::size_t, std::size_t> best{true, std::numeric_limits<double>::infinity(), 0,
                                                          1};
  for (std::size_t j = 1; j < terms.size(); ++j) {
    for (std::size_t i = 0; i < j; ++i) {
      const Labels added = without(terms[j].labels, terms[i].labels);
      double cost = 1;
      for (const int label : terms[i].labels + added)
        cost *= sizes.at(label) == unknownSize ? guessedSize : static_cast<double>(sizes.at(label));
      best = std::min(best, {added == terms[j].labels, cost, i, j});  // an outer product comes last
    }
  }
  const auto [outer, cost, i, j] = best;
  terms[i] = contract(terms[i], terms[j], neededBeside(terms, i, j, result));
  terms.erase(terms.begin() + static_cast<std::ptrdiff_t>(j));
}

}  // namespace

SDVariable einsum(std::string_view equation, const SDVariables& operands, std::source_location location) {
  constexpr std::size_t mostOperands = 64;
  if (operands.empty()) located({"einsum", location}, [] { fail("it needs at least one variable"); });
  return build("einsum", {operands.front(), location}, [&] {
    if (operands.size() > mostOperands)
      fail("it takes at most {} operands, not {}", mostOperands, operands.size());
    const EinsumEquation parsed(equation, operands);
    std::vector<Term> terms;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      Input(operands[i]).requireSameTypeAs(Input(operands.front()));
      terms.push_back({operands[i], parsed.operands[i]});
    }
    sizesOf(terms);  // while errors can name the user's own variables
    for (Term& term : terms) term.mergeRepeats();
    while (terms.size() > 1) contractCheapest(terms, parsed.result);
    terms.front().sumAllBut(parsed.result);
    return identityOf(terms.front().inOrder(parsed.result));
  });
}

}  // namespace dodiff
