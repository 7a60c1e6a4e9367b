// The kernels that many ops share, as data.
#pragma once

#include <map>
#include <span>

#include "autodiff/kernel.hpp"
#include "linalg/reduce/summation.hpp"
#include "linalg/tiles/tile_spec.hpp"
#include "linalg/walk/strided_copy.hpp"

namespace dodiff::detail {

/// The specs of elementwise ops on single numbers, by their functions and the inputs that they read. A graph
/// may have millions of such ops, of a few kinds.
class ScalarTiles : public std::map<std::pair<Formula (*)(), std::array<std::size_t, maxElementInputs>>,
                                    std::shared_ptr<const TileSpec>> {};

/// An argument, by its place, and how to walk it as the output is walked.
struct Walked {
  std::size_t input;
  Strides strides;
};

Kernel elementwiseKernel(const ElementCode& code, const KernelRequest& request,
                         std::span<const Walked> operands);

/// Fills the output from a window of one input. A view where that changes nothing.
Kernel copyKernel(const KernelRequest& request, const Window& window, std::size_t input = 0);

/// The forward kernel that copyKernel stands for.
void copyRuns(const NDArray& in, const Strides& strides, const NDArray& out);

/// Gives each row of the first input to a loop, which makes of it a row of the output, or one value.
Kernel rowKernel(const TileSpec::MapRows& rule, const KernelRequest& request, std::int64_t width,
                 bool perRow);

/// Reduces the spec's axes, wherever they are, by a loop over rows.
Kernel reducingKernel(const TileSpec::MapRows& rule, const SumSpec& spec);

/// Sums the first input. A view where that changes nothing.
Kernel sumKernel(const SumSpec& spec);

/// If the spec's outputs are the sums of contiguous rows, how long those are; else 0.
std::int64_t reducedRowWidth(const SumSpec& spec);

}  // namespace dodiff::detail
