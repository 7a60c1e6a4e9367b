#include "onnx_text.hpp"

namespace {

NDArray counting(const Shape& shape) {
  return NDArray::range(0, static_cast<double>(shape.elementCount()), 1, DataType::Float64).reshape(shape);
}

VariableType kindOf(const SameDiff& sd, const std::string& name) {
  return sd.getVariable(name).variableType();
}

}  // namespace

TEST_CASE("floating initialisers are trained, unless they are statistics, bounds or shapes") {
  SameDiff sd = imported(R"(
    g (double[N, 1] x) => (double[N, 1] y)
      <double[1] w = {2.0}, double[1] b = {1.0}, double[1] m = {1.0}, double[1] v = {4.0}, double top = {9.0},
       int64[1] axes = {0}> {
      normed = BatchNormalization <epsilon = 0.0, momentum = 0.75> (x, w, b, m, v)
      low = Constant <value = double {-9.0}> ()
      y = Clip (normed, low, top)
      total = ReduceSum (y, axes)
    })");
  CHECK(kindOf(sd, "w") == VariableType::Variable);
  CHECK(kindOf(sd, "m") == VariableType::State);
  CHECK(kindOf(sd, "top") == VariableType::Constant);
  CHECK(!sd.hasVariable("total"));

  const Arrays feeds = {{"x", doubles({2, 1}, {3, 7})}};
  CHECK(gives(sd.getVariable("y"), doubles({2, 1}, {3, 7}), 1e-15, feeds));
  Plan step = sd.compile({.feeds = feeds, .outputs = sd.getOutputVariables(), .training = true});
  step.run();
  CHECK(roughly(step.output(0), doubles({2, 1}, {-1, 3})));
  CHECK(roughly(sd.getVariable("m").getArr(), doubles({0.75 * 1 + 0.25 * 5})));
}

TEST_CASE("sizes stay open through shape arithmetic, which a plan folds") {
  SameDiff sd = imported(R"(
    g (double[B, T, 6] x) => (double[?, 2, 3] y, int64[?] steps)
      <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[2] rest = {2, -1}> {
      shape = Shape (x)
      b = Gather (shape, zero)
      t = Gather (shape, one)
      product = Mul (b, t)
      rows = Unsqueeze (product, first)
      sizes = Concat <axis = 0> (rows, rest)
      y = Reshape (x, sizes)
      steps = Range (zero, t, one)
    })");
  const SDVariable y = sd.getVariable("y");
  CHECK(sd.getVariable("x").shape() == Shape{-1, -1, 6});
  CHECK(gives(y, counting({8, 2, 3}), 0, {{"x", counting({2, 4, 6})}}));
  CHECK(gives(y, counting({3, 2, 3}), 0, {{"x", counting({3, 1, 6})}}));
  CHECK(gives(grad(sum(square(y)) / 2, sd.getVariable("x")), counting({3, 2, 6}), 0,
              {{"x", counting({3, 2, 6})}}));
  CHECK(gives(sd.getVariable("steps"), NDArray::of<std::int64_t>({3}, {0, 1, 2}), 0,
              {{"x", counting({1, 3, 6})}}));
  CHECK(sd.compile({.feeds = {{"x", counting({2, 4, 6})}}, .outputs = {exp(y)}}).describe().steps.size() ==
        1);
}

TEST_CASE("an input that decides a shape must be given, and becomes a constant") {
  const std::string model = "g (double[6] x, int64[2] sizes) => (double[?, ?] y) { y = Reshape (x, sizes) }";
  CHECK(refuses([&] { imported(model); },
                "Reshape: input 1 decides a shape or an attribute, but depends on the values of \"sizes\""));
  const SameDiff sd =
      imported(model, {.inputs = {{"sizes", NDArray::of<std::int64_t>({2}, {3, 2})}, {"x", counting({6})}}});
  CHECK(kindOf(sd, "sizes") == VariableType::Constant);
  CHECK(kindOf(sd, "x") == VariableType::PlaceHolder);
  CHECK(sd.getVariable("y").shape() == Shape{3, 2});

  CHECK(refuses([&] { imported(model, {.shapes = {{"z", {6}}}}); },
                R"(no input named "z"; its inputs are "x")"));
  CHECK(refuses([&] { imported(model, {.shapes = {{"x", {7}}}}); },
                "takes Float64 [6], but is given Float64 [7]"));
}

