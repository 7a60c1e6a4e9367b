// A loop is traced step by step, as long as it is known to go on. If only the values can tell, its state
// takes all that it could depend on after any number of steps. A branch that is not known takes both sides.

#include <algorithm>
#include <numeric>

#include "linalg/array/array_access.hpp"
#include "sparsity/tracing.hpp"

namespace dodiff::detail {
namespace {

template <class T>
std::optional<T> scalarOf(const Traced& traced) {
  return traced.value ? std::optional(*static_cast<const T*>(rawData(*traced.value))) : std::nullopt;
}

Traced either(const Traced& a, const Traced& b, ElementSets& sets) {
  if (!a.sets || !b.sets) return {a.sets ? a.sets : b.sets};
  SetIds both = *a.sets;
  for (std::size_t i = 0; i < both.size(); ++i) both[i] = sets.join(both[i], (*b.sets)[i]);
  return {std::make_shared<const SetIds>(std::move(both))};
}

std::size_t sizeOf(const Traced& traced, ElementSets& sets) {
  std::size_t size = 0;
  for (std::size_t i = 0; traced.sets && i < traced.sets->size(); ++i)
    size += sets.elementsOf((*traced.sets)[i]).size();
  return size;
}

/// Widens the parameters at `places`, which the body's first results become, until a step adds nothing or
/// there can be no more steps. Returns the last step's results.
TracedList toFixedPoint(const Body& body, TracedList& parameters, const std::vector<std::size_t>& places,
                        std::int64_t mostSteps, ElementSets& sets) {
  for (const std::size_t place : places) parameters[place].value.reset();
  for (;;) {
    TracedList results = traceBody(body, parameters, sets);
    bool grew = false;
    for (std::size_t i = 0; i < places.size(); ++i) {
      Traced& state = parameters[places[i]];
      const std::size_t before = sizeOf(state, sets);
      state = either(state, results[i], sets);
      grew = grew || sizeOf(state, sets) != before;
    }
    if (!grew || --mostSteps <= 0) return results;
  }
}

Traced rowOf(const Traced& whole, const TensorType& type, std::int64_t row) {
  const Shape shape = subShape(type.shape, 1, type.shape.rank());
  Traced part;
  if (whole.sets) {
    const auto first = whole.sets->begin() + row * shape.elementCount();
    part.sets = std::make_shared<const SetIds>(first, first + shape.elementCount());
  }
  if (whole.value && shape.elementCount() != 0) {
    const auto* data = static_cast<const std::byte*>(rawData(*whole.value));
    part.value =
        ArrayAccess::view(shape, type.dataType, data + row * byteCount(shape, type.dataType), true).dup();
  }
  return part;
}

/// An output of a scan, as its rows come.
class Stack {
 public:
  Stack(std::size_t output, const TensorType& type) : output_(output), type_(type) {}

  void put(std::int64_t row, const Traced& part) {
    if (part.sets) {
      sets_.resize(type_.shape.elementCount());
      std::ranges::copy(*part.sets, sets_.begin() + row * std::ssize(*part.sets));
    }
    isKnown_ = isKnown_ && part.value;
    if (!isKnown_ || !part.value) return;
    if (!value_) value_ = NDArray::zeros(type_.shape, type_.dataType);
    copyValues(*part.value, value_->rows(row, row + 1));
  }

  void moveTo(TracedList& outputs) {
    if (!sets_.empty()) outputs[output_].sets = std::make_shared<const SetIds>(std::move(sets_));
    if (isKnown_) outputs[output_].value = value_;
  }

 private:
  std::size_t output_;
  TensorType type_;
  SetIds sets_;
  std::optional<NDArray> value_;
  bool isKnown_ = true;
};

class TracedScan {
 public:
  TracedScan(const ScanStep& scan, const TracedCall& call)
      : scan_(scan), call_(call), parameters_(call.inputs) {
    for (const ScanStep::Rows& rows : scan.stacks)
      stacks_.emplace_back(rows.index, call.outputTypes[rows.index]);
    for (const ScanStep::Carry& carry : scan.carries) {
      if (carry.history) stacks_.emplace_back(carry.history->index, call.outputTypes[carry.history->index]);
    }
  }

