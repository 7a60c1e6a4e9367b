// A product that is made in strips of rows moves down to the tile program that first reads it. Each thread
// then finishes a strip, with its bias and activation, while that is still in its cache.

#include <algorithm>
#include <utility>

#include "passes/grouping.hpp"
#include "passes/passes.hpp"
#include "program/steps.hpp"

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

void join(const Instruction& product, Instruction& reader, std::size_t input, std::int64_t cost,
          bool isReadByOthers) {
  EpilogueStep joint{*product.kernel.product, *reader.kernel.tiles, cost, input, reader.inputs.size(), {}};
  if (isReadByOthers) {
    joint.productOutput = reader.outputs.size();
    reader.outputs.add(product.outputs[0]);
  }
  reader.inputs[input] = product.inputs[0];
  reader.inputs.add(product.inputs[1]);
  if (reader.fused.empty()) reader.fused = {reader.node};
  reader.fused.insert(reader.fused.begin(), product.node);
  reader.kernel = {.step = stepOf(std::move(joint))};
}

}  // namespace

void attachEpilogues(Program& program, const BackEnd& backEnd) {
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
      if (const auto cost = backEnd.epilogueCost(*product->kernel.product, *reader.kernel.tiles))
        join(std::exchange(*product, {}), reader, input, *cost, reads[root] > 1);
    }
    if (reader.kernel.product) unread[reader.outputs[0]] = &reader;
  }
  std::erase_if(program.instructions,
                [](const Instruction& instruction) { return instruction.outputs.empty(); });
}

}  // namespace dodiff::detail
