#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "dodiff/autodiff/same_diff.hpp"
#include "dodiff/ops/indexing.hpp"
#include "dodiff/train/evaluation.hpp"

#include "autodiff/checks.hpp"
#include "linalg/errors/call_site.hpp"

namespace dodiff {

using namespace detail;

namespace {

using Labels = std::vector<std::int64_t>;

constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

/// So that the confusion matrix takes at most 2 GiB.
constexpr std::int64_t mostClasses = 16384;

std::vector<double> numbersOf(const NDArray& array, std::string_view role) {
  if (types::complex.has(array.dataType())) fail("the {} cannot be {}", role, array.dataType());
  if (array.elementCount() == 0) fail("there are no {}", role);
  std::vector<double> numbers = array.castTo(DataType::Float64).toVector<double>();
  const auto flaw = std::ranges::find_if(numbers, [](double x) { return std::isnan(x); });
  if (flaw != numbers.end()) fail("element {} of the {} is NaN", flaw - numbers.begin(), role);
  return numbers;
}

Labels classesOf(const NDArray& array, std::string_view role, std::int64_t count) {
  Labels classes;
  for (const double value : numbersOf(array, role)) {
    if (value < 0 || value >= static_cast<double>(count) || value != std::floor(value))
      fail("element {} of the {} is {}, which is no class from 0 to {}", classes.size(), role, value,
           count - 1);
    classes.push_back(static_cast<std::int64_t>(value));
  }
  return classes;
}

double areaUnderRoc(const std::vector<double>& scores, const Labels& labels, std::int64_t positive) {
  std::vector<std::pair<double, bool>> ranked;
  for (std::size_t i = 0; i < scores.size(); ++i) ranked.emplace_back(scores[i], labels[i] == positive);
  std::ranges::sort(ranked);
  double wins = 0;
  double negatives = 0;
  for (auto first = ranked.begin(); first != ranked.end();) {
    const auto end =
        std::find_if(first, ranked.end(), [&](const auto& each) { return each.first != first->first; });
    const auto tiedPositives = static_cast<double>(std::count(first, end, std::pair(first->first, true)));
    const double tiedNegatives = static_cast<double>(end - first) - tiedPositives;
    wins += tiedPositives * (negatives + tiedNegatives / 2);
    negatives += tiedNegatives;
    first = end;
  }
  const double pairs = negatives * (static_cast<double>(scores.size()) - negatives);
  return pairs == 0 ? notANumber : wins / pairs;
}

/// A class for each example, and if there are scores, those of each class in the order of its probability.
struct Predicted {
  std::int64_t classCount;
  Labels classes;
  std::vector<std::vector<double>> scores = {};
};

Predicted fromProbability(const std::vector<double>& ofOne, double threshold) {
  if (std::isnan(threshold)) fail("the threshold is NaN");
  Predicted predicted{2, {}, {{}, ofOne}};
  for (const double probability : ofOne) {
    if (probability < 0 || probability > 1)
      fail("a single score must be a probability, but one is {}; take the sigmoid of logits", probability);
    predicted.classes.push_back(probability > threshold ? 1 : 0);
    predicted.scores[0].push_back(-probability);
  }
  return predicted;
}

Predicted fromRows(const std::vector<double>& scores, std::int64_t width) {
  if (width > mostClasses) fail("there are {} classes, but at most {} are taken", width, mostClasses);
  const auto rowAt = [&](std::size_t first) { return std::span(scores).subspan(first, width); };
  bool areLogits = std::ranges::min(scores) < 0;
  for (std::size_t first = 0; first < scores.size() && !areLogits; first += width)
    areLogits = std::abs(std::reduce(rowAt(first).begin(), rowAt(first).end()) - 1) > 1e-3;

  Predicted predicted{width, {}, std::vector<std::vector<double>>(width)};
  for (std::size_t first = 0; first < scores.size(); first += width) {
    const auto row = rowAt(first);
    const auto best = std::ranges::max_element(row);
    predicted.classes.push_back(best - row.begin());
    // The log of the softmax, written so that neither tail rounds to a tie.
    double others = 0;
    const auto below = [&](double logit) { return logit == *best ? 0 : logit - *best; };
    for (const double& logit : row) others += areLogits && &logit != &*best ? std::exp(below(logit)) : 0;
    for (std::int64_t k = 0; k < width; ++k)
      predicted.scores[k].push_back(areLogits ? below(row[k]) - std::log1p(others) : row[k]);
  }
  return predicted;
}

/// Without a last axis of 1.
Shape squeezed(const Shape& shape) {
  return shape.rank() > 1 && shape[-1] == 1 ? subShape(shape, 0, shape.rank() - 1) : shape;
}

/// Such labels have the predictions' shape, and would else be read as many questions of yes or no.
bool areOneHot(const NDArray& labels) {
  const std::vector<double> values = numbersOf(labels, "labels");
  const std::int64_t width = squeezed(labels.shape())[-1];
  for (auto row = values.begin(); row != values.end(); row += width) {
    if (std::count(row, row + width, 1) != 1 || std::count(row, row + width, 0) != width - 1) return false;
  }
  return true;
}

void requireRowsSuit(const Shape& shape, const Shape& ofLabels) {
  if (shape.rank() == 0 || squeezed(subShape(shape, 0, shape.rank() - 1)) != squeezed(ofLabels))
    fail("predictions of shape {} do not suit labels of shape {}, which are class numbers", shape, ofLabels);
}

Predicted interpret(const NDArray& predictions, const NDArray& labels, const EvaluationOptions& options) {
  const Shape& shape = predictions.shape();
  if (squeezed(shape) == squeezed(labels.shape())) {
    if (squeezed(shape).rank() > 1 && areOneHot(labels))
      fail("the labels are one-hot, but must be class numbers");
    if (types::floating.has(predictions.dataType()))
      return fromProbability(numbersOf(predictions, "predictions"), options.threshold);
    const Labels classes = classesOf(predictions, "predictions", mostClasses);
    const std::int64_t last =
        std::max(std::ranges::max(classes), std::ranges::max(classesOf(labels, "labels", mostClasses)));
    return {std::max(last + 1, std::ssize(options.classNames)), classes};
  }
  requireRowsSuit(shape, labels.shape());
  return fromRows(numbersOf(predictions, "predictions"), shape[-1]);
}

/// The predictions and the labels of the other examples, each along one axis.
std::pair<NDArray, NDArray> without(std::int64_t ignored, const NDArray& predictions, const NDArray& labels) {
  const Shape& shape = predictions.shape();
  const bool hasRows = squeezed(shape) != squeezed(labels.shape());
  if (hasRows) requireRowsSuit(shape, labels.shape());
  const std::vector<double> values = numbersOf(labels, "labels");
  Labels kept;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] != static_cast<double>(ignored)) kept.push_back(static_cast<std::int64_t>(i));
  }
  SameDiff sd;
  const auto taken = [&](const NDArray& all) {
    return gather(sd.constant(all), sd.constant(NDArray::of({kept.size()}, kept))).eval();
  };
  return {taken(predictions.reshape(hasRows ? Shape{values.size(), shape[-1]} : Shape{values.size()})),
          taken(labels.reshape({-1}))};
}

