// Files that are cut, cyclic, too deep or too large, and data that lies beside a model.

#include <fstream>

#include "onnx_text.hpp"

namespace {

namespace fs = std::filesystem;

const std::string weighted = "g (double[2] x) => (double[2] y) <double[2] w = {1.0, 2.0}> { y = Mul (x, w) }";

std::string withDataIn(const std::string& location, const std::string& offset = "0") {
  onnx::ModelProto model = modelOf(weighted);
  onnx::TensorProto& tensor = *model.mutable_graph()->mutable_initializer(0);
  tensor.clear_double_data();
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] : {std::pair("location", location), std::pair("offset", offset)}) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model.SerializeAsString();
}

std::string nested(int depth) {
  std::string nodes = "y = Neg (x)";
  for (int i = 0; i < depth; ++i) {
    nodes.insert(0, "y = If (c) <then_branch = t () => (double y) { ");
    nodes += " }, else_branch = e () => (double y) { y = Abs (x) }>";
  }
  return "g (double x, bool c) => (double y) { " + nodes + " }";
}

SameDiff fromText(const std::string& text) { return importTensorFlow(Folder().write("graph.pbtxt", text)); }

}  // namespace

TEST_CASE("an ONNX file that is cut anywhere is refused") {
  const std::string whole = contentOf("fixtures/pytorch/lstm_traced.onnx");
  const Folder folder;
  CHECK(refuses([&] { importOnnx(folder.write("cut.onnx", "")); }, "it is empty"));
  for (std::size_t size = 1; size < whole.size(); size += size < 64 || size + 64 > whole.size() ? 1 : 29) {
    INFO(size);
    CHECK(refuses([&] { importOnnx(folder.write("cut.onnx", whole.substr(0, size))); }, "cut short"));
  }
}

TEST_CASE("a GraphDef that is cut anywhere before its output is refused") {
  const std::string whole =
      contentOf(GENERATE("fixtures/tensorflow/core_ops.pb", "fixtures/tensorflow/core_ops.pbtxt"));
  const Folder folder;
  const std::size_t end = whole.find("Identity_2");
  REQUIRE(end != std::string::npos);
  for (std::size_t size = 2; size < end; size += 11) {
    const auto path = folder.write("cut.pb", whole.substr(0, size));
    const std::string error = errorOf([&] { importTensorFlow(path, {.outputs = {"Identity_2"}}); });
    INFO(size << ": " << error);
    // A cut between two nodes leaves a whole graph.
    CHECK((error.find("cut short") != std::string::npos || error.ends_with("which is to be an output")));
  }
}

TEST_CASE("a cycle is refused, with its nodes") {
  CHECK(refuses([] { imported("g (float x) => (float y) { y = Neg (a)  a = Add (x, b)  b = Relu (a) }"); },
                R"(has a cycle, through "a", "b")"));
  CHECK(refuses(
      [] {
        imported(R"(g (bool c) => (float y) {
                     y = If (c) <then_branch = t () => (float r) { r = Neg (y) }, else_branch = e () => (float r) { r = Abs (y) }> })");
      },
      R"(has a cycle, through "y")"));
  CHECK(refuses(
      [] {
        imported(R"(g (float x) => (float y) { y = local.F (x) }
                     <domain: "local"> F (x) => (y) { y = local.G (x) }
                     <domain: "local"> G (x) => (y) { y = local.F (x) })");
      },
      R"(function "F" calls itself)"));
  CHECK(refuses(
      [] { fromText(R"(node { name: "a" op: "Neg" input: "b" } node { name: "b" op: "Neg" input: "a" })"); },
      R"(has a cycle, through "a", "b")"));
}

TEST_CASE("names that are missing or defined twice are refused") {
  CHECK(refuses([] { imported("g (float x) => (float y) { y = Neg (z) }"); },
                R"(reads "z", which nothing defines)"));
  CHECK(refuses([] { imported("g (float x) => (float y) { y = Neg (x)  y = Abs (x) }"); },
                R"(defines "y" twice)"));
}

