// A loop is traced step by step, as long as it is known to go on. If only the values can tell, its state
// takes all that it could depend on after any number of steps. A branch that is not known takes both sides.

#include <algorithm>
#include <numeric>
#include <utility>

#include "linalg/array/array_access.hpp"
#include "linalg/errors/error_context.hpp"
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

/// A body that may not run. If it would fail, as on a constant index that a branch guards, it gives nothing.
TracedList perhaps(const Body& body, const TracedList& parameters, ElementSets& sets) {
  try {
    return traceBody(body, parameters, sets);
  } catch (const Error& error) {
    rethrowIfOutOfRoom(error);
    return TracedList(body.program.outputs.size());
  }
}

/// The state of a loop that takes any number of steps, up to a bound.
class OpenEnded {
 public:
  /// The body's first results become the parameters at `places`.
  OpenEnded(const Body& body, TracedList& parameters, std::vector<std::size_t> places, ElementSets& sets)
      : body_(body), parameters_(parameters), places_(std::move(places)), sets_(sets) {
    for (const std::size_t place : places_) parameters[place] = {parameters[place].sets};
  }

  /// Widens the state, and returns results that cover those of every step.
  TracedList run(std::int64_t mostSteps) {
    constexpr std::int64_t mostStepsInTurn = 1000;
    for (std::int64_t step = 1;; ++step) {
      const std::ptrdiff_t traced = tracedCount();
      TracedList results = perhaps(body_, parameters_, sets_);
      if (!widenBy(results) || step >= mostSteps) return results;
      if (mostSteps > mostStepsInTurn && tracedCount() == traced) return closed();
    }
  }

 private:
  std::ptrdiff_t tracedCount() const {
    return std::ranges::count_if(places_,
                                 [&](std::size_t place) { return parameters_[place].sets != nullptr; });
  }

  bool widenBy(const TracedList& results) {
    bool changed = false;
    for (std::size_t i = 0; i < places_.size(); ++i) {
      Traced& state = parameters_[places_[i]];
      const Traced before = std::exchange(state, either(state, results[i], sets_));
      changed = changed || (state.sets && (!before.sets || *before.sets != *state.sets));
    }
    return changed;
  }

  /// The transitive closure, from one step: each element of the state is what it was, or what a step makes of
  /// it.
  TracedList closed() {
    const TracedList before = parameters_;
    for (const std::size_t place : places_) {
      if (!before[place].sets) continue;
      SetIds promises(before[place].sets->size());
      std::ranges::generate(promises, [&] { return sets_.promised(); });
      parameters_[place].sets = std::make_shared<const SetIds>(std::move(promises));
    }
    TracedList results = perhaps(body_, parameters_, sets_);
    for (std::size_t i = 0; i < places_.size(); ++i) {
      const auto& first = before[places_[i]].sets;
      for (std::size_t k = 0; first && k < first->size(); ++k)
        sets_.fulfil((*parameters_[places_[i]].sets)[k], (*first)[k],
                     results[i].sets ? (*results[i].sets)[k] : 0);
    }
    return results;
  }

  const Body& body_;
  TracedList& parameters_;
  std::vector<std::size_t> places_;
  ElementSets& sets_;
};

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
    TracedList results = OpenEnded(call_.bodies[0], parameters_, places, call_.sets).run(scan_.length);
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
  const TracedList results = isFirst ? traceBody(call.bodies[*isFirst ? 0 : 1], call.inputs, call.sets)
                                     : perhaps(call.bodies[0], call.inputs, call.sets);
  const TracedList others = isFirst ? TracedList() : perhaps(call.bodies[1], call.inputs, call.sets);
  TracedList outputs(call.outputTypes.size());
  for (std::size_t i = 0; i < results.size(); ++i)
    outputs[branch.outputs[i]] = isFirst ? results[i] : either(results[i], others[i], call.sets);
  return outputs;
}

TracedList outputsOf(const WhileStep& loop, const TracedCall& call) {
  constexpr std::int64_t mostTracedTrips = 100000;  // it may be endless, in a branch that is never taken
  TracedList state = call.inputs;
  std::vector<std::size_t> places(loop.stateBytes.size());
  std::iota(places.begin(), places.end(), 0);
  const std::int64_t most = loop.mostTrips.value_or(INT64_MAX);
  std::int64_t trips = 0;
  std::optional<bool> goesOn;
  for (;; ++trips) {
    goesOn = trips < mostTracedTrips ? scalarOf<bool>(traceBody(call.bodies[0], state, call.sets)[0])
                                     : std::nullopt;
    if (goesOn != true || trips == most) break;
    std::ranges::copy(traceBody(call.bodies[1], state, call.sets), state.begin());
  }
  if (!goesOn) OpenEnded(call.bodies[1], state, places, call.sets).run(most - trips);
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
