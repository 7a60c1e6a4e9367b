#include <utility>

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/shape.hpp"
#include "dodiff/ops/sparse.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/dependence.hpp"
#include "autodiff/program/c_code.hpp"
#include "autodiff/required.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/product/sparse_rows.hpp"
#include "linalg/reduce/sum_run.hpp"
#include "registry.hpp"
#include "sparse/sampled_product.hpp"
#include "sparse/sparse_kernels.hpp"

namespace dodiff {

using namespace detail;

namespace {

Shape constantMatrixShape(const Argument& shape) {
  return located({"sparseTensorDenseMatMul", shape.location()},
                 [&] { return Shape(constantIntegers(shape, "shape")); });
}

/// An element depends on the entries in its row of the matrix, and on what they multiply.
void traceProduct(const SparseTensorDenseMatMul& op, Dependence& step) {
  const auto [adjointA, adjointB] = op.getAttrs();
  const Coordinates matrix{step.known(0), op.arg(0).dataType(), step.inputShapes[0][0], op.getShape()[0],
                           op.getShape()[1]};
  if (matrix.indices == nullptr) return step.allOnAll();
  matrix.check();
  const std::int64_t width = step.outputShapes[0][1];
  const std::int64_t pitch = step.inputShapes[2][1];
  Links links;
  for (std::int64_t entry = 0; entry < matrix.count; ++entry) {
    const std::int64_t row = matrix.at(entry, adjointA ? 1 : 0);
    const std::int64_t k = matrix.at(entry, adjointA ? 0 : 1);
    for (std::int64_t j = 0; j < width; ++j) {
      links.add(row * width + j, step.of(1, entry));
      links.add(row * width + j, step.of(2, adjointB ? j * pitch + k : k * pitch + j));
    }
  }
  step.results[0] = links.joined(step.sets, std::ssize(step.results[0]));
}

CCode sparseProductInC(const SparseTensorDenseMatMul& op, std::int64_t count, const TensorType& b) {
  constexpr const char* text = R"(
for (ptrdiff_t i = 0; i < height * width; ++i) $totals[i] = 0;
for (ptrdiff_t entry = 0; entry < count; ++entry) {
  const int64_t row = in0[2 * entry + adjoint], k = in0[2 * entry + 1 - adjoint];
  if (row < 0 || row >= height || k < 0 || k >= depth) return $BAD_INDEX;
  for (ptrdiff_t j = 0; j < width; ++j) $totals[row * width + j] += in1[entry] * in2[$place];
}
$storeTotals)";
  const auto [adjointA, adjointB] = op.getAttrs();
  const std::int64_t height = op.getShape()[adjointA ? 1 : 0];
  const std::int64_t width = b.shape[adjointB ? 0 : 1];
  return CCode{.type = b.dataType,
               .text = text,
               .sizes = {{"count", count},
                         {"adjoint", adjointA},
                         {"height", height},
                         {"depth", b.shape[adjointB ? 1 : 0]},
                         {"width", width}},
               .words = {{"place", adjointB ? "j * depth + k" : "k * width + j"}}}
      .withTotals(height * width, count > termsPerAccumulator);
}

}  // namespace

SparseTensorDenseMatMul::SparseTensorDenseMatMul(const SDVariable& aIndices, const SDVariable& aValues,
                                                 Shape aShape, const SDVariable& b,
                                                 const SparseMatMulAttrs& attrs)
    : DifferentialFunction({aIndices, aValues, b}), shape_(std::move(aShape)), attrs_(attrs) {}

template <class>
SparseTensorDenseMatMul::SparseTensorDenseMatMul(const SDVariable& aIndices, const SDVariable& aValues,
                                                 const SDVariable& aShape, const SDVariable& b,
                                                 const SparseMatMulAttrs& attrs)
    : SparseTensorDenseMatMul(aIndices, aValues, constantMatrixShape({aShape, {}}), b, attrs) {}
template SparseTensorDenseMatMul::SparseTensorDenseMatMul(const SDVariable&, const SDVariable&,
                                                          const SDVariable&, const SDVariable&,
                                                          const SparseMatMulAttrs&);

Attributes SparseTensorDenseMatMul::attributes() const {
  return {{"shape", listAttribute(shape_)}, {"adjointA", attrs_.adjointA}, {"adjointB", attrs_.adjointB}};
}

Types SparseTensorDenseMatMul::calculateOutputTypes(InputTypes inputs) const {
  const Input indices(*this, inputs, 0, "indices");
  const Input values(*this, inputs, 1, "values");
  const Input b(*this, inputs, 2, "b");
  checkSparseMatrix(indices, shape_);
  values.requireType(types::differentiable);
  values.requireSameTypeAs(b);
  if (!mayEqual(values.shape, {indices.shape[0]})) {
    fail("{} has shape {}, but {} {} takes one value for each entry", values, values.shape, indices,
         indices.shape);
  }
  b.requireRank(2);
  const auto [adjointA, adjointB] = attrs_;
  const std::int64_t columns = shape_[adjointA ? 0 : 1];
  const std::int64_t rows = b.shape[adjointB ? 1 : 0];
  if (!mayEqual(columns, rows)) {
    fail("{}the sparse matrix {} has {} columns, but {}{} {} has {} rows", adjointA ? "the adjoint of " : "",
         shape_, columns, adjointB ? "the adjoint of " : "", b, b.shape, rows);
  }
  return {{b.dataType, {shape_[adjointA ? 1 : 0], b.shape[adjointB ? 0 : 1]}}};
}