double ratio(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

/// A class with no weight is left out, and for rocAuc one with no examples too.
ClassScores meanOf(const std::vector<ClassScores>& classes, const std::vector<double>& weights) {
  ClassScores mean;
  const double total = std::reduce(weights.begin(), weights.end());
  double totalWithExamples = 0;
  for (std::size_t k = 0; k < classes.size(); ++k) {
    mean.precision += weights[k] / total * classes[k].precision;
    mean.recall += weights[k] / total * classes[k].recall;
    mean.f1 += weights[k] / total * classes[k].f1;
    mean.examples += classes[k].examples;
    if (classes[k].examples == 0) continue;
    mean.rocAuc += weights[k] * classes[k].rocAuc;
    totalWithExamples += weights[k];
  }
  mean.rocAuc /= totalWithExamples;
  return mean;
}

Evaluation scoresOf(const Predicted& predicted, const Labels& labels) {
  const std::int64_t count = predicted.classCount;
  Evaluation result{.confusion = NDArray::zeros({count, count}, DataType::Int64)};
  const std::span<std::int64_t> confusion = result.confusion.values<std::int64_t>();
  Labels examples(count);
  Labels guesses(count);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    ++confusion[labels[i] * count + predicted.classes[i]];
    ++examples[labels[i]];
    ++guesses[predicted.classes[i]];
  }
  std::int64_t allRight = 0;
  std::vector<double> occurs;
  for (std::int64_t k = 0; k < count; ++k) {
    const std::int64_t right = confusion[k * count + k];
    allRight += right;
    occurs.push_back(examples[k] + guesses[k] == 0 ? 0 : 1);
    result.classes.push_back(
        {ratio(right, guesses[k]), ratio(right, examples[k]), ratio(2 * right, examples[k] + guesses[k]),
         predicted.scores.empty() ? notANumber : areaUnderRoc(predicted.scores[k], labels, k), examples[k]});
  }
  result.accuracy = ratio(allRight, std::ssize(labels));
  result.macro = meanOf(result.classes, occurs);
  result.weighted = meanOf(result.classes, {examples.begin(), examples.end()});
  return result;
}

}  // namespace

Evaluation evaluateClasses(const NDArray& predictions, const NDArray& labels,
                           const EvaluationOptions& options) {
  return located({"evaluateClasses"}, [&] {
    const auto [guesses, truth] = options.ignoredLabel ? without(*options.ignoredLabel, predictions, labels)
                                                       : std::pair(predictions, labels);
    const Predicted predicted = interpret(guesses, truth, options);
    if (!options.classNames.empty() && std::ssize(options.classNames) != predicted.classCount)
      fail("there are {} classes, but {} names", predicted.classCount, options.classNames.size());
    Evaluation result = scoresOf(predicted, classesOf(truth, "labels", predicted.classCount));
    result.classNames = options.classNames;
    for (std::int64_t k = std::ssize(result.classNames); k < predicted.classCount; ++k)
      result.classNames.push_back(std::to_string(k));
    return result;
  });
}

double rocAuc(const NDArray& scores, const NDArray& labels) {
  return located({"rocAuc"}, [&] {
    if (squeezed(scores.shape()) != squeezed(labels.shape()))
      fail("scores of shape {} do not suit labels of shape {}", scores.shape(), labels.shape());
    const double area = areaUnderRoc(numbersOf(scores, "scores"), classesOf(labels, "labels", 2), 1);
    if (std::isnan(area)) fail("the labels must have both a 0 and a 1");
    return area;
  });
}

}  // namespace dodiff