TEST_CASE("bodies may be nested 16 deep, and no deeper") {
  const Arrays feeds = {{"x", NDArray::scalar(2.0)}, {"c", NDArray::scalar(true)}};
  CHECK(gives(imported(nested(16)).getVariable("y"), NDArray::scalar(-2.0), 0, feeds));
  CHECK(refuses([] { imported(nested(17)); }, "nested more than 16 deep"));
  CHECK(refuses([] { imported(nested(300)); }, "nested more than 16 deep"));

  std::string text = "library {";
  for (int i = 0; i < 200'000; ++i) text += " function {";
  CHECK(refuses([&] { fromText(text); }, "too deep"));
}

TEST_CASE("functions that multiply each other's calls are refused") {
  std::string text = "g (float x) => (float y) { y = local.F0 (x) }";
  for (int level = 0; level < 12; ++level) {
    const std::string callee = level == 11 ? "Neg" : "local.F" + std::to_string(level + 1);
    text += " <domain: \"local\"> F" + std::to_string(level) + " (v0) => (v9) {";
    for (int i = 0; i < 9; ++i)
      text += " v" + std::to_string(i + 1) + " = " + callee + " (v" + std::to_string(i) + ")";
    text += " }";
  }
  CHECK(refuses([&] { imported(text); }, "more than 1000000 nodes"));
}

TEST_CASE("a file or an array that is too large is refused before it is read") {
  const Folder folder;
  const fs::path huge = folder.write("huge", "");
  fs::resize_file(huge, std::uintmax_t{3} << 30U);
  CHECK(refuses([&] { importOnnx(huge); }, "limited to 2 GiB"));
  CHECK(refuses([&] { importTensorFlow(huge); }, "limited to 2 GiB"));
  CHECK(refuses([] { imported(weighted, {.maxBytes = 15}); }, "more than maxBytes, 15"));

  const auto claiming = [](const std::vector<std::int64_t>& sizes) {
    onnx::ModelProto model = modelOf(weighted);
    model.mutable_graph()->mutable_initializer(0)->mutable_dims()->Assign(sizes.begin(), sizes.end());
    return errorOf([&] { imported(model); });
  };
  CHECK(claiming({1LL << 40}).ends_with("which takes 8796093022208 bytes, but it has 16"));
  CHECK(claiming({-2}).ends_with("it has a negative size"));
  CHECK(claiming({1LL << 40, 1LL << 40}).find("more than 2^56 elements") != std::string::npos);

  // One value stands for all of an array in a GraphDef.
  CHECK(refuses(
      [] {
        fromText(R"(node { name: "c" op: "Const" attr { key: "value" value { tensor {
                     dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } } float_val: 1 } } } })");
      },
      "more than maxBytes"));
}

TEST_CASE("external data is read from the model's folder, and from nowhere else") {
  const Folder folder;
  const std::array<double, 3> values = {0, 5, 7};
  const std::string bytes(std::bit_cast<std::array<char, sizeof values>>(values).data(), sizeof values);
  fs::create_directories(folder / "model/data");
  folder.write("model/data/w.bin", bytes);
  folder.write("secret.bin", bytes);
  fs::create_symlink(folder / "secret.bin", folder / "model/link.bin");
  const auto from = [&](const std::string& location, const std::string& offset = "0") {
    return importOnnx(folder.write("model/model.onnx", withDataIn(location, offset)));
  };

  CHECK(equal(from("data/w.bin", "8").getVariable("w").getArr(), doubles({5, 7})));
  for (const std::string& location :
       std::vector<std::string>{"../secret.bin", "data/../../secret.bin", "link.bin", folder / "secret.bin"})
    CHECK(refuses([&] { from(location); }, "outside the model's folder"));
  CHECK(refuses([&] { from("data/w.bin", "9"); }, "it is cut short: it has 24 bytes"));
  CHECK(refuses([&] { from("data/w.bin", "-8"); }, "which is no count"));
  CHECK(refuses([&] { from("none.bin"); }, "its data file \"none.bin\": it cannot be opened"));
}
