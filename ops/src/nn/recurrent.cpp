#include "dodiff/autodiff/control_flow.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/nn.hpp"
#include "dodiff/ops/sequence.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "autodiff/rule_ops.hpp"
#include "nn/lengths.hpp"
#include "ops/recurrence.hpp"
#include "ops/shape_ops.hpp"
#include "reduce/reduction.hpp"

namespace dodiff {

using namespace detail;

namespace {

SDVariables lstmStep(In fromInput, In fromHidden, const SDVariables& states) {
  const SDVariables gates = gatesOf(fromInput + fromHidden, 4);
  const SDVariable cell = sigmoid(gates[1]) * states[1] + sigmoid(gates[0]) * tanh(gates[2]);
  return {sigmoid(gates[3]) * tanh(cell), cell};
}

SDVariables gruStep(In fromInput, In fromHidden, const SDVariables& states) {
  const SDVariables x = gatesOf(fromInput, 3);
  const SDVariables h = gatesOf(fromHidden, 3);
  const SDVariable candidate = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
  return {candidate + sigmoid(x[1] + h[1]) * (states[0] - candidate)};
}

/// `given`, which must have x's type and the shape of `like`.
SDVariable matching(In given, const std::string& role, In x, In like) {
  const Input input(given, role);
  input.requireSameTypeAs(Input(x));
  input.requireShape(like.shape());
  return requireShapeOf(given, like, role);
}

/// The recurrent weights, checked.
SDVariable recurrentWeights(In x, In given, int gates) {
  const Input input(given, "recurrent weights");
  input.requireRank(2);
  if (isKnown(input.shape) && input.shape[1] != gates * input.shape[0]) {
    fail("{} has shape {}, but must be [hidden, {} * hidden]; PyTorch's need a transpose", input, input.shape,
         gates);
  }
  const SDVariable stacked = filled(0, expandDims(likeAxes({{given, 0}}), 0), 0, gates);
  return matching(given, "recurrent weights", x, likeAxes({{given, 0}, {mergeAxes(stacked, 0, 2), 0}}));
}

/// [steps, batch, 1]: whether each step lies within its sequence.
SDVariable stepsWithin(In sequences, In lengths) {
  return expandDims(expandDims(iota(sequences, 0), 1) < checkedLengths(lengths, "lengths", sequences, 0, 1),
                    -1);
}

}  // namespace

SDVariables detail::gatesOf(In terms, int count) { return unstack(splitAxis(terms, -1, {count, -1}), -2); }

Recurrence detail::recur(const Cell& cell, In x, const RecurrentWeights& weights,
                         const RecurrentAttrs& attrs) {
  Input(x).requireType(types::floating);
  Input(x).requireRank(3);
  if (weights.input.empty() || weights.recurrent.empty()) fail("the weights need both .input and .recurrent");
  if (!attrs.initialCell.empty() && cell.states == 1) fail("a GRU has no cell, so it takes no initialCell");
  const auto swapped = [&](In y) { return attrs.batchFirst ? permute(y, {1, 0, 2}) : y; };
  const SDVariable recurrent = recurrentWeights(x, weights.recurrent, cell.gates);
  const SDVariable likeBias = likeAxes({{recurrent, 1}});
  const auto biased = [&](In terms, In bias) {
    return bias.empty() ? terms : terms + matching(bias, "bias", x, likeBias);
  };

  SDVariables sequences = {swapped(x)};
  SDVariables initial = {attrs.initialHidden, attrs.initialCell};
  initial.resize(cell.states);
  const SDVariable likeState = likeAxes({{sequences[0], 1}, {recurrent, 0}});
  for (SDVariable& state : initial)
    state =
        state.empty() ? spread(scalarLike(x, 0), likeState) : matching(state, "initial state", x, likeState);
  if (!attrs.lengths.empty()) {
    sequences.push_back(stepsWithin(sequences[0], attrs.lengths));
    sequences[0] = where(sequences[1], sequences[0], 0);  // padding may be NaN
  }
  // One product serves all the steps.
  const SDVariable input = matching(weights.input, "input weights", x, likeAxes({{x, 2}, {recurrent, 1}}));
  sequences[0] = biased(matmul(sequences[0], input), weights.bias);

  const auto step = [&](const SDVariables& states, const SDVariables& elements) {
    SDVariables next =
        cell.next(elements[0], biased(matmul(states[0], recurrent), weights.recurrentBias), states);
    if (attrs.lengths.empty()) return Scanned{next, {next[0]}};
    const SDVariable output = where(elements[1], next[0], 0);
    for (std::size_t i = 0; i < next.size(); ++i) next[i] = where(elements[1], next[i], states[i]);
    return Scanned{next, {output}};
  };
  const Scanned all = scan(initial, sequences, step, {.reverse = attrs.reverse});
  return {swapped(all.outputs[0]), all.carry[0], cell.states == 1 ? SDVariable() : all.carry[1]};
}

Recurrence lstm(const Argument& x, const RecurrentWeights& weights, const RecurrentAttrs& attrs) {
  return build("lstm", x, [&] { return recur({4, 2, lstmStep}, x, weights, attrs); });
}

Recurrence gru(const Argument& x, const RecurrentWeights& weights, const RecurrentAttrs& attrs) {
  return build("gru", x, [&] { return recur({3, 1, gruStep}, x, weights, attrs); });
}

/// No gate reads the state, so all but the cell's own recurrence is done for all steps at once.
Recurrence sru(const Argument& x, const SDVariable& weights, const SDVariable& bias,
               const RecurrentAttrs& attrs) {
  return build("sru", x, [&] {
    Input(x).requireType(types::floating);
    Input(x).requireRank(3);
    if (!attrs.initialHidden.empty()) fail("an SRU's one state is its cell, so it takes no initialHidden");
    const auto swapped = [&](In y) { return attrs.batchFirst ? permute(y, {1, 0, 2}) : y; };
    SDVariable inputs = swapped(x);
    const SDVariable within = attrs.lengths.empty() ? SDVariable() : stepsWithin(inputs, attrs.lengths);
    const auto masked = [&](In y, const Operand& padding) {
      return within.empty() ? y : where(within, y, padding);
    };
    inputs = masked(inputs, 0);  // padding may be NaN
    const auto sideBySide = [&](int count) {
      return mergeAxes(resized(expandDims(likeAxes({{x, 2}}), 0), 0, count), 0, 2);
    };
    const SDVariables terms =
        gatesOf(matmul(inputs, matching(weights, "weights", x, likeAxes({{x, 2}, {sideBySide(3), 0}}))), 3);
    const SDVariables biases = gatesOf(matching(bias, "bias", x, sideBySide(2)), 2);
    const SDVariable forget = masked(sigmoid(terms[1] + biases[0]), 1);
    const SDVariable reset = sigmoid(terms[2] + biases[1]);

    const SDVariable likeCell = likeAxes({{inputs, {1, 2}}});
    const SDVariable start = attrs.initialCell.empty()
                                 ? spread(scalarLike(x, 0), likeCell)
                                 : matching(attrs.initialCell, "initial state", x, likeCell);
    const auto step = [](const SDVariables& cell, const SDVariables& each) {
      const SDVariable next = each[0] * cell[0] + each[1];
      return Scanned{{next}, {next}};
    };
    const Scanned cells = scan({start}, {forget, (1 - forget) * terms[0]}, step, {.reverse = attrs.reverse});
    return Recurrence{
        swapped(masked(inputs + reset * (tanh(cells.outputs[0]) - inputs), 0)), {}, cells.carry[0]};
  });
}

}  // namespace dodiff
