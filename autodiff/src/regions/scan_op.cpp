#include "regions/scan_op.hpp"

#include <algorithm>
#include <iterator>

#include "dodiff/autodiff/control_flow.hpp"

#include "autodiff/rule_ops.hpp"
#include "autodiff/solver_node.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/reduce/summation.hpp"
#include "regions/branch.hpp"
#include "regions/tracer.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {

std::int64_t ScanSpec::knownLength() const {
  std::int64_t known = length;
  for (const Passed& sequence : sequences) known = std::max(known, sequence.argument.shape()[0]);
  return known;
}

double usualSizeOf(const Variable& variable) {
  constexpr std::int64_t usualBatch = 32;
  double count = 1;
  for (const std::int64_t size : variable.type.shape)
    count *= static_cast<double>(size == unknownSize ? usualBatch : size);
  return count;
}

namespace {

/// Whether it picks a small part of what changes from step to step. To pick that again, a gradient would need
/// all of each step's array.
bool picksLittle(const Node& node, const VariableSet& carries) {
  if (!node.traits.selects || node.outputs.size() != 1) return false;
  const Variable* whole = node.inputs[0];
  if (whole->creator == nullptr && !carries.contains(whole)) return false;
  // Of a few numbers, fixed places are likely to be all read.
  const bool isLookup = node.inputs.size() > 1 && node.inputs[1]->kind != VariableType::Constant;
  const bool isFew = isKnown(whole->type.shape) && whole->type.shape.elementCount() <= fewTerms;
  return (isLookup || !isFew) && (isLookup ? 4 : 16) * usualSizeOf(*node.outputs[0]) <= usualSizeOf(*whole);
}

}  // namespace

SDVariables addScan(const ScanSpec& spec) {
  const PassedList passed = joined(spec.carries, spec.sequences, spec.captures);
  const VariableList parameters = parametersOf(passed);
  const VariableList given = joined(spec.nextCarries, spec.outputs);
  const VariableSet carries(parameters.begin(), parameters.begin() + std::ssize(spec.carries));
  VariableList remembered;
  const Region step{given, {parameters.begin(), parameters.end()}};
  for (const Node* node : nodesOf(step, readsValue)) {
    if (!node->traits.costly && !picksLittle(*node, carries)) continue;
    std::ranges::copy_if(node->outputs, std::back_inserter(remembered),
                         [&](const Variable* output) { return !step.parameters.contains(output); });
  }
  remembered = joined(remembered, parametersOf(spec.carries));
  const VariableList results = joined(given, remembered);
  return addRegionOp<ScanOp>(joined(passed, capturedBy({results, {parameters.begin(), parameters.end()}})),
                             spec.trips.empty() ? SDVariables{} : SDVariables{spec.trips},
                             {{"carries", std::ssize(spec.carries)},
                              {"sequences", std::ssize(spec.sequences)},
                              {"remembered", std::ssize(remembered)},
                              {"length", spec.length},
                              {"reverse", spec.reverse},
                              {"results", variablesAttribute(results)}});
}

ScanOp::ScanOp(const SDVariables& arguments, const Attributes& given) : ControlFlowOp(arguments, given) {
  if (carries_ > firstCapture_ || firstCapture_ > parameters().size() || remembered_ < carries_ ||
      remembered_ > results_.size() || results_.size() < carries_ + remembered_ ||
      arguments.size() > parameters().size() + 1) {
    fail("its arguments do not suit its attributes");
  }
  if (length_ < unknownSize) fail("the length cannot be {}", length_);
  if (length_ == unknownSize && carries_ == firstCapture_) fail("with no sequence, it needs a length");
}

std::int64_t ScanOp::lengthOf(InputTypes inputs) const {
  std::int64_t length = length_;
  for (std::size_t i = carries_; i < firstCapture_; ++i) {
    const Input sequence(*this, inputs, static_cast<int>(i), "sequence");
    sequence.requireRankAtLeast(1);
    if (!mayEqual(sequence.shape[0], length))
      fail("{} has shape {}, but the scan has {} steps", sequence, sequence.shape, length);
    length = std::max(length, sequence.shape[0]);
  }
  return length;
}