TEST_CASE("one message lists all that cannot be imported, and a part without those still can") {
  const std::string model = R"(
    g (float[3] x, uint16[3] half) => (float[3] a, float[3] b, int64[1, ?] c, float[3] d, float[3] e) {
      fine = Relu (x)
      first = Warp (fine)
      a = Warp (first)
      b = Elu <beta = 1.0> (a)
      c = NonZero (x)
      product = ScatterND <reduction = "mean"> (a, a, a)
      d = Cast <to = 12> (product)
      e = Neg (x, x)
    })";
  const std::string error = errorOf([&] { imported(model); });
  const std::string line = GENERATE(R"(Warp: the operator is not supported (at "first" and 1 more))",
                                    R"(Elu: attribute "beta" is not supported (at "b"))",
                                    "NonZero: the shape of its result depends on the values of an array",
                                    R"(ScatterND: attribute "reduction" is "mean", which is not supported)",
                                    "Cast: the type UINT32 is not supported", "Neg: input 1 is not supported",
                                    R"(an input: the type UINT16 is not supported (at "half"))");
  INFO(error);
  CHECK(error.find(line) != std::string::npos);
  CHECK(imported(model, {.outputs = {"fine"}}).getOutputVariables().at(0).name() == "fine");
}

TEST_CASE("an operator follows its opset") {
  const std::string model = "g (double[1, 2, 2] x) => (double[1, 2, 2] y) { y = Softmax (x) }";
  const Arrays feeds = {{"x", doubles({1, 2, 2}, {0, 0, 0, 0})}};
  CHECK(imported(modelOf(model, 12)).getVariable("y").eval(feeds).toVector<double>() == std::vector(4, 0.25));
  CHECK(imported(modelOf(model, 13)).getVariable("y").eval(feeds).toVector<double>() == std::vector(4, 0.5));
  CHECK(refuses([&] { imported(modelOf(model, 30)); }, "it uses opset 30"));
}

TEST_CASE("branches and loops read what lies around them, and have gradients") {
  const SameDiff sd = imported(R"(
    g (double x) => (double signed, double cube, double[3] powers, double large, double total)
      <double zero = {0.0}, double one = {1.0}, int64 three = {3}, int64 most = {20}, bool yes = {1}> {
      positive = Greater (x, zero)
      signed = If (positive) <then_branch = t () => (double r) { r = Mul (x, x) },
                              else_branch = e () => (double r) { r = Neg (x) }>
      cube, powers = Loop (three, yes, one) <body = b (int64 i, bool c, double p) => (bool d, double q, double r) {
        d = Identity (c)
        q = Mul (p, x)
        r = Identity (q)
      }>
      large = Loop (most, yes, one) <body = b (int64 i, bool c, double p) => (bool d, double q) {
        q = Mul (p, x)
        bound = Constant <value = double {20.0}> ()
        d = Less (q, bound)
      }>
      total = Scan (zero, powers) <num_scan_inputs = 1, body = b (double s, double e) => (double t) { t = Add (s, e) }>
    })");
  const auto check = [&](const std::string& name, double x, double value, double slope) {
    const Arrays feeds = {{"x", NDArray::scalar(x)}};
    CHECK(gives(sd.getVariable(name), NDArray::scalar(value), 0, feeds));
    CHECK(gives(grad(sd.getVariable(name), sd.getVariable("x")), NDArray::scalar(slope), 0, feeds));
  };
  check("signed", 3, 9, 6);
  check("signed", -3, 3, -1);
  check("cube", 2, 8, 12);
  check("large", 2, 32, 80);
  check("total", 2, 2 + 4 + 8, 1 + 4 + 12);
}

