#include <algorithm>
#include <set>

#include "plain/generators.hpp"
#include "plain/hard_rows.hpp"
#include "plain/references.hpp"

namespace dodiff::test::plain {
namespace {

using Names = std::set<std::string>;
using Nodes = std::vector<const DifferentialFunction*>;

const References& allReferences() {
  static const References references = [] {
    References all;
    for (References some :
         {attentionReferences(), factorizationReferences(), indexingReferences(), primitiveReferences(),
          randomReferences(), reductionReferences(), systemReferences(), windowReferences()})
      all.merge(some);
    return all;
  }();
  return references;
}

/// The nodes that have a plain reference, but for those that only a body's parameters give a value.
Nodes nodesToCheck(const SameDiff& sd) {
  Nodes nodes;
  Names inBodies;
  const auto isInBody = [&](const SDVariable& variable) { return inBodies.contains(variable.name()); };
  for (const SDVariable& variable : sd.variables()) {
    const DifferentialFunction* op = variable.creator();
    if (variable.variableType() == VariableType::Parameter ||
        (op != nullptr && std::ranges::any_of(op->args(), isInBody))) {
      inBodies.insert(variable.name());
    } else if (op != nullptr && variable.isSame(op->outputVariable()) &&
               allReferences().contains(std::string(op->opName()))) {
      nodes.push_back(op);
    }
  }
  return nodes;
}

/// One output of a node, from a plan that wants no other. A kernel may then take a shorter way.
NDArray outputAlone(const DifferentialFunction& op, const std::vector<NDArray>& inputs, int output) {
  SameDiff sd;
  SDVariables arguments;
  Arrays feeds;
  for (const NDArray& input : inputs) {
    const std::string name = "input" + std::to_string(arguments.size());
    arguments.push_back(sd.placeHolder(name, input.dataType(), input.shape()));
    feeds[name] = input;
  }
  const OpFactory& factory = builtInOps().find(op.opName())->factory;
  return sd.addOp(factory(arguments, op.attributes())).outputVariable(output).eval(feeds);
}

Tensors tensorsOf(const std::vector<NDArray>& arrays) { return {arrays.begin(), arrays.end()}; }

void checkNode(const DifferentialFunction& op, const std::vector<NDArray>& inputs,
               const std::vector<NDArray>& outputs) {
  const Reference& reference = allReferences().at(std::string(op.opName()));
  Call call{op.attributes(), tensorsOf(inputs), outputs[0].dataType(), op.arg().sameDiff().options().seed};
  for (const NDArray& input : inputs) call.inputTypes.push_back(input.dataType());
  const Tensors expected = reference.formula != nullptr ? reference.formula(call) : Tensors();
  const auto firstFault = [&](const Tensors& given) -> std::string {
    for (std::size_t i = 0; reference.formula != nullptr && i < given.size(); ++i) {
      const std::string difference = differenceOf(given[i], expected.at(i), call.type);
      if (!difference.empty()) return "output " + std::to_string(i) + ": " + difference;
    }
    if (reference.equations == nullptr) return {};
    for (const Equation& equation : reference.equations(call, given)) {
      const std::string difference = differenceOf(equation.left, equation.right, call.type);
      if (!difference.empty()) return "it is false that " + equation.claim + ": " + difference;
    }
    return {};
  };

  CAPTURE(op.outputVariable().name());
  const std::string fault = firstFault(tensorsOf(outputs));
  if (!fault.empty()) FAIL_CHECK(op.opName() << ": " << fault);
  for (int i = 0; outputs.size() > 1 && i < std::ssize(outputs); ++i) {
    std::vector<NDArray> others = outputs;
    others[i] = outputAlone(op, inputs, i);
    if (equal(others[i], outputs[i])) continue;
    const std::string faultAlone = firstFault(tensorsOf(others));
    if (!faultAlone.empty())
      FAIL_CHECK(op.opName() << ", with output " << i << " computed alone: " << faultAlone);
  }
}

/// Holds each node to its reference, on the arguments that it had in the same run of one plan. So rounding
/// does not build up from node to node. Returns the ops that had some element to compare.
Names checkGraph(SameDiff& sd, const Arrays& feeds, bool training = true) {
  const Nodes nodes = nodesToCheck(sd);
  if (nodes.empty()) return {};
  SDVariables wanted;
  for (const DifferentialFunction* op : nodes) {
    for (const SDVariables& some : {op->args(), op->outputVariables()})
      wanted.insert(wanted.end(), some.begin(), some.end());
  }
  Plan plan = sd.compile({.feeds = feeds, .outputs = wanted, .training = training});
  plan.run();

  int next = 0;
  const auto take = [&](std::size_t count) {
    std::vector<NDArray> arrays;
    while (arrays.size() < count) arrays.push_back(plan.output(next++));
    return arrays;
  };
  Names reached;
  for (const DifferentialFunction* op : nodes) {
    const std::vector<NDArray> inputs = take(op->args().size());
    const std::vector<NDArray> outputs = take(op->outputVariables().size());
    checkNode(*op, inputs, outputs);
    if (outputs[0].elementCount() != 0) reached.emplace(op->opName());
  }
  return reached;
}

/// In each type and case, with the nodes of the gradients.
Names checkRow(const Row& row) {
  Names reached;
  for (const DataType type : row.types) {
    for (const Samples& samples : row.cases) {
      CAPTURE(row.name, type, samples.front().shape, samples.back().shape);
      Instance instance(row, type, samples, Leaves::KnownSizes);
      instance.resultAndGradients();
      reached.merge(checkGraph(instance.sd, instance.feeds));
    }
  }
  return reached;
}

}  // namespace

TEST_CASE("each registered op has either a forward of its own or a plain reference") {
  // These, and all the elementwise ops, have a forward that is not their prepared kernel.
  Names withForward = {
      // Views and copies.
      "broadcast_to", "expand_dims", "merge_axes", "permute", "require_shape", "reshape", "reshape_like",
      "split_axis", "squeeze", "straight_through",
      // Made from shapes.
      "basis", "computed_sizes", "iota", "joined_shape", "picked_sizes", "resized", "shape_of", "term_count",
      // Sums, products and the quantized pool.
      "biasadd", "matmul", "quantized_max_pool", "reduce_mean", "reduce_sum", "sampled_dense_matmul",
      "sparse_tensor_dense_matmul", "sum_to",
      // Regions.
      "call", "cond", "custom_gradient", "implicit_root", "implicit_solve", "ode", "ode_gradient", "scan",
      "trial", "while_loop"};
  for (const Row& row : elementwiseRows()) withForward.insert(row.name);

  INFO("a PreparedOp needs a reference in tests/plain/, and any other op a place in the list above");
  for (const std::string& name : builtInOps().opNames()) {
    CAPTURE(name);
    CHECK(allReferences().contains(name) != withForward.contains(name));
  }
}

TEST_CASE("each op of the table agrees with its plain reference, and so do the ops of its gradient") {
  Names reached;
  for (const Row& row : allRows()) reached.merge(checkRow(row));
  for (const auto& entry : allReferences()) {
    INFO("no row reaches the reference of " << entry.first);
    CHECK(reached.contains(entry.first));
  }
}

TEST_CASE("kernels agree with their plain references on large arrays, ties and special values") {
  const ThreadCount threads(3);
  for (const Row& row : hardRows()) {
    const Names reached = checkRow(row);
    CAPTURE(row.name);
    CHECK((row.name.ends_with("()") ? !reached.empty() : reached.contains(row.name)));
  }
}

TEST_CASE("random ops agree with their plain references under any seed, stream and key") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  SameDiff sd({.seed = 0xFEDCBA9876543210U});
  const SDVariable x = sd.placeHolder("x", type, {4500});
  const SDVariable key = sd.placeHolder("key", DataType::Int64, {});
  const SDVariable training = sd.placeHolder("training", DataType::Bool, {});
  const std::int64_t stream = 0x123456789A;
  registered("random_uniform", {{"stream", stream}, {"low", 0.0}, {"high", 1.0}})({x, key});
  registered("random_normal", {{"stream", stream}, {"mean", 0.0}, {"stddev", 0.1}})({x, key});
  for (const double rate : {0.0, 0.9, 1.0})
    registered("dropout", {{"stream", stream}, {"rate", rate}})({x, key, training});
  dropout(x, 0.5);

