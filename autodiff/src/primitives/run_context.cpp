#include "autodiff/run_context.hpp"

#include <algorithm>
#include <iterator>

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/mix_bits.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

class DeriveKey final : public PreparedOp<DeriveKey> {
 public:
  static constexpr std::string_view name = "derive_key";
  static constexpr int arity = 1;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input key(*this, inputs, 0, "key");
    key.requireType(TypeSet::of(DataType::Int64));
    key.requireRank(0);
    return {key.type()};
  }

 private:
  /// A step of the SplitMix64 generator. With a salt of its own, the first key of an inner loop is not the
  /// next key of the outer one.
  Kernel prepareKernel(const KernelRequest& /*request*/) const override {
    const std::uint64_t step = static_cast<std::uint64_t>(salt_) * 0x9E3779B97F4A7C15U;
    const auto run = [step](const Buffers& buffers) {
      *buffers.output<std::uint64_t>() = mixBits(*buffers.input<std::uint64_t>(0) + step);
    };
    const auto inC = [step] {
      return CCode{DataType::Int64,
                   fmt::format("*out0 = (int64_t)@mix_bits((uint64_t)*in0 + UINT64_C({}));", step)};
    };
    return {.run = run, .inC = inC};
  }

  std::int64_t salt_ = attribute<std::int64_t>("salt");
};

/// Its arguments are the training flag, which it passes on unless lowering shuts it; x; and the parameters.
class TrainingGate final : public PreparedOp<TrainingGate> {
 public:
  static constexpr std::string_view name = "training_gate";
  static constexpr std::size_t arity = anyArity;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    if (inputs.size() < 2) fail("it takes the training flag, and the layer's input");
    const Input flag(*this, inputs, 0, "flag");
    flag.requireType(types::boolean);
    flag.requireRank(0);
    return {flag.type()};
  }

 private:
  OpTraits plannerTraits() const override {
    OpTraits traits{.gatesTraining = true};
    for (std::size_t i = 1; i < args().size(); ++i) traits.shapeOnly.add(i);
    return traits;
  }

  Kernel prepareKernel(const KernelRequest& /*request*/) const override { return Kernel::view(); }
};

class Track final : public PreparedOp<Track> {
 public:
  static constexpr std::string_view name = "track";
  static constexpr int arity = 4;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input state(*this, inputs, 1, "state");
    const Input observed(*this, inputs, 2);
    state.requireType(types::floating);
    state.requireSameTypeAs(observed);
    state.requireShape(observed.shape);
    Input(*this, inputs, 3, "gate").requireType(types::boolean);
    return {inputs[0], state.type()};
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {gradientAt(gradients, 0), {}, {}, {}};
  }

 private:
  OpTraits plannerTraits() const override { return {.tracksState = true}; }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const std::size_t bytes = byteCount(request.inputs[0].shape, request.inputs[0].dataType);
    const std::int64_t count = request.inputs[1].shape.elementCount();
    return dispatch<types::floating>(request.inputs[1].dataType, [&]<class T>() {
      const auto share = static_cast<T>(momentum_);
      const auto run = [bytes, count, share](const Buffers& buffers) {
        copyBytes(buffers.inputs[0], bytes, buffers.outputs[0]);
        for (std::int64_t i = 0; i < count; ++i)
          buffers.output<T>(1)[i] = (1 - share) * buffers.input<T>(1)[i] + share * buffers.input<T>(2)[i];
      };
      const auto inC = [passed = request.inputs[0].shape.elementCount(), count, share] {
        return CCode{
            .type = dataTypeOf<T>(),
            .text =
                "for (ptrdiff_t i = 0; i < passed; ++i) out0[i] = in0[i];\n"
                "for (ptrdiff_t i = 0; i < count; ++i) out1[i] = (1 - $share) * in1[i] + $share * in2[i];",
            .sizes = {{"passed", passed}, {"count", count}},
            .words = {{"share", cLiteral(dataTypeOf<T>(), &share)}}};
      };
      return Kernel{.run = run, .inC = inC};
    });
  }

  double momentum_ = attribute<double>("momentum");
};

/// The graph's one leaf of some role, added on first use and outside any name scope.
SDVariable sharedLeaf(Graph& graph, const Variable* RunContext::* role, VariableType kind,
                      const std::string& name, const NDArray& value) {
  RunContext context = graph.runContext();
  if (context.*role == nullptr) {
    context.*role = &graph.member(graph.addLeaf(kind, name, {value.dataType(), {}}, value));
    graph.setRunContext(context);
  }
  return Access::handle(*(context.*role));
}

}  // namespace

SDVariable trainingFlag(Graph& graph) {
  return sharedLeaf(graph, &RunContext::training, VariableType::Constant, "dodiff/training",
                    NDArray::scalar(false));
}

SDVariable drawKey(Graph& graph) {
  if (graph.scope().loopKey != nullptr) return Access::handle(*graph.scope().loopKey);
  return sharedLeaf(graph, &RunContext::runs, VariableType::State, "dodiff/runs",
                    NDArray::scalar(std::int64_t{0}));
}

SDVariable derivedKey(const SDVariable& key, KeyStep step) {
  return addNode<DeriveKey>({key}, {{"salt", step == KeyStep::Enter ? 1 : 2}});
}

SDVariable trainingGate(const SDVariable& x, const SDVariables& parameters) {
  SDVariables arguments = {trainingFlag(graphOf(x)), x};
  std::ranges::remove_copy_if(parameters, std::back_inserter(arguments), &SDVariable::empty);
  return addNode<TrainingGate>(arguments);
}

VariableList varsDeciding(const Node& gate) {
  const auto varsBehind = [](const VariableList& variables) {
    VariableList leaves = differentiableLeaves({variables});
    std::erase_if(leaves, [](const Variable* leaf) { return leaf->kind != VariableType::Variable; });
    return leaves;
  };
  const VariableList own = varsBehind({gate.inputs.begin() + 2, gate.inputs.end()});
  return own.empty() ? varsBehind({gate.inputs[1]}) : own;
}

SDVariable tracking(const SDVariable& value, const SDVariable& state, const SDVariable& observed,
                    const SDVariable& gate, double momentum) {
  return addNode<Track>({value, state, observed, gate}, {{"momentum", momentum}});
}

void registerRunContext(OpRegistry& registry) { registerOps<DeriveKey, TrainingGate, Track>(registry); }

}  // namespace dodiff::detail

dodiff::SDVariable dodiff::isTraining(SameDiff& sd, std::source_location location) {
  detail::Graph& graph = detail::Access::graph(sd);
  // Not the leaf itself, which must keep its name, and whose stored value is false.
  return detail::build({"isTraining", location}, graph,
                       [&] { return identityOf(detail::trainingFlag(graph)); });
}