Types ScanOp::parameterTypes(InputTypes inputs) const {
  Types types(inputs.begin(), inputs.begin() + std::ssize(parameters()));
  for (std::size_t i = carries_; i < firstCapture_; ++i)
    types[i].shape = subShape(types[i].shape, 1, types[i].shape.rank());
  return types;
}

Types ScanOp::calculateOutputTypes(InputTypes inputs) const {
  const std::int64_t length = lengthOf(inputs);
  if (hasTrips() && inputs.back() != TensorType{DataType::Int64, {}})
    fail("its number of trips must be an Int64 scalar");
  Types types = typesOf(results_, parameterTypes(inputs));
  checkCarried(results_, types, inputs.first(carries_));
  for (std::size_t i = 0; i < types.size(); ++i) {
    types[i].shape = i < carries_ ? inputs[i].shape : joined(std::vector{length}, types[i].shape);
  }
  return types;
}

void ScanOp::forward(InputArrays inputs, OutputArrays outputs) const {
  Types types;
  for (const NDArray& input : inputs) types.push_back({input.dataType(), input.shape()});
  const std::int64_t length = lengthOf(types);
  const std::int64_t trips =
      hasTrips() ? std::clamp<std::int64_t>(inputs.back().item<std::int64_t>(), 0, length) : length;
  types = parameterTypes(types);
  for (const NDArray& output : outputs) copyValues(NDArray::zeros(output.shape(), output.dataType()), output);

  std::vector<NDArray> values(inputs.begin(), inputs.end());
  for (std::int64_t trip = 0; trip < trips; ++trip) {
    const std::int64_t step = reverse_ ? trips - 1 - trip : trip;
    for (std::size_t i = carries_; i < firstCapture_; ++i) {
      const NDArray row = rawData(inputs[i]) == nullptr ? inputs[i] : inputs[i].rows(step, step + 1);
      values[i] = ArrayAccess::view(types[i].shape, types[i].dataType, rawData(row), true);
    }
    const std::vector<NDArray> results = evaluate(results_, values);
    std::copy_n(results.begin(), carries_, values.begin());
    for (std::size_t i = carries_; i < results.size(); ++i)
      copyValues(results[i], outputs[i].rows(step, step + 1));
  }
  for (std::size_t i = 0; i < carries_; ++i) copyValues(values[i], outputs[i]);
}

RegionParts ScanOp::parts() const {
  return {passed(0, carries_),
          passed(carries_, firstCapture_),
          passed(firstCapture_, parameters().size()),
          {results_},
          {},
          hasTrips() ? args().back() : SDVariable(),
          true};
}

SDVariables ScanOp::addWith(const RegionParts& other) const {
  const VariableList& results = other.bodies[0];
  const auto firstStacked = results.begin() + std::ssize(other.carries);
  SDVariables outputs = addScan({other.carries,
                                 other.sequences,
                                 other.captures,
                                 {results.begin(), firstStacked},
                                 {firstStacked, results.end()},
                                 length_,
                                 reverse_,
                                 other.control});
  // A stack of the carries that the steps took is among the last outputs already, and there needs no copy.
  for (std::size_t i = other.carries.size(); i < results.size(); ++i) {
    const auto carry = std::ranges::find(other.carries, results[i], &Passed::parameter);
    if (carry != other.carries.end()) outputs[i] = *(outputs.end() - (other.carries.end() - carry));
  }
  return outputs;
}

VariableList ScanOp::carriesFromSingularOps() const {
  const VariableList outputs = membersOf(graphOf(arg()), outputVariables());
  VariableList stacks;
  for (std::size_t i = 0; i < carries_; ++i) {
    if (meetsSingularOp(regionOf({results_[i]}))) stacks.push_back(outputs[outputs.size() - carries_ + i]);
  }
  return stacks;
}

