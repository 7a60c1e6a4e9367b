#include "figures.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/math.hpp"

#include "autodiff/build.hpp"
#include "autodiff/region.hpp"
#include "linalg/type_set.hpp"

namespace dodiff::detail {
namespace {

/// An expression that shares its parts could have exponentially many.
constexpr int mostVisits = 1000;

std::string_view opOf(In x) {
  const Node* node = Access::variable(x).creator;
  return node != nullptr && node->traits.builtIn ? node->op->opName() : "";
}

SDVariable argOf(In x, int index) { return x.creator()->arg(index); }

bool isNumberUpTo(In x, double most) {
  const Variable& variable = Access::variable(x);
  return variable.kind == VariableType::Constant && x.shape().rank() == 0 &&
         variable.value.toDouble() <= most;
}

/// A denominator without what keeps it from 0: where(d == 0, c, d), maximum(d, 1) or d + epsilon.
SDVariable unguarded(In x) {
  constexpr double largestEpsilon = 1e-3;
  const std::string_view op = opOf(x);
  const int first = op == "where" ? 1 : 0;
  if (op != "where" && op != "maximum" && op != "add") return x;
  const double most = op == "where" ? std::numeric_limits<double>::infinity()
                      : op == "add" ? largestEpsilon
                                    : 1;
  if (isNumberUpTo(argOf(x, first), most)) return argOf(x, first + 1);
  return isNumberUpTo(argOf(x, first + 1), most) ? argOf(x, first) : x;
}

SDVariable wide(In x) { return cast(x, DataType::Float64); }

class Splitter {
 public:
  enum class Over { Sum, Mean };

  struct Part {
    SDVariable above;
    SDVariable below = {};
    Over over = Over::Mean;
  };
  using Parts = std::vector<Part>;

  explicit Splitter(const Arrays& feeds) : feeds_(feeds) {}

  /// Terms that add up to the scalar x; or none, if it has no ratio.
  Parts split(In x) {  // NOLINT(misc-no-recursion): mostVisits bounds it
    const std::string_view op = opOf(x);
    if (++visits_ > mostVisits || x.shape().rank() != 0 || !types::floating.has(x.dataType())) return {};
    if (op == "identity" || op == "cast" || op == "stop_gradient") return split(argOf(x, 0));
    if (op == "negative") return scaled(split(argOf(x, 0)), scalarLike(x, -1));
    if (op == "add" || op == "subtract") return sumOf(argOf(x, 0), argOf(x, 1), op == "subtract");
    if (op == "multiply") {
      const int fixed = readsBatch(argOf(x, 0)) ? 1 : 0;
      return readsBatch(argOf(x, fixed)) ? Parts() : scaled(split(argOf(x, 1 - fixed)), argOf(x, fixed));
    }
    if (op != "divide" && op != "chain_over") return {};
    if (!readsBatch(argOf(x, 1))) return scaled(split(argOf(x, 0)), 1 / wide(argOf(x, 1)));
    const SDVariable below = unguarded(argOf(x, 1));
    const std::optional<Over> over = totalIn(argOf(x, 0));
    return over && over == totalIn(below) ? Parts{{argOf(x, 0), below, *over}} : Parts();
  }

 private:
  Parts sumOf(In a, In b, bool subtracts) {  // NOLINT(misc-no-recursion)
    Parts first = split(a);
    Parts second = split(b);
    if (first.empty() && second.empty()) return {};
    if (first.empty()) first = {{a}};
    if (second.empty()) second = {{b}};
    if (subtracts) second = scaled(second, scalarLike(b, -1));
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  static Parts scaled(Parts parts, In factor) {
    for (Part& part : parts) part.above = wide(part.above) * wide(factor);
    return parts;
  }

  /// Whether x is a sum or a mean over the batch, or a combination of those of one kind.
  std::optional<Over> totalIn(In x) {  // NOLINT(misc-no-recursion)
    const std::string_view op = opOf(x);
    if (++visits_ > mostVisits || !readsBatch(x)) return {};
    if (op == "reduce_sum") return Over::Sum;
    if (op == "reduce_mean") return Over::Mean;
    if (op == "identity" || op == "cast" || op == "negative" || op == "stop_gradient")
      return totalIn(argOf(x, 0));
    if (op == "multiply" && !readsBatch(argOf(x, 0))) return totalIn(argOf(x, 1));
    if ((op == "multiply" || op == "divide") && !readsBatch(argOf(x, 1))) return totalIn(argOf(x, 0));
    if (op != "add" && op != "subtract") return {};
    const std::optional<Over> over = totalIn(argOf(x, 0));
    return over == totalIn(argOf(x, 1)) ? over : std::nullopt;
  }

  /// If only for its shape.
  bool readsBatch(In x) const {
    const auto isOfBatch = [&](const Variable* v) {
      return v->kind == VariableType::PlaceHolder && !feeds_.contains(v->name);
    };
    const Variable* variable = &Access::variable(x);
    return isOfBatch(variable) ||
           std::ranges::any_of(
               nodesOf({{variable}}, [](const Node&, std::size_t) { return true; }),
               [&](const Node* node) { return std::ranges::any_of(node->inputs, isOfBatch); });
  }

  const Arrays& feeds_;
  int visits_ = 0;
};

}  // namespace

Figures::Figures(const SDVariables& figures, const Arrays& feeds)
    : count_(figures.size()), outputs_(figures) {
  const auto outputOf = [&](In x) {
    if (x.empty()) return -1;
    outputs_.push_back(x);
    return static_cast<int>(outputs_.size()) - 1;
  };
  for (std::size_t figure = 0; figure < count_; ++figure) {
    for (const auto& [above, below, over] : Splitter(feeds).split(figures[figure]))
      terms_.push_back({figure, outputOf(above), outputOf(below), over == Splitter::Over::Mean});
  }
}

Totals Figures::noTotals() const {
  return {std::vector<double>(count_), std::vector<double>(2 * terms_.size())};
}

void Figures::add(Totals& totals, const Plan& plan, std::int64_t examples) const {
  const auto size = static_cast<double>(examples);
  for (int i = 0; i < std::ssize(totals.sums); ++i) totals.sums[i] += size * meanOf(plan.output(i));
  for (std::size_t i = 0; 2 * i < totals.terms.size(); ++i) {
    const auto& [figure, above, below, areMeans] = terms_[i];
    totals.terms[2 * i] += (areMeans ? size : 1) * meanOf(plan.output(above));
    totals.terms[2 * i + 1] += (areMeans ? size : 1) * (below < 0 ? 1 : meanOf(plan.output(below)));
  }
  totals.examples += examples;
}

double Figures::valueOf(const Totals& totals, std::size_t figure) const {
  const double plain = totals.sums[figure] / static_cast<double>(totals.examples);
  std::optional<double> value;
  for (std::size_t i = 0; 2 * i < totals.terms.size(); ++i) {
    if (terms_[i].figure != figure) continue;
    if (totals.terms[2 * i + 1] == 0) return plain;  // the figure itself says what nothing over nothing is
    value = value.value_or(0) + totals.terms[2 * i] / totals.terms[2 * i + 1];
  }
  return value.value_or(plain);
}

double meanOf(const NDArray& array) {
  return dispatch < types::real |
         types::boolean > (array.dataType(), [&]<class T>() {
           const std::span<const T> values = array.values<T>();
           return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
         });
}

}  // namespace dodiff::detail
