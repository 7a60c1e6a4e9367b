#include <cmath>
#include <numbers>
#include <random>

#include "fixtures/fixture_file.hpp"
#include "support/named_arrays.hpp"

namespace {

using In = const SDVariable&;

const std::map<std::string, std::function<SDVariable(In)>> layersByName = {
    {"dense", [](In x) { return layers::dense(x, "layer", 5); }},
    {"embedding", [](In x) { return layers::embedding(x, "layer", 4, 3, {DataType::Float64}); }},
    {"conv1d", [](In x) { return layers::conv1d(x, "layer", 2, 2); }},
    {"conv2d",
     [](In x) {
       return layers::conv2d(x, "layer", 2, {3, 2},
                             {.strides = {2}, .pads = {{1, 1}}, .groups = 2, .dataFormat = DataFormat::NCHW});
     }},
    {"layerNorm", [](In x) { return layers::layerNorm(x, "layer"); }},
    {"rmsNorm", [](In x) { return layers::rmsNorm(x, "layer"); }},
    {"groupNorm", [](In x) { return layers::groupNorm(x, "layer", 2, {.dataFormat = DataFormat::NCHW}); }},
    {"batchNorm", [](In x) { return layers::batchNorm(x, "layer", {.dataFormat = DataFormat::NCHW}); }},
    {"lstm", [](In x) { return layers::lstm(x, "layer", 3).outputs; }},
    {"gru", [](In x) { return layers::gru(x, "layer", 3).outputs; }},
    {"multiHeadAttention", [](In x) { return layers::multiHeadAttention(x, "layer", 2, {.causal = true}); }},
    {"stackedLstm",
     [](In x) {
       const SDVariable lengths = x.sameDiff().constant(NDArray::of<std::int64_t>({2}, {3, 2}));
       return layers::stackedLstm(x, "layer", 3,
                                  {.layers = 2, .bidirectional = true, .dropout = 0.5, .lengths = lengths})
           .outputs;
     }},
    {"stackedGru",
     [](In x) {
       const SDVariable start = x[{Slice{}, 0, Slice{0, 3}}];
       const SDVariables starts = {0 * start, start, 2 * start, 3 * start};
       return layers::stackedGru(x, "layer", 3, {.layers = 2, .bidirectional = true, .initialHidden = starts})
           .hidden;
     }},
    {"encoder", [](In x) { return layers::transformerBlock(x, "layer", 2, {.causal = true}); }},
    {"decoder",
     [](In x) {
       return layers::transformerBlock(x, "layer", 2,
                                       {.causal = true,
                                        .context = sin(x[{Slice{}, Slice{1, 3}}]),
                                        .hidden = 5,
                                        .activation = [](In y) { return relu(y); },
                                        .normFirst = false});
     }},
};

double valueOf(const SDVariable& scalar) { return scalar.eval().item<double>(); }

}  // namespace

TEST_CASE("each layer, given PyTorch's weights by name, gives PyTorch's output") {
  std::size_t count = 0;
  for (const Json& each : casesIn("training")) {
    if (!each.contains("weights")) continue;
    INFO(each["name"]);
    const NDArray x = arrayOf(each["x"]);
    std::vector<std::int64_t> anyBatch = x.shape().toVector();
    anyBatch[0] = -1;
    SameDiff sd;
    const SDVariable y = layersByName.at(each["name"])(sd.placeHolder("x", x.dataType(), anyBatch));
    Arrays weights;
    for (const auto& [name, array] : each["weights"].items()) weights[name] = arrayOf(array);
    setWeights(sd, weights);
    CHECK(roughly(y.eval({{"x", x}}), arrayOf(each["y"])));
    ++count;
  }
  CHECK(count == layersByName.size());
}

TEST_CASE("each weight of a stack starts as it would alone, and not as a window") {
  const NDArray experts =
      initializers::stacked(initializers::heNormal(), 2)({2, 8, 50, 100}, DataType::Float64, 0);
  CHECK(std::abs(mean(experts * experts).item<double>() / (2.0 / 50) - 1) < 0.03);
  CHECK(!equal(experts[{0, 0}], experts[{0, 1}]));

  const NDArray turns = initializers::stacked(initializers::orthogonal())({3, 2, 2}, DataType::Float64, 0);
  for (int i = 0; i < 3; ++i)
    CHECK(near(matmul(turns[i], transpose(turns[i])), doubles({2, 2}, {1, 0, 0, 1}), 0, 1e-12));
  CHECK(refuses([] { initializers::stacked(initializers::heNormal(), 2)({3}, DataType::Float32, 0); },
                "no 2 axes"));
}

TEST_CASE("initializers have their variances and bounds") {
  struct Law {
    Initializer initializer;
    double variance;
    bool isUniform;
  };
  constexpr double fanIn = 3 * 3 * 40;
  constexpr double fanOut = 3 * 3 * 100;
  const Law law = GENERATE_COPY(
      Law{initializers::xavierUniform(), 2 / (fanIn + fanOut), true},
      Law{initializers::xavierNormal(2), 8 / (fanIn + fanOut), false},
      Law{initializers::heUniform(), 2 / fanIn, true}, Law{initializers::heNormal(), 2 / fanIn, false},
      Law{initializers::normal(3), 9, false}, Law{initializers::uniform(-3, 3), 3, true});
  SameDiff sd;
  const SDVariable z =
      initializedVar(sd, "w", {3, 3, 40, 100}, law.initializer, DataType::Float64) / std::sqrt(law.variance);
  // Four standard errors of 36,000 draws.
  CHECK(std::abs(valueOf(mean(z))) < 0.021);
  CHECK(std::abs(valueOf(variance(z)) - 1) < 0.03);
  CHECK((valueOf(max(abs(z))) <= std::sqrt(3.0)) == law.isUniform);
}

