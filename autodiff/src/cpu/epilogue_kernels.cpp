#include "cpu/epilogue_kernels.hpp"

#include <algorithm>

#include "cpu/array_kernels.hpp"
#include "cpu/convolver.hpp"
#include "cpu/kernels.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/threads/thread_scratch.hpp"
#include "linalg/tiles/tile_program.hpp"
#include "passes/grouping.hpp"

namespace dodiff::detail {
namespace {

MatrixProduct prepared(const ProductSpec& spec, std::int64_t laterCost) {
  return MatrixProduct(spec, laterCost);
}
Convolver prepared(const ConvolutionStep& step, std::int64_t /*laterCost*/) { return Convolver(step); }
PoolSpreader prepared(const PoolingStep& step, std::int64_t /*laterCost*/) { return spreaderOf(step); }

/// A matrix that is no output goes into one that may overwrite it, but for an update's, which is left free
/// to lie in its variable. Else each strip has its thread's own memory, if it fits there, or scratch memory.
template <class Maker>
Kernel joined(const Maker& maker, const EpilogueStep& step, LoopWriter* writer) {
  const Strips strips = maker.strips();
  TileSpec spec = step.tiles;
  spec.width = step.made.shape[-1] / strips.across;
  const TileProgram tiles(spec, strips, writer);
  const std::size_t makerOffset = alignedSize(tiles.scratchBytes());
  Kernel kernel{.scratchBytes = makerOffset + maker.scratchBytes(), .inPlace = inPlaceOf(tiles.layout())};

  std::size_t home = step.madeOutput.value_or(none);
  const auto over =
      std::ranges::find_if(kernel.inPlace, [&](const ArgSet& inputs) { return inputs.has(step.input); });
  if (home == none && over != kernel.inPlace.end() && !step.updates) {
    home = over - kernel.inPlace.begin();
    *over = {};
  }
  for (ArgSet& inputs : kernel.inPlace) inputs.remove(step.input);
  const std::size_t stripBytes = byteCount({strips.rows, step.made.shape[-1]}, step.made.dataType);
  const bool isOwn = home == none && stripBytes <= ThreadScratch::stripBytes;
  const std::size_t offset = alignedSize(kernel.scratchBytes);
  if (home == none && !isOwn) kernel.scratchBytes = offset + byteCount(step.made.shape, step.made.dataType);

  kernel.run = [=, input = step.input, last = step.lastInput](const Buffers& buffers) {
    auto* scratch = static_cast<std::byte*>(buffers.scratch);
    const Factors factors =
        maker.prepare({buffers.inputs[input], buffers.inputs[last]}, scratch + makerOffset);
    tiles({buffers.inputs, buffers.outputs, scratch}, input, [&](std::int64_t strip) {
      void* matrix = isOwn          ? threadScratch().strip() - strip / strips.across * stripBytes
                     : home == none ? scratch + offset
                                    : buffers.outputs[home];
      maker.multiplyStrip(strip, matrix, factors);
      return matrix;
    });
  };
  return kernel;
}

}  // namespace

std::optional<std::int64_t> costOfEpilogue(const EpilogueStep& step) {
  const TileLayout layout(step.tiles);
  const std::int64_t cost = layout.cost / layout.tile;
  const Strips strips =
      std::visit([&](const auto& maker) { return prepared(maker, cost).strips(); }, step.maker);
  const bool needsWholeRows = step.tiles.width != 0 || !layout.totals.empty();
  if (strips.rows == 0 || (strips.across > 1 && needsWholeRows) ||
      step.made.shape[-1] / strips.across > longestFusedRow)
    return std::nullopt;
  // A tile program that only follows a pool would share its work better alone, if there are few images.
  const auto* pooling = std::get_if<PoolingStep>(&step.maker);
  return pooling != nullptr && pooling->images < 8 ? std::nullopt : std::optional(cost);
}

Kernel hostCallOf(const EpilogueStep& step, LoopWriter* writer) {
  return std::visit(
      [&](const auto& maker) { return joined(prepared(maker, step.elementCost), step, writer); }, step.maker);
}

}  // namespace dodiff::detail
