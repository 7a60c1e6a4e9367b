#include "autodiff/graph.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

constinit std::atomic<std::uint64_t> nextSerial = 0;

std::size_t hashOfText(std::string_view name) { return std::hash<std::string_view>()(name); }

}  // namespace

std::uint64_t variablesMade() { return nextSerial; }

std::string_view toText(VariableType kind) {
  constexpr std::array names = {"placeHolder", "var", "state", "constant", "array", "parameter"};
  return names.at(static_cast<std::size_t>(kind));
}

NDArray toChange(const Variable& leaf) {
  ++leaf.version;
  return ArrayAccess::make(leaf.value.shape(), leaf.value.dataType(), ArrayAccess::owner(leaf.value), false);
}

NDArray copyOfValue(const Variable& leaf) {
  if (leaf.type != TensorType{DataType::Int64, {}}) return leaf.value.dup();
  return NDArray::scalar(
      std::atomic_ref(*static_cast<std::int64_t*>(const_cast<void*>(rawData(leaf.value)))).load());
}

Graph::Graph(const GraphOptions& graphOptions) : options_(graphOptions) {}
Graph::~Graph() = default;

Variable& Graph::addVariable(VariableType kind, const TensorType& type) {
  toString(type.dataType);  // throws on a number that is no DataType
  Variable& variable = *variables_.emplace_back(std::make_shared<Variable>());
  variable.graph = this;
  variable.id = variables_.size() - 1;
  variable.serial = nextSerial++;
  variable.kind = kind;
  variable.type = type;
  return variable;
}

/// Small values are copied side by side, so that a step over thousands of them does not miss the cache for
/// each.
NDArray Graph::kept(const NDArray& value) {
  constexpr std::size_t slabBytes = 4096;
  const std::size_t bytes = byteCount(value);
  if (bytes == 0 || bytes > bufferAlignment)
    return ArrayAccess::make(value.shape(), value.dataType(), ArrayAccess::owner(value), true);
  const std::size_t room = std::bit_ceil(bytes);
  std::size_t offset = (slabUsed_ + room - 1) / room * room;
  if (!slab_ || offset + room > slabBytes) {
    slab_ = allocateBytes(slabBytes);
    offset = 0;
  }
  slabUsed_ = offset + room;
  void* place = static_cast<std::byte*>(slab_.get()) + offset;
  copyBytes(rawData(value), bytes, place);
  return ArrayAccess::make(value.shape(), value.dataType(), {slab_, place}, true);
}

SDVariable Graph::addLeaf(VariableType kind, const std::string& name, const TensorType& type,
                          const NDArray& value) {
  requireFree(name);
  Variable& variable = addVariable(kind, type);
  variable.value = kept(value);
  rename(variable, name);
  return Access::handle(variable);
}

SDVariable Graph::addConstant(const NDArray& value) {
  Variable& variable = addVariable(VariableType::Constant, {value.dataType(), value.shape()});
  variable.value = kept(value);
  nameAutomatically(variable, "constant");
  return Access::handle(variable);
}

const Variable* Graph::addParameter(const TensorType& type, const std::string& name) {
  Variable& variable = addVariable(VariableType::Parameter, type);
  name.empty() ? nameAutomatically(variable, "parameter") : rename(variable, name);
  return &variable;
}

Node& Graph::addNode(std::unique_ptr<DifferentialFunction> op, std::span<const std::string> names) {
  ShortList<const Variable*> inputs;
  std::vector<TensorType> inputTypes;
  const SDVariables& arguments = Access::arguments(*op);
  inputTypes.reserve(arguments.size());
  for (const SDVariable& argument : arguments) {
    inputs.add(&member(argument));
    inputTypes.push_back(inputs.back()->type);
  }
  const std::vector<TensorType> outputTypes = op->calculateOutputTypes(inputTypes);
  if (outputTypes.empty()) fail("calculateOutputTypes returned no type; an op has at least one output");
  if (!names.empty() && names.size() != outputTypes.size())
    fail("it has {} outputs, not {}", outputTypes.size(), names.size());

  OpTraits own = Access::traits(*op);
  CallSite site = site_ != nullptr ? *site_ : CallSite();
  // The second case is addOp, whose own copy of the name is soon gone.
  if (site.location.line() == 0 || site.function == op->opName()) site.function = op->opName();
  auto special = own == noTraits_ ? nullptr : std::make_unique<const OpTraits>(std::move(own));
  const OpTraits& traits = special ? *special : noTraits_;
  Node& node = *nodes_.emplace_back(std::make_unique<Node>(Node{
      nodes_.size(), std::move(op), traits, site, scope_.origin, std::move(inputs), {}, std::move(special)}));
  for (const TensorType& type : outputTypes) {
    Variable& output = addVariable(VariableType::Array, type);
    output.creator = &node;
    names.empty() ? nameAutomatically(output, node.op->opName()) : rename(output, names[node.outputs.size()]);
    node.outputs.add(&output);
    Access::outputs(*node.op).push_back(Access::handle(output));
  }
  return node;
}

