// Each op's Jacobian in every way that there is to take it, against a vjp for each row.

#include <algorithm>

#include "op_table/table.hpp"

namespace {

/// A case as a real function of real variables.
struct RealCase : Instance {
  RealCase(const Row& row, DataType type, const Samples& samples, Leaves leaves, bool fixesIndices)
      : Instance(row, type, samples, leaves) {
    std::vector<std::pair<SDVariable, SDVariable>> pairs;
    for (const SDVariable& input : inputs) {
      const NDArray array = feeds.at(input.name());
      if (input.dataType() == DataType::Float64) {
        xs.push_back(input);
      } else if (input.dataType() == DataType::Complex128) {
        const SDVariable whole = sd.constant(array);
        xs.push_back(sd.var(input.name() + "/real", real(whole).eval()));
        xs.push_back(sd.var(input.name() + "/imag", imag(whole).eval()));
        pairs.emplace_back(input, makeComplex(xs[xs.size() - 2], xs.back()));
      } else if (fixesIndices) {
        pairs.emplace_back(input, sd.constant(array));
      }
    }
    y = substitute({result}, pairs)[0];
    if (y.dataType() > DataType::Float64) y = stackAlong({real(y), imag(y)});
  }

  /// All in one run, in which random ops draw once.
  std::vector<NDArray> valuesOf(const SDVariables& outputs) {
    Plan plan = sd.compile({.feeds = feeds, .outputs = outputs, .training = true});
    plan.run();
    std::vector<NDArray> arrays;
    for (int i = 0; i < std::ssize(outputs); ++i) arrays.push_back(plan.output(i).dup());
    return arrays;
  }

  void moveToAnotherPoint(const Samples& samples) {
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (inputs[i].dataType() == DataType::Float64)
        feeds[inputs[i].name()] = samples[i].draw(DataType::Float64, 1000 + i);
    }
  }

  SDVariables xs;
  SDVariable y;
};

void forEachRealCase(Leaves leaves, const std::function<void(RealCase&, const Samples&)>& visit) {
  for (const Row& row : allRows()) {
    const bool hasDoubles = std::ranges::count(row.types, DataType::Float64) != 0;
    for (const Samples& samples : row.cases) {
      if (std::ranges::any_of(samples, [](const Sample& each) { return each.shape.elementCount() > 200; }))
        continue;
      CAPTURE(row.name, samples.front().shape, samples.back().shape);
      RealCase each(row, hasDoubles ? DataType::Float64 : row.types.back(), samples, leaves,
                    leaves == Leaves::KnownSizes);
      if (isDifferentiable(each.y) && !each.xs.empty()) visit(each, samples);
    }
  }
}

/// Jacobians in each of the xs, side by side in one matrix.
NDArray joinedColumns(std::span<const NDArray> blocks, const Shape& shape) {
  NDArray matrix = NDArray::zeros(shape, DataType::Float64);
  auto next = matrix.values<double>().begin();
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    for (const NDArray& block : blocks) {
      const std::int64_t width = block.elementCount() / shape[0];
      next = std::ranges::copy(block.values<double>().subspan(row * width, width), next).out;
    }
  }
  return matrix;
}

/// Checks that the matrix has the Jacobian of y in it, and so that its pattern covers that.
void checkSparse(RealCase& each, const Samples& samples, const SparseDerivative& sparse,
                 const SDVariable& y) {
  SDVariables outputs = {sparse.values};
  for (const SDVariable& x : each.xs) outputs.push_back(jacobianByLoop(y, x));
  for (int point = 0; point < 2; ++point) {
    const std::vector<NDArray> values = each.valuesOf(outputs);
    CHECK(roughly(densified(sparse, values[0]), joinedColumns(std::span(values).subspan(1), sparse.shape)));
    each.moveToAnotherPoint(samples);
  }
}

}  // namespace

TEST_CASE("each op has a sparsity pattern that covers its Jacobian, and gets that Jacobian's values") {
  forEachRealCase(GENERATE(Leaves::KnownSizes, Leaves::UnknownSizes),
                  [](RealCase& each, const Samples& samples) {
                    checkSparse(each, samples, sparseJacobian(each.y, each.xs, each.feeds), each.y);
                  });
}

TEST_CASE("each op has a sparse Hessian that is its dense one") {
  forEachRealCase(Leaves::KnownSizes, [](RealCase& each, const Samples& samples) {
    const SDVariable loss = sum(square(each.y));
    SDVariables slopes = gradients(loss, each.xs);
    for (SDVariable& slope : slopes) slope = reshape(slope, {slope.shape().elementCount()});
    checkSparse(each, samples, sparseHessian(loss, each.xs), concat(slopes));
  });
}

TEST_CASE("each op's jacobian and jvp agree with a vjp for each row") {
  forEachRealCase(GENERATE(Leaves::KnownSizes, Leaves::UnknownSizes), [](RealCase& each, const Samples&) {
    SDVariables outputs = jacobian(each.y, each.xs);
    SDVariable product = zerosLike(each.y);
    for (const SDVariable& x : each.xs) {
      const SDVariable matrix = outputs.emplace_back(jacobianByLoop(each.y, x));
      std::vector<int> last(x.shape().rank());
      std::ranges::generate(last, [axis = 0]() mutable { return --axis; });
      product += cast(sum(matrix * x, last), each.y.dataType());
    }
    outputs.insert(outputs.end(), {jvp(each.y, each.xs, each.xs), product});
    const std::vector<NDArray> values = each.valuesOf(outputs);
    for (std::size_t i = 0; i < each.xs.size(); ++i) CHECK(roughly(values[i], values[each.xs.size() + i]));
    CHECK(roughly(values[values.size() - 2], values.back()));
  });
}
