// Images stay channels-last between the layers of an NCHW model. Its convolutions and pools each lie between
// two permutations, and this moves the second one down, past the ops that follow:
//
//   relu(toNchw(y) + bias)   becomes   toNchw(relu(y + bias))
//
// There it meets the next layer's first one, and the two cancel when copies are read through.

#include <algorithm>
#include <unordered_set>

#include "autodiff/shared_kernels.hpp"
#include "passes/passes.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {
namespace {

struct Images {
  explicit Images(const Shape& nchw)
      : count(nchw[0]), channels(nchw[1]), pixels(subShape(nchw, 2, nchw.rank()).elementCount()) {}
  bool operator==(const Images&) const = default;

  /// Each walks an array of the other layout.
  Window nchwWindow() const { return {0, {pixels * channels, 1, channels}}; }
  Window nhwcWindow() const { return {0, {channels * pixels, 1, pixels}}; }
  Shape nchw() const { return {count, channels, pixels}; }
  Shape nhwc() const { return {count, pixels, channels}; }
  Walk inNchwOrder() const { return {nchw(), nchwWindow()}; }
  Walk inNhwcOrder() const { return {nhwc(), nhwcWindow()}; }

  std::int64_t count, channels, pixels;
};

/// An NCHW value that is a permutation of `source`, as `node` makes it.
struct Permuted {
  ValueId source;
  Images images;
  const Node* node;
};

/// The walk of a plain copy, if that is all that the instruction is.
const Walk* copiedWalk(const Instruction& instruction) {
  const TileSpec* spec = instruction.kernel.tiles.get();
  if (spec == nullptr || spec->terms.size() != 1 || instruction.outputs.size() != 1 || !spec->termStoredIn(0))
    return nullptr;
  return &std::get<TileSpec::Read>(spec->terms[0].rule).walk;
}

/// For each element that a sum reads, its place in the result. Nothing if the kernel is no sum.
std::optional<std::pair<Walk, bool>> targetsAndMean(const Kernel& kernel) {
  if (const auto* sum = arrayWorkOf<SumSpec>(kernel)) return std::pair(sum->targets(), sum->mean);
  if (!kernel.tiles || kernel.tiles->terms.size() != 2) return std::nullopt;
  const TileSpec& spec = *kernel.tiles;
  const auto* rows = std::get_if<TileSpec::MapRows>(&spec.terms[1].rule);
  if (rows == nullptr || rows->function > RowFunction::Mean ||
      !std::get<TileSpec::Read>(spec.terms[0].rule).walk.isStraight())
    return std::nullopt;
  return std::pair(Walk({spec.count / spec.width, spec.width}, {0, {1, 0}}),
                   rows->function == RowFunction::Mean);
}

std::vector<std::int64_t> secondLast(std::vector<std::int64_t> byAxis) {
  std::rotate(byAxis.begin() + 1, byAxis.begin() + 2, byAxis.end());
  return byAxis;
}

/// Whether the window keeps the order of the axes, as a slice does.
bool isInOrder(const Shape& shape, const Window& window) {
  std::int64_t last = INT64_MAX;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    if (window.strides[axis] <= 0 || window.strides[axis] > std::exchange(last, window.strides[axis]))
      return false;
  }
  return true;
}

/// The same cells of NCHW images, where they lie once those are NHWC.
std::optional<Window> inNhwc(const Shape& shape, const Window& window, const Images& images) {
  const std::optional<Walk> walk = Walk(shape, window).through(images.inNchwOrder());
  return walk ? walk->over(shape) : std::nullopt;
}

class Sinker {
 public:
  explicit Sinker(Program& program) : program_(program) {}

  void visit(Instruction instruction) {
    const auto isPermuted = [&](ValueId id) { return find(id) != nullptr; };
    if (std::ranges::any_of(instruction.inputs, isPermuted) &&
        (movePastElementwise(instruction) || movePastCopy(instruction)))
      return;
    if (!instruction.inputs.empty() && isPermuted(instruction.inputs[0])) sumDirectly(instruction);
    noteIfPermuted(instruction);
    // What a gradient rule makes of images is laid out as they are.
    const Node& node = *instruction.node;
    if (node.traits.givesImages || forwardNodeOf(node).traits.givesImages)
      isImages_.insert(instruction.outputs[0]);
    program_.instructions.push_back(std::move(instruction));
  }