void Graph::claimAsRule(std::size_t first) {
  for (std::size_t id = first; id + 1 < nodes_.size(); ++id) {
    if (nodes_[id]->origin == nullptr) nodes_[id]->origin = nodes_.back().get();
  }
}

std::string Graph::scoped(std::string_view name) const {
  if (name.empty()) fail("a name cannot be empty");
  return scope_.namePrefix + std::string(name);
}

void Graph::requireFree(const std::string& name) const {
  if (const Variable* holder = find(name)) {
    fail("the name \"{}\" is taken, by a variable of type {} {}; choose another, or open a name scope", name,
         holder->type.dataType, holder->type.shape);
  }
}

void Graph::rename(Variable& variable, const std::string& name) {
  if (name == variable.name) return;
  requireFree(name);
  std::string fresh = name;
  byName_.remove(hashOfText(variable.name), variable.id);  // which makes room, if it had a name
  variable.name = std::move(fresh);
  enter(variable);
}

/// Returns whether its name was free.
bool Graph::enter(const Variable& variable) {
  const auto hasName = [&](std::size_t id) { return variables_[id]->name == variable.name; };
  return byName_.findOrAdd(hashOfText(variable.name), variable.id, hasName) == variable.id;
}

void Graph::nameAutomatically(Variable& variable, std::string_view stem) {
  const std::string base = scoped(stem);
  int& counter = nameCounters_[base];
  variable.nameCounter = &counter;
  variable.previousCount = counter;
  for (bool named = false; !named; ++counter) {
    const std::string number = counter == 0 ? "" : '_' + std::to_string(counter);
    variable.name.reserve(base.size() + number.size());
    variable.name.assign(base).append(number);
    named = enter(variable);
  }
}

const Variable* Graph::find(std::string_view name) const {
  const std::size_t id =
      byName_.find(hashOfText(name), [&](std::size_t each) { return variables_[each]->name == name; });
  return id == IndexTable::absent ? nullptr : variables_[id].get();
}

const Variable& Graph::named(std::string_view name) const {
  if (const Variable* variable = find(name)) return *variable;
  const std::string inScope = '/' + std::string(name);
  const auto alike =
      std::ranges::find_if(variables_, [&](const auto& v) { return v->name.ends_with(inScope); });
  if (alike != variables_.end())
    fail("no variable is named \"{}\", but one is named \"{}\"", name, (*alike)->name);
  fail("no variable is named \"{}\"; summary() lists the names", name);
}

const Variable& Graph::member(const SDVariable& handle) const {
  const Variable& variable = Access::variable(handle);
  if (variable.graph != this) fail("\"{}\" belongs to another SameDiff", variable.name);
  return variable;
}

void Graph::setLosses(SDVariables losses) {
  losses_ = std::move(losses);
  lossGradients_.clear();
}

void Graph::truncate(const Mark& mark) noexcept {
  if (variables_.size() > mark.variables) {
    if (plans_) plans_->clear();
    const auto isLate = [&](const SDVariable& handle) {
      return Access::variable(handle).id >= mark.variables;
    };
    std::erase_if(outputs_, isLate);
    if (std::erase_if(losses_, isLate) != 0) lossGradients_.clear();
    std::erase_if(lossGradients_, [&](const auto& entry) { return isLate(entry.second); });
  }
  for (; variables_.size() > mark.variables; variables_.pop_back()) {
    const Variable& variable = *variables_.back();
    if (&variable == runContext_.training) runContext_.training = nullptr;
    if (&variable == runContext_.runs) runContext_.runs = nullptr;
    byName_.remove(hashOfText(variable.name), variable.id);
    if (variable.nameCounter != nullptr) *variable.nameCounter = variable.previousCount;
  }
  nodes_.resize(mark.nodes);
  runContext_.streams = mark.streams;
}

Transaction::Transaction(Graph& graph) : graph_(graph) {
  graph.mutex_.lockToBuild();
  lock_ = {graph.mutex_, std::adopt_lock};
  start_ = graph.mark();
  if (graph.owner() == nullptr) fail("a variable has outlived its SameDiff; a Plan keeps only its value");
}

Transaction::Transaction(Graph& graph, const CallSite& site) : Transaction(graph) {
  site_ = site;
  if (graph.site_ == nullptr) graph.site_ = &site_;
}

Transaction::~Transaction() {
  if (!committed_) graph_.truncate(start_);
  if (graph_.site_ == &site_) graph_.site_ = nullptr;
}

}  // namespace dodiff::detail
