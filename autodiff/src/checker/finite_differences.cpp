#include "checker/finite_differences.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numeric>
#include <random>

#include "linalg/fail.hpp"
#include "linalg/type_set.hpp"
#include "planner/evaluate.hpp"
#include "sweep/sweep.hpp"

namespace dodiff::detail {
namespace {

/// Of an input with more elements than this, so many are chosen at random.
constexpr std::int64_t mostElements = 256;

struct Precision {
  double epsilon;
  double tolerance;  // relative
};

constexpr Precision singlePrecision{std::numeric_limits<float>::epsilon(), 5e-3};
constexpr Precision doublePrecision{std::numeric_limits<double>::epsilon(), 1e-6};

/// That of the least precise variable between the region's inputs and its results.
Precision precisionOf(const Region& region, const VariableList& inputs) {
  constexpr TypeSet single = TypeSet::of(DataType::Float32, DataType::Complex64);
  const bool anySingle = std::ranges::any_of(dependentsOf(inputs, nodesOf(region, carriesGradient)),
                                             [&](const Variable* v) { return single.has(v->type.dataType); });
  return anySingle ? singlePrecision : doublePrecision;
}

int partsPerElement(const NDArray& array) { return types::complex.has(array.dataType()) ? 2 : 1; }

/// Calls `visit` with the array's real numbers: a complex element is two of them.
template <class Visit>
auto visitParts(NDArray array, const Visit& visit) {
  return dispatch<types::differentiable>(array.dataType(), [&]<class T>() {
    using Part = decltype(std::real(T{}));
    const std::span<T> values = array.values<T>();
    return visit(std::span(reinterpret_cast<Part*>(values.data()), values.size_bytes() / sizeof(Part)));
  });
}

std::vector<double> partsOf(const std::vector<NDArray>& arrays) {
  std::vector<double> all;
  for (const NDArray& array : arrays) {
    visitParts(array, [&](auto parts) { all.insert(all.end(), parts.begin(), parts.end()); });
  }
  return all;
}

double largestFinite(const std::vector<NDArray>& arrays) {
  double largest = 0;
  for (const double value : partsOf(arrays)) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

std::vector<std::int64_t> indexOf(std::int64_t element, const Shape& shape) {
  std::vector<std::int64_t> index(shape.rank());
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    index[axis] = element % shape[axis];
    element /= shape[axis];
  }
  return index;
}

std::vector<std::int64_t> chooseParts(const NDArray& array, std::mt19937_64& random) {
  const std::int64_t count = array.elementCount() * partsPerElement(array);
  std::vector<std::int64_t> parts(count);
  std::iota(parts.begin(), parts.end(), 0);
  const std::int64_t chosen = std::min(count, mostElements * partsPerElement(array));
  for (std::int64_t i = 0; i < chosen && chosen < count; ++i)
    std::swap(parts[i], parts[i + random() % (count - i)]);
  parts.resize(chosen);
  return parts;
}

struct Estimate {
  double value;
  double error;
};

/// The results' sum, weighted by the upstream gradients, as a function of the bound arrays.
struct WeightedSum {
  /// Starts from the step that suits a function of scale 1, and shrinks it while that helps: the point may
  /// lie near a pole, a kink or the edge of a domain.
  Estimate slope(const NDArray& input, std::int64_t part) const {
    const double x = visitParts(input, [&](auto parts) -> double { return parts[part]; });
    double step = std::cbrt(precision.epsilon) * std::max(1.0, std::abs(x)) / 2;
    Estimate best{std::nan(""), std::numeric_limits<double>::infinity()};
    for (int tries = 0; tries < 8 && step > 16 * precision.epsilon * std::abs(x); ++tries, step /= 16) {
      // Differences at two steps, combined by Richardson's rule. Their disagreement estimates the error.
      const Estimate fine = centralDifference(input, part, x, step);
      const Estimate coarse = centralDifference(input, part, x, 2 * step);
      const double truncation = std::abs(fine.value - coarse.value);
      if (truncation + fine.error < best.error)
        best = {(4 * fine.value - coarse.value) / 3, truncation + fine.error};
      if (truncation <= fine.error + precision.tolerance * std::abs(fine.value) && std::isfinite(best.error))
        break;
    }
    return best;
  }

