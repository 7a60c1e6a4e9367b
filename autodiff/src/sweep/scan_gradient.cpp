// Backpropagation through time, with the carry of each step as a checkpoint. A scan's gradient is a scan in
// the other direction:
//
//   forward,  t = 0 ... n-1:   h[t+1] = tanh(w * h[t])
//   backward, t = n-1 ... 0:   d = g[t+1] * (1 - tanh(w * h[t])^2);   g[t] = d * w;   dw += d * h[t]
//
// Each backward step takes the carry that the forward step took and the results of its costly ops. It
// computes again what else it needs of that step, and sweeps back over it.

#include <algorithm>
#include <functional>

#include "autodiff/gradient_rows.hpp"
#include "autodiff/rule_ops.hpp"
#include "regions/scan_op.hpp"
#include "sweep/sweep.hpp"

namespace dodiff::detail {
namespace {

/// A variable that can be made once the backward scan is added.
using Pending = std::function<SDVariable()>;

/// Whether an op's arguments are small enough, beside its result, for stacking them to beat adding up the
/// result step by step.
bool paysToStackArguments(const Node& node) {
  double arguments = 0;
  for (const Variable* input : node.inputs) arguments += usualSizeOf(*input);
  return arguments <= 4 * usualSizeOf(*node.outputs[0]);
}

/// Takes what each step of the backward scan gives, and says what becomes of it over all the steps.
class BackwardScan {
 public:
  BackwardScan(ScanSpec spec, std::size_t firstNode) : spec_(std::move(spec)), firstNode_(firstNode) {}

  /// The next value of the next carry.
  Pending carried(const SDVariable& next) {
    spec_.nextCarries.push_back(&Access::variable(next));
    return [this, place = spec_.nextCarries.size() - 1] { return outputs_[place]; };
  }

  Pending stacked(const SDVariable& each) {
    const SDVariables terms = termsOf(each, firstNode_);
    const Variable* variable = &Access::variable(terms.size() == 1 ? terms[0] : each);
    const auto sequence = std::ranges::find(spec_.sequences, variable, &Passed::parameter);
    if (sequence != spec_.sequences.end() && spec_.trips.empty())
      return [whole = sequence->argument] { return whole; };
    const std::size_t place = std::ranges::find(spec_.outputs, variable) - spec_.outputs.begin();
    if (place == spec_.outputs.size()) spec_.outputs.push_back(variable);
    return [this, place] { return outputs_[spec_.carries.size() + place]; };
  }

  /// The gradient of a capture. A weight's is one product after the loop, and a table's one scatter. The
  /// rest adds up in a carry.
  Pending summed(const SDVariable& each, const SDVariable& capture) {
    // A while loop may take few of the steps that its stacks have room for.
    const bool fillsStacks = spec_.trips.empty() || spec_.trips.creator() == nullptr;
    std::vector<Pending> parts;
    SDVariable rest;
    std::vector<GradientRows> restOfRows;
    for (const SDVariable& term : termsOf(each, firstNode_)) {
      const Node* node = Access::variable(term).creator;
      if (const std::vector<GradientRows> all = rowsOf(term, firstNode_); !all.empty()) {
        for (const GradientRows& rows : all) {
          if (paysToStack(rows, fillsStacks)) {
            parts.push_back(totalOf(rows, capture));
          } else {
            restOfRows.push_back(rows);
          }
        }
      } else if (fillsStacks && node != nullptr && node->id >= firstNode_ &&
                 node->traits.totalOverSteps != nullptr && paysToStackArguments(*node)) {
        parts.push_back(totalOf(*node));
      } else {
        rest = rest.empty() ? term : accumulate(rest, term);
      }
    }
    if (!rest.empty() || !restOfRows.empty()) parts.push_back(addedUp(rest, restOfRows, capture));
    return [parts] {
      SDVariable sum;
      for (const Pending& part : parts) sum = sum.empty() ? part() : accumulate(sum, part());
      return sum;
    };
  }

  void add() {
    if (!spec_.carries.empty() || !spec_.outputs.empty()) outputs_ = addScan(spec_);
  }

