// Breaks each built-in gradient rule in turn, and has the checker find it.

#include <algorithm>
#include <set>

#include "op_table/table.hpp"

namespace {

using Mutation = std::function<SDVariables(const DifferentialFunction& op, const SDVariables& gradients)>;

/// An op in all but its rule.
class Mutant : public DifferentialFunction {
 public:
  Mutant(const DifferentialFunction& op, Mutation mutation)
      : DifferentialFunction(op.args()), op_(op), mutation_(std::move(mutation)) {}

  std::string_view opName() const override { return op_.opName(); }
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    return op_.calculateOutputTypes(inputs);
  }
  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    op_.forward(inputs, outputs);
  }
  SDVariables doDiff(const SDVariables& gradients) const override { return mutation_(op_, gradients); }

 private:
  const DifferentialFunction& op_;
  Mutation mutation_;
};

Mutation scaledBy(double factor) {
  return [=](const DifferentialFunction& op, const SDVariables& gradients) {
    SDVariables results = op.doDiff(gradients);
    for (SDVariable& result : results) {
      if (!result.empty() && isDifferentiable(result)) result *= factor;
    }
    return results;
  };
}

SDVariables ignoringUpstream(const DifferentialFunction& op, const SDVariables& gradients) {
  SDVariables ones;
  for (const SDVariable& gradient : gradients) ones.push_back(onesLike(gradient));
  return op.doDiff(ones);
}

/// The instance's result, built again with the last node of that name mutated.
SDVariable mutated(Instance& instance, const SDVariables& variables, const std::string& opName,
                   const Mutation& mutation) {
  const auto target = std::find_if(variables.rbegin(), variables.rend(), [&](const SDVariable& each) {
    return each.creator() != nullptr && each.creator()->opName() == opName;
  });
  if (target == variables.rend()) return instance.result;
  const SDVariables mutants = instance.sd.addOp<Mutant>(*target->creator(), mutation).outputVariables();
  std::vector<std::pair<SDVariable, SDVariable>> pairs;
  for (const SDVariable& output : target->creator()->outputVariables())
    pairs.emplace_back(output, mutants[pairs.size()]);
  return substitute({instance.result}, pairs).front();
}

std::vector<NDArray> gradientsOf(Instance& instance, const SDVariable& result) {
  instance.result = result;
  return evaluateReference(instance.resultAndGradients(), instance.feeds, {.training = true});
}

/// Returns how many of the three mutations changed a gradient.
int checkMutants(const Row& row, const Samples& samples) {
  const DataType type =
      std::ranges::count(row.types, DataType::Float64) != 0 ? DataType::Float64 : row.types.back();
  Instance instance(row, type, samples, Leaves::KnownSizes);
  if (!isDifferentiable(instance.result)) return 0;
  const SDVariables variables = instance.sd.variables();
  SDVariables results;
  for (const Mutation& mutation : {scaledBy(1), scaledBy(1.00001), scaledBy(-1), Mutation(ignoringUpstream)})
    results.push_back(mutated(instance, variables, row.name, mutation));

  const auto check = [&](const SDVariable& result) {
    return checkGradients(result, instance.feeds, {.training = true});
  };
  if (refuses([&] { gradientsOf(instance, results[0]); }, "it has no gradient")) return 0;
  const std::vector<NDArray> right = gradientsOf(instance, results[0]);
  int changed = 0;
  for (std::size_t i = 1; i < results.size(); ++i) {
    const auto isSame = [](const NDArray& a, const NDArray& b) { return roughly(a, b).passed(); };
    if (std::ranges::equal(gradientsOf(instance, results[i]), right, isSame)) continue;
    const GradCheckReport report = check(results[i]);
    CAPTURE(i, report);
    CHECK_FALSE(report.passed());
    CHECK(report.culprit() == row.name);
    ++changed;
  }
  if (changed != 0) CHECK(check(results[0]));
  return changed;
}

}  // namespace

TEST_CASE("the checker catches and names each built-in rule when it is broken") {
  // Their rules are not the derivatives of their first arguments. test_gradient_check.cpp has them.
  // That of attention's gradient goes past the result that it reads, which a Mutant cannot say.
  const std::set<std::string> bypassing = {"attention_gradient", "custom_gradient", "straight_through"};
  std::set<std::string> broken;
  for (const Row& row : allRows()) {
    if (builtInOps().find(row.name) == nullptr || bypassing.contains(row.name)) continue;
    for (const Samples& samples : row.cases) {
      CAPTURE(row.name, samples.front().shape);
      const bool isSmall =
          std::ranges::all_of(samples, [](const Sample& each) { return each.shape.elementCount() < 60; });
      if (isSmall && checkMutants(row, samples) == 3) broken.insert(row.name);
    }
  }

  // Of the ops with a floating result, these alone have no gradient to break.
  const std::set<std::string> flat = {"basis",         "ceil",           "floor", "quantized_max_pool",
                                      "random_normal", "random_uniform", "round", "sign",
                                      "stop_gradient", "term_count"};
  for (const Row& row : allRows()) {
    const Instance instance(row, row.types.back(), row.cases[0], Leaves::KnownSizes);
    const bool hasFloatingNode = std::ranges::any_of(instance.sd.variables(), [&](const SDVariable& each) {
      return each.creator() != nullptr && each.creator()->opName() == row.name && isDifferentiable(each);
    });
    CAPTURE(row.name);
    if (hasFloatingNode && !bypassing.contains(row.name))
      CHECK(broken.contains(row.name) != flat.contains(row.name));
  }
}
