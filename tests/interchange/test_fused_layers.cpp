// Several operators that an import makes one op, and several ops that an export makes one operator.

#include <algorithm>

#include "onnx_text.hpp"

namespace {

bool runsAttention(SameDiff& sd, const Arrays& feeds) {
  const auto steps = sd.compile({.feeds = feeds, .outputs = sd.getOutputVariables()}).describe().steps;
  const auto has = [&](const std::string& name) {
    return std::ranges::any_of(
        steps, [&](const PlanStep& step) { return std::ranges::count(step.opNames, name) != 0; });
  };
  return has("attention") && !has("softmax");
}

std::map<std::string, int> operatorsOf(const std::filesystem::path& path) {
  std::map<std::string, int> counts;
  for (const onnx::ModelProto model = modelIn(path); const auto& node : model.graph().node())
    ++counts[node.op_type()];
  return counts;
}

}  // namespace

TEST_CASE("attention that is spelled out becomes the op, with the same values and gradients") {
  const auto [scores, becomesOp] =
      GENERATE(std::pair("s = Identity (qk)", true), std::pair("s = Div (qk, three)", true),
               std::pair("t = Mul (trained, qk)  s = Add (bias, t)", true),
               std::pair("inf = Div (least, zero)  t = Add (qk, bias)  s = Where (mask, t, inf)", true),
               std::pair("hidden = Not (mask)  s = Where (hidden, least, qk)", true),
               std::pair("t = Where (mask, qk, three)  s = Add (t, bias)", false),
               std::pair("t = Add (qk, bias)  s = Mul (t, three)", false));
  CAPTURE(scores);
  SameDiff sd = imported(std::string(R"(
    g (float[b, 3, 2] q, float[b, 4, 2] k, float[b, 4, 5] v, bool[3, 4] mask, float[4] bias) => (float[] y) <float trained = {0.7}> {
      three = Constant <value_float = 3.0> ()  zero = Constant <value_float = 0.0> ()
      least = Constant <value_float = -3.0e38> ()
      kt = Transpose <perm = [0, 2, 1]> (k)  qk = MatMul (q, kt) )") +
                         scores + " p = Softmax (s)  y = MatMul (p, v) }");
  const NDArray allowed =
      NDArray::of<int>({3, 4}, {1, 0, 1, 1, 0, 0, 0, 0, 0, 1, 0, 0}).castTo(DataType::Bool);
  const Arrays feeds = {{"q", NDArray::normal({2, 3, 2}, 1, 0)},
                        {"k", NDArray::normal({2, 4, 2}, 1, 1)},
                        {"v", NDArray::normal({2, 4, 5}, 1, 2)},
                        {"mask", allowed},
                        {"bias", NDArray::normal({4}, 1, 3)}};
  CHECK(runsAttention(sd, feeds) == becomesOp);
  const SDVariable y = sd.getVariable("y");
  const SDVariable spelled = matmul(sd.getVariable("p"), sd.getVariable("v"));
  CHECK(roughly(y.eval(feeds), spelled.eval(feeds)));
  SDVariables leaves = sd.variables(VariableType::Variable);
  for (const char* name : {"q", "k", "v", "bias"}) leaves.push_back(sd.getVariable(name));
  for (const SDVariable& leaf : leaves) {
    CAPTURE(leaf.name());
    CHECK(roughly(grad(square(y), leaf).eval(feeds), grad(square(spelled), leaf).eval(feeds)));
  }
}

TEST_CASE("the attention of PyTorch's and TensorFlow's exports becomes the op") {
  const std::string name = GENERATE("pytorch/transformer_unfolded.onnx", "pytorch/transformer_traced.onnx",
                                    "pytorch/transformer_dynamo.onnx", "tensorflow/attention.pb");
  CAPTURE(name);
  std::filesystem::path path = "fixtures/" + name;
  SameDiff sd = name.ends_with(".pb") ? importTensorFlow(path) : importOnnx(path);
  Arrays feeds;
  for (const auto& [key, array] : loadArrays(path.replace_extension(".npz"))) {
    if (key.starts_with("in/")) feeds[key.substr(3)] = array;
  }
  CHECK(runsAttention(sd, feeds));
}

TEST_CASE("products and convolutions of codes are exact, in either type and with any zero points") {
  const auto types =
      GENERATE(std::pair("uint8", "int8"), std::pair("int8", "uint8"), std::pair("uint8", "uint8"));
  const auto codes = [](const Shape& shape, const std::string& type, std::uint64_t seed) {
    return randomIntegers(shape, 256, seed).castTo(type == "int8" ? DataType::Int8 : DataType::UInt8);
  };
  const auto check = [&](const std::string& op, const std::string& attributes, const Shape& a, const Shape& b,
                         const Shape& bZero) {
    CAPTURE(op, attributes, types.first, types.second);
    const auto declared = [](const std::string& type, const Shape& shape, const std::string& name) {
      std::ostringstream text;
      text << type;
      if (shape.rank() != 0) text << shape;
      return text.str() + ' ' + name;
    };
    const std::string inputs = declared(types.first, a, "a, ") + declared(types.second, b, "b, ") +
                               declared(types.first, {}, "p, ") + declared(types.second, bZero, "q");
    const std::string byFilter = op == "Conv"
                                     ? "axes = Constant <value_ints = [1, 2, 3]> ()  u = Unsqueeze (q, axes)"
                                     : "u = Identity (q)";
    SameDiff sd = imported("g (" + inputs + ") => (int32[] y, double[] plain) { y = " + op + "Integer " +
                           attributes + " (a, b, p, q) " + byFilter + R"(
      ad = Cast <to = 11> (a)  bd = Cast <to = 11> (b)  pd = Cast <to = 11> (p)  qd = Cast <to = 11> (u)
      left = Sub (ad, pd)  right = Sub (bd, qd)  plain = )" +
                           op + ' ' + attributes + " (left, right) }");
    const std::vector<NDArray> results =
        evaluate(sd.getOutputVariables(), {{"a", codes(a, types.first, 1)},
                                           {"b", codes(b, types.second, 2)},
                                           {"p", codes({}, types.first, 3)},
                                           {"q", codes(bZero, types.second, 4)}});
    CHECK(equal(results[0], results[1].castTo(DataType::Int32)));
  };
  check("MatMul", "", {2, 9, 1030}, {1030, 70}, {70});
  check("MatMul", "", {3, 5}, {2, 5, 4}, {});
  check("Conv", "<strides = [2, 1], dilations = [1, 2], pads = [1, 2, 0, 1]>", {2, 9, 7, 6}, {5, 9, 3, 2},
        {5});
  check("Conv", "<auto_pad = \"SAME_LOWER\", strides = [2, 2]>", {1, 40, 5, 6}, {3, 40, 2, 2}, {3});
  check("Conv", "<pads = [0, 1, 0, 0]>", {2, 33, 3, 4}, {7, 33, 1, 1}, {7});
  check("Conv", "<group = 4, pads = [1, 1, 1, 1]>", {1, 4, 5, 5}, {4, 1, 3, 3}, {4});
  check("Conv", "<group = 2>", {1, 80, 4, 4}, {2, 40, 3, 3}, {2});
}

