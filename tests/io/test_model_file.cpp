#include <algorithm>
#include <clocale>

#include "support/files.hpp"
#include "support/model_bytes.hpp"
#include "support/named_arrays.hpp"
#include "support/user_op.hpp"

namespace {

/// A user's op with an attribute of each kind. It is named like a built-in one, and scales.
class Scale final : public DifferentialFunction {
 public:
  Scale(const SDVariable& x, Attributes given) : DifferentialFunction({x}), attributes_(std::move(given)) {}

  std::string_view opName() const override { return "tanh"; }
  Attributes attributes() const override { return attributes_; }
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    return {inputs[0]};
  }
  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    std::ranges::transform(inputs[0].values<double>(), outputs[0].values<double>().begin(),
                           [&](double x) { return factor() * x; });
  }
  SDVariables doDiff(const SDVariables& gradients) const override { return {gradients[0] * factor()}; }

 private:
  double factor() const { return std::get<double>(attributes_.at("factor")); }

  Attributes attributes_;
};

const Attributes scaleAttributes = {{"factor", 3.0},        {"bound", -infinity},
                                    {"flag", true},         {"count", INT64_MIN},
                                    {"text", "a \"b\"\né"}, {"list", std::vector<std::int64_t>{}}};

OpRegistry ownOps() {
  OpRegistry registry;
  registry.add("tanh", [](const SDVariables& arguments, const Attributes& attributes) {
    return std::make_unique<Scale>(arguments.at(0), attributes);
  });
  return registry;
}

/// With all that a file holds, after three steps of training.
SameDiff everything() {
  using All = const SDVariables&;
  SameDiff sd({.seed = UINT64_MAX});
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
  const SDVariable w = sd.var("w", NDArray::scalar(0.0));
  const SDVariable two = sd.var("frozen \"two\"", NDArray::scalar(2.0));
  sd.convertToConstant(two);
  sd.var("z", NDArray::of<std::complex<double>>({1}, {{1, -2}}));
  sd.constant("nothing", NDArray::zeros({0, 2}, DataType::Bool));

  scan({two}, {x}, [](All carry, All elements) { return Scanned{{carry[0] * elements[0]}}; })
      .carry[0]
      .rename("product");
  whileLoop(
      {two}, [](All state) { return state[0] < 100; }, [&](All state) { return SDVariables{state[0] * two}; },
      {.maxIterations = 9})[0]
      .rename("power");
  cond(sum(x) > 0, [&] { return x; }, [&] { return -x; }).rename("positive");
  customGradient("reversed", x, {x}, [&](const SDVariable& g) {
    return SDVariables{-two * g};
  }).rename("reversed");
  sd.addOp<Scale>(x, scaleAttributes).outputVariable().rename("tripled");
  hessian(sum(pow(x, 3)), x).rename("hessian");
  maximum(x, -infinity).rename("same");
  (cast(x, DataType::Int64) + (INT64_MAX - 1)).rename("shifted");
  dropout(randomUniform(x), 0.5).rename("noise");

  const SDVariable loss = (-w).rename("loss");
  sd.setLossVariables({loss});
  Plan step = sd.compile({.feeds = {{"x", doubles({1})}},
                          .outputs = {sd.getVariable("noise")},
                          .updates = minimize(loss, Sgd{1, 0.5}),
                          .training = true});
  for (int i = 0; i < 3; ++i) step.run();
  return sd;
}

void checkEverything(SameDiff& sd) {
  const Arrays feeds = {{"x", doubles({-3, 1})}};
  const auto named = [&](const std::string& name) { return sd.getVariable(name); };
  const SDVariable x = named("x");
  CHECK(sd.options().seed == UINT64_MAX);
  CHECK(named("frozen \"two\"").variableType() == VariableType::Constant);
  CHECK(named("z").getArr().item<std::complex<double>>() == std::complex(1.0, -2.0));
  CHECK(named("nothing").shape() == Shape{0, 2});
  CHECK(gives(grad(named("product"), x), doubles({2, -6}), 0, feeds));
  CHECK(gives(grad(named("power"), named("frozen \"two\"")), NDArray::scalar(7 * 64.0)));
  CHECK(gives(named("positive"), doubles({3, -1}), 0, feeds));
  CHECK(gives(grad(named("reversed"), x), doubles({-2, -2}), 0, feeds));
  CHECK(gives(named("tripled"), doubles({-9, 3}), 0, feeds));
  CHECK(named("tripled").creator()->attributes() == scaleAttributes);
  CHECK(gives(named("hessian"), doubles({2, 2}, {-18, 0, 0, 6}), 1e-14, feeds));
  CHECK(gives(named("same"), feeds.at("x"), 0, feeds));
  CHECK(gives(named("shifted"), NDArray::of<std::int64_t>({2}, {INT64_MAX - 4, INT64_MAX}), 0, feeds));
  CHECK(sd.calculateGradients({}, {"w"}).at("w").item<double>() == -1);
  CHECK(named("dodiff/runs").getArr().item<std::int64_t>() == 3);

  sd.compile({.updates = minimize(named("loss"), Sgd{1, 0.5})}).run();
  CHECK(named("w").getArr().item<double>() == 1 + 1.5 + 1.75 + 1.875);
}

}  // namespace

