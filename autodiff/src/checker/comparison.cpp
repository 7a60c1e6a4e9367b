#include "checker/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/ranges.h>

#include "graph/body.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/errors/fail.hpp"
#include "sweep/sweep.hpp"

namespace dodiff::detail {
namespace {

using Numbers = std::vector<double>;

/// A wide array's real numbers: a complex element is two of them.
std::span<double> partsOf(const NDArray& array) {
  return {static_cast<double*>(writableData(array)), byteCount(array) / sizeof(double)};
}

Numbers partsOf(const std::vector<NDArray>& arrays) {
  Numbers all;
  for (const NDArray& array : arrays) all.insert(all.end(), partsOf(array).begin(), partsOf(array).end());
  return all;
}

void setParts(const std::vector<NDArray>& arrays, std::span<const double> numbers) {
  for (const NDArray& array : arrays) {
    const std::span<double> parts = partsOf(array);
    std::ranges::copy(numbers.first(parts.size()), parts.begin());
    numbers = numbers.subspan(parts.size());
  }
}

/// Which element of which array a number is a part of.
struct Place {
  std::size_t array;
  std::vector<std::int64_t> index;
  bool imaginary;
};

Place placeIn(const std::vector<NDArray>& arrays, std::size_t part) {
  std::size_t array = 0;
  for (; part >= partsOf(arrays[array]).size(); ++array) part -= partsOf(arrays[array]).size();
  const std::size_t parts = partsOf(arrays[array]).size() / arrays[array].elementCount();
  return {array, indexOf(static_cast<std::int64_t>(part / parts), arrays[array].shape()), part % parts == 1};
}

}  // namespace

/// The results of one order, their random weights, and the symbolic gradients of their weighted sum.
class Comparer::Level {
 public:
  /// Adds the weights to the task's bindings, and their names to those of its inputs.
  Level(Comparer& comparer, ComparisonTask& task, std::vector<std::string>& names, int order)
      : comparer_(comparer), evaluator_(comparer.evaluator_), task_(task), names_(names), order_(order) {
    evaluator_.takeWork();
    auto [values, branches] = evaluator_.atOrigin(task.results, task.bindings);
    work_ = evaluator_.takeWork();
    results_ = std::move(values);
    for (const Variable* input : task.inputs) inputs_.push_back(task.bindings.at(input));
    origin_ = {partsOf(inputs_), {partsOf(results_), branches}, {}};

    Region region{task.results};
    for (const auto& [variable, array] : task.bindings) region.parameters.insert(variable);
    for (std::size_t i = 0; i < results_.size(); ++i) addUpstream(*task.results[i], results_[i]);
    gradients = membersOf(evaluator_.graph(), backpropagate(region, handlesOf(upstream), task.inputs));
    origin_.slopes = partsOf(evaluator_.evaluate(gradients, task.bindings));
    backwardWork_ = evaluator_.takeWork();
  }

  double largestValue() const { return largestFinite(origin_.values.outputs); }

  /// The first `variables` inputs are the user's, and the others upstream gradients.
  Comparisons compare(std::size_t variables, bool isNarrow, double leastSize) {
    const double epsilon = isNarrow ? singleEpsilon : doubleEpsilon;
    subject_.valuesAt = [&](const Numbers& point) { return valuesAt(point); };
    subject_.slopesAt = [&](const Numbers& point) { return slopesAt(point); };
    subject_.precision = {epsilon, toleranceOf(comparer_.options_, isNarrow ? 1e-3 : 1e-6), epsilon};
    // Of a built-in rule, a slope that is nothing beside the values needs no verdict of its own.
    subject_.leastSize = task_.scope == Scope::BuiltInRule ? std::max(leastSize, largestValue()) : leastSize;
    chooseSegments(isNarrow);
    chooseRows();
    if (subject_.rows.size() > 1) origin_.slopes = slopesAt(origin_.point);

    std::vector<Comparisons> bySegment(inputs_.size());
    survey(subject_, origin_, task_.scope != Scope::Model, comparer_.random_,
           [&](const Column& column) { bySegment[column.segment].push_back(comparisonFor(column)); });
    setParts(inputs_, origin_.point);
    setParts(weights_, subject_.weights);

    Comparisons all;
    for (std::size_t i = 0; i < bySegment.size(); ++i) {
      for (Comparison& each : bySegment[i]) {
        if (i < variables)
          each.elements = static_cast<double>(subject_.segments[i].count) / bySegment[i].size();
        all.push_back(std::move(each));
      }
    }
    return all;
  }

