// Loops whose state starts from plain numbers or arrays.

#include <algorithm>

#include "dodiff/autodiff/control_flow.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"

namespace dodiff {

using namespace detail;

namespace {

SDVariables variablesAmong(std::initializer_list<Operand> initial, const SDVariables& sequences) {
  SDVariables given;
  for (const Operand& operand : initial) {
    if (operand.isVariable()) given.push_back(operand.variable());
  }
  given.insert(given.end(), sequences.begin(), sequences.end());
  return given;
}

SDVariable startOf(const Operand& operand, Graph& graph, const SDVariables& given) {
  if (const auto& array = operand.array()) return graph.addConstant(array->dup());
  const auto& number = operand.number();
  if (!number) return Access::handle(graph.member(operand.variable()));
  const auto like = std::ranges::find_if(given, [](In x) { return types::differentiable.has(x.dataType()); });
  return number->dataType() == DataType::Float64 && like != given.end()
             ? scalarLike(*like, *number)
             : scalarIn(graph, number->dataType(), *number);
}

/// `loop` of the variables that stand for `initial`. If it throws, the new constants are taken back too.
template <class Loop>
auto fromOperands(const CallSite& site, SameDiff* sd, std::initializer_list<Operand> initial,
                  const SDVariables& sequences, const Loop& loop) {
  const SDVariables given = variablesAmong(initial, sequences);
  Graph& graph = *located(site, [&] {
    if (sd == nullptr && given.empty()) {
      fail("it needs at least one variable to work on{}",
           initial.size() == 0 ? "" : ", or else the SameDiff as its first argument");
    }
    return sd != nullptr ? &Access::graph(*sd) : &graphOf(given.front());
  });
  Transaction transaction(graph);
  SDVariables state;
  located(site, [&] {
    for (const Operand& operand : initial) state.push_back(startOf(operand, graph, given));
  });
  auto results = loop(state);
  transaction.commit();
  return results;
}

using ScanBody = std::function<Scanned(const SDVariables&, const SDVariables&)>;
using LoopTest = std::function<SDVariable(const SDVariables&)>;
using LoopBody = std::function<SDVariables(const SDVariables&)>;

}  // namespace

Scanned scan(std::initializer_list<Operand> initial, const SDVariables& sequences, const ScanBody& step,
             const ScanAttrs& attrs, std::source_location location) {
  return fromOperands({"scan", location}, nullptr, initial, sequences, [&](const SDVariables& carry) {
    return scan(carry, sequences, step, attrs, location);
  });
}

Scanned scan(SameDiff& sd, std::initializer_list<Operand> initial, const ScanBody& step,
             const ScanAttrs& attrs, std::source_location location) {
  return fromOperands({"scan", location}, &sd, initial, {},
                      [&](const SDVariables& carry) { return scan(carry, {}, step, attrs, location); });
}

SDVariables whileLoop(std::initializer_list<Operand> initial, const LoopTest& condition, const LoopBody& body,
                      const WhileAttrs& attrs, std::source_location location) {
  return fromOperands({"whileLoop", location}, nullptr, initial, {}, [&](const SDVariables& state) {
    return whileLoop(state, condition, body, attrs, location);
  });
}

SDVariables whileLoop(SameDiff& sd, std::initializer_list<Operand> initial, const LoopTest& condition,
                      const LoopBody& body, const WhileAttrs& attrs, std::source_location location) {
  return fromOperands({"whileLoop", location}, &sd, initial, {}, [&](const SDVariables& state) {
    return whileLoop(state, condition, body, attrs, location);
  });
}

}  // namespace dodiff
