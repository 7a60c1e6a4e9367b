#pragma once

#include <concepts>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/autodiff/differential_function.hpp"

namespace dodiff {

/// An adjoint transposes and conjugates.
struct SparseMatMulAttrs {
  bool adjointA = false;
  bool adjointB = false;
};

/// TensorFlow's SparseTensorDenseMatMul: a sparse matrix, as Int32 or Int64 indices [nnz, 2] and floating
/// or complex values [nnz], times a dense one. Entries come in any order, and duplicates add. The values
/// and b have gradients, for which the matrix is never made dense. Constant indices are sorted once, when
/// planning; fed ones on each run.
class SparseTensorDenseMatMul : public DifferentialFunction {
 public:
  SparseTensorDenseMatMul(const SDVariable& aIndices, const SDVariable& aValues, Shape aShape,
                          const SDVariable& b, const SparseMatMulAttrs& attrs = {});
  template <class = void>
  SparseTensorDenseMatMul(const SDVariable& aIndices, const SDVariable& aValues, const SDVariable& aShape,
                          const SDVariable& b, const SparseMatMulAttrs& attrs = {});

  const Shape& getShape() const { return shape_; }
  const SparseMatMulAttrs& getAttrs() const { return attrs_; }
  SDVariable product() const { return outputVariable(); }

  std::string_view opName() const override { return "sparse_tensor_dense_matmul"; }
  Attributes attributes() const override;
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const final;
  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const final;
  SDVariables doDiff(const SDVariables& gradients) const override;

 private:
  detail::OpTraits plannerTraits() const final;
  detail::Kernel prepareKernel(const detail::KernelRequest& request) const final;
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const final;
  SDVariables batched(const detail::Batching& batching) const final;

  Shape shape_;
  SparseMatMulAttrs attrs_;
};

/// Adds a SparseTensorDenseMatMul.
SDVariable sparseTensorDenseMatMul(const Argument& aIndices, const SDVariable& aValues, const Shape& aShape,
                                   const SDVariable& b, const SparseMatMulAttrs& attrs = {});

/// With the shape in a constant of an integer type. (A template, so that braces are a Shape.)
template <class = void>
SDVariable sparseTensorDenseMatMul(const Argument& aIndices, const SDVariable& aValues,
                                   const SDVariable& aShape, const SDVariable& b,
                                   const SparseMatMulAttrs& attrs = {});

}  // namespace dodiff