TEST_CASE("a loaded graph is the saved one, with its regions, own ops, states and counters") {
  const Folder folder;
  SameDiff original = everything();
  save(original, folder / "model");
  SameDiff loaded = load(folder / "model", ownOps());
  CHECK(loaded.summary() == original.summary());
  save(loaded, folder / "again");
  CHECK(contentOf(folder / "again") == contentOf(folder / "model"));

  // Old streams go on, and a new one is not an old one again.
  const auto draws = [](const SameDiff& sd) {
    const SDVariable both = concat({sd.getVariable("noise"), randomUniform(sd.getVariable("x"))});
    return evaluateReference({both}, {{"x", NDArray::zeros({20}, DataType::Float64)}}, {.training = true})[0];
  };
  CHECK(equal(draws(loaded), draws(original)));
  checkEverything(loaded);
}

TEST_CASE("a version 1 model opens whole") {
  SameDiff sd = load("fixtures/saved/v1_model.safetensors", ownOps());
  checkEverything(sd);
}

// Run by name for a new version of the format. The files of earlier versions stay as they are.
TEST_CASE("write a model", "[.]") { CHECK_NOTHROW(save(everything(), "model.safetensors")); }

TEST_CASE("load lists the ops that it has no factory for") {
  const Folder folder;
  SameDiff sd = everything();
  userOp(sd.getVariable("x"), cube);
  save(sd, folder / "model");
  CHECK(refuses([&] { load(folder / "model"); }, R"(not in the registry given to load: "mine", "tanh")"));
  OpRegistry registry = ownOps();
  registry.add("mine", [](const SDVariables& arguments, const Attributes&) {
    return std::make_unique<Sum>(arguments[0]);
  });
  CHECK(refuses([&] { load(folder / "model", registry); }, "but made Float64 [-1] when it was saved"));
}

TEST_CASE("a model file with any byte changed or cut off is refused") {
  const Folder folder;
  SameDiff sd;
  exp(sd.var("w", doubles({1, 2})) * 2);
  sd.var("z", NDArray::of<std::complex<float>>({1}, {{1, 2}}));
  save(sd, folder / "model");
  const std::string whole = contentOf(folder / "model");
  for (std::size_t at = 0; at < whole.size(); ++at) {
    CAPTURE(at);
    std::string damaged = whole;
    damaged[at] ^= 1;
    CHECK(refuses([&] { load(folder.write("damaged", damaged)); }, R"(damaged": )"));
    CHECK(refuses([&] { load(folder.write("cut", whole.substr(0, at))); }, "cut short"));
  }
}

TEST_CASE("a graph that lies behind a true checksum is refused with the line") {
  const std::string graph = R"({"seed":0,"streams":0,"losses":[]}
{"leaf":"placeHolder","name":"x","type":"Float32","shape":[2]}
{"op":"exp","args":[0],"names":["y"]}
)";
  CHECK(load(Folder().write("model", modelBytes(graph))).getVariable("y").shape() == Shape{2});
  const auto refused = [&](const std::string& part, const std::string& lie, const std::string& cause) {
    return refuses([&] { load(Folder().write("model", modelBytes(replaced(graph, part, lie)))); }, cause);
  };
  CHECK(refused("[0]", "[1]", "line 3 of its graph: no variable has the place 1"));
  CHECK(refused("[0]", "[0,0]", "it takes 1 arguments, not 2"));
  CHECK(refused("exp", "warp", R"(has no op "warp"; a later one may)"));
  CHECK(refused(R"(["y"])", R"(["x"])", R"(the name "x" is taken)"));
  CHECK(refused(R"(["y"])", R"(["y","z"])", "it has 1 outputs, not 2"));
  CHECK(refused(R"(["y"])", R"(["y"],"origin":1)", "do not end"));
  CHECK(refused("placeHolder", "var", R"(there is no array "x" of type Float32 [2])"));
  CHECK(refused("Float32", "Int32", "Int32"));
  CHECK(refused("[]", R"([],"runs":0)", "no scalar of type Int64"));
  CHECK(refused(R"("seed":0)", R"("seed":1e99)", "stands for its seed"));
  CHECK(refused(R"("seed":0,)", "", "key 'seed' not found"));
  CHECK(refuses([&] { load(Folder().write("model", modelBytes(graph, {}, "2"))); },
                "format version 2, but this release"));
  CHECK(refuses([] { load("fixtures/arrays/every_type.safetensors"); }, "no dodiff graph"));
  CHECK(refuses([] { load("fixtures/arrays/plain.npz"); }, "not a safetensors file"));
}

