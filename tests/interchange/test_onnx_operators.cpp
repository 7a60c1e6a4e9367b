// Operators at the edges of their specifications.

#include <cmath>

#include "onnx_text.hpp"

namespace {

NDArray floats(const Shape& shape, const std::vector<float>& values) { return NDArray::of(shape, values); }
NDArray longs(const std::vector<std::int64_t>& values) { return NDArray::of({values.size()}, values); }

NDArray outputOf(const onnx::ModelProto& model, const Arrays& feeds = {}, const std::string& name = "y") {
  return imported(model).getVariable(name).eval(feeds);
}

NDArray outputOf(const std::string& text, const Arrays& feeds = {}, int opset = 17) {
  return outputOf(modelOf(text, opset), feeds);
}

}  // namespace

TEST_CASE("Attention caps its scores before it masks them") {
  const auto model = [](int mode) {
    return modelOf(R"(g (float[1, 1, 2, 1] q, float[1, 1, 2, 1] v) => (float[] y, float[] scores) {
      y, k, w, scores = Attention <is_causal = 1, softcap = 1.0, qk_matmul_output_mode = )" +
                       std::to_string(mode) + "> (q, q, v) }",
                   23);
  };
  const NDArray v = floats({1, 1, 2, 1}, {0, 100});
  CHECK(equal(outputOf(model(0), {{"q", NDArray::zeros(v.shape())}, {"v", v}}), floats(v.shape(), {0, 50})));
  const float capped = std::tanh(1.0F);
  const std::vector<std::vector<float>> stages = {
      {1, 1, 1, 1}, {capped, capped, capped, capped}, {capped, -INFINITY, capped, capped}, {1, 0, 0.5, 0.5}};
  for (int mode = 0; mode < 4; ++mode) {
    CHECK(near(outputOf(model(mode), {{"q", NDArray::ones(v.shape())}, {"v", v}}, "scores"),
               floats({1, 1, 2, 2}, stages[mode]), 1e-6));
  }
}

TEST_CASE("Attention's last query is at the last key that is no padding") {
  const auto attended = [](const std::string& attributes, std::int64_t length) {
    onnx::ModelProto model =
        modelOf(R"(g (float[1, 1, 2, 1] q, float[1, 1, 4, 1] v, int64[1] n) => (float[] y) {
      y = Attention <)" +
                    attributes + "> (q, v, v, q, q, q, n) }",
                25);
    for (const int unused : {3, 4, 5}) model.mutable_graph()->mutable_node(0)->set_input(unused, "");
    const Arrays feeds = {{"q", NDArray::zeros({1, 1, 2, 1})},
                          {"v", floats({1, 1, 4, 1}, {2, 4, 9, 100})},
                          {"n", longs({length})}};
    return outputOf(model, feeds).reshape({2});
  };
  CHECK(near(attended("is_causal = 1", 3), floats({2}, {3, 5}), 1e-6));
  CHECK(equal(attended("is_causal = 1", 1), floats({2}, {0, 2})));
  CHECK(equal(attended("is_causal = 1, left_window_size = 1", 3), floats({2}, {3, 6.5})));
}

TEST_CASE("Resize with align_corners puts the last corner on the last, whatever the scale") {
  CHECK(equal(outputOf(R"(g (float[4] x) => (float[] y) <float[2] r = {0.0, 1.0}, float[1] s = {0.6}> {
    y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners"> (x, r, s) })",
                       {{"x", floats({4}, {1, 2, 3, 4})}}),
              floats({2}, {1, 4})));
}

TEST_CASE("HammingWindow has the coefficients of its opset") {
  const auto window = [](const std::string& attributes, int opset) {
    return outputOf("g () => (float[] y) <int64 n = {2}> { y = HammingWindow " + attributes + " (n) }", {},
                    opset);
  };
  CHECK(near(window("", 17), floats({2}, {4.0F / 46, 1}), 1e-6));
  CHECK(near(window("", 29), floats({2}, {0.08F, 1}), 1e-6));
  CHECK(near(window("<alpha = 0.75>", 29), floats({2}, {0.29F, 1.21F}), 1e-6));
}

TEST_CASE("a negative pad cuts, and the other end is padded from what is left") {
  const std::string size = GENERATE("4", "N");
  const auto padded = [&](const std::string& mode, const std::string& pads) {
    return outputOf("g (int64[" + size + "] x) => (int64[] y) <int64[2] p = {" + pads +
                        "}> { y = Pad <mode = \"" + mode + "\"> (x, p) }",
                    {{"x", longs({1, 2, 3, 4})}}, 19);
  };
  CHECK(equal(padded("constant", "-5, 2"), longs({0})));
  CHECK(equal(padded("constant", "2, -5"), longs({0})));
  CHECK(equal(padded("constant", "-1, -1"), longs({2, 3})));
  CHECK(equal(padded("wrap", "-2, 3"), longs({3, 4, 3, 4, 3})));
  CHECK(equal(padded("reflect", "1, -2"), longs({2, 1, 2})));
  CHECK(equal(padded("edge", "-3, 1"), longs({4, 4})));
}

