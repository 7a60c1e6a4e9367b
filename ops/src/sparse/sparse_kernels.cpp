#include "sparse/sparse_kernels.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "linalg/array/array_access.hpp"
#include "linalg/elementwise/element_code.hpp"
#include "linalg/elementwise/xtensor_runs.hpp"
#include "linalg/formulas/number.hpp"
#include "linalg/product/sparse_rows.hpp"
#include "linalg/reduce/summation.hpp"
#include "linalg/tiles/tile_program.hpp"

namespace dodiff::detail {
namespace {

struct Conjugation {
  template <class T>
  static T kernel(T x) {
    return number::conjugate(x);
  }
};

/// Writes the adjoint of a dense matrix.
TileProgram adjointMap(DataType type, const Shape& shape) {
  const ElementCode code =
      dispatch<types::differentiable>(type, []<class T>() { return elementCode<Conjugation, T>(); });
  const TileSpec::Read transposed{0, {{shape[1], shape[0]}, {0, {1, shape[1]}}}};
  return TileProgram(
      {shape.elementCount(), 0, {{transposed, type}, {TileSpec::Map{code}, type, {0}}}, {{1, 0}}});
}

template <class T>
void orderValues(const SparseRows& rows, std::int64_t count, bool conjugated, const void* values,
                 void* ordered) {
  for (std::int64_t i = 0; i < count; ++i) {
    const T value = static_cast<const T*>(values)[rows.entries[i]];
    static_cast<T*>(ordered)[i] = conjugated ? number::conjugate(value) : value;
  }
}

/// Whatever depends on constants alone is done here, once; the rest on each run, in scratch memory.
class CompressedRowsProduct {
 public:
  CompressedRowsProduct(const SparseTensorDenseMatMul& op, const KernelRequest& request)
      : matrix_{nullptr, request.inputs[0].dataType, request.inputs[0].shape[0], op.getShape()[0],
                op.getShape()[1]},
        adjointA_(op.getAttrs().adjointA),
        width_(request.outputs[0].shape[1]),
        order_(dispatch<types::differentiable>(request.outputs[0].dataType,
                                               []<class T>() { return &orderValues<T>; })),
        multiply_(sparseRowsProduct(request.outputs[0].dataType)) {
    const auto& [type, bShape] = request.inputs[2];
    const Shape storage{SparseRows::storageSize(matrix_, adjointA_)};
    if (const NDArray* indices = request.constants[0]) {
      storage_ = allocateArray(storage, DataType::Int64);
      rows_.emplace(matrix_.over(rawData(*indices)), adjointA_, storage_.values<std::int64_t>().data());
    } else {
      reserve(storage, DataType::Int64);
    }
    if (rows_ && request.constants[1] != nullptr) {
      values_ = allocateArray({matrix_.count}, type);
      order_(*rows_, matrix_.count, adjointA_, rawData(*request.constants[1]), writableData(*values_));
    } else {
      valuesOffset_ = reserve({matrix_.count}, type);
    }
    if (op.getAttrs().adjointB && bShape.elementCount() != 0) {
      adjointB_ = adjointMap(type, bShape);
      denseOffset_ = reserve(bShape, type);
    }
    const std::int64_t rowCount = request.outputs[0].shape[0];
    tasks_ = Tasks(rowCount, grainFor((matrix_.count / std::max<std::int64_t>(rowCount, 1) + 1) * width_));
  }

  std::size_t scratchBytes() const { return scratchBytes_; }
  std::size_t keptBytes() const {
    return (rows_ ? byteCount(storage_) : 0) + (values_ ? byteCount(*values_) : 0);
  }
  bool canFail() const { return !rows_; }

  void operator()(const Buffers& buffers) const {
    auto* scratch = static_cast<std::byte*>(buffers.scratch);
    const SparseRows rows = rows_ ? *rows_
                                  : SparseRows(matrix_.over(buffers.inputs[0]), adjointA_,
                                               static_cast<std::int64_t*>(buffers.scratch));
    if (!values_) order_(rows, matrix_.count, adjointA_, buffers.inputs[1], scratch + valuesOffset_);
    void* adjoint = scratch + denseOffset_;
    if (adjointB_) (*adjointB_)({buffers.inputs + 2, &adjoint, nullptr});
    const void* values = values_ ? rawData(*values_) : scratch + valuesOffset_;
    const void* dense = adjointB_ ? adjoint : buffers.inputs[2];
    tasks_.run([&](std::int64_t begin, std::int64_t end) {
      multiply_(rows, values, dense, width_, begin, end, buffers.outputs[0]);
    });
  }

 private:
  std::size_t reserve(const Shape& shape, DataType type) {
    return std::exchange(scratchBytes_, scratchBytes_ + alignedSize(byteCount(shape, type)));
  }

  Coordinates matrix_;
  bool adjointA_;
  std::int64_t width_;
  decltype(&orderValues<float>) order_;
  SparseRowsProduct multiply_;
  NDArray storage_;  // behind rows_
  std::optional<SparseRows> rows_;
  std::optional<NDArray> values_;
  std::optional<TileProgram> adjointB_;
  std::size_t valuesOffset_ = 0;
  std::size_t denseOffset_ = 0;
  std::size_t scratchBytes_ = 0;
  Tasks tasks_;
};

}  // namespace

void multiplyByEntries(const SparseTensorDenseMatMul& op, InputArrays inputs, NDArray& out) {
  const auto [adjointA, adjointB] = op.getAttrs();
  const Coordinates matrix{rawData(inputs[0]), inputs[0].dataType(), inputs[0].shape()[0], op.getShape()[0],
                           op.getShape()[1]};
  matrix.check();
  const std::int64_t width = out.shape()[1];
  dispatch<types::differentiable>(out.dataType(), [&]<class T>() {
    const T* b = inputs[2].values<T>().data();
    const std::int64_t bPitch = inputs[2].shape()[1];
    std::vector<T> adjointRow(width);
    std::vector<Total<T>> totals(out.elementCount());
    for (std::int64_t entry = 0; entry < matrix.count; ++entry) {
      const T value = inputs[1].values<T>()[entry];
      const std::int64_t k = matrix.at(entry, adjointA ? 0 : 1);
      for (std::int64_t j = 0; j < width && adjointB; ++j)
        adjointRow[j] = number::conjugate(b[j * bPitch + k]);
      auto row = adaptRun(totals.data() + matrix.at(entry, adjointA ? 1 : 0) * width, width);
      xt::noalias(row) += xt::cast<Total<T>>((adjointA ? number::conjugate(value) : value) *
                                             adaptRun(adjointB ? adjointRow.data() : b + k * bPitch, width));
    }
    std::ranges::transform(totals, out.values<T>().begin(),
                           [](Total<T> total) { return static_cast<T>(total); });
  });
}

Kernel compressedRowsKernel(const SparseTensorDenseMatMul& op, const KernelRequest& request) {
  const CompressedRowsProduct product(op, request);
  return {.run = product,
          .scratchBytes = product.scratchBytes(),
          .keptBytes = product.keptBytes(),
          .canFail = product.canFail()};
}

}  // namespace dodiff::detail
