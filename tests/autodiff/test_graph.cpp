#include <optional>
#include <sstream>

#include "support/files.hpp"
#include "support/support.hpp"

TEST_CASE("a mistake names the user's line, the function, the variables and their shapes") {
  SameDiff sd;
  const NameScope scope = sd.withNameScope("fc1");
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 784});
  const SDVariable product = matmul(x, sd.var("w", NDArray::zeros({784, 256})));
  const SDVariable b = sd.var("b", NDArray::zeros({128}));
  const auto at = [](int line) { return "test_graph.cpp:" + std::to_string(line) + ": "; };

  const std::string message = errorOf([&] { biasAdd(product, b); });
  CHECK(message == at(__LINE__ - 1) +
                       R"(biasAdd: bias "fc1/b" has shape [128], but value "fc1/matmul" [-1, 256] )"
                       "has 256 channels on its last axis (NHWC)");
  CHECK(errorOf([&] { product + b; }).starts_with(at(__LINE__) + "operator+: "));
  SDVariable total = product;
  CHECK(errorOf([&] { total *= b; }).starts_with(at(__LINE__) + "operator*=: "));
  CHECK(errorOf([&] { softmax(product, 2); }).starts_with(at(__LINE__) + "softmax: "));
  CHECK(errorOf([&] { gelu(b > 0); }).starts_with(at(__LINE__) + "gelu: "));
  CHECK(errorOf([&] { tanh(SDVariable()); }).starts_with(at(__LINE__) + "tanh: a variable is empty"));
  CHECK(errorOf([&] { sd.var("b", NDArray()); }).starts_with(at(__LINE__) + "var: the name"));
  CHECK(errorOf([&] { reshape(x, {-2}); }).starts_with(at(__LINE__) + "Shape: "));
  CHECK(errorOf([&] { sd.getVariable("b"); }).starts_with(at(__LINE__) + "getVariable: "));
  CHECK(errorOf([&] { sd.compile({.outputs = {x}}); }).starts_with(at(__LINE__) + "compile: "));
  CHECK(errorOf([&] { x.rename("b"); }).starts_with(at(__LINE__) + "rename: "));
  CHECK(errorOf([&] { sd.addOp<BiasAdd>(product, b); }).starts_with(at(__LINE__) + "biasadd: bias"));
}

TEST_CASE("a call that throws leaves the graph as it was") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({2}));
  const SDVariable fed = sd.placeHolder("fed", DataType::Float32, {2});
  sd.setLossVariables({x * fed});
  const std::string before = sd.summary();

  CHECK(refuses([&] { where(x, 1, x); }, "must be Bool"));  // after adding a constant
  CHECK(refuses([&] { sd.calculateGradients({}, {"x"}); }, "not fed"));
  CHECK(refuses([&] { sd.placeHolder("", DataType::Float32, {}); }, "cannot be empty"));
  CHECK(sd.summary() == before);
  CHECK(sd.constant(NDArray()).name() == "constant");
}

TEST_CASE("names are unique, and scopes nest") {
  SameDiff sd;
  const SDVariable x = sd.var("add_1", NDArray::scalar(1.0));
  CHECK((x + x).name() == "add");
  CHECK((x + x).name() == "add_2");
  {
    const NameScope outer = sd.withNameScope("block");
    const NameScope inner = sd.withNameScope("fc");
    CHECK((x + x).name() == "block/fc/add");
    CHECK((x + x).rename("out").name() == "block/fc/out");
  }
  const SDVariable y = (x * x).rename("y");
  CHECK(sd.getVariable("y").isSame(y));
  CHECK_FALSE(sd.hasVariable("multiply"));
  CHECK(refuses([&] { sd.getVariable("out"); }, R"(but one is named "block/fc/out")"));
}

TEST_CASE("summary lists the variables") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 3});
  matmul(x, sd.var("weights", NDArray::zeros({3, 2})));
  CHECK(sd.summary() ==
        "Name     Type     Shape    Made by\n"
        "x        Float32  [-1, 3]  placeHolder\n"
        "weights  Float32  [3, 2]   var\n"
        "matmul   Float32  [-1, 2]  matmul(x, weights)\n"
        "3 variables, 1 op, 6 trained parameters\n");
}

