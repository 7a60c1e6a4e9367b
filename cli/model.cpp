#include "model.hpp"

#include <algorithm>

#include "dodiff/interchange.hpp"

#include "autodiff/region.hpp"
#include "interchange/given_array.hpp"
#include "io/files.hpp"
#include "io/listing.hpp"
#include "io/saved_model.hpp"

namespace dodiff::cli {
namespace {

using namespace detail;

/// For a model that names no outputs: what nothing reads, leaving out gradients and what comes of them.
SDVariables endsOf(const SameDiff& model) {
  VariableSet read;
  VariableSet backward;
  const auto& nodes = Access::graph(model).nodes();
  for (const auto& node : nodes) {
    if (node->origin != nullptr ||
        std::ranges::any_of(node->inputs, [&](const Variable* x) { return backward.contains(x); })) {
      backward.insert(node->outputs.begin(), node->outputs.end());
    } else {
      read.insert(node->inputs.begin(), node->inputs.end());
    }
  }
  SDVariables ends;
  for (const auto& node : nodes) {
    const auto isEnd = [&](const Variable* x) { return !read.contains(x) && !backward.contains(x); };
    if (!std::ranges::all_of(node->outputs, isEnd)) continue;
    for (const Variable* output : node->outputs) ends.push_back(Access::handle(*output));
  }
  return ends;
}

SameDiff openOwn(const ModelSource& source, const Arrays& inputs) {
  if (!source.shapes.empty()) fail("--shape is for ONNX and TensorFlow models");
  if (source.tieEqualWeights) fail("--equal-weights is for ONNX models");
  SameDiff model = load(source.path);
  for (const auto& [name, array] : inputs) {
    // One that a conversion has made a constant may still be given.
    if (inputNamed(model, name).empty() && !model.hasVariable(name))
      fail("the model has no input named {:?}", name);
  }
  SDVariables outputs;
  for (const std::string& name : source.outputs) outputs.push_back(model.getVariable(name, {}));
  if (outputs.empty()) outputs = model.getOutputVariables();
  if (outputs.empty()) outputs = model.getLossVariables();
  if (outputs.empty()) outputs = endsOf(model);
  if (outputs.empty()) fail("the model has no outputs; choose some with --select");
  model.setOutputVariables(outputs);
  return model;
}

void exportModel(const SameDiff& model, const ModelSource& source, const std::filesystem::path& path) {
  exportOnnx(model.getOutputVariables(), path,
             {.original = extensionOf(source.path) == ".onnx" ? source.path : ""});
}

}  // namespace

SameDiff openModel(const ModelSource& source, const Arrays& inputs) {
  const std::string extension = extensionOf(source.path);
  const ImportOptions options{.inputs = inputs,
                              .shapes = source.shapes,
                              .outputs = source.outputs,
                              .maxBytes = source.arrays.maxBytes,
                              .tieEqualWeights = source.tieEqualWeights};
  if (extension == ".onnx") return importOnnx(source.path, options);
  if (extension == ".pb" || extension == ".pbtxt") return importTensorFlow(source.path, options);
  if (extension != ".safetensors" &&
      !withFile("a model", source.path, [&] { return isModelFile(source.path); }))
    fail("{:?} is in no known format: a model's name ends in .onnx, .pb, .pbtxt or .safetensors",
         source.path.string());
  return openOwn(source, inputs);
}

void requireSavable(const std::filesystem::path& path) {
  withFile("the model to write", path, [&] {
    if (extensionOf(path) != ".onnx" && extensionOf(path) != ".safetensors")
      fail("its name must end in .onnx or .safetensors");
    requireWritable(path);
  });
}

void saveModel(const SameDiff& model, const ModelSource& source, const std::filesystem::path& path) {
  if (extensionOf(path) != ".onnx") return save(model, path);
  exportModel(model, source, path);
}

void requireExportable(const SameDiff& model, const ModelSource& source, const std::filesystem::path& path) {
  const std::filesystem::path trial = partialBeside(path);
  exportModel(model, source, trial);
  std::filesystem::remove(trial);
}

SDVariables inputsOf(const SameDiff& model) {
  const VariableList outputs = membersOf(Access::graph(model), model.getOutputVariables());
  VariableSet needed(outputs.begin(), outputs.end());
  for (const Node* node : nodesOf({outputs}, needsArgument))
    needed.insert(node->inputs.begin(), node->inputs.end());
  SDVariables inputs = model.variables(VariableType::PlaceHolder);
  std::erase_if(inputs, [&](const SDVariable& input) { return !needed.contains(&Access::variable(input)); });
  return inputs;
}

SDVariables floatingOutputsOf(const SameDiff& model) {
  SDVariables outputs = model.getOutputVariables();
  std::erase_if(outputs, [](const SDVariable& output) { return !types::floating.has(output.dataType()); });
  return outputs;
}

Names namesOf(const SDVariables& variables) {
  Names names;
  for (const SDVariable& variable : variables) names.push_back(variable.name());
  return names;
}

SDVariable inputNamed(const SameDiff& model, const std::string& name) {
  const std::string own =
      name.ends_with(":0") && !model.hasVariable(name) ? name.substr(0, name.size() - 2) : name;
  if (!model.hasVariable(own) || model.getVariable(own).variableType() != VariableType::PlaceHolder)
    return {};
  return model.getVariable(own);
}

Arrays feedsFor(const SameDiff& model, const Arrays& arrays) {
  Arrays feeds;
  for (const auto& [name, array] : arrays) {
    if (const SDVariable input = inputNamed(model, name); !input.empty())
      feeds[input.name()] = interchange::convertedTo(array, input.dataType());
  }
  return feeds;
}

Arrays arraysIn(const std::filesystem::path& path, const ModelSource& source) {
  return path.empty() ? Arrays() : loadArrays(path, source.arrays);
}

}  // namespace dodiff::cli
