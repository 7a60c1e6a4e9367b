#include "support/support.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariable&;

/// Two outputs: twice x, and three times x.
class Multiples : public DifferentialFunction {
 public:
  Multiples(In x, bool replaces) : DifferentialFunction({x}), replaces_(replaces) {}

  std::string_view opName() const override { return "a"; }

  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    return {inputs[0], inputs[0]};
  }

  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    outputs[0].values<double>()[0] = 2 * inputs[0].item<double>();
    outputs[1].values<double>()[0] = 3 * inputs[0].item<double>();
    if (replaces_) outputs[1] = NDArray::scalar(0.0);
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {2 * gradients[0] + 3 * gradients[1]};
  }

 private:
  bool replaces_;
};

}  // namespace

TEST_CASE("a user's op with two outputs gets zeros for the one not used") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(5.0));
  const auto& op = sd.addOp<Multiples>(x, false);
  CHECK(op.opType() == OpType::Custom);
  CHECK(op.opNum() == (0xE40C292C & 0x7FFFFFFF));  // the published FNV-1a hash of "a"
  CHECK(op.outputVariable(1).creator() == &op);
  CHECK(gives(op.outputVariable(1), NDArray::scalar(15.0)));
  CHECK(gives(grad(op.outputVariable(1), x), NDArray::scalar(3.0)));
  CHECK(gives(grad(op.outputVariable(0) * op.outputVariable(1), x), NDArray::scalar(60.0)));
  CHECK(refuses([&] { op.outputVariable(2); }, "has no output 2"));
  CHECK(refuses([&] { op.rarg(); }, "has no argument 1"));
}

TEST_CASE("a forward that replaces its output is caught") {
  SameDiff sd;
  const SDVariable y = sd.addOp<Multiples>(sd.var("x", NDArray::scalar(5.0)), true).outputVariable();
  CHECK(refuses([&] { y.eval(); }, "a: forward replaced output 1"));
  CHECK(refuses([&] { evaluateReference({y}); }, "a: forward replaced output 1"));
}

TEST_CASE("a user's op is never folded") {
  SameDiff sd;
  int calls = 0;
  const SDVariable y = userOp(sd.constant(NDArray::scalar(1.0)), [&](double) { return ++calls; });
  Plan plan = sd.compile({.outputs = {y}});
  plan.run();
  plan.run();
  CHECK(plan.output(0).item<double>() == 2);
}

TEST_CASE("a rule is asked for only where a gradient flows, and is checked") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  const SDVariable ruleless = userOp(x, cube);
  CHECK(gives(grad(x * stopGradient(ruleless), x), doubles({1, 8})));
  CHECK(gives(grad(x * userOp(stopGradient(x), cube), x), doubles({1, 8})));

  const auto refusesRule = [&](const UserOp::Rule& rule, const std::string& text) {
    const SDVariable y = exp(userOp(x, cube, rule));
    const std::string before = sd.summary();
    CHECK(refuses([&] { grad(y, x); }, text));
    CHECK(sd.summary() == before);
    CHECK_FALSE((-x).name().starts_with("grad/"));
  };
  refusesRule({}, "op mine, which made \"mine_2\": it has no gradient");
  refusesRule([](In g, In) { return SDVariables{g, g}; }, "returned 2 gradients for 1 arguments");
  refusesRule([](In g, In) { return SDVariables{sum(g)}; },
              R"(type Float64 [] for "x", which is Float64 [2])");
  refusesRule([](In g, In) { return SDVariables{sum(g, 3)}; }, "sum: ");
}

TEST_CASE("a gradient whose shape is wrong only once fed is caught then") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1}));
  const SDVariable fed = sd.placeHolder("fed", DataType::Float64, {-1});
  const SDVariable slope = grad(userOp(x, cube, [&](In g, In) { return SDVariables{g * fed}; }), x);
  CHECK(gives(slope, doubles({3}), 0, {{"fed", doubles({3})}}));
  CHECK(refuses([&] { slope.eval({{"fed", doubles({3, 3})}}); }, R"(has shape [2], but "x" has shape [1])"));
}