  VariableList upstream;
  VariableList gradients;

 private:
  /// Binds random weights for the finite elements of a result to a new variable.
  void addUpstream(const Variable& result, const NDArray& value) {
    const Variable* variable = evaluator_.graph().addParameter({result.type.dataType, value.shape()});
    names_.push_back("upstream gradient of " + result.name);
    for (double& weight : partsOf(weights_.emplace_back(value.dup()))) {
      weight = std::isfinite(weight) ? randomFactor(comparer_.random_) : 0;
      subject_.weights.push_back(weight);
    }
    task_.bindings[variable] = weights_.back();
    upstream.push_back(variable);
  }

  Values valuesAt(const Numbers& point) {
    setParts(inputs_, point);
    const auto [values, branches] = evaluator_.nearby(task_.results, task_.bindings);
    return {partsOf(values), branches};
  }

  /// The gradient is scaled on its way in, and back on its way out. So no two calls round alike, and the last
  /// of several rows tries the other sign.
  Numbers slopesAt(const Numbers& point) {
    setParts(inputs_, point);
    Numbers all;
    for (const Row& row : subject_.rows) {
      const double sign = row.onlyRefutes && &row == &subject_.rows.back() ? -1 : 1;
      const double factor = std::copysign(randomFactor(comparer_.random_), sign);
      Numbers weights(subject_.weights.size());
      for (const std::size_t i : row.outputs) weights[i] = factor * subject_.weights[i];
      setParts(weights_, weights);
      for (const double slope : partsOf(evaluator_.evaluate(gradients, task_.bindings)))
        all.push_back(slope / factor);
    }
    return all;
  }

  bool affords(double work) {
    double& budget = task_.scope == Scope::Model ? comparer_.modelBudget_ : comparer_.rulesBudget_;
    if (work > budget) return false;
    budget -= work;
    return true;
  }

  /// The smallest inputs get the budget first.
  void chooseSegments(bool isNarrow) {
    std::vector<Segment*> bySize;
    subject_.segments.reserve(inputs_.size());
    std::size_t first = 0;
    for (const NDArray& input : inputs_) {
      bySize.push_back(&subject_.segments.emplace_back(Segment{first, partsOf(input).size(), false}));
      first += bySize.back()->count;
    }
    std::ranges::sort(bySize, {}, [](const Segment* each) { return std::pair(each->count, each->first); });
    // In single precision, one of many terms is lost in their sum, where a direction is not.
    const bool isDrowned = isNarrow && origin_.values.outputs.size() < origin_.point.size();
    for (Segment* segment : bySize) {
      const auto isCheap = [&] {
        return segment->count <= manyElements && !isDrowned &&
               affords(static_cast<double>(segment->count) * work_);
      };
      constexpr std::size_t ofBuiltInRule = 8;
      segment->isByElement =
          task_.scope == Scope::BuiltInRule
              ? segment->count <= ofBuiltInRule
              : comparer_.options_.everyElement || segment->count <= fewElements || isCheap();
    }
  }

  /// A sum of all outputs drowns the small ones, so a user's rule also gets a row for each, or for each size
  /// of them.
  void chooseRows() {
    const std::size_t outputs = origin_.values.outputs.size();
    Row sum{std::vector<std::size_t>(outputs), task_.scope == Scope::UsersRule && outputs != 0};
    std::iota(sum.outputs.begin(), sum.outputs.end(), 0);
    if (!sum.onlyRefutes) {
      subject_.rows = {sum};
      return;
    }
    constexpr std::size_t mostEntries = std::size_t{1} << 22U;
    if (outputs == 1 || (outputs * origin_.point.size() <= mostEntries && affords(outputs * backwardWork_))) {
      for (const std::size_t i : sum.outputs) subject_.rows.push_back({{i}});
    } else {
      subject_.rows = rowsBySize();
    }
    subject_.rows.insert(subject_.rows.end(), outputs == 1 ? 1 : 2, sum);
  }

