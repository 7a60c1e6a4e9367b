#include "autodiff/shared_kernels.hpp"

#include <algorithm>
#include <utility>

#include "autodiff/program/array_steps.hpp"

namespace dodiff::detail {
namespace {

/// Summation is the quicker on rows this long, unless a sum is fused with other ops.
constexpr std::int64_t longRow = 256;

Kernel kernelOf(TileSpec spec) {
  if (spec.count == 0) return {[](const Buffers&) {}};
  return {.tiles = std::make_shared<TileSpec>(std::move(spec))};
}

/// A spec whose first term is all of the first input.
TileSpec reading(DataType type, std::int64_t count, std::int64_t width) {
  return {count, width, {{TileSpec::Read{0, Walk::straight(count)}, type}}};
}

/// Tiles take the floating sums of everything, of rows and of columns.
std::optional<TileSpec> tilesOf(const SumSpec& sum) {
  if (!types::floating.has(sum.type) || sum.input.elementCount() == 0 || sum.isSmall()) return std::nullopt;
  using enum RowFunction;
  const Runs runs = sum.runs();
  TileSpec spec = reading(sum.type, sum.input.elementCount(), runs.outer.empty() ? 0 : runs.run.size);
  if (runs.outer.empty() && runs.run.strides[1] == 0) {
    spec.writes = {{0, 0, TileSpec::Total{1, sum.divisor()}}};
  } else if (reducedRowWidth(sum) != 0) {
    spec.writes = {
        {spec.add(
             {TileSpec::MapRows{sum.mean ? Mean : Sum, rowSums(sum.type, sum.mean)}, sum.type, {0}, true}),
         0}};
  } else if (runs.outer.size() == 1 && runs.outer[0].strides[1] == 0 && runs.run.strides[1] == 1) {
    spec.writes = {{0, 0, TileSpec::Total{spec.width, sum.divisor()}}};
  } else {
    return std::nullopt;
  }
  return spec;
}

Kernel mapping(const ElementCode& code, const KernelRequest& request, std::span<const Walked> operands) {
  const Shape& shape = request.outputs[0].shape;
  TileSpec spec{shape.elementCount()};
  TileSpec::Term result{TileSpec::Map{code}, code.result};
  spec.terms.reserve(operands.size() + 1);
  result.operands.reserve(operands.size());
  for (const auto& [input, strides] : operands)
    result.operands.push_back(
        spec.add({TileSpec::Read{input, {shape, {0, strides}}}, request.inputs[input].dataType}));
  spec.writes = {{spec.add(std::move(result)), 0}};
  return kernelOf(std::move(spec));
}

}  // namespace

Kernel elementwiseKernel(const ElementCode& code, const KernelRequest& request,
                         std::span<const Walked> operands) {
  if (request.scalarTiles == nullptr || request.outputs[0].shape.rank() != 0)
    return mapping(code, request, operands);
  ScalarTiles::key_type key{code.formula, {}};
  std::ranges::transform(operands, key.second.begin(), &Walked::input);
  std::shared_ptr<const TileSpec>& tiles = (*request.scalarTiles)[key];
  if (!tiles) tiles = mapping(code, request, operands).tiles;
  return {.tiles = tiles};
}

Kernel copyKernel(const KernelRequest& request, const Window& window, std::size_t input) {
  const auto& [type, shape] = request.outputs[0];
  const Walk walk(shape, window);
  if (input == 0 && walk.isStraight() && shape.elementCount() == request.inputs[0].shape.elementCount())
    return Kernel::view();
  Kernel kernel = kernelOf({shape.elementCount(), 0, {{TileSpec::Read{input, walk}, type}}, {{0, 0}}});
  kernel.step = stepOf(CopyStep{{{request.outputs[0], input, window, 0, {0, contiguousStrides(shape)}}}});
  return kernel;
}

void copyRuns(const NDArray& in, const Strides& strides, const NDArray& out) {
  mapRuns(conversion(in.dataType(), out.dataType()), {&in, 1}, {&strides, 1}, out);
}

Kernel rowKernel(const TileSpec::MapRows& rule, const KernelRequest& request, std::int64_t width,
                 bool perRow) {
  TileSpec spec = reading(request.inputs[0].dataType, request.inputs[0].shape.elementCount(), width);
  spec.writes = {{spec.add({rule, request.outputs[0].dataType, {0}, perRow}), 0}};
  return kernelOf(std::move(spec));
}

Kernel reducingKernel(const TileSpec::MapRows& rule, const SumSpec& spec) {
  const Runs runs = spec.runs();
  std::vector<Dimension> dimensions = runs.outer;
  dimensions.push_back(runs.run);
  // The kept axes go first, in the output's order.
  std::ranges::sort(dimensions, std::greater(),
                    [](const Dimension& each) { return std::pair(each.strides[1], each.strides[0]); });
  std::vector<std::int64_t> sizes;
  Window window{0, {}};
  for (const Dimension& dimension : dimensions) {
    sizes.push_back(dimension.size);
    window.strides.push_back(dimension.strides[0]);
  }
  const std::int64_t count = spec.input.elementCount();
  TileSpec tiles{
      count, count / spec.output.elementCount(), {{TileSpec::Read{0, {sizes, window}}, spec.type}}};
  tiles.writes = {{tiles.add({rule, spec.type, {0}, true}), 0}};
  return kernelOf(std::move(tiles));
}

Kernel sumKernel(const SumSpec& spec) {
  if (spec.targets().isStraight()) return Kernel::view();
  const std::optional<TileSpec> tiles = tilesOf(spec);
  Kernel kernel = tiles ? kernelOf(*tiles) : Kernel();
  if (!tiles || tiles->width == 0 || tiles->width >= longRow) kernel.step = stepOf(spec);
  return kernel;
}

std::int64_t reducedRowWidth(const SumSpec& spec) {
  const Runs runs = spec.runs();
  return runs.outer.size() == 1 && runs.outer[0].strides[1] == 1 && runs.run.strides[1] == 0 ? runs.run.size
                                                                                             : 0;
}

}  // namespace dodiff::detail
