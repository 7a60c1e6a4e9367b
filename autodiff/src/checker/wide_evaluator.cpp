#include "checker/wide_evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string_view>

#include "autodiff/prepared_op.hpp"
#include "autodiff/wide_values.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"
#include "passes/lower.hpp"

namespace dodiff::detail {
namespace {

bool hasData(const NDArray& array) { return rawData(array) != nullptr || array.elementCount() == 0; }

std::string_view bytesOf(const NDArray& array) {
  return {static_cast<const char*>(rawData(array)), byteCount(array)};
}

double workOf(const Node& node, const std::vector<NDArray>& inputs, const std::vector<NDArray>& outputs) {
  double numbers = 0;
  for (const NDArray& input : inputs) numbers += hasData(input) ? input.elementCount() : 0;
  for (const NDArray& output : outputs) numbers += output.elementCount();
  // [m, k] by [k, n] takes the root of the three sizes' product in multiplications, of which 8 go at once.
  if (node.traits.costly && inputs.size() > 1)
    numbers +=
        std::sqrt(1.0 * inputs[0].elementCount() * inputs[1].elementCount() * outputs[0].elementCount()) / 8;
  constexpr double ofCall = 1000;
  return ofCall + (node.traits.builtIn ? 1 : 5) * numbers;
}

/// Runs forward on outputs of the declared types, or of their wide forms. Those of a user's op are first
/// filled with the byte.
std::vector<NDArray> run(const Program& program, const Instruction& instruction,
                         const std::vector<NDArray>& inputs, bool wide, int byte = 0) {
  std::vector<NDArray> views;
  std::vector<NDArray> outputs;
  for (const NDArray& input : inputs) views.push_back(readOnly(input));
  for (const ValueId id : instruction.outputs) {
    const auto& [type, shape] = program.values[id].type;
    outputs.push_back(allocateArray(shape, wide ? wideTypeOf(type) : type));
    if (instruction.node->traits.builtIn) continue;
    std::memset(writableData(outputs.back()), type == DataType::Bool ? byte & 1 : byte,
                byteCount(outputs.back()));
  }
  located(instruction.node->site, [&] { callForward(*instruction.node->op, views, outputs); }, Inner::Keep);
  return outputs;
}

/// Whether a user's op takes double precision, by both its types and its kernel.
bool runsWide(const Program& program, const Instruction& instruction, const std::vector<NDArray>& inputs) {
  const auto isWide = [&](ValueId id) {
    return wideTypeOf(program.values[id].type.dataType) == program.values[id].type.dataType;
  };
  if (std::ranges::all_of(instruction.inputs, isWide) && std::ranges::all_of(instruction.outputs, isWide))
    return true;
  std::vector<TensorType> taken;
  std::vector<TensorType> given;
  for (const NDArray& input : inputs) taken.push_back({input.dataType(), input.shape()});
  for (const ValueId id : instruction.outputs)
    given.push_back({wideTypeOf(program.values[id].type.dataType), program.values[id].type.shape});
  try {
    if (instruction.node->op->calculateOutputTypes(taken) != given) return false;
    run(program, instruction, inputs, true);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

NDArray widened(const NDArray& array) {
  const DataType type = wideTypeOf(array.dataType());
  if (!hasData(array)) return withoutData(array.shape(), type);
  return type == array.dataType() ? array.dup() : array.castTo(type);
}

std::vector<NDArray> evaluateWide(const VariableList& results, const Bindings& values, bool training) {
  Graph& graph = *results.front()->graph;
  Bindings bindings;
  for (const auto& [variable, array] : values) bindings.emplace(variable, widened(array));
  if (training) bindTraining(graph, bindings);
  return WideEvaluator(graph, {}).evaluate(results, bindings);
}

bool WideEvaluator::skips(const Node& node) const {
  return node.op->isStraightThrough() || std::ranges::count(exempt_, node.op->opName()) != 0;
}

const Program& WideEvaluator::programOf(const VariableList& results, const Bindings& bindings) {
  std::map<std::size_t, const Shape*> shapes;
  for (const auto& [variable, array] : bindings) shapes.emplace(variable->id, &array.shape());
  std::vector<std::int64_t> key = {std::ssize(results)};
  for (const Variable* result : results) key.push_back(static_cast<std::int64_t>(result->id));
  for (const auto& [id, shape] : shapes) {
    key.push_back(static_cast<std::int64_t>(id));
    key.insert(key.end(), shape->begin(), shape->end());
  }
  if (const auto found = programs_.find(key); found != programs_.end()) return found->second;

  Bindings declared;
  for (const auto& [variable, array] : bindings)
    declared.emplace(variable, withoutData(array.shape(), variable->type.dataType));
  Program program = lower(graph(), results, declared);
  for (Value& value : program.values) {
    const DataType type = wideTypeOf(value.type.dataType);
    if (const auto number = value.array ? value.variable->number : std::nullopt) {
      value.array = number->toArray(type);
    } else if (value.source == Value::Source::Stored && value.variable == graph().runContext().runs) {
      value.array = copyOfValue(*value.variable);
    } else if (value.array && hasData(*value.array)) {
      if (type != value.type.dataType) value.array = value.array->castTo(type);
    } else {
      value.array = withoutData(value.type.shape, type);
    }
  }
  return programs_.emplace(key, std::move(program)).first->second;
}

std::vector<NDArray> WideEvaluator::runUsersOp(const Program& program, const Instruction& instruction,
                                               const std::vector<NDArray>& inputs, bool wide,
                                               bool isFirstRun) {
  std::vector<NDArray> outputs = run(program, instruction, inputs, wide);
  if (!watchesOutputs_ || withUnsetOutput_ != nullptr || !(isFirstRun || mode_ == Mode::Origin))
    return outputs;
  // The kernel may evaluate a region, which must count once.
  const Mode mode = std::exchange(mode_, Mode::Plain);
  const std::size_t branches = branches_;
  const auto differsOn = [&](int byte) {
    return !std::ranges::equal(run(program, instruction, inputs, wide, byte), outputs, {}, bytesOf, bytesOf);
  };
  // Those bytes make NaN or -1, and a huge number. An op that differs on zeros again is random.
  if ((differsOn(0xFF) || differsOn(0x7F)) && !differsOn(0)) withUnsetOutput_ = instruction.node;
  mode_ = mode;
  branches_ = branches;
  return outputs;
}

std::vector<NDArray> WideEvaluator::compute(const Program& program, const Instruction& instruction,
                                            const std::vector<NDArray>& inputs) {
  const Node& node = *instruction.node;
  if (node.traits.builtIn) return run(program, instruction, inputs, true);
  const bool isFirstRun = !isNarrow_.contains(&node);
  if (isFirstRun) isNarrow_[&node] = !runsWide(program, instruction, inputs);
  if (!isNarrow_[&node]) return runUsersOp(program, instruction, inputs, true, isFirstRun);

  ranNarrow_ = true;
  std::vector<NDArray> narrowed;
  for (const NDArray& input : inputs)
    narrowed.push_back(input.castTo(node.inputs[narrowed.size()]->type.dataType));
  std::vector<NDArray> outputs = runUsersOp(program, instruction, narrowed, false, isFirstRun);
  for (NDArray& output : outputs) output = widened(output);
  return outputs;
}

std::vector<NDArray> WideEvaluator::outputsOf(const Program& program, const Instruction& instruction,
                                              const std::vector<NDArray>& inputs) {
  const Node* node = instruction.node;
  const bool isHeld = mode_ != Mode::Plain && (held_.contains(node) || skips(*node));
  if (isHeld && mode_ == Mode::Nearby) {
    Held& held = heldOutputs_[node];
    if (held.next < held.outputs.size()) return held.outputs[held.next++];  // or else a loop has gone further
  }
  std::vector<NDArray> outputs = compute(program, instruction, inputs);
  work_ += workOf(*node, inputs, outputs);
  if (isHeld && mode_ == Mode::Origin) heldOutputs_[node].outputs.push_back(outputs);
  // The integers of a costly op are no choice. They are sums of others, or numbers saved for its gradient.
  for (const NDArray& output : outputs) {
    if (isHeld || node->traits.costly || types::differentiable.has(output.dataType())) continue;
    branches_ = branches_ * 31 + std::hash<std::string_view>()(bytesOf(output));
  }
  return outputs;
}

std::vector<NDArray> WideEvaluator::evaluateSolver(const VariableList& results, const Bindings& bindings) {
  const Temporarily branches(branches_, 0);
  return evaluate(results, bindings);
}

std::vector<NDArray> WideEvaluator::evaluate(const VariableList& results, const Bindings& bindings) {
  const Program& program = programOf(results, bindings);
  std::vector<NDArray> values;
  values.reserve(program.values.size());
  for (const Value& value : program.values) values.push_back(value.array ? *value.array : NDArray());
  for (const ValueId id : program.feeds) values[id] = bindings.at(program.values[id].variable);

  std::vector<NDArray> inputs;
  for (const Instruction& instruction : program.instructions) {
    inputs.clear();
    for (const ValueId id : instruction.inputs) inputs.push_back(values[id]);
    const std::vector<NDArray> outputs = outputsOf(program, instruction, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) values[instruction.outputs[i]] = outputs[i];
  }
  if (mostFrames_ != 0 && !program.instructions.empty()) record(program, bindings, values);

  std::vector<NDArray> arrays;
  for (const ValueId id : program.outputs)
    arrays.push_back(program.values[id].source == Value::Source::Computed ? values[id] : values[id].dup());
  return arrays;
}

WideEvaluator::Outcome WideEvaluator::outcomeIn(Mode mode, const VariableList& results,
                                                const Bindings& bindings) {
  struct Restore {
    ~Restore() { mode = Mode::Plain; }
    Mode& mode;
  } const restore{mode_ = mode};
  branches_ = 0;
  std::vector<NDArray> values = evaluate(results, bindings);
  return {std::move(values), branches_};
}

WideEvaluator::Outcome WideEvaluator::atOrigin(const VariableList& results, const Bindings& bindings) {
  programs_.clear();
  heldOutputs_.clear();
  return outcomeIn(Mode::Origin, results, bindings);
}

WideEvaluator::Outcome WideEvaluator::nearby(const VariableList& results, const Bindings& bindings) {
  for (auto& [node, held] : heldOutputs_) held.next = 0;
  return outcomeIn(Mode::Nearby, results, bindings);
}

void WideEvaluator::record(const Program& program, const Bindings& bindings,
                           const std::vector<NDArray>& values) {
  auto& [frames, runs, stride] = sampled_[program.instructions.back().node->id];
  if (runs++ % stride != 0) return;
  Frame frame;
  for (const auto& [variable, array] : bindings) frame.bindings.emplace(variable, widened(array));
  for (const auto& [node, inputs, outputs, kernel, fused, unused] : program.instructions) {
    frame.nodes.insert(node);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (bindings.contains(node->inputs[i])) continue;
      NDArray& argument = frame.arguments.emplace(node->inputs[i], values[inputs[i]]).first->second;
      if (!hasData(argument)) argument = values[inputs[i]];
    }
  }
  frames.push_back(std::move(frame));
  if (frames.size() <= mostFrames_) return;
  for (std::size_t i = 1; 2 * i < frames.size(); ++i) frames[i] = std::move(frames[2 * i]);
  frames.resize((frames.size() + 1) / 2);
  stride *= 2;
}

std::vector<WideEvaluator::Frame> WideEvaluator::framesOf(const VariableList& results,
                                                          const Bindings& bindings, std::size_t most) {
  mostFrames_ = most;
  evaluate(results, bindings);
  mostFrames_ = 0;
  std::vector<Frame> all;
  for (auto& [id, sampled] : std::exchange(sampled_, {}))
    std::ranges::move(sampled.frames, std::back_inserter(all));
  return all;
}

std::set<std::string> WideEvaluator::narrowOps() const {
  std::set<std::string> names;
  for (const auto& [node, narrow] : isNarrow_) {
    if (narrow) names.emplace(node->op->opName());
  }
  return names;
}

}  // namespace dodiff::detail