  void runExactly(std::int64_t trips) {
    for (std::int64_t trip = 0; trip < trips; ++trip) {
      const std::int64_t row = scan_.reverse ? trips - 1 - trip : trip;
      for (const ScanStep::Rows& rows : scan_.sequences)
        parameters_[rows.index] = rowOf(call_.inputs[rows.index], call_.inputTypes[rows.index], row);
      const TracedList results = traceBody(call_.bodies[0], parameters_, call_.sets);
      putRows(row, results);
      for (std::size_t i = 0; i < scan_.carries.size(); ++i) parameters_[scan_.carries[i].index] = results[i];
    }
  }

  void runAnyNumberOfSteps() {
    for (const ScanStep::Rows& rows : scan_.sequences) {
      Dependence step{call_.sets, {call_.inputs[rows.index]}, {}, {}, {}};
      Traced& any = parameters_[rows.index] = {};
      if (step.inputs[0].sets)
        any.sets =
            std::make_shared<const SetIds>(step.joinedAlong(0, {call_.inputTypes[rows.index].shape, 0}));
    }
    std::vector<std::size_t> places;
    for (const ScanStep::Carry& carry : scan_.carries) places.push_back(carry.index);
    TracedList results = toFixedPoint(call_.bodies[0], parameters_, places, scan_.length, call_.sets);
    for (Traced& result : results) result.value.reset();
    for (std::int64_t row = 0; row < scan_.length && !stacks_.empty(); ++row) putRows(row, results);
  }

  TracedList outputs() {
    TracedList all(call_.outputTypes.size());
    for (const ScanStep::Carry& carry : scan_.carries) all[carry.index] = parameters_[carry.index];
    for (Stack& stack : stacks_) stack.moveTo(all);
    return all;
  }

 private:
  void putRows(std::int64_t row, const TracedList& results) {
    auto stack = stacks_.begin();
    for (const Traced& result : std::span(results).subspan(scan_.carries.size())) stack++->put(row, result);
    for (const ScanStep::Carry& carry : scan_.carries) {
      if (carry.history) stack++->put(row, parameters_[carry.index]);
    }
  }

  const ScanStep& scan_;
  const TracedCall& call_;
  TracedList parameters_;
  std::vector<Stack> stacks_;  // of the body's results, and then of the carries
};

}  // namespace

TracedList outputsOf(const BranchStep& branch, const TracedCall& call) {
  const std::optional<bool> isFirst = call.bodies.size() == 1 ? true : scalarOf<bool>(call.inputs.back());
  const TracedList results = traceBody(call.bodies[isFirst.value_or(true) ? 0 : 1], call.inputs, call.sets);
  const TracedList others = isFirst ? TracedList() : traceBody(call.bodies[1], call.inputs, call.sets);
  TracedList outputs(call.outputTypes.size());
  for (std::size_t i = 0; i < results.size(); ++i)
    outputs[branch.outputs[i]] = isFirst ? results[i] : either(results[i], others[i], call.sets);
  return outputs;
}

TracedList outputsOf(const WhileStep& loop, const TracedCall& call) {
  TracedList state = call.inputs;
  std::vector<std::size_t> places(loop.stateBytes.size());
  std::iota(places.begin(), places.end(), 0);
  const std::int64_t most = loop.mostTrips.value_or(INT64_MAX);
  std::int64_t trips = 0;
  std::optional<bool> goesOn;
  for (;; ++trips) {
    goesOn = scalarOf<bool>(traceBody(call.bodies[0], state, call.sets)[0]);
    if (goesOn != true || trips == most) break;
    std::ranges::copy(traceBody(call.bodies[1], state, call.sets), state.begin());
  }
  if (!goesOn) toFixedPoint(call.bodies[1], state, places, most - trips, call.sets);
  state.resize(places.size());
  state.push_back({.value = goesOn ? std::optional(NDArray::scalar(trips)) : std::nullopt});
  return state;
}

TracedList outputsOf(const ScanStep& scan, const TracedCall& call) {
  TracedScan traced(scan, call);
  const std::optional<std::int64_t> trips =
      scan.hasTrips ? scalarOf<std::int64_t>(call.inputs.back()) : scan.length;
  trips ? traced.runExactly(std::min(*trips, scan.length)) : traced.runAnyNumberOfSteps();
  return traced.outputs();
}

TracedList outputsOf(const TrialStep& /*trial*/, const TracedCall& call) {
  return {call.inputs.end() - std::ssize(call.outputTypes), call.inputs.end()};
}

}  // namespace dodiff::detail
