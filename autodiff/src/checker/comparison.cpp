#include "checker/comparison.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/array_access.hpp"
#include "linalg/fail.hpp"
#include "linalg/shapes.hpp"
#include "regions/body.hpp"
#include "sweep/sweep.hpp"

namespace dodiff::detail {
namespace {

/// A wide array's real numbers: a complex element is two of them.
std::span<double> partsOf(const NDArray& array) {
  return {static_cast<double*>(writableData(array)), byteCount(array) / sizeof(double)};
}

std::vector<double> partsOf(const std::vector<NDArray>& arrays) {
  std::vector<double> all;
  for (const NDArray& array : arrays) std::ranges::copy(partsOf(array), std::back_inserter(all));
  return all;
}

double largestFinite(const std::vector<double>& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  return largest;
}

/// Of either sign, and from a half to one and a half, so that none hides what it multiplies.
double randomFactor(std::mt19937_64& random) {
  const std::uint64_t bits = random();
  return ((bits & 1U) != 0 ? 1 : -1) * (0.5 + static_cast<double>(bits >> 11U) * 0x1p-53);
}

/// The results of one order, their random weights, and the symbolic gradients of their weighted sum.
struct Level {
  WideEvaluator& evaluator;
  const ComparisonTask& task;
  int order;
  double leastSize;
  Sample origin = {};
  VariableList upstream = {};
  std::vector<double> weights = {};
  VariableList gradients = {};
  double largestSlope = 0;
  Precision precision = doublePrecision;
};

/// The comparisons for one input of one level.
class InputComparison {
 public:
  InputComparison(const Level& level, std::size_t input, std::vector<double> symbolic,
                  Comparisons& comparisons)
      : level_(level),
        input_(input),
        array_(level.task.bindings.at(level.task.inputs[input])),
        start_(partsOf(std::vector{array_})),
        symbolic_(std::move(symbolic)),
        comparisons_(comparisons) {
    long double squares = 0;
    for (const long double x : start_) squares += std::isfinite(x) ? x * x : 0;
    if (!start_.empty()) typical_ = static_cast<double>(std::sqrt(squares / start_.size()));
  }

  void compare(std::mt19937_64& random) {
    if (std::ssize(start_) <= level_.task.mostElements) {
      for (std::size_t part = 0; part < start_.size(); ++part) compareElement(part);
      return;
    }
    constexpr int directions = 4;
    bool conclusive = true;
    for (int i = 0; i < directions; ++i) {
      const Verdict verdict = compareAlong(randomDirection(i % 2 == 1 && typical_ != 0, random));
      if (verdict == Verdict::Wrong) return;
      conclusive = conclusive && verdict != Verdict::Kink && verdict != Verdict::Lost;
    }
    // One element on a kink spoils a whole direction.
    constexpr int samples = 16;
    for (int i = 0; i < samples && !conclusive; ++i) compareElement(random() % start_.size());
    const auto spoilt =
        std::ranges::find_if_not(symbolic_, [](double slope) { return std::isfinite(slope); });
    if (spoilt != symbolic_.end()) compareElement(spoilt - symbolic_.begin());
  }

 private:
  /// How far some neighbouring parts move for each unit of distance.
  struct Direction {
    std::size_t first;
    std::vector<double> rates;
  };

  /// In proportion to each element, a step keeps small ones inside their domains, and zeros off their kinks.
  Direction randomDirection(bool proportional, std::mt19937_64& random) const {
    Direction direction{0, {}};
    for (const double x : start_)
      direction.rates.push_back(std::isfinite(x) ? randomFactor(random) * (proportional ? x / typical_ : 1)
                                                 : 0);
    return direction;
  }

  static double along(const Direction& direction, std::span<const double> gradient) {
    double slope = 0;
    for (std::size_t i = 0; i < direction.rates.size(); ++i)
      slope += direction.rates[i] == 0 ? 0 : direction.rates[i] * gradient[direction.first + i];
    return slope;
  }

