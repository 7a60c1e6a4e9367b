#include "objective.hpp"

#include <algorithm>

#include "autodiff/build.hpp"
#include "examples.hpp"
#include "interchange/given_array.hpp"
#include "io/listing.hpp"
#include "linalg/array/shape_rules.hpp"
#include "logits.hpp"

namespace dodiff::cli {
namespace {

using namespace detail;

/// Those that compare each element of the output with a label.
const auto& elementLosses() {
  static const std::map<std::string, SDVariable (*)(In, In)> losses = {
      {"mse", [](In y, In labels) { return squaredError(y, labels); }},
      {"mae", [](In y, In labels) { return absoluteError(y, labels); }},
      {"huber", [](In y, In labels) { return huberLoss(y, labels); }},
      {"hinge", [](In y, In labels) { return hingeLoss(y, labels); }},
      {"binary-cross-entropy",
       [](In y, In labels) { return sigmoidCrossEntropy(logitsOf(y, {"sigmoid"}).values, labels); }},
  };
  return losses;
}

constexpr std::string_view crossEntropy = "cross-entropy";

/// The labels in this shape, but for the number of examples, if they can have it.
std::optional<NDArray> fitted(const NDArray& labels, const Shape& shape) {
  if (shape.rank() == 0) return {};
  const NDArray shaped = shapedAs(labels, shape);
  return mayEqual(withSize(shape, 0, unknownSize), shaped.shape()) ? std::optional(shaped) : std::nullopt;
}

[[noreturn]] void failToSuit(const NDArray& labels, In output, std::string_view hint = {}) {
  fail("the labels, {} {}, do not suit the output {:?}, {}{}", labels.dataType(), labels.shape(),
       output.name(), output.shape(), hint);
}

void requireProbabilities(const NDArray& labels) {
  for (const double label : labels.castTo(DataType::Float64).toVector<double>()) {
    if (std::isnan(label) || label < 0 || label > 1)
      fail("labels in the output's shape must be probabilities, but one is {}", label);
  }
}

SDVariable addLabels(const NDArray& labels, In output, Objective& objective) {
  SDVariable placeHolder =
      output.sameDiff().placeHolder("labels", labels.dataType(), withSize(labels.shape(), 0, unknownSize));
  objective.data[placeHolder.name()] = labels;
  return placeHolder;
}

SDVariable elementLoss(In output, const NDArray& given, const std::string& name, Objective& objective) {
  const std::optional<NDArray> labels = fitted(given.castTo(output.dataType()), output.shape());
  if (!labels) failToSuit(given, output);
  if (name.ends_with(crossEntropy)) requireProbabilities(*labels);
  return elementLosses().at(name)(output, addLabels(*labels, output, objective));
}

SDVariable classLoss(In output, const NDArray& given, std::optional<int> classAxis, Objective& objective) {
  const Logits logits = logitsOf(output, {"softmax", "log_softmax"});
  if (!classAxis) classAxis = logits.classAxis;
  if (!classAxis)
    fail("the model's last softmax is not along one axis of its output; choose one with --class-axis");
  const int rank = output.shape().rank();
  const int axis = normalizeAxis(*classAxis, rank);
  if (axis == 0 || output.shape()[axis] == 1)
    fail("the output {:?}, {}, has no classes along axis {}; for one score, use binary-cross-entropy",
         output.name(), output.shape(), axis);
  const Axes others = otherAxes(axis, rank);
  std::vector<int> order(others.begin(), others.end());
  order.push_back(axis);
  const SDVariable rows = permute(logits.values, order);

  if (const auto shares = fitted(given.castTo(output.dataType()), output.shape())) {
    requireProbabilities(*shares);
    return softmaxCrossEntropy(rows, permute(addLabels(*shares, output, objective), order));
  }
  const auto classes =
      fitted(interchange::convertedTo(given, DataType::Int64), subShape(rows.shape(), 0, rank - 1));
  if (!classes || classes->dataType() != DataType::Int64)
    failToSuit(given, output,
               fmt::format(", as whole numbers for its classes along axis {}; see --class-axis", axis));
  const SDVariable labels = addLabels(*classes, output, objective);
  objective.metrics["accuracy"] = accuracy(rows, labels);
  return sparseSoftmaxCrossEntropy(rows, labels);
}

}  // namespace

bool isBuiltInLoss(const std::string& name) { return name == crossEntropy || elementLosses().contains(name); }

SDVariable trainedOutputOf(const SameDiff& model) {
  const SDVariables outputs = floatingOutputsOf(model);
  if (outputs.size() != 1)
    fail("choose the one floating output to train with --select; the model has {}",
         listing(namesOf(outputs)));
  return outputs[0];
}

Objective objectiveOf(SameDiff& model, const Arrays& feeds, const ModelSource& source,
                      const TrainOptions& options) {
  SDVariables inputs = inputsOf(model);
  std::erase_if(inputs, [&](In input) { return feeds.contains(input.name()); });
  const Examples examples = examplesFor(model, inputs, source, options);
  const SDVariable output = trainedOutputOf(model);
  if (options.classAxis && options.loss != crossEntropy) fail("--class-axis is for cross-entropy alone");

  Objective objective{{}, examples.inputs, feeds};
  std::string prefix = "dodiff train";
  while (model.hasVariable(prefix + "/labels")) prefix += " again";  // the model is a checkpoint
  const NameScope scope = model.withNameScope(prefix);
  // So that errors name the option, and no line of this file.
  objective.loss = build({"--loss"}, Access::graph(model), [&] {
    if (!examples.labels) return mean(output);
    if (output.shape().rank() == 0 || examples.labels->shape().rank() == 0)
      fail("the output and the labels need a first axis, along which the examples lie");
    return options.loss == crossEntropy ? classLoss(output, *examples.labels, options.classAxis, objective)
                                        : elementLoss(output, *examples.labels, options.loss, objective);
  });
  return objective;
}

}  // namespace dodiff::cli