  Estimate centralDifference(const NDArray& input, std::int64_t part, double x, double step) const {
    const auto moveTo = [&](double value) {
      return visitParts(
          input, [&]<class T>(std::span<T> parts) -> double { return parts[part] = static_cast<T>(value); });
    };
    double distance = moveTo(x + step);
    const std::vector<double> above = partsOf(evaluateReference(graph, results, bindings));
    distance -= moveTo(x - step);
    const std::vector<double> below = partsOf(evaluateReference(graph, results, bindings));
    moveTo(x);

    double change = 0;
    double size = 0;
    bool moved = false;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (above[i] == below[i]) continue;  // also an infinity that the step did not move
      change += weights[i] * (above[i] - below[i]);
      size = std::hypot(size, weights[i] * above[i]);
      moved = true;
    }
    if (moved) size = std::max(size, leastSize);
    constexpr double roundingsPerResult = 8;
    return {change / distance, roundingsPerResult * precision.epsilon * size / distance};
  }

  const Graph& graph;
  const VariableList& results;
  const Bindings& bindings;
  std::vector<double> weights;
  Precision precision;
  double leastSize;  // results that are themselves sums that cancel carry the rounding of their terms
};

void compareInputs(const WeightedSum& function, const VariableList& inputs,
                   const std::vector<NDArray>& gradients, int order, std::mt19937_64& random,
                   Comparison& comparison) {
  // A derivative that cancels to nothing is still off by the rounding of the larger ones beside it.
  const double largest = largestFinite(gradients);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const NDArray& input = function.bindings.at(inputs[i]);
    const std::vector<double> symbolic = partsOf({gradients[i]});
    for (const std::int64_t part : chooseParts(input, random)) {
      const Estimate numerical = function.slope(input, part);
      const double scale = std::abs(numerical.value) + largest / 100;
      const double allowed = function.precision.tolerance * scale + numerical.error;
      const bool agrees = !std::isfinite(allowed) || std::abs(symbolic[part] - numerical.value) <= allowed;
      // Agreement within a wide error says nothing.
      const bool sharp = std::isfinite(allowed) && numerical.error <= scale / 10;
      ++(agrees && !sharp ? comparison.inconclusiveCount : comparison.checkedCount);
      if (agrees) continue;
      const int parts = partsPerElement(input);
      comparison.mismatches.push_back({order, inputs[i]->name, indexOf(part / parts, input.shape()),
                                       part % parts == 1, symbolic[part], numerical.value});
    }
  }
}

}  // namespace

Comparison compareWithDifferences(Graph& graph, const VariableList& results, VariableList inputs,
                                  Bindings bindings, const GradCheckOptions& options) {
  const std::vector<NDArray> copies = evaluateReference(graph, inputs, bindings);
  for (std::size_t i = 0; i < inputs.size(); ++i) bindings[inputs[i]] = copies[i];
  Region region{results};
  for (const auto& [variable, array] : bindings) region.parameters.insert(variable);
  const Precision precision = precisionOf(region, inputs);

  Comparison comparison;
  std::mt19937_64 random(options.seed);
  double leastSize = 0;
  for (int order = 1; order <= options.order && comparison.mismatches.empty(); ++order) {
    std::vector<NDArray> weights;
    SDVariables upstream;
    const std::vector<NDArray> values = evaluateReference(graph, region.results, bindings);
    for (const NDArray& result : values) {
      weights.push_back(NDArray::normal(result.shape(), 1, random(), result.dataType()));
      upstream.push_back(graph.addConstant(weights.back()));
      Variable& variable = Access::variable(upstream.back());
      const std::string name = fmt::format("upstream gradient {} of order {}", upstream.size(), order);
      if (graph.find(name) == nullptr) graph.rename(variable, name);
      bindings[&variable] = weights.back();
    }
    const VariableList gradients = membersOf(graph, backpropagate(region, upstream, inputs));
    compareInputs({graph, region.results, bindings, partsOf(weights), precision, leastSize}, inputs,
                  evaluateReference(graph, gradients, bindings), order, random, comparison);

    // The next order differentiates the gradients, also with respect to what they were weighted by.
    region.results = gradients;
    leastSize = std::max(leastSize, largestFinite(values));
    for (const Variable* weight : membersOf(graph, upstream)) inputs.push_back(weight);
  }
  return comparison;
}

}  // namespace dodiff::detail