  /// The outputs, grouped by how far a nudge moves them: by factors of ten or, where that makes many, by
  /// more.
  std::vector<Row> rowsBySize() {
    Numbers point = origin_.point;
    nudge(point, 1e-3, comparer_.random_);
    const Numbers moved = ifDefined(subject_.valuesAt, point).value_or(origin_.values).outputs;
    constexpr std::size_t mostRows = 12;
    std::map<double, Row> rows;
    for (int decades = 1; rows.empty() || rows.size() > mostRows; decades *= 2) {
      rows.clear();
      for (std::size_t i = 0; i < moved.size(); ++i) {
        const double change = std::fmax(std::abs(moved[i] - origin_.values.outputs[i]), 0);
        rows[std::floor(std::log10(change) / decades)].outputs.push_back(i);
      }
    }
    std::vector<Row> all;
    for (auto& [size, row] : rows) all.push_back(std::move(row));
    return all;
  }

  /// A missing conjugate flips the signs of some real parts, so complex numbers show no pattern.
  bool hasOneError(const Column& column) const {
    const auto isComplex = [](const NDArray& array) { return array.dataType() == DataType::Complex128; };
    Tally tally;
    for (const Entry& entry : column.entries) {
      if (!subject_.rows[entry.row].onlyRefutes) tally.add(comparisonOf(entry), entry.judgement.verdict);
    }
    return tally.sharesFactor() && !isComplex(inputs_[column.segment]) &&
           std::ranges::none_of(results_, isComplex);
  }

  Comparison comparisonFor(const Column& column) const {
    const Entry& entry = column.telling();
    // With one output, dividing by its weight gives the plain derivative.
    const std::vector<std::size_t>& outputs = subject_.rows[entry.row].outputs;
    const bool isPlain = order_ == 1 && outputs.size() == 1 && subject_.weights[outputs[0]] != 0;
    GradComparison data = comparisonOf(entry, isPlain ? subject_.weights[outputs[0]] : 1);
    data.order = order_;
    data.variable = names_[column.segment];
    if (entry.input) {
      Place place = placeIn(inputs_, *entry.input);
      data.index = std::move(place.index);
      data.imaginary = place.imaginary;
    }
    if (isPlain && subject_.weights.size() > 1) {
      const auto [result, index, imaginary] = placeIn(results_, outputs[0]);
      data.output = fmt::format("{}{}[{}]", imaginary ? "the imaginary part of " : "",
                                task_.results[result]->name, fmt::join(index, ", "));
    }
    Comparison comparison{std::move(data), column.verdict()};
    if (comparison.verdict == Verdict::Wrong) comparison.mayShowPattern = hasOneError(column);
    return comparison;
  }

  Comparer& comparer_;
  WideEvaluator& evaluator_;
  ComparisonTask& task_;
  std::vector<std::string>& names_;
  int order_;
  std::vector<NDArray> inputs_;   // as they are bound
  std::vector<NDArray> weights_;  // likewise
  std::vector<NDArray> results_;  // at the origin
  Origin origin_;
  Subject subject_{};
  double work_;  // of one evaluation
  double backwardWork_;
};

std::int64_t countOf(const Comparisons& comparisons, Verdict verdict) {
  return std::ranges::count(comparisons, verdict, &Comparison::verdict);
}

ComparisonTask Comparer::nudged(ComparisonTask task) {
  const std::vector<NDArray> starts = evaluator_.evaluate(task.inputs, task.bindings);
  for (std::size_t i = 0; i < starts.size(); ++i) {
    nudge(partsOf(starts[i]), 1e-3, random_);
    task.bindings[task.inputs[i]] = starts[i];
  }
  return task;
}

Comparisons Comparer::compare(ComparisonTask task) {
  const std::vector<NDArray> starts = evaluator_.evaluate(task.inputs, task.bindings);
  for (std::size_t i = 0; i < starts.size(); ++i) task.bindings[task.inputs[i]] = starts[i];

  std::vector<std::string> names;
  for (const Variable* input : task.inputs) names.push_back(input->name);

  Comparisons comparisons;
  double leastSize = 0;
  evaluator_.takeRanNarrow();
  bool isNarrow = false;
  for (int order = 1; order <= options_.order && countOf(comparisons, Verdict::Wrong) == 0; ++order) {
    Level level(*this, task, names, order);
    isNarrow = evaluator_.takeRanNarrow() || isNarrow;
    std::ranges::move(level.compare(starts.size(), isNarrow, leastSize), std::back_inserter(comparisons));

    // The next order differentiates the gradients, also with respect to what they were weighted by.
    leastSize = std::max(leastSize, level.largestValue());
    task.results = level.gradients;
    task.inputs.insert(task.inputs.end(), level.upstream.begin(), level.upstream.end());
  }
  return comparisons;
}

}  // namespace dodiff::detail
