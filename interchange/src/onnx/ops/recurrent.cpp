#include "onnx/ops/families.hpp"
#include "ops/recurrence.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

/// One direction of a recurrent node.
class Direction {
 public:
  Direction(N n, int index, std::span<const Activation> activations)
      : n_(n), index_(index), activations_(activations) {}

  N node() const { return n_; }

  /// Its share of an input; empty if that is left out.
  SDVariable part(int input, int axis = 0) const {
    if (!n_.hasInput(input)) return {};
    return squeeze(stridedSlice(n_[input], axis, {index_, index_ + 1}), axis);
  }

  SDVariable activation(std::size_t which, In x) const { return activations_[which](x); }
  SDVariable gate(std::size_t which, In x) const {
    return activation(which, n_.has("clip") ? clip(x, -n_.number("clip"), n_.number("clip")) : x);
  }

 private:
  N n_;
  int index_;
  std::span<const Activation> activations_;
};

Cell plainCell(const Direction& direction, RecurrentWeights& /*weights*/) {
  return {1, 1, [&](In fromInput, In fromHidden, const SDVariables& /*states*/) {
            return SDVariables{direction.gate(0, fromInput + fromHidden)};
          }};
}

/// The gates are update, reset and new.
Cell gruCell(const Direction& direction, RecurrentWeights& weights) {
  const bool resetsLast = direction.node().flag("linear_before_reset");
  const SDVariable recurrent = resetsLast ? SDVariable() : gatesOf(weights.recurrent, 3)[2];
  if (!resetsLast && !weights.bias.empty()) weights.bias += std::exchange(weights.recurrentBias, {});
  return {3, 1, [&direction, recurrent](In fromInput, In fromHidden, const SDVariables& states) {
            const SDVariables input = gatesOf(fromInput, 3);
            const SDVariables hidden = gatesOf(fromHidden, 3);
            const SDVariable update = direction.gate(0, input[0] + hidden[0]);
            const SDVariable reset = direction.gate(0, input[1] + hidden[1]);
            const SDVariable kept =
                recurrent.empty() ? reset * hidden[2] : matmul(reset * states[0], recurrent);
            return SDVariables{(1 - update) * direction.gate(1, input[2] + kept) + update * states[0]};
          }};
}

/// The gates are input, output, forget and cell; the first three may have peepholes.
Cell lstmCell(const Direction& direction, RecurrentWeights& weights) {
  if (!weights.bias.empty()) weights.bias += std::exchange(weights.recurrentBias, {});
  const SDVariables peepholes = direction.node().hasInput(7) ? gatesOf(direction.part(7), 3) : SDVariables();
  return {4, 2, [&direction, peepholes](In fromInput, In fromHidden, const SDVariables& states) {
            const SDVariables terms = gatesOf(fromInput + fromHidden, 4);
            const auto gate = [&](std::size_t which, In cell) {
              return direction.gate(
                  0, peepholes.empty() ? terms[which] : terms[which] + peepholes[which] * cell);
            };
            const SDVariable input = gate(0, states[1]);
            const SDVariable forget = direction.node().flag("input_forget") ? 1 - input : gate(2, states[1]);
            const SDVariable cell = forget * states[1] + input * direction.gate(1, terms[3]);
            return SDVariables{gate(1, cell) * direction.activation(2, cell), cell};
          }};
}

std::vector<Activation> activationsOf(N n, const Names& defaults, int directions) {
  Names names = n.texts("activations");
  for (int i = 0; !n.has("activations") && i < directions; ++i)
    names.insert(names.end(), defaults.begin(), defaults.end());
  if (names.size() < defaults.size() * directions)
    fail("it has {} activations, but needs {}", names.size(), defaults.size() * directions);
  std::vector<double> alphas = n.numbers("activation_alpha");
  std::vector<double> betas = n.numbers("activation_beta");
  std::vector<Activation> activations;
  for (const std::string& name : names) activations.push_back(activationNamed(name, alphas, betas));
  return activations;
}

SDVariables recurrent(N n, Cell (*cellOf)(const Direction&, RecurrentWeights&), const Names& defaults) {
  const std::string_view order = n.choice("direction", {"forward", "reverse", "bidirectional"});
  const int count = order == "bidirectional" ? 2 : 1;
  if (rankOf(n[2]) != 3 ||
      !mayEqual(n[2].shape(), {count, unknownSize, n.integer("hidden_size", unknownSize)}))
    fail("its recurrent weights have shape {}, which does not suit its direction and hidden_size",
         n[2].shape());
  const bool batchFirst = n.flag("layout");
  const int stateAxis = batchFirst ? 1 : 0;
  const std::vector<Activation> activations = activationsOf(n, defaults, count);

  std::array<SDVariables, 3> parts;
  for (int i = 0; i < count; ++i) {
    const Direction direction(n, i, std::span(activations).subspan(i * defaults.size()));
    const SDVariables biases = n.hasInput(3) ? gatesOf(direction.part(3), 2) : SDVariables(2);
    RecurrentWeights weights{transpose(direction.part(1)), transpose(direction.part(2)), biases[0],
                             biases[1]};
    const Cell cell = cellOf(direction, weights);
    const Recurrence all = recur(cell, n[0], weights,
                                 {direction.part(5, stateAxis), direction.part(6, stateAxis), n.optional(4),
                                  i == 1 || order == "reverse", batchFirst});
    parts[0].push_back(all.outputs);
    parts[1].push_back(all.hidden);
    if (!all.cell.empty()) parts[2].push_back(all.cell);
  }
  return {stackAlong(parts[0], stateAxis + 1), stackAlong(parts[1], stateAxis),
          parts[2].empty() ? SDVariable() : stackAlong(parts[2], stateAxis)};
}

}  // namespace

Table onnxRecurrent() {
  return {
      {"RNN", [](N n) { return recurrent(n, plainCell, {"Tanh"}); },
       "activation_alpha activation_beta activations clip direction hidden_size layout output_sequence"},
      {"GRU", [](N n) { return recurrent(n, gruCell, {"Sigmoid", "Tanh"}); },
       "activation_alpha activation_beta activations clip direction hidden_size layout output_sequence "
       "linear_before_reset"},
      {"LSTM", [](N n) { return recurrent(n, lstmCell, {"Sigmoid", "Tanh", "Tanh"}); },
       "activation_alpha activation_beta activations clip direction hidden_size layout output_sequence "
       "input_forget"},
  };
}

}  // namespace dodiff::detail::interchange