  for (const bool trains : {true, false}) {
    const Arrays feeds = {{"x", NDArray::normal({4500}, 1, 1, type)},
                          {"key", NDArray::scalar(std::int64_t{-0x0123456789ABCDEF})},
                          {"training", NDArray::scalar(trains)}};
    CHECK(checkGraph(sd, feeds, trains) == Names{"dropout", "random_normal", "random_uniform"});
  }
}

TEST_CASE("the plain generators give their known answers") {
  // The three "philox4x32 10" lines of tests/kat_vectors in Random123.
  CHECK(philox({0, 0, 0, 0}, 0, 0) == Words{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8});
  CHECK(philox({~0U, ~0U, ~0U, ~0U}, ~0U, ~0U) == Words{0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD});
  CHECK(philox({0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344}, 0xA4093822, 0x299F31D0) ==
        Words{0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1});
  // The widely quoted start of SplitMix64 from the seed 1234567.
  CHECK(splitMix(1234567, 1) == 6457827717110365317U);
  CHECK(splitMix(1234567, 2) == 3203168211198807973U);
}

TEST_CASE("the comparison with a plain reference allows rounding and nothing more") {
  const auto differs = [](Real actual, const Element& expected, DataType type = DataType::Float32) {
    Tensors sides(2, Tensor(List{1}));
    sides[0][0] = {actual};
    sides[1][0] = expected;
    return !differenceOf(sides[0], sides[1], type).empty();
  };
  CHECK(!differs(1 + 1e-7, {1, 1}));
  CHECK(differs(1 + 1e-5, {1, 1}));
  CHECK(differs(1 + 1e-14, {1, 1}, DataType::Float64));
  CHECK(differs(1 + 1e-7, {1, 0}));
  CHECK(differs(2, {1, 1e30}, DataType::Int64));
  CHECK(differs(notANumber, {1, 1}));
  CHECK(differs(1, {notANumber, notANumber}));
  CHECK(differs(1, {infinity, infinity}));
  CHECK(!differenceOf(Tensor(List{0, 2}), Tensor(List{2, 0}), DataType::Float32).empty());
}

}  // namespace dodiff::test::plain
