#include "dodiff/autodiff/same_diff.hpp"

#include <algorithm>

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/region.hpp"
#include "linalg/errors/error_context.hpp"

namespace dodiff {

using detail::Access;
using detail::fail;
using detail::Graph;

namespace {

SDVariable addStored(Graph& graph, const detail::CallSite& site, VariableType kind, const std::string& name,
                     const NDArray& value) {
  return detail::build(site, graph, [&] {
    return graph.addLeaf(kind, graph.scoped(name), {value.dataType(), value.shape()}, value.dup());
  });
}

}  // namespace

NameScope::NameScope(Graph& graph, const std::string& name) : graph_(graph.weak_from_this()) {
  const auto lock = graph.lock();
  outer_ = std::exchange(graph.scope().namePrefix, graph.scoped(name) + '/');
}

NameScope::~NameScope() {
  if (const auto graph = graph_.lock()) {
    const auto lock = graph->lock();
    graph->scope().namePrefix = std::move(outer_);
  }
}

SameDiff::SameDiff() : SameDiff(GraphOptions{}) {}

SameDiff::SameDiff(const GraphOptions& options) { own(std::make_shared<Graph>(options)); }

SameDiff::SameDiff(SameDiff&& other) noexcept { own(std::move(other.graph_)); }

SameDiff& SameDiff::operator=(SameDiff&& other) noexcept {
  own(std::move(other.graph_));
  return *this;
}

SameDiff::~SameDiff() { own(nullptr); }

void SameDiff::own(std::shared_ptr<Graph> graph) noexcept {
  if (graph_) graph_->setOwner(nullptr);
  graph_ = std::move(graph);
  if (graph_) graph_->setOwner(this);
}

Graph& SameDiff::graph() const {
  if (!graph_) fail("this SameDiff has been moved from");
  return *graph_;
}

const GraphOptions& SameDiff::options() const { return graph().options(); }

SDVariable SameDiff::placeHolder(const std::string& name, DataType type, const Shape& shape,
                                 Location location) {
  return detail::build({"placeHolder", location}, graph(), [&] {
    return graph_->addLeaf(VariableType::PlaceHolder, graph_->scoped(name), {type, shape}, {});
  });
}

SDVariable SameDiff::var(const std::string& name, const NDArray& initial, Location location) {
  return addStored(graph(), {"var", location}, VariableType::Variable, name, initial);
}

SDVariable SameDiff::state(const std::string& name, const NDArray& initial, Location location) {
  return addStored(graph(), {"state", location}, VariableType::State, name, initial);
}

SDVariable SameDiff::constant(const std::string& name, const NDArray& value, Location location) {
  return addStored(graph(), {"constant", location}, VariableType::Constant, name, value);
}

SDVariable SameDiff::constant(const NDArray& value, Location location) {
  return detail::build({"constant", location}, graph(), [&] { return graph_->addConstant(value.dup()); });
}

const DifferentialFunction& SameDiff::addOp(std::unique_ptr<DifferentialFunction> op, Location location) {
  if (!op) fail("addOp: the op is null");
  const std::string name(op->opName());  // the op is gone by the time that an error names it
  return *detail::build({name, location}, graph(), [&] { return graph_->addNode(std::move(op)).op.get(); });
}

void SameDiff::setNonFiniteCheck(bool on) {
  const auto lock = graph().lock();
  graph_->setNonFiniteCheck(on);
}

NameScope SameDiff::withNameScope(const std::string& name, Location location) {
  return detail::located({"withNameScope", location}, [&] { return NameScope(graph(), name); });
}

bool SameDiff::hasVariable(const std::string& name) const {
  const auto lock = graph().lock();
  return graph_->find(name) != nullptr;
}

SDVariable SameDiff::getVariable(const std::string& name, Location location) const {
  const auto lock = graph().lock();
  return detail::located({"getVariable", location}, [&] { return Access::handle(graph_->named(name)); });
}

SDVariables SameDiff::variables() const {
  const auto lock = graph().lock();
  SDVariables handles;
  for (const auto& variable : graph_->variables()) handles.push_back(Access::handle(*variable));
  return handles;
}

SDVariables SameDiff::variables(VariableType kind) const {
  SDVariables some = variables();
  std::erase_if(some, [&](const SDVariable& variable) { return variable.variableType() != kind; });
  return some;
}

void SameDiff::setLossVariables(const SDVariables& losses, Location location) {
  const auto lock = graph().lock();
  detail::located({"setLossVariables", location}, [&] {
    for (const SDVariable& loss : losses) {
      graph_->member(loss);
      detail::Input(loss, "loss").requireType(detail::types::differentiable);
    }
  });
  graph_->setLosses(losses);
}

SDVariables SameDiff::getLossVariables() const {
  const auto lock = graph().lock();
  return graph_->losses();
}

void SameDiff::setOutputVariables(const SDVariables& outputs, Location location) {
  const auto lock = graph().lock();
  detail::located({"setOutputVariables", location}, [&] { membersOf(*graph_, outputs); });
  graph_->setOutputs(outputs);
}

SDVariables SameDiff::getOutputVariables() const {
  const auto lock = graph().lock();
  return graph_->outputs();
}

}  // namespace dodiff