TEST_CASE("an imported network goes out with its own operators, and comes back with the same vars") {
  const bool freezes = GENERATE(false, true);
  const std::string original = "fixtures/pytorch/cnn_unfolded.onnx";
  SameDiff sd = importOnnx(original);
  for (const SDVariable& var : sd.variables(VariableType::Variable)) {
    if (freezes && var.shape().rank() == 4) sd.convertToConstant(var);
  }
  const Folder folder;
  exportOnnx(sd.getOutputVariables(), folder / "model.onnx");
  auto before = operatorsOf(original);
  auto after = operatorsOf(folder / "model.onnx");
  for (const char* name : {"Conv", "BatchNormalization", "Gemm", "Relu", "Add", "Mul", "Sub", "Transpose"}) {
    CAPTURE(name);
    CHECK(after[name] == before[name]);
  }
  CHECK(after["Constant"] < before["Conv"]);

  const SameDiff again = importOnnx(folder / "model.onnx");
  for (const VariableType kind : {VariableType::Variable, VariableType::State})
    CHECK(again.variables(kind).size() == sd.variables(kind).size());
  const Arrays feeds = {{"x", loadArrays("fixtures/pytorch/cnn_unfolded.npz").at("in/x")}};
  CHECK(roughly(again.getOutputVariables()[0].eval(feeds), sd.getOutputVariables()[0].eval(feeds)));
}