TEST_CASE("leaves hold their own copies, and results are the caller's") {
  SameDiff sd;
  NDArray source = doubles({1, 2});
  const SDVariable w = sd.var("w", source);
  const SDVariable y = w + sd.constant(source);
  source.values<double>()[0] = 100;
  const NDArray first = y.eval();
  const NDArray stored = w.getArr();
  w.setArray(doubles({10, 20}));
  CHECK(equal(sd.output({}, {y.name()}).at(y.name()), doubles({11, 22})));
  CHECK(equal(first, doubles({2, 4})));
  CHECK(equal(stored, doubles({1, 2})));

  CHECK(refuses([&] { w.setArray(doubles({1})); }, R"("w" is Float64 [2], but the array is Float64 [1])"));
  CHECK(refuses([&] { y.setArray(first); }, "not a var or a state"));
  CHECK(refuses([&] { y.getArr(); }, "use eval"));
}

TEST_CASE("feeds are checked by name, type and shape") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1, 2});
  const SDVariable other = sd.placeHolder("other", DataType::Float64, {-1, 2});
  const SDVariable y = sum(x, 0).rename("y");
  const NDArray twoRows = doubles({2, 2}, {1, 2, 3, 4});

  CHECK(gives(y, doubles({4, 6}), 0, {{"x", twoRows}, {"other", NDArray()}}));
  CHECK(gives(y, doubles({1, 2}), 0, {{"x", twoRows.rows(0, 1)}}));
  CHECK(refuses([&] { y.eval(); }, R"(placeholder "x" is not fed)"));
  CHECK(refuses([&] { y.eval({{"x", twoRows}, {"z", twoRows}}); }, R"(no variable is named "z")"));
  CHECK(
      refuses([&] { y.eval({{"x", twoRows}, {"y", twoRows}}); }, R"("y" is fed, but is not a placeholder)"));
  CHECK(refuses([&] { y.eval({{"x", NDArray::zeros({2, 2})}}); },
                "takes Float64 [-1, 2], but is fed Float32 [2, 2]"));
  CHECK(refuses([&] { y.eval({{"x", doubles({1, 2})}}); }, "but is fed Float64 [2]"));

  // Sizes that disagree only once they are fed are still traced to their line.
  const SDVariable both = x + other;
  const std::string line = "test_graph.cpp:" + std::to_string(__LINE__ - 1);
  CHECK(refuses([&] { both.eval({{"x", twoRows}, {"other", NDArray::zeros({3, 2}, DataType::Float64)}}); },
                line + R"(: operator+: "x" [2, 2] and "other" [3, 2] do not broadcast)"));
}

TEST_CASE("handles follow a moved graph, and throw once it is gone") {
  std::optional<SameDiff> sd(std::in_place, GraphOptions{.seed = 7});
  const SDVariable x = sd->var("x", NDArray::scalar(3.0));
  SameDiff moved = std::move(*sd);
  CHECK(refuses([&] { sd->summary(); }, "moved from"));
  sd.reset();
  CHECK(&x.sameDiff() == &moved);
  CHECK(moved.options().seed == 7);
  CHECK(gives(x * x, NDArray::scalar(9.0)));

  SameDiff other;
  const SDVariable foreign = other.var("y", NDArray::scalar(1.0));
  CHECK(refuses([&] { x + foreign; }, R"("y" belongs to another SameDiff)"));
  moved = std::move(other);
  CHECK(refuses([&] { x.name(); }, "outlived its SameDiff"));
  CHECK_FALSE(x.empty());
  CHECK(SDVariable().empty());
  STATIC_REQUIRE_FALSE(std::is_constructible_v<bool, SDVariable>);
}

TEST_CASE("a graph of a million nodes is built, differentiated, run, saved, loaded and destroyed") {
  constexpr int rounds = 250000;
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(0.5));
  const SDVariable minusOne = sd.var("minusOne", NDArray::scalar(-1.0));
  SDVariable y = x;
  for (int i = 0; i < rounds; ++i) y = identityOf(-(y * minusOne) + x);  // four nodes that add x
  Plan plan = sd.compile({.outputs = {y, grad(y, x)}});
  plan.run();
  CHECK(plan.output(0).item<double>() == 0.5 * (rounds + 1));
  CHECK(plan.output(1).item<double>() == rounds + 1);
  const Folder folder;
  save(sd, folder / "model");
  CHECK(load(folder / "model").getVariable(y.name()).eval().item<double>() == 0.5 * (rounds + 1));
}

TEST_CASE("evaluate computes several variables from the same draws") {
  SameDiff sd;
  const SDVariable x = randomNormal(sd, DataType::Float64, {3}).rename("x");
  const std::vector<NDArray> both = evaluate({x, 2 * x});
  CHECK(equal(both[1], (2 * sd.constant(both[0])).eval()));
  CHECK((std::ostringstream() << x).str() == "\"x\": Float64 [3]");
}