  Sample sampleAt(const Direction& direction, double distance) const {
    const std::span<double> parts = partsOf(array_);
    Sample sample;
    for (std::size_t i = 0, part = direction.first; i < direction.rates.size(); ++i, ++part) {
      parts[part] = start_[part] + distance * direction.rates[i];
      const double drift = symbolic_[part] * ((parts[part] - start_[part]) - distance * direction.rates[i]);
      if (std::isfinite(drift)) sample.drift += drift;
    }
    try {
      const auto [values, branches] = level_.evaluator.nearby(level_.task.results, level_.task.bindings);
      sample.values = partsOf(values);
      sample.branches = branches;
    } catch (const std::exception&) {
      sample.values.clear();  // the step has left the domain, as by making a matrix indefinite
    }
    std::copy_n(&start_[direction.first], direction.rates.size(), &parts[direction.first]);
    return sample;
  }

  Slope symbolicOf(const Direction& direction, const std::vector<bool>& moved) const {
    Bindings bindings = level_.task.bindings;
    std::size_t value = 0;
    for (const Variable* weights : level_.upstream) {
      for (double& weight : partsOf(bindings[weights] = bindings[weights].dup()))
        weight = moved[value++] ? weight : 0;
    }
    const std::vector<NDArray> slopes = level_.evaluator.evaluate(level_.gradients, bindings);
    return {along(direction, partsOf(slopes[input_])), largestFinite(partsOf(slopes))};
  }

  Line lineAlong(const Direction& direction) const {
    const double own = direction.rates.size() == 1 ? std::abs(start_[direction.first]) : typical_;
    return {.at = [&](double distance) { return sampleAt(direction, distance); },
            .origin = level_.origin,
            .weights = level_.weights,
            .symbolic = {along(direction, symbolic_), level_.largestSlope},
            .symbolicOf = [&](const std::vector<bool>& moved) { return symbolicOf(direction, moved); },
            .precision = level_.precision,
            .magnitude = std::isfinite(own) ? own : 0,
            .typical = typical_,
            .leastSize = level_.leastSize};
  }

  void note(const Direction& direction, const Judgement& judgement) {
    // With one result, dividing by its weight gives the plain derivative.
    const double weight =
        level_.order == 1 && level_.weights.size() == 1 && level_.weights[0] != 0 ? level_.weights[0] : 1;
    const double symbolic = along(direction, symbolic_) / weight;
    const double numerical = judgement.numerical / weight;
    const double size = std::max(std::abs(symbolic), std::abs(numerical));
    GradComparison data{level_.order,
                        level_.task.inputs[input_]->name,
                        std::nullopt,
                        false,
                        symbolic,
                        numerical,
                        size == 0 ? 0 : std::abs(symbolic - numerical) / size,
                        judgement.step,
                        judgement.verdict == Verdict::Wrong};
    if (direction.rates.size() == 1) {
      const std::size_t parts = start_.size() / array_.elementCount();
      data.index = indexOf(static_cast<std::int64_t>(direction.first / parts), array_.shape());
      data.imaginary = direction.first % parts == 1;
    }
    comparisons_.push_back({data, judgement.verdict});
  }

  void compareElement(std::size_t part) {
    const Direction direction{part, {1}};
    note(direction,
         std::isfinite(start_[part]) ? judge(lineAlong(direction)) : Judgement{Verdict::Kink, 0, 0});
  }

  Verdict compareAlong(const Direction& direction) {
    Judgement judgement = judge(lineAlong(direction));
    if (judgement.verdict == Verdict::Wrong) {
      const Direction element{worstPart(direction, judgement), {1}};
      const Judgement alone = judge(lineAlong(element));
      if (alone.verdict == Verdict::Wrong) {
        note(element, alone);
        return alone.verdict;
      }
      // Elements near kinks or poles, each at its own distance, can together feign a smooth slope.
      if (alone.verdict != Verdict::Lost) judgement.verdict = Verdict::Kink;
    }
    note(direction, judgement);
    return judgement.verdict;
  }

