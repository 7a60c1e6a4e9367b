// Each kind of described step, as C.
#pragma once

#include <span>

#include "c_source/c_routine.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {

/// What is known of a step beside its description.
struct CStep {
  CFile& file;
  std::vector<TensorType> inputs, outputs;
  std::vector<CRoutine> bodies = {};
  std::span<const Edit> edits = {};
};

CCode cCodeOf(const TileSpec& tiles, const CStep& step);
CCode cCodeOf(const ProductSpec& product, const CStep& step);

CCode cCodeOf(const CopyStep& copy, const CStep& step);
CCode cCodeOf(const SumSpec& sum, const CStep& step);
CCode cCodeOf(const GatherStep& gather, const CStep& step);
CCode cCodeOf(const ScatterStep& scatter, const CStep& step);
CCode cCodeOf(const ConvolutionStep& convolution, const CStep& step);
CCode cCodeOf(const PoolingStep& pooling, const CStep& step);
CCode cCodeOf(const MatrixStep& matrices, const CStep& step);
CCode cCodeOf(const AttentionSpec& attention, const CStep& step);

CCode cCodeOf(const BranchStep& branch, const CStep& step);
CCode cCodeOf(const WhileStep& loop, const CStep& step);
CCode cCodeOf(const ScanStep& scan, const CStep& step);
CCode cCodeOf(const TrialStep& trial, const CStep& step);

/// For a Qr, an Eigh or an Svd: what is done to one matrix `a`, into y0, y1 and y2.
CCode orthogonalFactorsInC(const MatrixStep& matrices);

/// The statement that gives a row of `width` elements to a function. `out` is a row, or else a new variable.
std::string rowStatement(CFile& file, RowFunction function, DataType type, const std::string& in,
                         std::int64_t width, const std::string& out);

/// What a sum of so many products is kept in. A short one stays in Float32.
std::string sumTypeOf(DataType type, std::int64_t terms);

}  // namespace dodiff::detail