 private:
  const Permuted* find(ValueId id) const {
    const auto found = permuted_.find(program_.rootOf(id));
    return found == permuted_.end() ? nullptr : &found->second;
  }

  TensorType typeOf(ValueId id) const { return program_.values[id].type; }

  bool readsAll(const Walk& walk, ValueId id) const {
    return walk.isStraight() && walk.count() == typeOf(id).shape.elementCount();
  }

  void noteIfPermuted(const Instruction& instruction) {
    const Walk* walk = copiedWalk(instruction);
    if (walk == nullptr) return;
    const ValueId source =
        instruction.inputs[std::get<TileSpec::Read>(instruction.kernel.tiles->terms[0].rule).input];
    const Shape shape = typeOf(instruction.outputs[0]).shape;
    if (const Permuted* same = find(source); same != nullptr && readsAll(*walk, source)) {
      permuted_.emplace(instruction.outputs[0], *same);
    } else if (shape.rank() >= 3 && shape.elementCount() == typeOf(source).shape.elementCount() &&
               *walk == Images(shape).inNchwOrder() && isImages_.contains(program_.rootOf(source))) {
      permuted_.emplace(instruction.outputs[0], Permuted{source, Images(shape), instruction.node});
    }
  }

  void addCopy(const Node* node, ValueId from, const Shape& shape, const Window& window, ValueId to) {
    const std::array types = {TensorType{typeOf(to).dataType, shape}};
    program_.instructions.push_back({node, {from}, {to}, copyKernel({types, types, {}}, window)});
    if (!program_.instructions.back().kernel.isView()) return;
    program_.instructions.pop_back();
    program_.values[to].root = program_.rootOf(from);
  }

