#include "objective.hpp"

#include "interchange/given_array.hpp"
#include "io/files.hpp"
#include "io/listing.hpp"
#include "linalg/shapes.hpp"

namespace dodiff::cli {
namespace {

using namespace detail;
using In = const SDVariable&;

/// Losses take logits, so a model that ends in this op is taken from before it.
SDVariable before(std::string_view opName, In output) {
  SDVariable x = output;
  while (x.creator() != nullptr && x.creator()->opName() == "identity") x = x.creator()->arg();
  return x.creator() != nullptr && x.creator()->opName() == opName ? x.creator()->arg() : output;
}

const std::map<std::string, SDVariable (*)(In, In)> losses = {
    {"mse", [](In y, In labels) { return squaredError(y, labels); }},
    {"mae", [](In y, In labels) { return absoluteError(y, labels); }},
    {"huber", [](In y, In labels) { return huberLoss(y, labels); }},
    {"hinge", [](In y, In labels) { return hingeLoss(y, labels); }},
    {"binary-cross-entropy",
     [](In y, In labels) { return sigmoidCrossEntropy(before("sigmoid", y), labels); }},
    {"cross-entropy",
     [](In y, In labels) {
       const SDVariable logits = before("softmax", y);
       return types::floating.has(labels.dataType()) ? softmaxCrossEntropy(logits, labels)
                                                     : sparseSoftmaxCrossEntropy(logits, labels);
     }},
};

/// With the shape of each example made that of `wanted`, if they have as many elements.
NDArray shapedAs(const NDArray& array, const Shape& wanted) {
  if (array.shape().rank() == 0 || wanted.rank() == 0) return array;
  const Shape shape = withSize(wanted, 0, array.shape()[0]);
  return shape.elementCount() == array.elementCount() ? array.reshape(shape) : array;
}

Names namesOf(const SDVariables& variables) {
  Names names;
  for (In variable : variables) names.push_back(variable.name());
  return names;
}

struct Examples {
  Arrays inputs;
  std::optional<NDArray> labels = {};
};

/// The other columns feed the model's one input.
Examples readTable(const SameDiff& model, const TrainOptions& options) {
  const Table table = loadCsv(options.data);
  const SDVariables inputs = inputsOf(model);
  if (inputs.size() != 1)
    fail("a table feeds a model of one input, but this one has {}", listing(namesOf(inputs)));
  if (options.labels.empty() && isBuiltInLoss(options.loss))
    fail("name the column of the labels with --labels; the columns are {}", listing(table.columns()));
  const Names features = options.labels.empty() ? table.columns() : table.columnsExcept({options.labels});
  Examples examples{
      {{inputs[0].name(), shapedAs(table.numbers(features, {inputs[0].dataType()}), inputs[0].shape())}}};
  if (!isBuiltInLoss(options.loss)) return examples;
  // Numbers are the model's own for its classes. Texts are numbered in their order.
  const Names cells = table.texts(options.labels);
  const auto isName = [](const std::string& cell) {
    return cell.find_first_not_of("0123456789+-.,eE ") != std::string::npos;
  };
  const bool areClasses = options.loss.ends_with("cross-entropy") && std::ranges::any_of(cells, isName);
  examples.labels = areClasses ? table.classes(options.labels).labels
                               : table.numbers({options.labels}, {DataType::Float64});
  return examples;
}

Examples readArrays(const SameDiff& model, const TrainOptions& options) {
  const Arrays arrays = loadArrays(options.data);
  Examples examples{feedsFor(model, arrays)};
  Names others;
  for (const auto& [name, array] : arrays) {
    if (!inputNamed(model, name)) others.push_back(name);
  }
  for (In input : inputsOf(model)) {
    if (!examples.inputs.contains(input.name()))
      fail("the data has no array for the input {:?}; those for no input are {}", input.name(),
           listing(others));
  }
  if (!isBuiltInLoss(options.loss)) return examples;
  if (options.labels.empty() ? others.size() != 1 : !arrays.contains(options.labels))
    fail("name the array of the labels with --labels; those for no input are {}", listing(others));
  examples.labels = arrays.at(options.labels.empty() ? others[0] : options.labels);
  return examples;
}

/// In the output's type and shape or, for cross-entropy, as class numbers if they are not probabilities.
NDArray labelsFor(In output, const NDArray& given, const std::string& loss) {
  const Shape shape = output.shape();
  if (shape.rank() == 0 || given.shape().rank() == 0)
    fail("the output and the labels need a first axis, along which the examples lie");
  const NDArray dense = shapedAs(given.castTo(output.dataType()), shape);
  if (mayEqual(withSize(shape, 0, unknownSize), dense.shape())) return dense;
  const Shape rows = subShape(shape, 0, shape.rank() - 1);
  const NDArray classes = shapedAs(interchange::convertedTo(given, DataType::Int64), rows);
  if (loss == "cross-entropy" && rows.rank() > 0 && classes.dataType() == DataType::Int64 &&
      mayEqual(withSize(rows, 0, unknownSize), classes.shape()))
    return classes;
  fail("the labels, {} {}, do not suit {} of the output {:?}, {}", given.dataType(), given.shape(), loss,
       output.name(), shape);
}

}  // namespace

bool isBuiltInLoss(const std::string& name) { return losses.contains(name); }

Objective objectiveOf(SameDiff& model, const TrainOptions& options) {
  const std::string extension =
      extensionOf(extensionOf(options.data) == ".gz" ? options.data.stem() : options.data);
  const Examples examples =
      (extension == ".csv" || extension == ".tsv" ? readTable : readArrays)(model, options);
  const SDVariables outputs = floatingOutputsOf(model);
  if (outputs.size() != 1)
    fail("choose the one floating output to train with --select; the model has {}",
         listing(namesOf(outputs)));
  const SDVariable& output = outputs[0];
  if (!examples.labels) return {mean(output), examples.inputs};

  const NDArray given = labelsFor(output, *examples.labels, options.loss);
  const NameScope scope = model.withNameScope("dodiff train");
  const SDVariable labels =
      model.placeHolder("labels", given.dataType(), withSize(given.shape(), 0, unknownSize));
  Objective objective{losses.at(options.loss)(output, labels), examples.inputs};
  objective.data[labels.name()] = given;
  if (given.dataType() == DataType::Int64)
    objective.metrics["accuracy"] = cast(argmax(output, -1) == labels, DataType::Float32);
  return objective;
}

}  // namespace dodiff::cli
