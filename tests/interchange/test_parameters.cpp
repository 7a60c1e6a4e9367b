// The parameters of imported PyTorch models, which make_pytorch_parameters.py exports as they are
// initialised.

#include "onnx_text.hpp"

namespace {

std::string pathOf(const std::string& name) { return "fixtures/parameters/" + name; }

std::int64_t parameterCountOf(const SameDiff& sd) {
  std::int64_t count = 0;
  for (const SDVariable& var : sd.variables(VariableType::Variable)) count += var.shape().elementCount();
  return count;
}

/// Takes PyTorch's step, and compares the outputs after it.
Report trainsAs(SameDiff& sd, const std::string& model) {
  const Arrays peer = loadArrays(pathOf(model + ".npz"));
  const Arrays feeds = {{"x", peer.at("x")}};
  const SDVariable y = sd.getVariable("y");
  if (Report before = near(y.eval(feeds), peer.at("before"), 1e-4, 1e-5); !before) return before;
  const SDVariable loss = mean(square(y - sd.constant(peer.at("target"))));
  sd.compile({.feeds = feeds, .updates = minimize(loss, Sgd{0.5}), .training = false}).run();
  return near(y.eval(feeds), peer.at("after"), 1e-4, 1e-5);
}

Report isInDoubt(SameDiff sd, const std::string& model) {
  return refuses([&] { trainsAs(sd, model); }, "import it with tieEqualWeights set to true, or to false");
}

}  // namespace

TEST_CASE("a fresh model has PyTorch's parameters, and takes PyTorch's step") {
  const std::string model = GENERATE("encoder", "norms", "reused", "layers", "decoder");
  const std::string exporter = GENERATE("traced", "dynamo");
  CAPTURE(model, exporter);
  SameDiff sd = importOnnx(pathOf(model + '_' + exporter + ".onnx"));
  CHECK(parameterCountOf(sd) == loadArrays(pathOf(model + ".npz")).at("count").item<std::int64_t>());
  CHECK(trainsAs(sd, model));
}

TEST_CASE("the dynamo exporter's notes give parameters their names and layouts, and tell ties from copies") {
  const SameDiff encoder = importOnnx(pathOf("encoder_dynamo.onnx"));
  CHECK(parameterCountOf(encoder) == 6672);
  CHECK(encoder.getVariable("layers.2.linear1.weight").shape() == Shape{32, 16});
  CHECK(encoder.getVariable("layers.1.self_attn.out_proj.bias").variableType() == VariableType::Variable);
  for (const std::string model : {"tied", "copied", "folded"}) {
    SameDiff sd = importOnnx(pathOf(model + "_dynamo.onnx"));
    CHECK(trainsAs(sd, model));
  }
}

TEST_CASE("where a file cannot tell a tie from a copy, training says so, and offers both") {
  const std::string path = pathOf(GENERATE("tied_traced.onnx", "tied_bare.onnx"));
  CAPTURE(path);
  const Folder folder;
  const SameDiff unsure = importOnnx(path);
  save(unsure, folder / "saved");
  exportOnnx(unsure.getOutputVariables(), folder / "again.onnx");
  CHECK(isInDoubt(load(folder / "saved"), "tied"));
  for (const std::string& file : {path, (folder / "again.onnx").string()}) {
    CHECK(isInDoubt(importOnnx(file), "tied"));
    for (const bool ties : {true, false}) {
      SameDiff sd = importOnnx(file, {.tieEqualWeights = ties});
      CHECK(trainsAs(sd, ties ? "tied" : "copied"));
    }
  }

  const Arrays feeds = {{"x", loadArrays(pathOf("tied.npz")).at("x")}};
  CHECK(errorOf([&] { grad(unsure.getVariable("y"), unsure.getVariable("mix.bias")).eval(feeds); }).empty());
}

TEST_CASE("equal weights that a tool has merged without a trace are in doubt too") {
  const std::string path = pathOf(GENERATE("encoder_bare.onnx", "encoder_simplified.onnx"));
  CAPTURE(path);
  CHECK(isInDoubt(importOnnx(path), "encoder"));
  CHECK(parameterCountOf(importOnnx(path, {.tieEqualWeights = false})) >
        3 * parameterCountOf(importOnnx(path, {.tieEqualWeights = true})));
}

TEST_CASE("a weight that was folded from another is not trained apart from it unasked") {
  SameDiff folded = importOnnx(pathOf("scaled_dynamo.onnx"));
  CHECK(refuses([&] { trainsAs(folded, "scaled"); }, "export the model with optimize=False"));
  SameDiff apart = importOnnx(pathOf("scaled_dynamo.onnx"), {.tieEqualWeights = false});
  CHECK_FALSE(trainsAs(apart, "scaled"));
  for (const std::string model : {"scaled", "decoder"}) {
    SameDiff sd = importOnnx(pathOf(model + "_unoptimized.onnx"));
    CHECK(trainsAs(sd, model));
  }
}
