// What ONNX Runtime makes of exports is in check_exports.py.

#include <set>

#include "export_table.hpp"
#include "onnx_text.hpp"
#include "support/user_op.hpp"

TEST_CASE("each op and its gradients come back from an export, or are refused by name") {
  const Folder folder;
  std::set<std::string> refused;
  forEachExport([&](const std::string& name, Instance& instance, const SDVariables& outputs) {
    INFO(name);
    const std::string error = errorOf([&] { exportOnnx(outputs, folder / "op.onnx"); });
    if (!error.empty()) {
      INFO(error);
      CHECK(error.find("ONNX has no") != std::string::npos);
      refused.insert(name.substr(0, name.find('-')));
      return;
    }
    // An import needs the size of a convolution's window, and cannot convolve an empty image.
    const bool convolves = name.starts_with("conv");
    if (convolves && instance.feeds.at("input0").elementCount() == 0) return;
    Arrays feeds;
    for (const onnx::ModelProto model = modelIn(folder / "op.onnx");
         const auto& input : model.graph().input())
      feeds[input.name()] = instance.feeds.at(input.name());
    const SameDiff again = importOnnx(folder / "op.onnx", {.inputs = convolves ? feeds : Arrays()});
    for (const SDVariable& output : outputs)
      CHECK(roughly(again.getVariable(output.name()).eval(feeds), output.eval(instance.feeds)));
  });
  // A cast may be to a complex type, and det has no gradient in ONNX.
  CHECK(refused == std::set<std::string>{"adjugate",
                                         "cast",
                                         "cholesky",
                                         "complete_qr",
                                         "complex",
                                         "det",
                                         "digamma()",
                                         "eigh",
                                         "eigh() values",
                                         "implicit_root",
                                         "inverse()",
                                         "lgamma",
                                         "log_abs_det",
                                         "logdet",
                                         "lstsq()",
                                         "lu",
                                         "polygamma",
                                         "qr",
                                         "solve",
                                         "svd",
                                         "svd() values",
                                         "tgamma",
                                         "triangularSolve() with options",
                                         "triangular_solve"});
}

TEST_CASE("an export keeps names, open sizes and what is trained, and leaves the graph as it was") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("the \"input\"", DataType::Float32, {-1, 3});
  sd.placeHolder("labels", DataType::Int64, {-1});
  const SDVariable y = dropout(layers::batchNorm(layers::dense(x, "dense", 2), "norm") * 3, 0.5).rename("y");
  const std::string before = sd.summary();
  const Folder folder;
  exportOnnx({y}, folder / "model.onnx");
  CHECK(sd.summary() == before);

  const SameDiff again = importOnnx(folder / "model.onnx");
  REQUIRE(again.variables(VariableType::PlaceHolder).size() == 1);
  CHECK(again.getVariable(x.name()).shape() == Shape{-1, 3});
  CHECK(again.variables(VariableType::Variable).size() == sd.variables(VariableType::Variable).size());
  for (const SDVariable& var : sd.variables(VariableType::Variable))
    CHECK(equal(again.getVariable(var.name()).getArr(), var.getArr()));
  const Arrays feeds = {{x.name(), NDArray::normal({4, 3}, 1, 0)}};
  CHECK(roughly(again.getVariable("y").eval(feeds), y.eval(feeds)));
}

TEST_CASE("one message lists all that cannot be exported, and an earlier file stays") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  const SDVariable y = lgamma(userOp(x, cube));
  const Folder folder;
  const auto path = folder.write("model.onnx", "earlier");
  CHECK(refuses([&] { exportOnnx({y}, path); }, "lgamma: ONNX has no operators for it"));
  CHECK(refuses([&] { exportOnnx({y}, path); }, "mine: an op of your own needs a mapping"));
  CHECK(refuses([&] { exportOnnx({}, path); }, "at least one output"));
  CHECK(refuses([&] { exportOnnx({x, x}, path); }, "twice"));
  CHECK(contentOf(path) == "earlier");
  CHECK(folder.fileCount() == 1);
}

TEST_CASE("a model is not exported under the extension of another format") {
  const Folder folder;
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {2});
  CHECK(refuses([&] { exportOnnx({-x}, folder / "model.safetensors"); }, "cannot end in .safetensors"));
}

TEST_CASE("an op of your own goes out and comes in by one mapping") {
  const auto build = [](const ForeignNode& node) { return SDVariables{userOp(node.input(0), cube)}; };
  const OpMappings mappings = {{.foreignName = "com.example.Cube", .build = build, .opName = "mine"}};
  SameDiff sd;
  const Folder folder;
  exportOnnx({userOp(sd.var("x", doubles({1, 2})), cube).rename("y")}, folder / "model.onnx", {mappings});
  const onnx::ModelProto model = modelIn(folder / "model.onnx");
  CHECK(model.graph().node(0).domain() == "com.example");
  CHECK(model.opset_import(1).domain() == "com.example");
  CHECK(gives(imported(model, {.mappings = mappings}).getVariable("y"), doubles({1, 8})));
}

TEST_CASE("an exported norm takes values whose squares overflow") {
  const auto [type, large] =
      GENERATE(std::pair(DataType::Float32, 3e38), std::pair(DataType::Float64, 1e308));
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({3, 2}, {-large, large, large, large, 1, 3}).castTo(type));
  const Folder folder;
  exportOnnx({layerNorm(x, {}, {}).rename("y")}, folder / "model.onnx");
  const double shrunk = 1 / std::sqrt(1 + 1e-5);
  CHECK(gives(importOnnx(folder / "model.onnx").getVariable("y"),
              doubles({3, 2}, {-1, 1, 0, 0, -shrunk, shrunk}).castTo(type), 1e-6));
}

TEST_CASE("each elementwise export keeps its tails, zeros and infinities") {
  const Folder folder;
  int checked = 0;
  forEachExtremeExport([&](const std::string& name, const Arrays& feeds, const SDVariables& outputs) {
    if (!errorOf([&] { exportOnnx(outputs, folder / "op.onnx"); }).empty()) return;
    const SameDiff again = importOnnx(folder / "op.onnx");
    Arrays read = feeds;
    std::erase_if(read, [&](const auto& feed) { return !again.hasVariable(feed.first); });
    const bool isSingle = feeds.at("input0").dataType() == DataType::Float32;
    for (const SDVariable& output : outputs) {
      CAPTURE(name, output.name());
      CHECK(near(again.getVariable(output.name()).eval(read), output.eval(feeds), isSingle ? 2e-5 : 1e-12,
                 isSingle ? 1e-37 : 1e-300));
    }
    ++checked;
  });
  CHECK(checked > 100);
}
