#include "cpu/epilogue_kernels.hpp"

#include <algorithm>

#include "cpu/array_kernels.hpp"
#include "cpu/kernels.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/tiles/tile_program.hpp"
#include "passes/grouping.hpp"

namespace dodiff::detail {
namespace {

/// A product that has no output of its own goes into one that may overwrite it, or else into scratch memory.
/// An update's outputs are left free to lie in their variables.
template <class Maker>
Kernel joined(const Maker& maker, const EpilogueStep& step, LoopWriter* writer) {
  const Strips strips = maker.strips();
  TileSpec spec = step.tiles;
  spec.width = step.product.c[-1] / strips.across;
  const TileProgram tiles(spec, strips, writer);
  const std::size_t makerOffset = alignedSize(tiles.scratchBytes());
  Kernel kernel{.scratchBytes = makerOffset + maker.scratchBytes(), .inPlace = inPlaceOf(tiles.layout())};

  std::size_t home = step.productOutput.value_or(none);
  const auto over =
      std::ranges::find_if(kernel.inPlace, [&](const ArgSet& inputs) { return inputs.has(step.input); });
  if (home == none && over != kernel.inPlace.end() && !step.updates) {
    home = over - kernel.inPlace.begin();
    *over = {};
  }
  for (ArgSet& inputs : kernel.inPlace) inputs.remove(step.input);
  const std::size_t offset = alignedSize(kernel.scratchBytes);
  if (home == none) kernel.scratchBytes = offset + byteCount(step.product.c, step.product.type);

  kernel.run = [maker, tiles, input = step.input, last = step.lastInput, home, offset,
                makerOffset](const Buffers& buffers) {
    auto* scratch = static_cast<std::byte*>(buffers.scratch);
    void* product = home == none ? scratch + offset : buffers.outputs[home];
    const Factors factors =
        maker.prepare({buffers.inputs[input], buffers.inputs[last]}, scratch + makerOffset);
    auto* inputs = static_cast<const void**>(__builtin_alloca(last * sizeof(void*)));
    std::copy_n(buffers.inputs, last, inputs);
    inputs[input] = product;
    tiles({inputs, buffers.outputs, scratch},
          [&](std::int64_t strip) { maker.multiplyStrip(strip, product, factors); });
  };
  return kernel;
}

}  // namespace

std::optional<std::int64_t> costOfEpilogue(const EpilogueStep& step) {
  const TileLayout layout(step.tiles);
  const std::int64_t cost = layout.cost / layout.tile;
  const Strips strips = step.convolution ? forwardProductOf(*step.convolution).strips()
                                         : MatrixProduct(step.product, cost).strips();
  const bool needsWholeRows = step.tiles.width != 0 || !layout.totals.empty();
  if (strips.rows == 0 || (strips.across > 1 && needsWholeRows) ||
      step.product.c[-1] / strips.across > longestFusedRow)
    return std::nullopt;
  return cost;
}

Kernel hostCallOf(const EpilogueStep& step, LoopWriter* writer) {
  return step.convolution ? joined(forwardProductOf(*step.convolution), step, writer)
                          : joined(MatrixProduct(step.product, step.elementCost), step, writer);
}

}  // namespace dodiff::detail