TEST_CASE("a model's own functions are expanded, with their attributes") {
  const SameDiff sd = imported(R"(
    g (double[2] x) => (double[2] y) {
      half = local.Leak <slope = 0.5> (x)
      y = local.Leak <slope = 0.25> (half)
    }
    <domain: "local", opset_import: ["": 17]>
    Leak <slope> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) })");
  CHECK(gives(sd.getVariable("y"), doubles({-1, 8}), 0, {{"x", doubles({-8, 8})}}));
}

TEST_CASE("your own mappings add operators, and come before the built-in ones") {
  const std::string model = R"(
    g (double[2] x) => (double[2] y) {
      raised = com.example.Raise <power = 3> (x)
      y = Relu (raised)
    })";
  const auto raise = [](const ForeignNode& node) {
    return SDVariables{pow(node.input(0), node.number("power"))};
  };
  const auto magnitude = [](const ForeignNode& node) { return SDVariables{abs(node.input(0))}; };
  const SameDiff sd =
      imported(model, {.mappings = {{"com.example.Raise", raise, {"power"}}, {"Relu", magnitude}}});
  CHECK(gives(sd.getVariable("y"), doubles({8, 27}), 1e-15, {{"x", doubles({-2, 3})}}));
  CHECK(refuses([&] { imported(model, {.mappings = {{"com.example.Raise", raise}}}); },
                "com.example.Raise: attribute \"power\" is not supported"));
}

TEST_CASE("ops know their names in ONNX and TensorFlow") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({2, 2}));
  CHECK(onnxName(*sum(x).creator()) == "ReduceSum");
  CHECK(tensorflowName(*sum(x).creator()) == "Sum");
  CHECK(tensorflowName(*biasAdd(x, sum(x, 0)).creator()) == "BiasAdd");
  CHECK(tensorflowName(*lgamma(x).creator()) == "Lgamma");
  CHECK(refuses([&] { onnxName(*lgamma(x).creator()); }, "no single operator of ONNX stands for \"lgamma\""));
  CHECK(onnxName(*lgamma(x).creator(), {{.foreignName = "my.Lgamma", .opName = "lgamma"}}) == "my.Lgamma");
}

TEST_CASE("nearest Resize by a scale that Float32 rounds picks the cells that ONNX Runtime does") {
  const auto picked = [](int length, const std::string& scale, const std::string& attributes, int opset) {
    const std::string model = "g (double[N] x) => (double[M] y) <float[1] s = {" + scale +
                              "}, float[0] r = {}> { y = Resize <mode = \"nearest\"" + attributes +
                              (opset < 11 ? "> (x, s) }" : "> (x, r, s) }");
    return imported(modelOf(model, opset)).getVariable("y").eval({{"x", counting({length})}});
  };
  const std::string asPyTorch = R"(, coordinate_transformation_mode = "asymmetric", nearest_mode = "floor")";
  CHECK(equal(picked(12, "0.33333334", asPyTorch, 13), doubles({0, 3, 6, 9})));
  CHECK(equal(picked(10, "0.2", asPyTorch, 13), doubles({0, 5})));
  CHECK(equal(picked(10, "0.7", "", 13), doubles({0, 2, 3, 4, 6, 7, 9})));
  CHECK(equal(picked(7, "0.6", "", 10), doubles({0, 2, 4, 5})));
}

TEST_CASE("a batch norm in training mode moves its statistics in a training plan") {
  SameDiff sd = imported(R"(
    g (double[N, 1] x) => (double[N, 1] y) <double[1] w = {1.0}, double[1] b = {0.0}, double[1] m = {0.0}, double[1] v = {5.0}> {
      y, mean, variance = BatchNormalization <training_mode = 1, momentum = 0.75> (x, w, b, m, v) })");
  sd.compile(
        {.feeds = {{"x", doubles({2, 1}, {3, 5})}}, .outputs = sd.getOutputVariables(), .training = true})
      .run();
  CHECK(equal(sd.getVariable("m").getArr(), doubles({1})));
  CHECK(equal(sd.getVariable("v").getArr(), doubles({4})));
}

