#include "ops/standardize.hpp"

#include <algorithm>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "autodiff/rule_ops.hpp"
#include "nn/standardize_kernels.hpp"
#include "reduce/reduction.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

CCode standardizeInC(DataType type, const Grouping& grouping, bool centred) {
  constexpr const char* text = R"(
for (ptrdiff_t block = 0; block < blocks; ++block) {
  for (ptrdiff_t group = 0; group < groups; ++group) {
    const ptrdiff_t first = (block * lines * groups + group) * run, at = block * groups + group;
    double m[4];
    @moments(in0 + first, lines, groups * run, run, centred, m);
    const double scale = m[0], deviation = sqrt(m[3]), least = sqrt((double)*in1);
    const double factor = 1 / hypot(deviation, least * scale);
    out1[at] = ($T)(1 / hypot(deviation / scale, least));
    out2[at] = ($T)((m[1] + m[2]) / scale);
    out3[at] = ($T)(m[3] / scale / scale);
    for (ptrdiff_t line = 0; line < lines; ++line) {
      const ptrdiff_t start = first + line * groups * run;
      for (ptrdiff_t i = start; i < start + run; ++i) out0[i] = ($T)((in0[i] * scale - m[1] - m[2]) * factor);
    }
  }
})";
  const auto [blocks, lines, groups, run] = grouping;
  return {type,
          text,
          {{"blocks", blocks}, {"lines", lines}, {"groups", groups}, {"run", run}, {"centred", centred}}};
}

CCode emptyGroupsInC(DataType type, std::int64_t groups, bool centred) {
  constexpr const char* text = R"(
for (ptrdiff_t i = 0; i < groups; ++i) {
  out1[i] = out3[i] = NAN;
  out2[i] = centred ? NAN : 0;
})";
  return {type, text, {{"groups", groups}, {"centred", centred}}};
}

/// Its arguments are x and a constant epsilon, and its outputs are those of Standardized.
class Standardize final : public PreparedOp<Standardize> {
 public:
  static constexpr std::string_view name = "standardize";
  static constexpr int arity = 2;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    const Input epsilon(*this, inputs, 1, "epsilon");
    x.requireType(types::floating);
    epsilon.requireSameTypeAs(x);
    epsilon.requireRank(0);
    const TensorType statistic{x.dataType, Reduction{axes_, true}.shapeOf(x)};
    if (partsOfAxes(axes_, x.shape.rank()).front() < 0)
      fail("the axes of {} {} are too scattered", x, x.shape);
    return {x.type(), statistic, statistic, statistic};
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable y = outputVariable(0);
    const SDVariable inverseSpread = outputVariable(1);
    const auto average = [&](In terms) { return mean(terms, axes_, {.keepDims = true}); };
    const auto share = [&](int output) { return gradients[output] / termCount(arg(), axes_); };
    const auto isUsed = [&](int output) { return !gradientAt(gradients, output).empty(); };

    const SDVariable g = isUsed(0) ? gradients[0] : zerosLike(y);
    SDVariable alongY = average(chain(g, y));
    if (isUsed(1)) alongY += chain(share(1), inverseSpread);
    SDVariable slope = chain((centred_ ? g - average(g) : g) - chain(alongY, y), inverseSpread);
    if (isUsed(2) && centred_) slope += share(2);
    if (isUsed(3)) slope += chain(2 * share(3), arg() - outputVariable(2));
    return {slope, {}};
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    const Axes axes = behindBatch(axes_);
    if (batching.isBatched(1) || partsOfAxes(axes, batching.rank(0) + 1).front() < 0) return {};
    return batching.again({batching[0], batching[1]}, {{"axes", listAttribute(axes)}});
  }

  SDVariables differentiate(const SDVariables& gradients, const ArgSet& /*wanted*/) const override {
    return doDiff(gradients);
  }

  OpTraits plannerTraits() const override { return {.givesImages = true}; }

  /// For each axis, which member of a Grouping it is part of, from 0 to 3; negative if there are too few. An
  /// array of rank 0 counts as having one axis.
  static std::vector<int> partsOfAxes(const Axes& axes, int rank) {
    const Axes reduced = normalizeAxes(axes, rank);
    std::vector<int> parts(std::max(rank, 1));
    for (int axis = rank - 1, part = 3; axis >= 0; --axis) {
      if ((std::ranges::count(reduced, axis) != 0) != (part % 2 != 0)) --part;
      parts[axis] = part;
    }
    return parts;
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const Shape& shape = request.inputs[0].shape;
    const std::vector<int> parts = partsOfAxes(axes_, shape.rank());
    std::array<std::int64_t, 4> sizes = {1, 1, 1, 1};
    for (int axis = 0; axis < shape.rank() && shape.elementCount() != 0; ++axis)
      sizes[parts[axis]] *= shape[axis];
    const Grouping grouping{sizes[0], sizes[1], sizes[2], sizes[3]};
    Kernel kernel = standardizeKernel(request, grouping, centred_);
    if (!kernel.run) return kernel;
    kernel.inC = [this, grouping, type = request.inputs[0].dataType, isEmpty = shape.elementCount() == 0,
                  groups = request.outputs[1].shape.elementCount()] {
      return isEmpty ? emptyGroupsInC(type, groups, centred_) : standardizeInC(type, grouping, centred_);
    };
    return kernel;
  }

  Axes axes_ = attribute<Axes>("axes");
  bool centred_ = attribute<bool>("centred");
};

}  // namespace

Standardized standardize(const SDVariable& x, const Axes& axes, double epsilon, bool centred) {
  const SDVariables outputs =
      addNode<Standardize>({x, scalarLike(x, epsilon)}, {{"axes", listAttribute(axes)}, {"centred", centred}})
          .creator()
          ->outputVariables();
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

void registerStandardize(OpRegistry& registry) { registerOps<Standardize>(registry); }

}  // namespace dodiff::detail
