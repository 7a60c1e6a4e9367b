#include "examples.hpp"

#include <algorithm>

#include "io/array_formats.hpp"
#include "io/files.hpp"
#include "io/listing.hpp"
#include "linalg/array/shape_rules.hpp"
#include "objective.hpp"

namespace dodiff::cli {
namespace {

using namespace detail;

/// The other columns feed the model's one input.
Examples readTable(const SDVariables& inputs, const TrainOptions& options) {
  const CsvTable table = loadCsv(options.data, options.table.csv);
  if (inputs.size() != 1)
    fail("a table feeds a model of one input, but this one has {}", listing(namesOf(inputs)));
  if (options.labels.empty() && isBuiltInLoss(options.loss))
    fail("name the column of the labels with --labels; the columns are {}", listing(table.columns()));
  const Names features = options.labels.empty() ? table.columns() : table.columnsExcept({options.labels});
  Examples examples{
      {{inputs[0].name(), shapedAs(table.numbers(features, {inputs[0].dataType(), options.table.missing}),
                                   inputs[0].shape())}}};
  if (!isBuiltInLoss(options.loss)) return examples;
  // Numbers are the model's own for its classes. Texts are numbered in their order.
  const auto isName = [](const std::string& cell) {
    return cell.find_first_not_of("0123456789+-.,eE ") != std::string::npos || cell.find_first_of("eE") == 0;
  };
  const Names& classes = options.table.classes;
  const bool hasClasses = options.loss.ends_with("cross-entropy");
  if (!hasClasses && !classes.empty()) fail("--classes is for a cross-entropy alone");
  const bool areNames =
      hasClasses && (!classes.empty() || std::ranges::any_of(table.texts(options.labels), isName));
  examples.labels = areNames ? table.classes(options.labels, {classes}).labels
                             : table.numbers({options.labels}, {DataType::Float64});
  return examples;
}

Examples readArrays(const SameDiff& model, const SDVariables& inputs, const Arrays& arrays,
                    const TrainOptions& options) {
  Examples examples{feedsFor(model, arrays)};
  Names others;
  for (const auto& [name, array] : arrays) {
    if (inputNamed(model, name).empty()) others.push_back(name);
  }
  for (const SDVariable& input : inputs) {
    if (!examples.inputs.contains(input.name()))
      fail("the data has no array for the input {:?}; those for no input are {}", input.name(),
           listing(others));
  }
  if (!isBuiltInLoss(options.loss) && options.labels.empty()) return examples;
  if (options.labels.empty() ? others.size() != 1 : !arrays.contains(options.labels))
    fail("name the array of the labels with --labels; those for no input are {}", listing(others));
  if (isBuiltInLoss(options.loss))
    examples.labels = arrays.at(options.labels.empty() ? others[0] : options.labels);
  return examples;
}

bool isTable(const std::filesystem::path& path) {
  const std::string extension = extensionOf(path);
  if (extension == ".csv" || extension == ".tsv" || isPipe(path)) return true;
  if (extension == ".npy" || extension == ".npz" || extension == ".safetensors") return false;
  return !withFile("the data", path, [&] { return holdsArrays(path); });
}

}  // namespace

Examples examplesFor(const SameDiff& model, const SDVariables& inputs, const ModelSource& source,
                     const TrainOptions& options) {
  if (isTable(options.data)) return readTable(inputs, options);
  return readArrays(model, inputs, arraysIn(options.data, source), options);
}

NDArray shapedAs(const NDArray& array, const Shape& wanted) {
  if (array.shape().rank() == 0 || wanted.rank() == 0) return array;
  const Shape shape = withSize(wanted, 0, array.shape()[0]);
  return shape.elementCount() == array.elementCount() ? array.reshape(shape) : array;
}

}  // namespace dodiff::cli