TEST_CASE("an exponent is trained unless it is a scalar") {
  const SameDiff sd = imported(R"(
    g (float[3] x) => (float[3] y) <float[1] p = {3.0}, float half = {0.5}> { z = Pow (x, p) y = Pow (z, half) })");
  CHECK(kindOf(sd, "p") == VariableType::Variable);
  CHECK(kindOf(sd, "half") == VariableType::Constant);
}

TEST_CASE("a size of Reshape that comes to 0 stands for the input's") {
  const SameDiff sd = imported(R"(
    g (double[N, 2] x) => (double[N, 2] y) <int64[2] less = {3, 3}> {
      sizes = Shape (x) wanted = Sub (sizes, less) y = Reshape (x, wanted) })");
  CHECK(equal(sd.getVariable("y").eval({{"x", counting({3, 2})}}), counting({3, 2})));
}

TEST_CASE("a batch norm in training mode that is not trained keeps its statistics, and normalises by them") {
  SameDiff sd = imported(R"(
    g (double[N, 1] x) => (double[N, 1] y) <double[1] w = {1.0}, double[1] b = {0.0}, double[1] m = {1.0}, double[1] v = {4.0}> {
      y, mean, variance = BatchNormalization <training_mode = 1, epsilon = 0.0> (x, w, b, m, v) })");
  const Arrays feeds = {{"x", doubles({2, 1}, {3, 5})}};
  const SDVariable y = sd.getVariable("y");
  CHECK(gives(y, doubles({2, 1}, {-1, 1}), 0, feeds));
  const SDVariable head = sd.var("head", doubles({1}));
  Plan step =
      sd.compile({.feeds = feeds, .outputs = {y}, .updates = {{head, head - sum(y)}}, .training = true});
  step.run();
  CHECK(equal(step.output(0), doubles({2, 1}, {1, 2})));
  CHECK(equal(sd.getVariable("m").getArr(), doubles({1})));
  CHECK(equal(sd.getVariable("v").getArr(), doubles({4})));
}

TEST_CASE("imported norms are right for equal numbers and for large ones") {
  const SameDiff sd = imported(R"(
    g (float[1, 2, 100] x) => (float[1, 2, 100] layer, float[1, 2, 100] instance, float[1, 2, 100] standard, float[1, 2, 1] inverse)
      <float[1] one = {1.0}, float[2] ones = {1.0, 1.0}, float[2] zeros = {0.0, 0.0}> {
      layer, mean, inverse = LayerNormalization <epsilon = 0.25> (x, one)
      instance = InstanceNormalization (x, ones, zeros)
      standard = MeanVarianceNormalization <axes = [2]> (x) })");
  std::vector<float> input(100, 12345.678F);
  std::vector<float> expected(100, 0);
  for (int i = 0; i < 50; ++i) {
    input.insert(input.end(), {-0x1p65F, 0x1p65F});
    expected.insert(expected.end(), {-1, 1});
  }
  const Arrays feeds = {{"x", NDArray::of({1, 2, 100}, input)}};
  for (const char* name : {"layer", "instance", "standard"})
    CHECK(gives(sd.getVariable(name), NDArray::of({1, 2, 100}, expected), 1e-6, feeds));
  CHECK(gives(sd.getVariable("inverse"), NDArray::of<float>({1, 2, 1}, {2, 0x1p-65F}), 0, feeds));
}

TEST_CASE("a negative label counts from the end in OneHot, and is an error in a loss") {
  const SameDiff sd = imported(R"(
    g (double[1, 3] x, int64[1] label) => (double[1, 3] hot, double loss) <int64 depth = {3}, double[2] values = {0.0, 1.0}> {
      hot = OneHot (label, depth, values)
      loss = SoftmaxCrossEntropyLoss (x, label) })");
  const Arrays feeds = {{"x", doubles({1, 3}, {0, 0, 0})}, {"label", NDArray::of<std::int64_t>({1}, {-1})}};
  CHECK(gives(sd.getVariable("hot"), doubles({1, 3}, {0, 0, 1}), 0, feeds));
  CHECK(refuses([&] { sd.getVariable("loss").eval(feeds); }, "has -1 at position 0"));
}