void SparseTensorDenseMatMul::forward(InputArrays inputs, OutputArrays outputs) const {
  multiplyByEntries(*this, inputs, outputs[0]);
}

SDVariables SparseTensorDenseMatMul::doDiff(const SDVariables& gradients) const {
  const SDVariable& g = gradientAt(gradients, 0);
  const auto asUsed = [&](const SDVariable& x) { return attrs_.adjointB ? conjIfComplex(transpose(x)) : x; };
  const SDVariable b = asUsed(arg(2));
  const SDVariable ofValues =
      attrs_.adjointA ? sampledProduct(arg(0), shape_, b, g) : sampledProduct(arg(0), shape_, g, b);
  // Where the entries pick few of b's rows, as a bag of words does, the gradient is just those rows.
  const int inner = attrs_.adjointA ? 0 : 1;
  if (const std::int64_t count = arg(0).shape()[0];
      !attrs_.adjointB && count > 0 && count <= shape_[inner] / 16) {
    const SDVariables places =
        unstack(required(arg(0), arg(0) >= 0, "is an index of a sparse matrix, so it cannot be negative"), 1);
    const SDVariable weights = expandDims(attrs_.adjointA ? arg(1) : conjIfComplex(arg(1)), 1);
    return {{}, ofValues, scatterAdd(zerosLike(b), places[inner], weights * gather(g, places[1 - inner]))};
  }
  return {{},
          ofValues,
          asUsed(sparseTensorDenseMatMul(arg(0), arg(1), shape_, g, {.adjointA = !attrs_.adjointA}))};
}

std::unique_ptr<DifferentialFunction> SparseTensorDenseMatMul::remade(const SDVariables& arguments,
                                                                      const Attributes& /*given*/) const {
  return std::make_unique<SparseTensorDenseMatMul>(arguments[0], arguments[1], shape_, arguments[2], attrs_);
}

SDVariables SparseTensorDenseMatMul::batched(const Batching& batching) const {
  if (batching.isBatched(0) || batching.isBatched(1)) return {};
  const SDVariable b = attrs_.adjointB ? conjIfComplex(permute(batching[2], {0, 2, 1})) : batching[2];
  return {sideBySide(b, [&](const SDVariable& columns) {
    return sparseTensorDenseMatMul(batching[0], batching[1], shape_, columns, {.adjointA = attrs_.adjointA});
  })};
}

OpTraits SparseTensorDenseMatMul::plannerTraits() const { return {}; }

Kernel SparseTensorDenseMatMul::prepareKernel(const KernelRequest& request) const {
  Kernel kernel = compressedRowsKernel(*this, request);
  kernel.dependence = [this](Dependence& step) { traceProduct(*this, step); };
  kernel.inC = [this, count = request.inputs[0].shape[0], b = request.inputs[2]] {
    return sparseProductInC(*this, count, b);
  };
  return kernel;
}

SDVariable sparseTensorDenseMatMul(const Argument& aIndices, const SDVariable& aValues, const Shape& aShape,
                                   const SDVariable& b, const SparseMatMulAttrs& attrs) {
  return build("sparseTensorDenseMatMul", aIndices, [&] {
    return addNode(std::make_unique<SparseTensorDenseMatMul>(aIndices, aValues, aShape, b, attrs));
  });
}

template <class>
SDVariable sparseTensorDenseMatMul(const Argument& aIndices, const SDVariable& aValues,
                                   const SDVariable& aShape, const SDVariable& b,
                                   const SparseMatMulAttrs& attrs) {
  return sparseTensorDenseMatMul(aIndices, aValues, constantMatrixShape({aShape, aIndices.location()}), b,
                                 attrs);
}
template SDVariable sparseTensorDenseMatMul(const Argument&, const SDVariable&, const SDVariable&,
                                            const SDVariable&, const SparseMatMulAttrs&);

void detail::registerSparseMatMul(OpRegistry& registry) {
  const auto make = [](const SDVariables& arguments, const Attributes& attributes) {
    return std::make_unique<SparseTensorDenseMatMul>(
        arguments[0], arguments[1], attribute<Shape>(attributes, "shape"), arguments[2],
        SparseMatMulAttrs{attribute<bool>(attributes, "adjointA"), attribute<bool>(attributes, "adjointB")});
  };
  registerOp(registry, customOp("sparse_tensor_dense_matmul", make), 3);
}

}  // namespace dodiff