TEST_CASE("an orthogonal initializer gives orthogonal rows or columns, of either sign") {
  SameDiff sd;
  const SDVariable tall = reshape(initializedVar(sd, "tall", {2, 4, 3}, initializers::orthogonal(2)), {8, 3});
  const SDVariable wide = initializedVar(sd, "wide", {3, 7}, initializers::orthogonal());
  CHECK(roughly((matmul(transpose(tall), tall) / 4).eval(), NDArray::eye(3, 3)));
  CHECK(roughly(matmul(wide, transpose(wide)).eval(), NDArray::eye(3, 3)));
  int positive = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed)
    positive += initializers::orthogonal()({2, 2}, DataType::Float64, seed).toVector<double>()[0] > 0 ? 1 : 0;
  CHECK(std::abs(positive - 50) < 20);
}

TEST_CASE("a var's first value depends on its name and the graph's seed alone") {
  const auto drawn = [](std::uint64_t seed, const std::vector<std::string>& names) {
    SameDiff sd({.seed = seed});
    const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 3});
    for (const std::string& name : names) layers::dense(x, name, 3);
    return sd.getVariable(names.back() + "/w").getArr();
  };
  CHECK(equal(drawn(0, {"a"}), drawn(0, {"b", "a"})));
  CHECK_FALSE(equal(drawn(0, {"a"}), drawn(0, {"b"})));
  CHECK_FALSE(equal(drawn(0, {"a"}), drawn(1, {"a"})));
}

TEST_CASE("layers start as the manual says, and share variables when told to") {
  SameDiff sd;
  const SDVariable x = sd.constant(NDArray::normal({2, 3, 4}, 1, 0));
  const NameScope scope = sd.withNameScope("net");
  layers::lstm(x, "lstm", 2);
  layers::batchNorm(x, "norm");
  CHECK(sd.getVariable("net/lstm/bias").getArr().toVector<float>() ==
        std::vector<float>{0, 0, 1, 1, 0, 0, 0, 0});
  CHECK(equal(sd.getVariable("net/norm/variance").getArr(), NDArray::ones({4})));

  const SDVariable first = layers::multiHeadAttention(x, "heads", 2);
  const Arrays weights = getWeights(sd);
  CHECK(equal(layers::multiHeadAttention(x, "heads", 2, {.context = x, .reuse = true}).eval(), first.eval()));
  CHECK(equal(getWeights(sd), weights));
}

TEST_CASE("a layer that cannot be built names the line, and adds nothing") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 5, 6});
  const SDVariable open = sd.placeHolder("open", DataType::Float32, {2, -1});
  const SDVariable ids = sd.placeHolder("ids", DataType::Int32, {-1, 3});
  layers::dense(x, "fc", 3);
  const std::string before = sd.summary();
  const int line = __LINE__ + 1;
  const auto again = [&] { layers::dense(x, "fc", 3); };
  CHECK(refuses(again, "test_layers.cpp:" + std::to_string(line) + ": dense: "));
  CHECK(refuses(again, "set reuse to share it"));
  CHECK(refuses([&] { layers::dense(x, "fc", 4, {.reuse = true}); }, "this layer needs Float32 [6, 4]"));
  CHECK(refuses([&] { layers::dense(x, "new", 4, {.reuse = true}); }, R"(no variable is named "new/w")"));
  CHECK(refuses([&] { layers::dense(open, "new", 4); }, "need the size of its axis -1"));
  CHECK(refuses([&] { layers::dense(ids, "new", 4); }, "is Int32"));
  CHECK(refuses([&] { layers::dense(x, "new", 0); }, "units must be at least 1"));
  CHECK(refuses([&] { layers::conv1d(x, "new", 4, 3, {.groups = 4}); }, "6 channels do not make 4 groups"));
  CHECK(refuses([&] { layers::multiHeadAttention(x, "new", 4); }, "does not make 4 heads"));
  CHECK(refuses([&] { layers::multiHeadAttention(x, "new", 2, {.mask = x}); }, "ambiguous"));
  CHECK(refuses([&] { initializedVar(sd, "new", {3}, initializers::orthogonal()); }, "two axes or more"));
  CHECK(sd.summary() == before);
}

TEST_CASE("a seed's draws are those of the Mersenne Twister, in order, on any number of threads") {
  const ThreadCount threads(GENERATE(1, 3));
  const std::int64_t count = GENERATE(0, 5, 30720, 1'000'003);
  std::mt19937_64 engine(7);
  const auto share = [&](std::uint64_t offset) {
    return static_cast<double>((engine() >> 11U) + offset) * 0x1p-53;
  };
  std::vector<double> normal(count);
  for (double& value : normal) {
    const double radius = std::sqrt(-2 * std::log(share(1)));
    value = 0.02 * (radius * std::cos(2 * std::numbers::pi * share(1)));
  }
  engine.seed(7);
  std::vector<double> uniform(count);
  for (double& value : uniform) value = std::lerp(-0.3, 0.5, share(0));
  for (const DataType type : {DataType::Float32, DataType::Float64}) {
    CHECK(sameBits(initializers::normal(0.02)({count}, type, 7), doubles(normal).castTo(type)));
    CHECK(sameBits(initializers::uniform(-0.3, 0.5)({count}, type, 7), doubles(uniform).castTo(type)));
  }
}
