// A product that is made in strips of rows moves down to the tile program that first reads it. Each thread
// then finishes a strip, with its bias and activation, while that is still in its cache.

#include <algorithm>
#include <utility>

#include "autodiff/shared_kernels.hpp"
#include "linalg/product/matrix_product.hpp"
#include "linalg/tiles/tile_program.hpp"
#include "planner/grouping.hpp"
#include "planner/passes.hpp"

namespace dodiff::detail {
namespace {

/// Whether the spec reads the input row by row, as a product of this shape makes it.
bool followsRows(const TileSpec& spec, std::size_t input, const Shape& shape) {
  const auto isInStep = [&](const TileSpec::Term& term) {
    const auto* read = std::get_if<TileSpec::Read>(&term.rule);
    return read == nullptr || read->input != input || (read->walk.isStraight() && !term.perRow);
  };
  return spec.count == shape.elementCount() && (spec.width == 0 || spec.width == shape[-1]) &&
         shape[-1] <= longestFusedRow && !spec.canFail() && std::ranges::all_of(spec.terms, isInStep);
}

std::int64_t costPerPosition(const TileSpec& spec) {
  const TileLayout layout(spec);
  return layout.cost / layout.tile;
}

/// The joint instruction reads the product's first factor in its place, and the second last. The product goes
/// into an output that may overwrite it, unless it is `kept` for other readers; then, or if there is none, it
/// is one more output.
void join(const Instruction& product, const MatrixProduct& multiply, Instruction& reader, std::size_t input,
          bool kept) {
  TileSpec spec = *reader.kernel.tiles;
  spec.width = product.kernel.product->c[-1];
  const TileProgram tiles(spec, {multiply.stripRows(), multiply.blockCost()});
  std::vector<ArgSet> inPlace = inPlaceOf(tiles.layout());
  const auto over = std::ranges::find_if(inPlace, [&](const ArgSet& inputs) { return inputs.has(input); });
  std::size_t home = over - inPlace.begin();
  if (kept || over == inPlace.end()) {
    home = reader.outputs.size();
    reader.outputs.push_back(product.outputs[0]);
  } else {
    *over = {};
  }
  for (ArgSet& inputs : inPlace) inputs.remove(input);

  const std::size_t count = reader.inputs.size();
  reader.inputs[input] = product.inputs[0];
  reader.inputs.push_back(product.inputs[1]);
  if (reader.fused.empty()) reader.fused = {reader.node};
  reader.fused.insert(reader.fused.begin(), product.node);
  const auto run = [multiply, tiles, input, count, home](const Buffers& buffers) {
    auto* inputs = static_cast<const void**>(__builtin_alloca(count * sizeof(void*)));
    std::copy_n(buffers.inputs, count, inputs);
    inputs[input] = buffers.outputs[home];
    tiles({inputs, buffers.outputs, buffers.scratch}, [&](std::int64_t strip) {
      multiply.multiplyStrip(strip, buffers.outputs[home], buffers.inputs[input], buffers.inputs[count]);
    });
  };
  reader.kernel = {.run = run, .scratchBytes = tiles.scratchBytes(), .inPlace = std::move(inPlace)};
}

}  // namespace

void attachEpilogues(Program& program) {
  std::vector<std::size_t> reads(program.values.size());
  for (const ValueId id : program.results()) ++reads[program.rootOf(id)];
  for (const Instruction& instruction : program.instructions) {
    for (const ValueId id : instruction.inputs) ++reads[program.rootOf(id)];
  }

  // An updater's steps wait until last, and would keep a product's factors alive.
  std::vector<bool> isUpdate(program.values.size());
  for (const Program::Assignment& update : program.updates) isUpdate[program.rootOf(update.value)] = true;
  const auto takesProducts = [&](const Instruction& instruction) {
    return instruction.kernel.tiles &&
           std::ranges::none_of(instruction.outputs, [&](ValueId id) -> bool { return isUpdate[id]; });
  };

  std::vector<Instruction*> unread(program.values.size());  // the products, by their values
  for (Instruction& reader : program.instructions) {
    const auto isOnlyRead = [&](ValueId root) {
      return std::ranges::count(reader.inputs, root, [&](ValueId id) { return program.rootOf(id); }) == 1;
    };
    for (std::size_t input = 0; input < reader.inputs.size(); ++input) {
      const ValueId root = program.rootOf(reader.inputs[input]);
      Instruction* product = std::exchange(unread[root], nullptr);
      if (product == nullptr || !takesProducts(reader) || !isOnlyRead(root) ||
          !followsRows(*reader.kernel.tiles, input, product->kernel.product->c))
        continue;
      const MatrixProduct multiply(*product->kernel.product, costPerPosition(*reader.kernel.tiles));
      if (multiply.stripRows() != 0)
        join(std::exchange(*product, {}), multiply, reader, input, reads[root] > 1);
    }
    if (reader.kernel.product) unread[reader.outputs[0]] = &reader;
  }
  std::erase_if(program.instructions,
                [](const Instruction& instruction) { return instruction.outputs.empty(); });
}

}  // namespace dodiff::detail
