#include "checkpoints/same_model.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/fingerprint.hpp"
#include "autodiff/wide_values.hpp"
#include "io/listing.hpp"
#include "linalg/array/real_parts.hpp"
#include "linalg/errors/error_context.hpp"
#include "linalg/errors/fail.hpp"
#include "seeds.hpp"
#include "solvers/chosen_variables.hpp"

namespace dodiff::detail {
namespace {

using Values = std::unordered_map<const Variable*, NDArray>;

/// A user's op of one graph, standing in another. Its rule is bound to its own graph, so it has none here.
class Borrowed final : public DifferentialFunction {
 public:
  Borrowed(const SDVariables& arguments, const DifferentialFunction& op)
      : DifferentialFunction(arguments), op_(op) {}

  std::string_view opName() const override { return op_.opName(); }
  Attributes attributes() const override { return op_.attributes(); }
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    return op_.calculateOutputTypes(inputs);
  }
  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    op_.forward(inputs, outputs);
  }

 private:
  const DifferentialFunction& op_;
};

SDVariable wideSum(const SDVariables& losses) {
  SDVariable total;
  for (const SDVariable& loss : losses) {
    const SDVariable own = cast(sum(loss), DataType::Float64);
    total = total.empty() ? own : total + own;
  }
  return total;
}

Values valuesOf(const Graph& graph, const Arrays& arrays) {
  Values values;
  for (const auto& [name, array] : arrays) {
    if (const Variable* variable = graph.find(name)) values.emplace(variable, array);
  }
  return values;
}

/// Two models may agree where training has led one of them, so they are compared at another point too.
Arrays otherWeights(const SDVariables& losses) {
  Arrays weights;
  for (const Variable* leaf : differentiableLeaves({membersOf(graphOf(losses.front()), losses)})) {
    if (leaf->kind != VariableType::Variable) continue;
    const NDArray& moved = weights[leaf->name] = leaf->value.dup();
    withParts(moved, [&](auto parts) {
      std::uint64_t place = derivedSeed(0, leaf->name);
      for (auto& x : parts) {
        const auto noise = static_cast<float>(mixBits(++place) % 1024) / 1024;
        x = x == 0 ? noise / 8 : x * (1 + noise);
      }
    });
  }
  return weights;
}

/// What one graph gives at one point: the loss, and then the gradients of the `vars`. Nothing if that fails.
std::vector<NDArray> outcomeOf(const SDVariables& losses, const Arrays& vars, const Arrays& point,
                               bool training) {
  Graph& graph = graphOf(losses.front());
  const Transaction uncommitted(graph);
  try {
    SDVariables results = {wideSum(losses)};
    SDVariables xs;
    for (const auto& [name, array] : vars) xs.push_back(Access::handle(graph.named(name)));
    if (!xs.empty()) std::ranges::copy(gradients(results.front(), xs), std::back_inserter(results));
    return evaluateWide(membersOf(graph, results), valuesOf(graph, point), training);
  } catch (const Error& error) {
    rethrowIfOutOfRoom(error);
    return {};
  }
}

/// To the rounding of two ways to compute it, at the scale of the largest element in any of the arrays.
bool agree(std::span<const NDArray> ours, std::span<const NDArray> theirs) {
  const auto numbersIn = [](std::span<const NDArray> arrays) {
    std::vector<double> numbers;
    for (const NDArray& array : arrays)
      readingParts(array, [&](auto parts) { numbers.insert(numbers.end(), parts.begin(), parts.end()); });
    return numbers;
  };
  const std::vector<double> numbers = numbersIn(ours);
  double scale = 0;
  for (const double x : numbers) scale = std::isfinite(x) ? std::max(scale, std::abs(x)) : scale;
  return std::ranges::equal(numbers, numbersIn(theirs), [&](double a, double b) {
    return std::abs(a - b) <= 1e-7 * scale + 1e-13 || (!std::isfinite(a) && !std::isfinite(b));
  });
}

