#include "op_table/table.hpp"

namespace dodiff::test {
namespace {

using In = const SDVariables&;

SDVariable choose(In x) {
  return cond(sum(x[0]) > 0, [&] { return tanh(x[0]) * x[1]; }, [&] { return x[0] * x[0] - x[1]; });
}

/// A recurrent network's last state and the mean of its outputs. x is the state, the inputs and the weights.
SDVariable recur(In x, const ScanAttrs& attrs) {
  const auto step = [&](In carry, In element) {
    const SDVariable state = tanh(matmul(carry[0], x[2]) + element[0]);
    return Scanned{{state, carry[1] + 1}, {state * cast(carry[1], state.dataType())}};
  };
  const Scanned all = scan({x[0], x[0].sameDiff().constant(NDArray::scalar(1))}, {x[1]}, step, attrs);
  return all.carry[0] * sum(square(all.outputs[0]), 0) + all.carry[0];
}

SDVariable repeat(In x) {
  const auto goesOn = [](In state) { return state[0] < 3; };
  const auto body = [&](In state) { return SDVariables{state[0] + 1, tanh(state[1]) * x[1] + state[1]}; };
  return whileLoop({x[0].sameDiff().constant(NDArray::scalar(0)), x[0]}, goesOn, body,
                   {.maxIterations = 5})[1];
}

/// A loop in a branch in a loop, each using what the one outside it made.
SDVariable nest(In x) {
  const SDVariable scale = sigmoid(x[1]);
  const auto step = [&](In carry, In) {
    const auto looped = [&] { return repeat({carry[0], scale}); };
    return Scanned{
        {cond(sum(carry[0]) > 0, [&] { return -looped(); }, [&] { return square(carry[0]) * scale; })}};
  };
  return scan({x[0]}, {}, step, {.length = 3}).carry[0];
}

SDVariable withRule(In x) {
  const auto rule = [&](const SDVariable& g, const SDVariable& y) {
    return SDVariables{g * y * x[1], sumTo(g * y * x[0], x[1])};
  };
  return customGradient("custom_gradient", exp(x[0] * x[1]), x, rule);
}

}  // namespace

std::vector<Row> regionRows() {
  const std::vector<Samples> pairs = {{{{}}, {{}}}, {{{0}}, {{}}}, {{{2, 3}}, {{3}}}, {{{5}}, {{5}}}};
  const auto recurrent = [](std::int64_t steps, std::int64_t width) {
    return Samples{{{width}}, {{steps, width}}, {{width, width}}};
  };
  const std::vector<Samples> sequences = {recurrent(0, 2), recurrent(1, 1), recurrent(2, 0), recurrent(4, 3)};
  const std::vector<Samples> longFirst = {recurrent(5, 2), recurrent(0, 2), recurrent(6, 1), recurrent(4, 0)};
  return {
      {"cond", floating, choose, pairs},
      {"scan", floating, [](In x) { return recur(x, {}); }, sequences},
      {"scan", floating, [](In x) { return recur(x, {.reverse = true}); }, sequences},
      {"while_loop", floating, repeat, pairs},
      {"nested regions", floating, nest, pairs},
      {"custom_gradient", floating, withRule, pairs},
      {"call", floating, [](In x) { return grad(withRule(x), x[0]); }, pairs},
      {"trial", floating, [](In x) { return grad(cos(sqrt(2 + sin(x[0]))) * x[1], x[0]); }, pairs},
      {"nudge", floating,
       [](In x) { return registered("nudge", {{"start", 0}, {"stream", 0}})({x[0], exp(x[0])}) * x[1]; },
       pairs},
      {"jvp()", floating, [](In x) { return jvp(nest(x), x[1], square(x[1])); }, pairs},
      {"basis", floating, [](In x) { return jacobianByLoop(tanh(x[0] * x[1]), x[1]); }, pairs},
      {"joined_shape", floating, [](In x) { return jacobianByLoop(grad(repeat(x), x[1]), x[1]); }, pairs},
      {"jacobian()", floating, [](In x) { return jacobian(tanh(x[0] * x[1]), x[1]); }, pairs},
      {"hessian()", floating, [](In x) { return hessian(repeat(x), x[1]); }, pairs},
      {"in_blocks", floating, [](In x) { return recur(x, {.checkpointEvery = 3}); }, longFirst},
      {"out_of_blocks", floating, [](In x) { return recur(x, {.reverse = true, .checkpointEvery = 2}); },
       longFirst},
      {"rematerialize()", floating,
       [](In x) { return rematerialize([&] { return SDVariables{tanh(x[0] * x[1])}; })[0] * x[1]; }, pairs},
      {"premise", floating,
       [](In x) {
         const Attributes attributes = {{"pinned", 1},
                                        {"readsConstants", false},
                                        {"reason", "is pinned"},
                                        {"sizes", std::vector<std::int64_t>()}};
         return registered("premise", attributes)({x[0], exp(x[1])}) * x[1];
       },
       pairs},
  };
}

}  // namespace dodiff::test
