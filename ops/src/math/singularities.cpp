#include "math/singularities.hpp"

#include <algorithm>

#include "dodiff/ops/math.hpp"

#include "autodiff/region.hpp"
#include "linalg/array/type_set.hpp"

namespace dodiff::detail {
namespace {

/// How many ops back the graph is searched.
constexpr int reach = 8;

enum class KnownSign { Any, NotNegative, Positive };

bool isAmong(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

/// An exponential counts as positive: where it underflows to 0, so does its own slope.
KnownSign signOf(const Variable& x, int depth) {
  if (types::complex.has(x.type.dataType)) return KnownSign::Any;
  if (x.kind == VariableType::Constant && x.type.shape.rank() == 0)
    return x.value.toDouble() > 0 ? KnownSign::Positive : KnownSign::Any;
  if (x.creator == nullptr || !x.creator->traits.builtIn || depth == 0) return KnownSign::Any;
  const std::string_view op = x.creator->op->opName();
  const auto of = [&](std::size_t argument) { return signOf(*x.creator->inputs[argument], depth - 1); };
  if (isAmong(op, {"exp", "softmax", "sigmoid", "softplus", "cosh"})) return KnownSign::Positive;
  if (isAmong(op, {"square", "abs", "relu", "hypot", "reduce_norm1", "reduce_norm2"}))
    return KnownSign::NotNegative;
  if (op == "sqrt") return std::max(of(0), KnownSign::NotNegative);
  if (isAmong(op, {"reduce_sum", "reduce_mean", "reshape", "expand_dims", "squeeze", "identity"}))
    return of(0);
  if (op == "multiply" || op == "divide") return std::min(of(0), of(1));
  if (op == "maximum") return std::max(of(0), of(1));
  if (op != "add") return KnownSign::Any;
  const auto [lower, higher] = std::minmax({of(0), of(1)});
  return lower == KnownSign::Any ? lower : higher;
}

bool mayMove(const Variable& x, int depth) {
  if (x.creator == nullptr) return x.kind != VariableType::Constant || !x.number;
  for (std::size_t i = 0; i < x.creator->inputs.size(); ++i) {
    if (mayHaveSlope(*x.creator, i) && (depth == 0 || mayMove(*x.creator->inputs[i], depth - 1))) return true;
  }
  return false;
}

bool mayPassZero(const SDVariable& handle) {
  const Variable& x = Access::variable(handle);
  return x.graph->scope().origin == nullptr && mayMove(x, reach) && signOf(x, reach) != KnownSign::Positive;
}

}  // namespace

Singularity atInfiniteResults() {
  return {.order = 1,
          .gap = [](const DifferentialFunction& op) { return logicalNot(isInf(op.outputVariable())); }};
}

Singularity rootAtZeroOf(const SDVariable& x, int order) { return {.order = mayPassZero(x) ? order : 0}; }

Singularity poleAtZeroOf(const SDVariable& x) { return mayPassZero(x) ? atInfiniteResults() : Singularity(); }

}  // namespace dodiff::detail
