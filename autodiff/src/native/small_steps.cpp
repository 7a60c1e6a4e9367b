#include "native/small_steps.hpp"

#include <algorithm>

#include "memory/edits.hpp"

namespace dodiff::detail {
namespace {

/// So that a 6 x 6 matrix is small. No tile program of this size has a Total.
constexpr std::int64_t mostScalars = fewTerms;

/// What a call of a kernel takes, counted in instructions.
constexpr std::int64_t plainCall = 16, fullCall = 176, perArray = 8;

class Judge {
 public:
  Judge(Recipes& recipes, bool isInBody) : recipes_(recipes), isInBody_(isInBody) {}

  bool operator()(const TileSpec& spec) const {
    if (spec.count > mostScalars) return false;
    std::int64_t length = 1;
    bool isPlain = !isInBody_;
    for (const TileSpec::Term& term : spec.terms) {
      if (!nativeTypes.has(term.type)) return false;
      if (const auto* read = std::get_if<TileSpec::Read>(&term.rule)) {
        isPlain = isPlain && (read->walk.isContiguous() || read->walk.staysPut());
      } else if (const auto* map = std::get_if<TileSpec::Map>(&term.rule)) {
        const Recipe& recipe = recipes_[map->code];
        if (!recipe.isNative()) return false;
        length += recipe.length();
      } else if (const auto* rows = std::get_if<TileSpec::MapRows>(&term.rule)) {
        if (rows->formulas == nullptr) return false;
        isPlain = false;  // and its loop is no quicker than scalar code
      }
    }
    // A tile program also pays for each array that it reads or writes, and a call for each part of one.
    std::int64_t overhead = 0;
    for (const TileSpec::Term& term : spec.terms) overhead += term.operands.empty() ? perArray : 0;
    for (const TileSpec::Write& write : spec.writes)
      overhead += std::holds_alternative<TileSpec::Scatter>(write.rule) ? fullCall : perArray;
    constexpr std::int64_t lanes = 4;
    const std::int64_t spared = length * (spec.count - ceilDivide(spec.count, lanes)) - overhead;
    const bool keepsRegisters = isInBody_ && spec.count <= 9 && spared <= 2 * fullCall;
    return keepsRegisters || spared <= (isPlain ? plainCall : fullCall);
  }

  bool operator()(const CopyStep& copy) const {
    // A stack of thousands of scalars is as long as the graph that made them.
    std::int64_t left = 2 * mostScalars + 4 * std::ssize(copy.parts);
    if (!copy.parts.empty())
      left -= static_cast<std::int64_t>(copy.zeroedBytes / sizeOf(copy.parts[0].type.dataType));
    for (const CopyStep::Part& part : copy.parts) left -= part.type.shape.elementCount();
    return !copy.parts.empty() && left >= 0;
  }

  bool operator()(const SumSpec& sum) const { return sum.isSmall(); }

  bool operator()(const GatherStep& gather) const {
    const std::int64_t elements = gather.x.outer * gather.count * gather.x.inner;
    return gather.x.length > 0 && elements > 0 && elements <= mostScalars;
  }

  bool operator()(const ScatterStep& scatter) const {
    const auto& [outer, length, inner] = scatter.places.x;
    const std::int64_t elements = outer * length * inner;
    return elements > 0 && elements <= mostScalars && scatter.places.count <= mostScalars &&
           (scatter.places.areInRange || elements * scatter.places.count <= 2 * mostScalars);
  }

  template <class Other>
  bool operator()(const Other& /*step*/) const {
    return false;
  }

 private:
  Recipes& recipes_;
  bool isInBody_;
};

}  // namespace

bool isSmall(const TensorType& type) {
  return nativeTypes.has(type.dataType) && type.shape.elementCount() <= mostScalars;
}

bool isWorthUnrolling(const Program& program, const Instruction& instruction, Recipes& recipes,
                      bool isInBody) {
  const auto isNative = [&](ValueId id) { return nativeTypes.has(program.values[id].type.dataType); };
  const Kernel& kernel = instruction.kernel;
  if (kernel.run || !editsOf(instruction).empty() || !std::ranges::all_of(instruction.outputs, isNative))
    return false;
  const Judge judge(recipes, isInBody);
  if (kernel.tiles) return judge(*kernel.tiles);
  if (kernel.product) return isSmall(*kernel.product);
  if (const auto* step = workOf<EpilogueStep>(kernel))
    return step->product() != nullptr && isSmall(*step->product()) && judge(step->tiles);
  if (const auto* step = workOf<ArrayStep>(kernel)) return std::visit(judge, *step);
  return workOf<MoveStep>(kernel) != nullptr && isSmall(program.values[instruction.outputs[0]].type);
}

}  // namespace dodiff::detail
