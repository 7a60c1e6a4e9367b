// Whole Jacobians and Hessians, dense and sparse. They are variables of the same graph, so they can be
// differentiated again. y and the xs must be Float32 or Float64.
#pragma once

#include <vector>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/autodiff/plan.hpp"

namespace dodiff {

/// The derivatives of y with respect to x, in y's shape and then x's, and in x's type. It takes forward mode
/// if x turns out smaller than y, and else reverse mode.
SDVariable jacobian(const Argument& y, const SDVariable& x);

/// The same for each of xs. In reverse mode they share their sweeps.
SDVariables jacobian(const Argument& y, const SDVariables& xs);

/// The Jacobian of grad(y, x).
SDVariable hessian(const Argument& y, const SDVariable& x);

/// In blocks: [i][j] is the Jacobian of grad(y, xs[i]) with respect to xs[j].
std::vector<SDVariables> hessian(const Argument& y, const SDVariables& xs);

/// A matrix as sparseTensorDenseMatMul takes it. Rows are y's elements; columns those of the xs, one after
/// another.
struct SparseDerivative {
  NDArray indices;    // Int64 [entries, 2], sorted by row and then column
  SDVariable values;  // [entries]
  Shape shape;
};

/// The entries of the Jacobian that the graph allows to be other than 0, whatever the values. The xs have one
/// type. `feeds` fix open sizes, and their values are not read.
SparseDerivative sparseJacobian(const Argument& y, const SDVariables& xs, const Arrays& feeds = {});

/// The same for the Jacobian of the gradient. It has both triangles.
SparseDerivative sparseHessian(const Argument& y, const SDVariables& xs, const Arrays& feeds = {});

}  // namespace dodiff
