#include "regions/while_loop.hpp"

#include <algorithm>

#include "dodiff/autodiff/control_flow.hpp"

#include "linalg/array/array_access.hpp"
#include "regions/scan_op.hpp"
#include "regions/tracer.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

constexpr std::int64_t unbounded = -1;

/// Its arguments are the state and the captures; its outputs, the last state and the number of trips.
class WhileLoop final : public ControlFlowOp {
 public:
  static constexpr std::string_view name = "while_loop";

  WhileLoop(const SDVariables& arguments, const Attributes& given) : ControlFlowOp(arguments, given) {
    if (condition_.size() != 1 || next_.size() > arguments.size() ||
        arguments.size() != parameters().size()) {
      fail("its arguments do not suit its attributes");
    }
  }

  std::string_view opName() const override { return name; }

  Types calculateOutputTypes(InputTypes inputs) const override {
    checkPredicate(Input(Access::handle(*condition_[0]), "condition"));
    const InputTypes state = inputs.first(next_.size());
    checkCarried(next_, typesOf(next_, inputs), state);
    return joined(Types(state.begin(), state.end()), Types{{DataType::Int64, {}}});
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    std::vector<NDArray> values(inputs.begin(), inputs.end());
    std::int64_t& trips = outputs.back().values<std::int64_t>()[0] = 0;
    while (evaluate(condition_, values)[0].item<bool>()) {
      countTrip(trips, mostTrips());
      std::ranges::copy(evaluate(next_, values), values.begin());
    }
    for (std::size_t i = 0; i < next_.size(); ++i) copyValues(values[i], outputs[i]);
  }

  RegionParts parts() const override {
    return {passed(0, next_.size()), {}, passed(next_.size(), parameters().size()), {next_}, condition_};
  }

  SDVariables addWith(const RegionParts& other) const override {
    const PassedList given = joined(other.carries, other.captures);
    const VariableList all = parametersOf(given);
    const Region region{joined(other.bodies[0], other.condition), {all.begin(), all.end()}};
    return add(joined(given, capturedBy(region)), other.condition, other.bodies[0], bound_);
  }

  static SDVariables add(const PassedList& given, const VariableList& condition, const VariableList& next,
                         std::int64_t bound) {
    return addRegionOp<WhileLoop>(given, {},
                                  {{"condition", variablesAttribute(condition)},
                                   {"results", variablesAttribute(next)},
                                   {"maxIterations", bound}});
  }

 private:
  VariableList results() const override { return joined(next_, condition_); }
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const override {
    return std::make_unique<WhileLoop>(arguments, given);
  }
  std::size_t carryCount() const override { return next_.size(); }

  std::optional<std::int64_t> mostTrips() const {
    return bound_ == unbounded ? std::nullopt : std::optional(bound_);
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    WhileStep loop{{}, mostTrips()};
    for (const auto& [dataType, shape] : request.inputs.first(next_.size()))
      loop.stateBytes.push_back(byteCount(shape, dataType));
    std::vector<Body> bodies;
    bodies.push_back(lowered("condition", condition_, request.inputs, request, next_.size()));
    bodies.push_back(lowered("body", next_, request.inputs, request, next_.size()));
    return {.step = stepOf(std::move(loop), std::move(bodies))};
  }

  /// That of a scan over the same body, which runs for as many trips as this loop did.
  SDVariables differentiate(const SDVariables& gradients, const ArgSet& wanted) const override {
    const SDVariables outputs = addScan({.carries = passed(0, next_.size()),
                                         .sequences = {},
                                         .captures = passed(next_.size(), parameters().size()),
                                         .nextCarries = next_,
                                         .outputs = {},
                                         .length = std::max<std::int64_t>(bound_, 0),
                                         .trips = outputVariables().back()});
    SDVariables upstream(outputs.size());
    std::copy_n(gradients.begin(), next_.size(), upstream.begin());
    SDVariables results = Access::differentiate(*outputs.front().creator(), upstream, wanted);
    if (bound_ == unbounded && !std::ranges::all_of(results, &SDVariable::empty)) {
      fail("a while loop has a gradient only if it is given maxIterations");
    }
    results.resize(parameters().size());
    return results;
  }

  VariableList condition_ = variables("condition");
  VariableList next_ = variables("results");
  std::int64_t bound_ = attribute<std::int64_t>("maxIterations");
};

}  // namespace

void registerWhileLoop(OpRegistry& registry) { registry.add(customOp(WhileLoop::name, makeOp<WhileLoop>)); }

}  // namespace detail

using namespace detail;

SDVariables whileLoop(const SDVariables& initial,
                      const std::function<SDVariable(const SDVariables&)>& condition,
                      const std::function<SDVariables(const SDVariables&)>& body, const WhileAttrs& attrs,
                      std::source_location location) {
  Tracer tracer({"whileLoop", location}, initial);
  tracer.require(condition && body);
  PassedList state = tracer.pass(initial);
  tracer.openLoop();
  const SDVariable goesOn = condition(handlesOf(parametersOf(state)));
  const SDVariables next = body(handlesOf(parametersOf(state)));
  return tracer.finish([&] {
    if (attrs.maxIterations.value_or(0) < 0) fail("maxIterations cannot be negative");
    if (next.size() != initial.size()) {
      fail("the body takes a state of {} variables, but returns one of {}", initial.size(), next.size());
    }
    const VariableList test = tracer.members({goesOn});
    VariableList results = tracer.members(next);
    tracer.closeLoop(joined(test, results), state, results);
    const PassedList captures = tracer.captured(joined(test, results), parametersOf(state));
    SDVariables outputs =
        WhileLoop::add(joined(state, captures), test, results, attrs.maxIterations.value_or(unbounded));
    outputs.resize(initial.size());
    return outputs;
  });
}

}  // namespace dodiff