  /// Adds the instruction, which now gives NHWC images, and then the permutations to its old outputs.
  template <class ImagesOf>
  void addWithPermutations(Instruction instruction, const Node* node, const ImagesOf& imagesOf) {
    const ValueList outputs = instruction.outputs;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (typeOf(outputs[i]).shape.elementCount() != 0)
        instruction.outputs[i] = program_.add({typeOf(outputs[i]), Value::Source::Computed});
    }
    const ValueList sources = instruction.outputs;
    program_.instructions.push_back(std::move(instruction));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (sources[i] == outputs[i]) continue;
      const Images images = imagesOf(outputs[i]);
      addCopy(node, sources[i], images.nchw(), images.nchwWindow(), outputs[i]);
      permuted_.emplace(outputs[i], Permuted{sources[i], images, node});
    }
  }

  bool movePastElementwise(Instruction& instruction) {
    if (!instruction.kernel.tiles || instruction.kernel.step || instruction.outputs.size() != 1) return false;
    TileSpec spec = *instruction.kernel.tiles;
    if (spec.width != 0 || spec.canFail() || spec.terms.size() == 1 || !spec.termStoredIn(0)) return false;
    std::vector<TileSpec::Read*> reads;
    std::optional<Permuted> leader;
    for (TileSpec::Term& term : spec.terms) {
      auto* read = std::get_if<TileSpec::Read>(&term.rule);
      if (read == nullptr) continue;
      const ValueId id = instruction.inputs[reads.emplace_back(read)->input];
      if (!leader && find(id) != nullptr && readsAll(read->walk, id)) leader = *find(id);
    }
    if (!leader) return false;
    const Images images = leader->images;
    const auto isWhole = [&](const TileSpec::Read* read) {
      return readsAll(read->walk, instruction.inputs[read->input]);
    };
    const auto canFollow = [&](const TileSpec::Read* read) {
      return isWhole(read) || images.inNhwcOrder().through(read->walk).has_value();
    };
    if (!std::ranges::all_of(reads, canFollow)) return false;

    ValueList inputs;
    for (TileSpec::Read* read : reads) {
      ValueId id = instruction.inputs[read->input];
      if (!isWhole(read)) {
        read->walk = images.inNhwcOrder().through(read->walk).value_or(read->walk);
      } else if (find(id) != nullptr && find(id)->images == images) {
        id = find(id)->source;
      } else {
        const ValueId turned = program_.add({typeOf(id), Value::Source::Computed});
        addCopy(leader->node, std::exchange(id, turned), images.nhwc(), images.nhwcWindow(), turned);
      }
      read->input = inputs.size();
      inputs.add(id);
    }
    instruction.inputs = std::move(inputs);
    instruction.kernel.tiles = std::make_shared<const TileSpec>(std::move(spec));
    addWithPermutations(std::move(instruction), leader->node, [&](ValueId /*output*/) { return images; });
    return true;
  }

  /// Slices, joins, splits and paddings.
  bool movePastCopy(Instruction& instruction) {
    const auto* given = arrayWorkOf<CopyStep>(instruction.kernel);
    const Walk* walk = copiedWalk(instruction);
    if (given == nullptr || given->parts.empty() ||
        (walk != nullptr && readsAll(*walk, instruction.inputs[given->parts[0].input])))
      return false;
    CopyStep copy = *given;
    ValueList inputs = instruction.inputs;
    const Node* node = nullptr;
    for (auto& [type, input, from, output, to] : copy.parts) {
      const Shape whole = typeOf(instruction.outputs[output]).shape;
      if (type.shape.rank() < 3 || whole.rank() != type.shape.rank() || type.shape.elementCount() == 0 ||
          !isInOrder(type.shape, from))
        return false;
      const Permuted* source = find(instruction.inputs[input]);
      const std::optional<Window> newFrom =
          source == nullptr ? from : inNhwc(type.shape, from, source->images);
      const std::optional<Window> newTo = inNhwc(type.shape, to, Images(whole));
      if (!newFrom || !newTo) return false;
      if (source != nullptr) std::tie(inputs[input], node) = std::pair(source->source, source->node);
      from = {newFrom->offset, secondLast(newFrom->strides)};
      to = {newTo->offset, secondLast(newTo->strides)};
      type.shape = secondLast(type.shape.toVector());
    }
    if (node == nullptr) return false;
    instruction.inputs = std::move(inputs);
    instruction.kernel = {.step = stepOf(ArrayStep(std::move(copy)))};
    addWithPermutations(std::move(instruction), node,
                        [&](ValueId output) { return Images(typeOf(output).shape); });
    return true;
  }

  /// Lets a sum over all the pixels read the source.
  void sumDirectly(Instruction& instruction) const {
    const auto sum = targetsAndMean(instruction.kernel);
    const auto [source, images, node] = *find(instruction.inputs[0]);
    const std::optional<Window> targets = sum ? sum->first.over(images.nchw()) : std::nullopt;
    if (!sum || !targets || targets->strides[2] != 0) return;
    const Shape kept = {targets->strides[0] == 0 ? 1 : images.count, 1,
                        targets->strides[1] == 0 ? 1 : images.channels};
    if (targets->strides[1] > 1 || kept.elementCount() == images.nchw().elementCount()) return;
    instruction.kernel = sumKernel({typeOf(source).dataType, images.nhwc(), kept, {}, sum->second});
    instruction.inputs[0] = source;
  }

  Program& program_;
  std::unordered_set<ValueId> isImages_;
  std::unordered_map<ValueId, Permuted> permuted_;  // by root
};

}  // namespace

void keepChannelsLast(Program& program) {
  const auto givesImages = [](const Instruction& instruction) {
    return instruction.node->traits.givesImages;
  };
  if (std::ranges::none_of(program.instructions, givesImages)) return;
  Sinker sinker(program);
  for (Instruction& instruction : std::exchange(program.instructions, {}))
    sinker.visit(std::move(instruction));
}

}  // namespace dodiff::detail