 private:
  /// A loop that may be long adds in double precision.
  Pending addedUp(const SDVariable& dense, const std::vector<GradientRows>& rows, const SDVariable& capture) {
    constexpr std::int64_t mostShortSteps = 128;  // whose sum is within 1e-5 in single precision
    const std::int64_t length = spec_.knownLength();
    const DataType own = capture.dataType();
    const DataType type = length != unknownSize && length <= mostShortSteps ? own : wideTypeOf(own);
    const Variable* total = graphOf(capture).addParameter({type, capture.shape()});
    spec_.carries.push_back({total, inType(zerosLike(capture), type)});
    SDVariable next = Access::handle(*total);
    if (!dense.empty()) next = accumulate(next, inType(dense, type));
    for (const GradientRows& term : rows)
      next = term.addedTo(next, term.indices(), inType(term.rows(), type));
    return [own, sum = carried(next)] { return inType(sum(), own); };
  }

  /// A step that does not run leaves zeros for row 0, which the table must then have.
  bool paysToStack(const GradientRows& term, bool fillsStacks) const {
    constexpr double manyElements = 1 << 16;
    const double rows = usualSizeOf(Access::variable(term.rows()));
    const double table = usualSizeOf(Access::variable(term.zeros()));
    if (!spec_.trips.empty() && term.zeros().shape()[term.axis()] <= 0) return false;
    return fillsStacks ? rows <= std::max(manyElements, table / 4)
                       : rows * static_cast<double>(spec_.knownLength()) <= table;
  }

  Pending totalOf(const GradientRows& term, const SDVariable& capture) {
    return [term, capture, indices = stacked(term.indices()), rows = stacked(term.rows()),
            padded = !spec_.trips.empty()] {
      return term.addedTo(zerosLike(capture), indices(), movedAxes(rows(), 0, 1, term.axis()), padded);
    };
  }

  Pending totalOf(const Node& node) {
    std::vector<Pending> arguments;
    for (const SDVariable& argument : node.op->args()) arguments.push_back(stacked(argument));
    return [&node, arguments] {
      SDVariables stacks;
      for (const Pending& argument : arguments) stacks.push_back(argument());
      return node.traits.totalOverSteps(*node.op, stacks);
    };
  }

  ScanSpec spec_;
  std::size_t firstNode_;  // of the sweep over a step
  SDVariables outputs_;
};

}  // namespace

SDVariables ScanOp::differentiate(const SDVariables& gradients, const ArgSet& wanted) const {
  Graph& graph = graphOf(arg());
  const SDVariables outputs = outputVariables();
  // Sweeping back from other carries with zeros would not be harmless: a matrix product turns zero times
  // infinity into NaN.
  const ArgSet active = argumentsBehind(placesOfGiven(gradients)) & withCarriesThatDependOn(wanted);
  SDVariables results(args().size());
  if (active.empty()) return results;
  ScanSpec backward{.carries = {},
                    .sequences = passed(carries_, firstCapture_),
                    .captures = passed(firstCapture_, parameters().size()),
                    .nextCarries = {},
                    .outputs = {},
                    .length = length_,
                    .reverse = !reverse_,
                    .trips = hasTrips() ? args().back() : SDVariable()};
  for (std::size_t i = outputs.size() - remembered_; i < outputs.size(); ++i)
    backward.sequences.push_back({results_[i], outputs[i]});

  // The gradients of carries are carried, and those of stacked outputs are sequences.
  VariableList ys;
  SDVariables cotangents;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const bool isCarry = i < carries_;
    if (isCarry ? !active.has(i) : gradients[i].empty()) continue;
    const Variable* cotangent = graph.addParameter((isCarry ? parameters()[i] : results_[i])->type);
    (isCarry ? backward.carries : backward.sequences)
        .push_back({cotangent, gradients[i].empty() ? zerosLike(outputs[i]) : gradients[i]});
    ys.push_back(results_[i]);
    cotangents.push_back(Access::handle(*cotangent));
  }
  const std::size_t firstNode = graph.nodeCount();
  const SDVariables slopes = backpropagate(regionOf(ys), cotangents, chosen(parameters(), active));

  BackwardScan scan(std::move(backward), firstNode);
  std::vector<std::pair<std::size_t, Pending>> pending;
  for (std::size_t i = 0; i < parameters().size(); ++i) {
    if (!active.has(i)) continue;
    const SDVariable& slope = slopes[pending.size()];
    pending.emplace_back(i, i < carries_    ? scan.carried(slope)
                            : isSequence(i) ? scan.stacked(slope)
                                            : scan.summed(slope, arg(static_cast<int>(i))));
  }
  scan.add();
  for (const auto& [argument, gradient] : pending) results[argument] = gradient();
  return results;
}

}  // namespace dodiff::detail
