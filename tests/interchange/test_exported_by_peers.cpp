// Models that PyTorch and TensorFlow wrote, against their own outputs and gradients.

#include <dodiff/interchange.hpp>

#include "support/files.hpp"
#include "support/support.hpp"

namespace {

namespace fs = std::filesystem;

/// The arrays whose names start with a prefix, by the rest of their names.
Arrays withPrefix(const Arrays& arrays, const std::string& prefix) {
  Arrays some;
  for (const auto& [name, array] : arrays) {
    if (name.starts_with(prefix)) some[name.substr(prefix.size())] = array;
  }
  return some;
}

void checkAgainst(const SameDiff& sd, fs::path path, bool withGradients = true) {
  const Arrays arrays = loadArrays(path.replace_extension(".npz"));
  const Arrays feeds = withPrefix(arrays, "in/");
  const auto check = [&](const SDVariable& variable, const NDArray& expected) {
    const bool isWhole = expected.dataType() < DataType::Float32;
    CHECK(near(variable.eval(feeds), expected, isWhole ? 0 : 2e-5, isWhole ? 0 : 2e-5));
  };

  const Arrays outputs = withPrefix(arrays, "out/");
  REQUIRE(sd.getOutputVariables().size() == outputs.size());
  SDVariable total;
  for (const SDVariable& output : sd.getOutputVariables()) {
    INFO(output.name());
    check(output, outputs.at(output.name()));
    if (output.dataType() == DataType::Float32) total = total.empty() ? sum(output) : total + sum(output);
  }
  for (const auto& [name, gradient] : withGradients ? withPrefix(arrays, "grad/") : Arrays()) {
    INFO("the gradient of " << name);
    check(grad(total, sd.getVariable(name)), gradient);
  }
}

std::int64_t elementsOf(const SDVariables& variables) {
  std::int64_t count = 0;
  for (const SDVariable& variable : variables) count += variable.shape().elementCount();
  return count;
}

}  // namespace

TEST_CASE("PyTorch's networks give its outputs and gradients, in sizes that it did not trace") {
  const std::string network = GENERATE("cnn", "transformer", "lstm");
  const std::string exporter = GENERATE("unfolded", "traced", "dynamo");
  const fs::path path = "fixtures/pytorch/" + network + "_" + exporter + ".onnx";
  INFO(path);
  const SameDiff sd = importOnnx(path);
  CHECK(sd.getVariable("x").shape()[0] == -1);
  checkAgainst(sd, path);

  const Folder folder;
  save(sd, folder / "model.safetensors");
  checkAgainst(load(folder / "model.safetensors"), path);
}

TEST_CASE("PyTorch's parameters become vars, and its running statistics states") {
  const SameDiff sd = importOnnx("fixtures/pytorch/cnn_unfolded.onnx");
  const std::int64_t normed = 4 + 4 + 6 + 6;
  const std::int64_t filters = 3 * 4 * 25 + 9 * (4 * 4 + 4 * 4 + 4 * 6 + 6 * 6) + 4 * 6;
  CHECK(elementsOf(sd.variables(VariableType::Variable)) == filters + 4 + 6 + 2 * normed + 6 * 3 + 3);
  CHECK(elementsOf(sd.variables(VariableType::State)) == 2 * normed);
  CHECK(sd.getVariable("blocks.0.long.1.running_var").variableType() == VariableType::State);
}

TEST_CASE("TensorFlow's frozen graphs give its outputs and gradients") {
  const std::string name =
      GENERATE("mlp.pb", "mlp.pbtxt", "cnn.pb", "core_ops.pb", "core_ops.pbtxt", "quantized.pb",
               "quantized.pbtxt", "fake_quantized.pb", "mathematics.pb", "shapes.pb", "attention.pb");
  INFO(name);
  const fs::path path = "fixtures/tensorflow/" + name;
  const SameDiff sd = importTensorFlow(path);
  checkAgainst(sd, path);

  const Folder folder;
  exportOnnx(sd.getOutputVariables(), folder / "model.onnx");
  checkAgainst(importOnnx(folder / "model.onnx"), path, false);  // ONNX has no gradient rules
}

TEST_CASE("a Keras network's weights are trained, and its running statistics are not") {
  const SameDiff sd = importTensorFlow("fixtures/tensorflow/mlp.pb");
  const std::int64_t dense = (4 + 1) * 6 + (6 + 1) * 6 + (6 + 1) * 5 + (5 + 1) * 3;
  CHECK(elementsOf(sd.variables(VariableType::Variable)) == dense + 2 * 6 + 2 * 5);
}

TEST_CASE("a graph in text is read as editors save it") {
  const fs::path path = "fixtures/tensorflow/core_ops.pbtxt";
  std::string text = "\xEF\xBB\xBF# a comment\r\n";
  for (const char c : contentOf(path)) text += c == '\n' ? std::string("\r\n") : std::string(1, c);
  checkAgainst(importTensorFlow(Folder().write("graph.pb", text)), path);
}

TEST_CASE("TensorFlow's integers, ranges, complex squares and function calls are exact") {
  const fs::path path = GENERATE("fixtures/tensorflow/exact.pb", "fixtures/tensorflow/exact.pbtxt");
  checkAgainst(importTensorFlow(path), path);
}

TEST_CASE("an empty shape is an unknown one in an old GraphDef, and a scalar's in a new one") {
  const Folder folder;
  const auto graph = [&](int producer) {
    return folder.write("graph.pbtxt", R"(
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
             attr { key: "shape" value { shape {} } } }
      node { name: "y" op: "Neg" input: "x" } versions { producer: )" +
                                           std::to_string(producer) + " }");
  };
  CHECK(refuses([&] { importTensorFlow(graph(21)); }, "its rank is not known"));
  CHECK(importTensorFlow(graph(21), {.shapes = {{"x", {-1, 3}}}}).getVariable("y").shape() == Shape{-1, 3});
  CHECK(importTensorFlow(graph(22)).getVariable("y").shape().rank() == 0);
}
