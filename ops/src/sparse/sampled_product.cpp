#include "sparse/sampled_product.hpp"

#include <algorithm>

#include "dodiff/ops/sparse.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/dependence.hpp"
#include "autodiff/program/c_code.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/formulas/number.hpp"
#include "linalg/product/sparse_rows.hpp"
#include "linalg/reduce/sum_run.hpp"
#include "linalg/simd/simd.hpp"
#include "linalg/threads/tasks.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

template <class T>
T dotWithConjugate(const T* a, const T* b, std::int64_t count) {
  Total<T> sum{};
  std::int64_t i = 0;
  if constexpr (!isComplex<T>) {
    while (i + lanes<T> <= count) {
      Batch<T> sums(T{0});
      for (const std::int64_t end = std::min(count, i + termsPerAccumulator * lanes<T>); i + lanes<T> <= end;
           i += lanes<T>)
        sums = multiplyAdd(load(a + i), load(b + i), sums);
      sum += sumLanes(sums);
    }
  }
  for (; i < count; ++i) sum += a[i] * number::conjugate(b[i]);
  return static_cast<T>(sum);
}

template <class T>
void sample(const Coordinates& matrix, const void* p, const void* q, std::int64_t width, const Tasks& tasks,
            void* out) {
  matrix.check();
  tasks.run([&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t entry = begin; entry < end; ++entry) {
      static_cast<T*>(out)[entry] =
          dotWithConjugate(static_cast<const T*>(p) + matrix.at(entry, 0) * width,
                           static_cast<const T*>(q) + matrix.at(entry, 1) * width, width);
    }
  });
}

auto loopFor(DataType type) {
  return dispatch<types::differentiable>(type, []<class T>() { return &sample<T>; });
}

constexpr const char* sampleInC = R"(
for (ptrdiff_t entry = 0; entry < count; ++entry) {
  const int64_t row = in0[2 * entry], column = in0[2 * entry + 1];
  if (row < 0 || row >= rows || column < 0 || column >= columns) return $BAD_INDEX;
  double total = 0;
  for (ptrdiff_t j = 0; j < width; ++j) total += (double)in1[row * width + j] * in2[column * width + j];
  out0[entry] = ($T)total;
})";

class SampledProduct final : public BuiltInOp<SampledProduct> {
 public:
  static constexpr std::string_view name = "sampled_dense_matmul";
  static constexpr int arity = 3;
  using BuiltInOp::BuiltInOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input indices(*this, inputs, 0, "indices");
    const Input p(*this, inputs, 1);
    const Input q(*this, inputs, 2);
    checkSparseMatrix(indices, shape_);
    p.requireType(types::differentiable);
    p.requireSameTypeAs(q);
    p.requireShape({shape_[0], unknownSize});
    q.requireShape({shape_[1], p.shape[1]});
    return {{p.dataType, {indices.shape[0]}}};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    const Coordinates matrix{rawData(inputs[0]), inputs[0].dataType(), inputs[0].shape()[0], shape_[0],
                             shape_[1]};
    loopFor(inputs[1].dataType())(matrix, rawData(inputs[1]), rawData(inputs[2]), inputs[1].shape()[1],
                                  Tasks::serial(matrix.count), writableData(outputs[0]));
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {{},
            sparseTensorDenseMatMul(arg(0), gradientAt(gradients, 0), shape_, arg(2)),
            sparseTensorDenseMatMul(arg(0), gradientAt(gradients, 0), shape_, arg(1), {.adjointA = true})};
  }

 private:
  Kernel prepareKernel(const KernelRequest& request) const override {
    const Coordinates matrix{nullptr, request.inputs[0].dataType, request.inputs[0].shape[0], shape_[0],
                             shape_[1]};
    const std::int64_t width = request.inputs[1].shape[1];
    const auto run = [matrix, width, tasks = Tasks(matrix.count, grainFor(width + 8)),
                      loop = loopFor(request.inputs[1].dataType)](const Buffers& buffers) {
      loop(matrix.over(buffers.inputs[0]), buffers.inputs[1], buffers.inputs[2], width, tasks,
           buffers.outputs[0]);
    };
    const auto dependence = [matrix, width](Dependence& step) {
      if (step.known(0) == nullptr) return step.allOnAll();
      const Coordinates known = matrix.over(step.known(0));
      known.check();
      const SetIds ofP = step.joinedAlong(1, {{matrix.rows, width}, 1});
      const SetIds ofQ = step.joinedAlong(2, {{matrix.columns, width}, 1});
      for (std::int64_t entry = 0; entry < matrix.count; ++entry)
        step.results[0][entry] = step.sets.join(ofP[known.at(entry, 0)], ofQ[known.at(entry, 1)]);
    };
    const auto inC = [matrix, width, type = request.inputs[1].dataType] {
      return CCode{
          type,
          sampleInC,
          {{"count", matrix.count}, {"rows", matrix.rows}, {"columns", matrix.columns}, {"width", width}}};
    };
    return {.run = run, .canFail = true, .dependence = dependence, .inC = inC};
  }

  Shape shape_ = attribute<Shape>("shape");
};

}  // namespace

void checkSparseMatrix(const Input& indices, const Shape& shape) {
  indices.requireType(types::index);
  if (!mayEqual(indices.shape, {unknownSize, 2})) {
    fail("{} has shape {}, but must be [nnz, 2]: a row and a column for each entry", indices, indices.shape);
  }
  if (shape.rank() != 2 || !isKnown(shape))
    fail("the sparse matrix's shape {} must have two known sizes", shape);
}

SDVariable sampledProduct(const SDVariable& indices, const Shape& shape, const SDVariable& p,
                          const SDVariable& q) {
  return addNode<SampledProduct>({indices, p, q}, {{"shape", listAttribute(shape)}});
}

void registerSampledProduct(OpRegistry& registry) { registerOps<SampledProduct>(registry); }

}  // namespace dodiff::detail
