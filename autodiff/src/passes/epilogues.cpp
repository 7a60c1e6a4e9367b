// A product, a convolution or a pool's gradient that is made in strips moves down to the tile program that
// first reads it. Each thread then finishes a strip, with its bias and activation or its updater, while that
// is still in its cache.

#include <algorithm>
#include <utility>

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
         !spec.canFail() && std::ranges::all_of(spec.terms, isInStep);
}

/// The kernel as the maker of an EpilogueStep, if it can be one. A pool's gradient is one, since it is as
/// large as the images that an activation's slope then reads again.
std::optional<decltype(EpilogueStep::maker)> makerOf(const Kernel& kernel) {
  if (kernel.product) return *kernel.product;
  if (const auto* convolution = arrayWorkOf<ConvolutionStep>(kernel);
      convolution != nullptr && convolution->goesByPixels())
    return *convolution;
  const auto* pooling = arrayWorkOf<PoolingStep>(kernel);
  if (pooling != nullptr && pooling->kind == PoolingStep::Kind::AddAtMaxima && !pooling->needsDoubles())
    return *pooling;
  return std::nullopt;
}

class Attacher {
 public:
  Attacher(Program& program, const BackEnd& backEnd)
      : program_(program),
        backEnd_(backEnd),
        reads_(program.values.size()),
        isUpdate_(program.values.size()),
        unread_(program.values.size()) {
    for (const ValueId id : program.results()) ++reads_[program.rootOf(id)];
    for (const Instruction& instruction : program.instructions) {
      for (const ValueId id : instruction.inputs) ++reads_[program.rootOf(id)];
    }
    for (const Program::Assignment& update : program.updates) isUpdate_[program.rootOf(update.value)] = true;
  }

  void visit(Instruction& reader) {
    for (std::size_t input = 0; input < reader.inputs.size(); ++input) {
      const ValueId root = program_.rootOf(reader.inputs[input]);
      Instruction* maker = std::exchange(unread_[root], nullptr);
      if (maker != nullptr && reader.kernel.tiles &&
          std::ranges::count(reader.inputs, root, [&](ValueId id) { return program_.rootOf(id); }) == 1)
        tryToJoin(*maker, reader, input, reads_[root] > 1);
    }
    if (makerOf(reader.kernel)) unread_[reader.outputs[0]] = &reader;
  }

 private:
  /// An updater's steps wait until no step can fail, and until then would keep the product's factors in place
  /// of the product. A variable among those would have to keep its old value too.
  bool mayWait(const Instruction& maker) const {
    std::int64_t kept = 0;
    for (const ValueId id : maker.inputs) {
      const Value& factor = program_.values[program_.rootOf(id)];
      if (factor.source == Value::Source::Stored) return false;
      if (factor.source == Value::Source::Computed) kept += factor.type.shape.elementCount();
    }
    return kept <= program_.values[maker.outputs[0]].type.shape.elementCount();
  }

  void tryToJoin(Instruction& maker, Instruction& reader, std::size_t input, bool isReadByOthers) const {
    const auto work = makerOf(maker.kernel);
    const TensorType made = program_.values[maker.outputs[0]].type;
    const bool updates =
        std::ranges::any_of(reader.outputs, [&](ValueId id) -> bool { return isUpdate_[id]; });
    if (!work || (updates && (isReadByOthers || !mayWait(maker)))) return;
    EpilogueStep joint{*work, made, *reader.kernel.tiles, input, reader.inputs.size(), updates};
    if (joint.product() != nullptr) joint.made.shape = joint.product()->c;
    if (!followsRows(joint.tiles, input, joint.made.shape)) return;
    const std::optional<std::int64_t> cost = backEnd_.epilogueCost(joint);
    if (!cost) return;

    joint.elementCost = *cost;
    if (isReadByOthers) {
      joint.madeOutput = reader.outputs.size();
      reader.outputs.add(maker.outputs[0]);
    }
    reader.inputs[input] = maker.inputs[0];
    reader.inputs.add(maker.inputs[1]);
    if (reader.fused.empty()) reader.fused = {reader.node};
    reader.fused.insert(reader.fused.begin(), maker.node);
    reader.kernel = {.step = stepOf(std::move(joint))};
    maker = {};
  }

  Program& program_;
  const BackEnd& backEnd_;
  std::vector<std::size_t> reads_;
  std::vector<bool> isUpdate_;
  std::vector<Instruction*> unread_;  // the makers, by their values
};

}  // namespace

void attachEpilogues(Program& program, const BackEnd& backEnd) {
  Attacher attacher(program, backEnd);
  for (Instruction& reader : program.instructions) attacher.visit(reader);
  std::erase_if(program.instructions,
                [](const Instruction& instruction) { return instruction.outputs.empty(); });
}

}  // namespace dodiff::detail
