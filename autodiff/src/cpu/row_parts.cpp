#include "cpu/row_parts.hpp"

#include <algorithm>
#include <map>

#include "autodiff/program/c_code.hpp"
#include "cpu/epilogue_kernels.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff::detail {
namespace {

class Divider {
 public:
  Divider(const Program& program, const Instruction& instruction, std::int64_t parts)
      : program_(program), parts_(parts), part_{instruction} {}

  std::optional<RowPart> run() && {
    Kernel& kernel = part_.instruction.kernel;
    bool divides = false;
    if (kernel.tiles) {
      TileSpec spec = *kernel.tiles;
      divides = divide(spec, none);
      kernel = {.tiles = std::make_shared<const TileSpec>(std::move(spec))};
    } else if (kernel.product) {
      ProductSpec spec = *kernel.product;
      divides = spec.a.adjoint ? divideSums(spec) : divideRows(spec, 0, 1);
      kernel = {.product = std::make_shared<ProductSpec>(std::move(spec))};
    } else if (const auto* given = workOf<EpilogueStep>(kernel);
               given != nullptr && given->product() != nullptr) {
      EpilogueStep step = *given;
      auto& product = std::get<ProductSpec>(step.maker);
      divides = divideRows(product, step.input, step.lastInput);
      step.made.shape = product.c;
      divides = divides && divide(step.tiles, step.input) && costOfEpilogue(step).has_value();
      kernel = {.step = stepOf(std::move(step))};
    }
    return divides ? std::optional(std::move(part_)) : std::nullopt;
  }

 private:
  std::int64_t countOf(ValueId id) const {
    return program_.values[program_.rootOf(id)].type.shape.elementCount();
  }

  /// Leaves the first part of a walk through `count` elements. Returns whether each part stays in its own
  /// part of those, or else is the same as the first; nothing if neither.
  std::optional<bool> divide(Walk& walk, std::int64_t count) const {
    std::vector<std::int64_t> sizes;
    Window window{walk.offset, {}};
    for (const Dimension& each : allDimensions(walk.runs)) {
      sizes.push_back(each.size);
      window.strides.push_back(each.strides[0]);
    }
    if (sizes[0] % parts_ != 0 || sizes[0] == 0) return std::nullopt;
    const std::int64_t span = sizes[0] * window.strides[0];
    sizes[0] /= parts_;
    walk = {sizes, window};
    if (span == 0) return false;
    std::int64_t lowest = window.offset;
    std::int64_t highest = window.offset;
    for (std::size_t i = 0; i < sizes.size(); ++i)
      (window.strides[i] < 0 ? lowest : highest) += (sizes[i] - 1) * window.strides[i];
    return span == count && lowest >= 0 && highest < count / parts_ ? std::optional(true) : std::nullopt;
  }

  bool read(std::size_t input, std::optional<bool> isSplit) {
    if (!isSplit) return false;
    if (*isSplit) part_.splitInputs.add(input);
    return ways_.try_emplace(input, *isSplit).first->second == *isSplit;
  }

  /// An epilogue's product stands in the place of the input `made`.
  bool divide(TileSpec& spec, std::size_t made) {
    if (spec.canFail() || spec.count % (parts_ * std::max<std::int64_t>(1, spec.width)) != 0) return false;
    const std::int64_t count = std::exchange(spec.count, spec.count / parts_);
    for (TileSpec::Term& term : spec.terms) {
      const auto* map = std::get_if<TileSpec::Map>(&term.rule);
      const auto* rows = std::get_if<TileSpec::MapRows>(&term.rule);
      part_.cost += static_cast<double>(spec.count) *
                    (map != nullptr    ? map->code.cost
                     : rows != nullptr ? rows->cost
                                       : 1) /
                    8;
      auto* own = std::get_if<TileSpec::Read>(&term.rule);
      if (own == nullptr) continue;
      const std::optional<bool> isSplit =
          divide(own->walk, own->input == made ? count : countOf(part_.instruction.inputs[own->input]));
      if (own->input != made && !read(own->input, isSplit)) return false;
    }
    return std::ranges::all_of(spec.writes, [&](TileSpec::Write& write) {
      if (auto* scatter = std::get_if<TileSpec::Scatter>(&write.rule))
        return divide(scatter->walk, countOf(part_.instruction.outputs[write.output])) == true;
      const auto* total = std::get_if<TileSpec::Total>(&write.rule);
      if (total != nullptr) part_.summedOutputs.add(write.output);
      return total == nullptr || spec.count % total->columns == 0;
    });
  }

  bool divide(Factor& factor, std::size_t input) {
    Walk walk(factor.shape, factor.window);
    if (factor.shape[0] % parts_ != 0 || divide(walk, countOf(part_.instruction.inputs[input])) != true)
      return false;
    factor.shape = withSize(factor.shape, 0, factor.shape[0] / parts_);
    return read(input, true);
  }

  void addCostOf(const ProductSpec& spec) {
    const std::int64_t rows = spec.c.elementCount() / spec.c[-1];
    part_.cost += static_cast<double>(rows * std::max<std::int64_t>(spec.c[-1], 16)) *
                  static_cast<double>(depthOf(spec) + 4) * static_cast<double>(sizeOf(spec.type)) / 100;
  }

  /// Each part multiplies its rows by all of b.
  bool divideRows(ProductSpec& spec, std::size_t a, std::size_t b) {
    if (spec.a.adjoint || spec.b.shape.rank() != 2 || spec.c.elementCount() == 0 || !divide(spec.a, a))
      return false;
    spec.c = withSize(spec.c, 0, spec.a.shape[0]);
    addCostOf(spec);
    return read(b, false) && (spec.packing == Packing::None || packedSize(spec) != 0);
  }

  /// A small weight's gradient is a sum over the batch.
  bool divideSums(ProductSpec& spec) {
    constexpr std::int64_t mostSummed = 4096;
    if (spec.b.adjoint || spec.packing != Packing::None || spec.c.rank() != 2 || spec.c.elementCount() == 0 ||
        spec.c.elementCount() > mostSummed || !divide(spec.a, 0) || !divide(spec.b, 1))
      return false;
    addCostOf(spec);
    part_.summedOutputs.add(0);
    return true;
  }

  const Program& program_;
  std::int64_t parts_;
  RowPart part_;
  std::map<std::size_t, bool> ways_;  // whether each input is split
};

}  // namespace

std::optional<RowPart> rowPartOf(const Program& program, const Instruction& instruction, std::int64_t parts) {
  return Divider(program, instruction, parts).run();
}

TensorType partOf(const TensorType& type, std::int64_t parts) {
  const auto& [dataType, shape] = type;
  if (shape.rank() > 0 && shape[0] % parts == 0) return {dataType, withSize(shape, 0, shape[0] / parts)};
  return {dataType, {shape.elementCount() / parts}};
}

const ProductSpec* productIn(const Instruction& instruction) {
  const auto* epilogue = workOf<EpilogueStep>(instruction.kernel);
  return epilogue != nullptr ? epilogue->product() : instruction.kernel.product.get();
}

}  // namespace dodiff::detail