TEST_CASE("a model is not saved under the extension of another format") {
  const Folder folder;
  CHECK(refuses([&] { save(SameDiff(), folder / "model.ONNX"); }, "cannot end in .onnx"));
  CHECK(refuses([&] { save(SameDiff(), folder / "model.npz"); }, "cannot end in .npz"));
  CHECK(folder.fileCount() == 0);
}

TEST_CASE("a name that a file cannot hold is refused") {
  for (const auto& [name, cause] : {std::pair("\xFF", "must be UTF-8"),
                                    {"__metadata__", "keeps the name"},
                                    {"dodiff/graph", "must be renamed"}}) {
    SameDiff sd;
    sd.var(name, NDArray::scalar(1.0));
    CHECK(refuses([&] { save(sd, Folder() / "model"); }, cause));
  }
}

TEST_CASE("weights load by name from arrays or a model, or else all that does not fit is listed") {
  const Folder folder;
  Classifier trained(4, 3);
  trained.sd.compile({.feeds = trained.feeds, .updates = minimize(trained.loss, Adam{})}).run();
  trained.sd.convertToConstant(trained.weights[0]);
  save(trained.sd, folder / "model");
  saveArrays(getWeights(trained.sd), folder / "weights.npz");
  for (const char* name : {"model", "weights.npz"}) {
    Classifier fresh(4, 3);
    CHECK_FALSE(equal(getWeights(fresh.sd), getWeights(trained.sd)));
    loadWeights(fresh.sd, folder / name);
    CHECK(equal(storedValues(fresh.sd), getWeights(trained.sd)));
  }

  SameDiff sd;
  for (const char* name : {"a", "b", "c", "d"}) sd.var(name, NDArray::zeros({2, 3}));
  sd.state("mean", NDArray::zeros({1}));
  Arrays arrays = {{"a", NDArray::ones({2, 3}, DataType::Float64)},
                   {"b", NDArray::ones({3, 2})},
                   {"c", NDArray::ones({2, 3}, DataType::Int32)},
                   {"e", NDArray()}};
  CHECK(errorOf([&] { setWeights(sd, arrays); }) ==
        R"(setWeights: the arrays are not those of this graph, so none was set:
  does not fit: "b" is Float32 [2, 3], but its array is Float32 [3, 2], the transpose
  does not fit: "c" is Float32 [2, 3], but its array is Int32 [2, 3]
  missing: "d"
  missing: "mean"
  extra: "e")");
  CHECK(equal(sd.getVariable("a").getArr(), NDArray::zeros({2, 3})));

  arrays.erase(arrays.find("b"), arrays.find("e"));
  const WeightsReport report = setWeights(sd, arrays, {.allowMissing = true, .allowExtra = true});
  CHECK(report.missing == std::vector<std::string>{"b", "c", "d", "mean"});
  CHECK(report.extra == std::vector<std::string>{"e"});
  CHECK(equal(sd.getVariable("a").getArr(), NDArray::ones({2, 3})));
}

TEST_CASE("a TestCase finds an op whose factory loses an attribute") {
  SameDiff sd;
  const SDVariable y = sd.addOp<Scale>(sd.var("x", doubles({1, 2})), scaleAttributes).outputVariable();
  CHECK(TestCase(y).ownOps(ownOps()).run());
  OpRegistry forgetful;
  forgetful.add("tanh", [](const SDVariables& arguments, const Attributes&) {
    return std::make_unique<Scale>(arguments[0], Attributes{{"factor", 1.0}});
  });
  CHECK(TestCase(y).ownOps(forgetful).run().text().find("differs once saved and loaded") !=
        std::string::npos);
}

TEST_CASE("a saved model loads under a locale whose decimal point has several bytes") {
  const Folder folder;
  SameDiff sd;
  (sd.var("x", doubles({2})) * 1.5).rename("y");
  save(sd, folder / "model");

  REQUIRE(std::system(("localedef -i ps_AF -f UTF-8 '" + (folder / "pashto").string() + "'").c_str()) == 0);
  setenv("LOCPATH", (folder / "").c_str(), 1);
  const bool isSet = std::setlocale(LC_NUMERIC, "pashto") != nullptr;
  const std::string point = std::localeconv()->decimal_point;
  const std::string error = errorOf([&] {
    save(load(folder / "model"), folder / "again");
    CHECK(std::localeconv()->decimal_point == point);
  });
  std::setlocale(LC_NUMERIC, "C");
  unsetenv("LOCPATH");
  REQUIRE((isSet && point == "\u066B"));
  CHECK(error.empty());
  CHECK(gives(load(folder / "again").getVariable("y"), doubles({3})));
}
