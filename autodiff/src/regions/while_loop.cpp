#include <algorithm>

#include "dodiff/autodiff/control_flow.hpp"

#include "linalg/array/array_access.hpp"
#include "regions/scan_op.hpp"
#include "regions/subroutine.hpp"
#include "regions/tracer.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

constexpr std::int64_t unbounded = -1;

void countTrip(std::int64_t& trips, std::int64_t bound) {
  if (trips++ == bound) fail("the condition is still true after maxIterations, {}; raise that", bound);
}

/// Its arguments are the state and the captures; its outputs, the last state and the number of trips.
class WhileLoop final : public RegionOp {
 public:
  static constexpr std::string_view name = "while_loop";

  WhileLoop(const SDVariables& arguments, const Attributes& given) : RegionOp(arguments, given) {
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
      countTrip(trips, bound_);
      std::ranges::copy(evaluate(next_, values), values.begin());
    }
    for (std::size_t i = 0; i < next_.size(); ++i) copyValues(values[i], outputs[i]);
  }

 private:
  VariableList results() const override { return joined(next_, condition_); }
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const override {
    return std::make_unique<WhileLoop>(arguments, given);
  }
  std::size_t carryCount() const override { return next_.size(); }

  /// The state lives in the outputs.
  Kernel prepareKernel(const KernelRequest& request) const override {
    const Subroutine test(parameters(), request.inputs, condition_, request, next_.size());
    const Subroutine body(parameters(), request.inputs, next_, request, next_.size());
    std::vector<std::size_t> stateBytes;
    for (const auto& [dataType, shape] : request.inputs.first(next_.size()))
      stateBytes.push_back(byteCount(shape, dataType));

    const auto run = [test, body, stateBytes, count = parameters().size(),
                      bound = bound_](const Buffers& buffers) {
      void* testFrame = buffers.scratch;
      void* bodyFrame = static_cast<std::byte*>(buffers.scratch) + test.frameBytes();
      test.open(testFrame);
      body.open(bodyFrame);
      for (std::size_t i = 0; i < count; ++i) {
        const bool isState = i < stateBytes.size();
        if (isState) copyBytes(buffers.inputs[i], stateBytes[i], buffers.outputs[i]);
        test.bind(testFrame, i, isState ? buffers.outputs[i] : buffers.inputs[i]);
        body.bind(bodyFrame, i, isState ? buffers.outputs[i] : buffers.inputs[i]);
      }
      test.runPrologue(testFrame);
      body.runPrologue(bodyFrame);
      std::int64_t& trips = *buffers.output<std::int64_t>(static_cast<int>(stateBytes.size())) = 0;
      for (test.run(testFrame); *static_cast<const bool*>(test.result(testFrame, 0)); test.run(testFrame)) {
        countTrip(trips, bound);
        body.run(bodyFrame);
        for (std::size_t i = 0; i < stateBytes.size(); ++i) body.copyResult(bodyFrame, i, buffers.outputs[i]);
      }
    };
    return {.run = run,
            .scratchBytes = test.frameBytes() + body.frameBytes(),
            .canFail = bound_ != unbounded || test.canFail() || body.canFail()};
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
    SDVariables outputs =
        addRegionOp<WhileLoop>(joined(state, tracer.captured(joined(test, results), parametersOf(state))), {},
                               {{"condition", variablesAttribute(test)},
                                {"results", variablesAttribute(results)},
                                {"maxIterations", attrs.maxIterations.value_or(unbounded)}});
    outputs.resize(initial.size());
    return outputs;
  });
}

}  // namespace dodiff