/// With its floating arrays so much larger, to reach the bounds that a model may have.
Arrays magnified(Arrays batch) {
  for (auto& [name, array] : batch) {
    if (!types::differentiable.has(array.dataType())) continue;
    withParts(array = array.dup(), [](auto parts) {
      for (auto& x : parts) x *= 64;
    });
  }
  return batch;
}

bool computeAlike(const SDVariables& theirs, const SDVariables& ours, const std::vector<Arrays>& batches) {
  const Arrays moved = otherWeights(ours);
  Arrays elsewhere = moved;
  elsewhere.insert(batches.front().begin(), batches.front().end());
  const Arrays vars = takesOwnOp(theirs) ? Arrays() : moved;
  bool hasCompared = false;
  const auto agreeAt = [&](const Arrays& point, const Arrays& xs, bool training) {
    const std::vector<NDArray> a = outcomeOf(ours, xs, point, training);
    const std::vector<NDArray> b = outcomeOf(theirs, xs, point, training);
    if (a.empty() || b.empty()) return a.empty() == b.empty();
    hasCompared = true;
    return agree(std::span(a).first(1), std::span(b).first(1)) &&
           agree(std::span(a).subspan(1), std::span(b).subspan(1));
  };
  return std::ranges::all_of(batches, [&](const Arrays& batch) { return agreeAt(batch, {}, false); }) &&
         agreeAt(batches.front(), {}, true) && agreeAt(elsewhere, vars, true) && hasCompared &&
         agreeAt(magnified(batches.front()), {}, false);
}

/// By how many each op is more frequent in the first.
std::map<std::string_view, int> surplusOf(const SDVariables& theirs, const SDVariables& ours) {
  std::map<std::string_view, int> surplus;
  for (const Node* node : nodesBehind(theirs)) ++surplus[node->op->opName()];
  for (const Node* node : nodesBehind(ours)) --surplus[node->op->opName()];
  std::erase_if(surplus, [](const auto& each) { return each.second == 0; });
  return surplus;
}

/// The floating constants and attributes, sorted, with the op that takes each.
std::vector<std::pair<std::string_view, double>> numbersOf(const SDVariables& losses) {
  std::vector<std::pair<std::string_view, double>> numbers;
  for (const Node* node : nodesBehind(losses)) {
    const auto add = [&](double number) {
      if (std::isfinite(number)) numbers.emplace_back(node->op->opName(), number);
    };
    for (const auto& [name, attribute] : node->op->attributes()) {
      if (const double* number = std::get_if<double>(&attribute)) add(*number);
    }
    for (const Variable* input : node->inputs) {
      if (input->kind != VariableType::Constant || !types::floating.has(input->type.dataType)) continue;
      double total = 0;
      for (const double x : input->value.castTo(DataType::Float64).toVector<double>()) total += std::abs(x);
      add(total);
    }
  }
  std::ranges::sort(numbers);
  return numbers;
}

/// The same ops with other numbers are another model, even if no batch at hand shows it.
bool differInNumbersAlone(const SDVariables& theirs, const SDVariables& ours) {
  const auto isClose = [](const auto& a, const auto& b) {
    return std::abs(a.second - b.second) <= 1e-5 * std::abs(a.second);
  };
  return surplusOf(theirs, ours).empty() && !std::ranges::equal(numbersOf(theirs), numbersOf(ours), isClose);
}

std::string differenceOf(const SDVariables& theirs, const SDVariables& ours) {
  std::vector<std::string_view> more;
  std::vector<std::string_view> fewer;
  for (const auto& [name, count] : surplusOf(theirs, ours)) (count > 0 ? more : fewer).push_back(name);
  if (more.empty() && fewer.empty())
    return "it has the same ops, but other constants, settings or connections";
  return fmt::format("ops that it has more of: {}; ops that this model has more of: {}", listing(more),
                     listing(fewer));
}

VariableSet readVariables(const Graph& graph) {
  VariableSet read;
  for (const auto& node : graph.nodes()) {
    if (node->origin == nullptr) read.insert(node->inputs.begin(), node->inputs.end());
  }
  return read;
}

}  // namespace