TEST_CASE("functions of integers keep every digit") {
  const auto apply = [](const std::string& node, const std::vector<std::int64_t>& a,
                        const std::vector<std::int64_t>& b) {
    return outputOf("g (int64[N] a, int64[M] b) => (int64[] y) { " + node + " }",
                    {{"a", longs(a)}, {"b", longs(b)}});
  };
  constexpr std::int64_t power = 50031545098999707;
  constexpr std::int64_t large = (std::int64_t{1} << 62) + 1;
  CHECK(equal(apply("y = Pow (a, b)", {3, -3, -1, 0, 2, -1, 1}, {35, 35, large, 0, -1, -3, -2}),
              longs({power, -power, -1, 1, 0, -1, 1})));
  CHECK(equal(apply("c = Cast <to = 1> (b) y = Pow (a, c)", {3}, {35}), longs({power})));
  CHECK(equal(apply("c = Constant <value_int = 35> () y = Pow (a, c)", {3}, {0}), longs({power})));
  CHECK(refuses([&] { apply("y = Pow (a, b)", {0}, {-1}); }, "divided by the integer 0"));
  CHECK(equal(apply("y = ReduceMean (a)", {large, large + 2, large + 2}, {0}), longs({large + 1})));
  CHECK(equal(apply("y = ReduceMean (a)", {-7, 2}, {0}), longs({-2})));
  CHECK(equal(apply("y = ReduceMean (a)", {4, -1}, {0}), longs({1})));
  CHECK(equal(apply("y = ReduceL1 (a)", {-large, 2}, {0}), longs({large + 2})));
  CHECK(equal(outputOf("g (float[1] x) => (float[] y) <int64 p = {16777217}> { y = Pow (x, p) }",
                       {{"x", floats({1}, {-1})}}),
              floats({1}, {-1})));
  const SameDiff range =
      imported("g (int64 a, int64 b) => (int64[] y) <int64 c = {1}> { y = Range (a, b, c) }",
               {.inputs = {{"a", NDArray::scalar(large)}, {"b", NDArray::scalar(large + 2)}}});
  CHECK(gives(range.getVariable("y"), longs({large, large + 1})));
}

TEST_CASE("arrays of 16 bits become Float32, and a cast to such a type rounds") {
  // 1.5 and -2 in each type, and how it rounds.
  const auto [type, bits, given, rounded] = GENERATE(table<int, std::vector<int>, NDArray, NDArray>(
      {{10,
        {0x3E00, 0xC000},
        floats({6}, {2049, 2051, 65519, -65520, 1e-7F, NAN}),
        floats({6}, {2048, 2052, 65504, -INFINITY, 0x1p-23F, NAN})},
       {16,
        {0x3FC0, 0xC000},
        floats({6}, {257, 259, 1e30F, 3.4e38F, 1e-45F, NAN}),
        floats({6}, {256, 260, 0x1.94p99F, INFINITY, 0, NAN})}}));
  onnx::ModelProto model =
      modelOf(R"(g (float[2] x, float[6] wide) => (float[] y, float[] z) <float[2] w = {0.0, 0.0}> {
    y = Mul (x, w) z = Cast <to = )" +
              std::to_string(type) + "> (wide) }");
  model.mutable_graph()->mutable_input(0)->mutable_type()->mutable_tensor_type()->set_elem_type(type);
  onnx::TensorProto& w = *model.mutable_graph()->mutable_initializer(0);
  w.set_data_type(type);
  w.clear_float_data();
  const bool isRaw = GENERATE(false, true);
  for (const int each : bits) {
    if (isRaw) *w.mutable_raw_data() += {static_cast<char>(each % 256), static_cast<char>(each / 256)};
    if (!isRaw) w.add_int32_data(each);
  }
  const SameDiff sd = imported(model);
  CHECK(sd.getVariable("w").variableType() == VariableType::Variable);
  CHECK(gives(sd.getVariable("y"), floats({2}, {3, -2}), 0, {{"x", floats({2}, {2, 1})}}));
  CHECK(equal(sd.getVariable("z").eval({{"wide", given}}), rounded));
  CHECK(equal(grad(sd.getVariable("z"), sd.getVariable("wide")).eval({{"wide", given}}), NDArray::ones({6})));
}

TEST_CASE("an empty auto_pad is none, and MaxUnpool's indices count through its output_shape") {
  CHECK(equal(outputOf(R"(g (float[1, 1, 5] x) => (float[] y) {
    largest, places = MaxPool <auto_pad = "", kernel_shape = [2], strides = [2]> (x)
    sizes = Shape (x)
    y = MaxUnpool <kernel_shape = [2], strides = [2]> (largest, places, sizes) })",
                       {{"x", floats({1, 1, 5}, {1, 2, 4, 3, 5})}}),
              floats({1, 1, 5}, {0, 2, 4, 0, 0})));
}

TEST_CASE("LRN takes values whose squares overflow") {
  const SameDiff sd = imported(
      "g (float[1, 1, 1, 1] x) => (float[1, 1, 1, 1] y) { y = LRN<size = 1, alpha = 1.0, beta = 0.5>(x) }");
  CHECK(gives(sd.getVariable("y"), NDArray::ones({1, 1, 1, 1}), 1e-6,
              {{"x", NDArray::of<float>({1, 1, 1, 1}, {1e30F})}}));
}

TEST_CASE("an element of a split is taken with no sequence") {
  const auto piece = [](const std::string& split, int place) {
    return outputOf(
        "g (int64[N] x) => (int64[] y) <int64 size = {2}, int64[2] sizes = {4, 1}, int64 place = {" +
            std::to_string(place) + "}> { s = SplitToSequence " + split + " y = SequenceAt (s, place) }",
        {{"x", longs({1, 2, 3, 4, 5})}});
  };
  CHECK(equal(piece("(x, size)", 1), longs({3, 4})));
  CHECK(equal(piece("(x, size)", -1), longs({5})));
  CHECK(equal(piece("(x, sizes)", -2), longs({1, 2, 3, 4})));
  CHECK(equal(piece("<keepdims = 0> (x)", 2), NDArray::scalar(std::int64_t{3})));
  CHECK(refuses([&] { piece("(x, sizes)", 2); }, "its sequence has no element 2"));
}