void registerScan(OpRegistry& registry) { registry.add(customOp(ScanOp::name, makeOp<ScanOp>)); }

}  // namespace detail

using namespace detail;

namespace {

/// Work that is the same in every step is done once, before the loop; but not if the loop has no step, where
/// it could fail, or bring NaN into a gradient.
PassedList capturesOf(const ScanSpec& spec, const Tracer& tracer, const VariableList& results,
                      const VariableList& changing) {
  const std::int64_t length = spec.knownLength();
  PassedList outside = tracer.captured(results, changing);
  if (length == 0 || (length < 0 && spec.sequences.empty())) return outside;
  PassedList captures = tracer.capturedWithInvariants(results, changing);
  if (length > 0) return captures;

  const VariableList taken = parametersOf(outside);
  const auto isHoisted = [&](const Passed& each) { return std::ranges::count(taken, each.parameter) == 0; };
  PassedList hoisted;
  std::ranges::copy_if(captures, std::back_inserter(hoisted), isHoisted);
  if (hoisted.empty()) return captures;
  std::erase_if(captures, isHoisted);
  const VariableList invariants = parametersOf(hoisted);
  const SDVariable hasSteps = cast(termCount(spec.sequences.front().argument, 0), DataType::Bool);
  const SDVariables values = onlyIf(hasSteps, invariants, tracer.captured(invariants, {}));
  for (std::size_t i = 0; i < values.size(); ++i) hoisted[i].argument = values[i];
  return joined(captures, hoisted);
}

using StepFunction = std::function<Scanned(const SDVariables&, const SDVariables&)>;

Scanned tracedScan(const SDVariable& trips, const SDVariables& initial, const SDVariables& sequences,
                   const StepFunction& step, const ScanAttrs& attrs, std::source_location location) {
  Tracer tracer({"scan", location}, joined(initial, sequences));
  tracer.require(step != nullptr);
  ScanSpec spec{
      tracer.pass(initial), tracer.pass(sequences, true), {}, {}, {}, attrs.length, attrs.reverse, trips};
  tracer.openLoop();
  const Scanned body = step(handlesOf(parametersOf(spec.carries)), handlesOf(parametersOf(spec.sequences)));
  return tracer.finish([&] {
    if (body.carry.size() != initial.size()) {
      fail("the step takes a carry of {} variables, but returns one of {}", initial.size(),
           body.carry.size());
    }
    if (body.carry.empty() && body.outputs.empty()) fail("the step must return at least one variable");
    spec.nextCarries = tracer.members(body.carry);
    spec.outputs = tracer.members(body.outputs);
    tracer.closeLoop(joined(spec.nextCarries, spec.outputs), spec.carries, spec.nextCarries);
    const VariableList results = joined(spec.nextCarries, spec.outputs);
    const VariableList changing = parametersOf(joined(spec.carries, spec.sequences));
    spec.captures = capturesOf(spec, tracer, results, changing);
    if (attrs.checkpointEvery < 1) fail("checkpointEvery must be at least 1, not {}", attrs.checkpointEvery);
    const SDVariables all =
        attrs.checkpointEvery == 1 ? addScan(spec) : addCheckpointedScan(spec, attrs.checkpointEvery);
    const auto stacked = all.begin() + std::ssize(spec.carries);
    return Scanned{{all.begin(), all.begin() + std::ssize(initial)},
                   {stacked, stacked + std::ssize(body.outputs)}};
  });
}

}  // namespace

Scanned scan(const SDVariables& initial, const SDVariables& sequences, const StepFunction& step,
             const ScanAttrs& attrs, std::source_location location) {
  return tracedScan({}, initial, sequences, step, attrs, location);
}

Scanned detail::scanSome(const SDVariable& trips, const SDVariables& initial, const SDVariables& sequences,
                         const StepFunction& step, const ScanAttrs& attrs) {
  return tracedScan(trips, initial, sequences, step, attrs, {});
}

}  // namespace dodiff