  /// Halves a direction that is wrong, each time keeping the half with more of the discrepancy.
  std::size_t worstPart(Direction direction, const Judgement& judgement) const {
    double discrepancy = along(direction, symbolic_) - judgement.numerical;
    while (direction.rates.size() > 1) {
      const auto middle = direction.rates.begin() + std::ssize(direction.rates) / 2;
      const Direction front{direction.first, {direction.rates.begin(), middle}};
      const Direction back{direction.first + front.rates.size(), {middle, direction.rates.end()}};
      const double ofFront = along(front, symbolic_) - slopeBy(lineAlong(front), judgement.step);
      const bool inFront = !std::isfinite(ofFront) || std::abs(ofFront) >= std::abs(discrepancy - ofFront);
      discrepancy = inFront ? ofFront : discrepancy - ofFront;
      direction = inFront ? front : back;
    }
    return direction.first;
  }

  const Level& level_;
  std::size_t input_;
  NDArray array_;
  std::vector<double> start_;
  std::vector<double> symbolic_;
  double typical_ = 0;
  Comparisons& comparisons_;
};

/// Binds random weights for the finite elements of a result to a new variable.
const Variable* addUpstream(Level& level, const Variable& result, const NDArray& value, Bindings& bindings,
                            std::mt19937_64& random) {
  Graph& graph = level.evaluator.graph();
  Variable& variable =
      Access::variable(Access::handle(*graph.addParameter({result.type.dataType, value.shape()})));
  const std::string name = fmt::format("upstream gradient of {}", result.name);
  if (graph.find(name) == nullptr) graph.rename(variable, name);
  for (double& weight : partsOf(bindings[&variable] = value.dup())) {
    weight = std::isfinite(weight) ? level.task.sign * randomFactor(random) : 0;
    level.weights.push_back(weight);
  }
  return &variable;
}

}  // namespace

std::int64_t countOf(const Comparisons& comparisons, Verdict verdict) {
  return std::ranges::count(comparisons, verdict, &Comparison::verdict);
}

ComparisonTask nudged(WideEvaluator& evaluator, ComparisonTask task, std::mt19937_64& random) {
  const std::vector<NDArray> starts = evaluator.evaluate(task.inputs, task.bindings);
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const double largest = largestFinite(partsOf(std::vector{starts[i]}));
    const double ofZero = largest == 0 ? 1 : std::min(largest, 1.0);
    for (double& x : partsOf(starts[i]))
      x += std::isfinite(x) ? 1e-3 * randomFactor(random) * (x == 0 ? ofZero : x) : 0;
    task.bindings[task.inputs[i]] = starts[i];
  }
  return task;
}

Comparisons compareWithDifferences(WideEvaluator& evaluator, ComparisonTask task, std::mt19937_64& random) {
  const std::vector<NDArray> starts = evaluator.evaluate(task.inputs, task.bindings);
  for (std::size_t i = 0; i < starts.size(); ++i) task.bindings[task.inputs[i]] = starts[i];

  Comparisons comparisons;
  double leastSize = 0;
  evaluator.takeRanNarrow();
  bool narrow = false;
  for (int order = 1; order <= task.order && countOf(comparisons, Verdict::Wrong) == 0; ++order) {
    Level level{evaluator, task, order, leastSize};
    const auto [values, branches] = evaluator.atOrigin(task.results, task.bindings);
    level.origin = {partsOf(values), branches};
    Region region{task.results};
    for (const auto& [variable, array] : task.bindings) region.parameters.insert(variable);
    for (std::size_t i = 0; i < values.size(); ++i)
      level.upstream.push_back(addUpstream(level, *task.results[i], values[i], task.bindings, random));
    level.gradients =
        membersOf(evaluator.graph(), backpropagate(region, handlesOf(level.upstream), task.inputs));

    const std::vector<NDArray> slopes = evaluator.evaluate(level.gradients, task.bindings);
    level.largestSlope = largestFinite(partsOf(slopes));
    narrow = evaluator.takeRanNarrow() || narrow;
    if (narrow) level.precision = singlePrecision;
    for (std::size_t i = 0; i < slopes.size(); ++i)
      InputComparison(level, i, partsOf(std::vector{slopes[i]}), comparisons).compare(random);

    // The next order differentiates the gradients, also with respect to what they were weighted by.
    leastSize = std::max(leastSize, largestFinite(level.origin.values));
    task.results = level.gradients;
    task.inputs.insert(task.inputs.end(), level.upstream.begin(), level.upstream.end());
  }
  return comparisons;
}

}  // namespace dodiff::detail