SameDiff rebuildBeside(const SavedModel& saved, const SameDiff& ours) {
  std::map<std::string, std::vector<const DifferentialFunction*>, std::less<>> own;
  for (const auto& node : Access::graph(ours).nodes()) {
    if (isOwnOp(*node->op)) own[std::string(node->op->opName())].push_back(node->op.get());
  }
  OpRegistry registry;
  for (const auto& [name, ops] : own) {
    // Ops that show the same attributes may still differ, so those are taken in their order.
    registry.add(name, [all = ops, next = std::make_shared<std::size_t>()](const SDVariables& arguments,
                                                                           const Attributes& attributes) {
      for (std::size_t tries = 0; tries < all.size(); ++tries) {
        const DifferentialFunction& op = *all[(*next)++ % all.size()];
        if (op.attributes() == attributes && op.args().size() == arguments.size())
          return std::make_unique<Borrowed>(arguments, op);
      }
      fail("its op {} has other attributes or arguments", all.front()->opName());
    });
  }
  return rebuild(saved, registry);
}

std::vector<SDVariables> possibleLosses(const SameDiff& saved, const SDVariables& ours,
                                        std::size_t usersVariables) {
  const Graph& graph = Access::graph(saved);
  std::vector<SDVariables> candidates;
  if (!graph.losses().empty()) candidates.push_back(graph.losses());
  const auto mayBeLoss = [](const Variable* v) {
    return v != nullptr && v->creator != nullptr && v->creator->origin == nullptr &&
           types::floating.has(v->type.dataType);
  };
  const VariableSet read = readVariables(graph);
  for (const auto& variable : std::views::reverse(graph.variables())) {
    if (mayBeLoss(variable.get()) && !read.contains(variable.get()))
      candidates.push_back({Access::handle(*variable)});
  }
  // Something may have been made of the loss, such as a metric. Then so it has in the same program.
  const Graph& own = graphOf(ours.front());
  const Variable* loss = &own.member(ours.front());
  const Variable* namesake = graph.find(loss->name);
  const auto reads = [&](const auto& node) {
    return node->outputs[0]->id < usersVariables && node->origin == nullptr &&
           std::ranges::count(node->inputs, loss) != 0;
  };
  if (ours.size() == 1 && mayBeLoss(namesake) && std::ranges::any_of(own.nodes(), reads))
    candidates.push_back({Access::handle(*namesake)});
  return candidates;
}

void requireSameLoss(const std::vector<SDVariables>& candidates, const SDVariables& ours,
                     const BatchReader& read) {
  if (candidates.empty()) fail("it is of another model, which has no loss");
  const auto fingerprintsOf = [](const SDVariables& losses) {
    std::vector<std::uint64_t> all;
    for (const SDVariable& loss : losses) all.push_back(Fingerprints().of(&Access::variable(loss)));
    return all;
  };
  if (std::ranges::count(candidates, fingerprintsOf(ours), fingerprintsOf) != 0) return;
  constexpr std::int64_t mostBatches = 8;
  const std::vector<Arrays> batches = read(mostBatches);
  const auto isSame = [&](const SDVariables& theirs) {
    return !differInNumbersAlone(theirs, ours) && computeAlike(theirs, ours, batches);
  };
  if (std::ranges::any_of(candidates, isSame)) return;
  const auto likeliest =
      std::ranges::min(candidates, {}, [&](const SDVariables& each) { return surplusOf(each, ours).size(); });
  fail("it is of another model, or another loss: {}", differenceOf(likeliest, ours));
}

bool takesOwnOp(const SDVariables& losses) {
  return std::ranges::any_of(nodesBehind(losses), [](const Node* node) { return isOwnOp(*node->op); });
}

double wideValueOf(const SDVariables& losses, const Arrays& batch) {
  const Graph& graph = graphOf(losses.front());
  double total = 0;
  for (const NDArray& loss : evaluateWide(membersOf(graph, losses), valuesOf(graph, batch), false)) {
    for (const double x : loss.values<double>()) total += x;
  }
  return total;
}

}  // namespace dodiff::detail
