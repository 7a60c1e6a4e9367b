// A stencil is written as a padding and slices of it:
//
//   p = pad(u)                         y = (u moved left) + (u moved right)
//   y = p[:, 2:] + p[:, :-2]           one pass, and no array for p
//
// Its gradient is a sum of paddings, and goes the same way.

#include "cpu/mosaics.hpp"

#include <algorithm>
#include <unordered_map>

#include "passes/passes.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {
namespace {

// A smaller copy stays in the cache. With shorter rows, or more pieces, finding them costs more than the
// copy.
constexpr std::int64_t fewestJoined = 1024, shortestRow = 64;
constexpr std::size_t mostPieces = 16;
constexpr int mostNestedJoins = 4;

/// Each window of a join is put together anew, so many of them are quicker from one copy.
constexpr std::size_t mostWindows = 9;

using Pieces = std::vector<Mosaic::Piece>;  // whose inputs are values, until they are an instruction's

std::vector<std::int64_t> indexOf(std::int64_t place, const Shape& shape) {
  std::vector<std::int64_t> index(shape.rank());
  for (int axis = shape.rank(); axis-- > 0; place /= shape[axis]) index[axis] = place % shape[axis];
  return index;
}

/// The box that a walk goes through in order, if it is one.
std::optional<Box> boxOf(const Walk& walk, const Shape& shape) {
  Box box{indexOf(walk.offset, shape), indexOf(walk.placeOf(walk.count() - 1), shape)};
  for (int axis = 0; axis < shape.rank(); ++axis) box.sizes[axis] += 1 - box.corner[axis];
  const bool isBox = std::ranges::all_of(box.sizes, [](std::int64_t size) { return size > 0; }) &&
                     walk == Walk(box.sizes, {walk.offset, contiguousStrides(shape)});
  return isBox ? std::optional(std::move(box)) : std::nullopt;
}

/// What of a piece lies inside a box, with its corner counted from that box's.
std::optional<Mosaic::Piece> clipped(Mosaic::Piece piece, const Box& box) {
  for (std::size_t axis = 0; axis < box.sizes.size(); ++axis) {
    std::int64_t& corner = piece.box.corner[axis];
    const std::int64_t begin = std::max(corner, box.corner[axis]);
    const std::int64_t end = std::min(corner + piece.box.sizes[axis], box.corner[axis] + box.sizes[axis]);
    if (begin >= end) return std::nullopt;
    piece.from.offset += (begin - corner) * piece.from.strides[axis];
    piece.box.sizes[axis] = end - begin;
    corner = begin - box.corner[axis];
  }
  return piece;
}

class Joins {
 public:
  explicit Joins(const Program& program) : program_(program) {
    for (const Instruction& instruction : program.instructions) {
      if (const auto* copy = arrayWorkOf<CopyStep>(instruction.kernel)) note(instruction, *copy);
    }
    if (empty()) return;
    for (const ValueId id : program.results()) joins_.erase(program.rootOf(id));
    for (const Instruction& instruction : program.instructions) {
      for (const ValueId id : instruction.inputs) {
        if (const auto join = joins_.find(program.rootOf(id)); join != joins_.end())
          join->second.readers += readsMosaics(instruction) ? 0 : 1;
      }
    }
  }

  bool empty() const { return joins_.empty(); }

  /// Drops the joins that an instruction needs as arrays. Scalar code reads no mosaic, so no small step does.
  void keepFor(const Instruction& instruction) {
    if (!readsMosaics(instruction)) {
      for (const ValueId id : instruction.inputs) keepUnlessNested(instruction, program_.rootOf(id));
      return;
    }
    for (const TileSpec::Term& term : instruction.kernel.tiles->terms) {
      const auto* read = std::get_if<TileSpec::Read>(&term.rule);
      if (read == nullptr) continue;
      const ValueId value = program_.rootOf(instruction.inputs[read->input]);
      if (!mosaicFor(instruction, *read) || ++joins_.at(value).windows > mostWindows) joins_.erase(value);
    }
  }

  /// A copy is quicker as its step, unless it is small, as the margin of a padding is.
  static bool readsMosaics(const Instruction& instruction) {
    const Kernel& kernel = instruction.kernel;
    return kernel.tiles &&
           (!kernel.step || (kernel.tiles->count < fewestJoined && kernel.tiles->count > fewTerms));
  }

  std::optional<Mosaic> mosaicFor(const Instruction& reader, const TileSpec::Read& read) const {
    const ValueId value = program_.rootOf(reader.inputs[read.input]);
    if (!joins_.contains(value) || reader.kernel.tiles->count <= fewTerms) return std::nullopt;
    std::optional<Box> box = boxOf(read.walk, program_.values[value].type.shape);
    if (!box) return std::nullopt;
    Pieces pieces = piecesIn(value, *box, mostNestedJoins);
    if (pieces.empty() || pieces.size() > mostPieces) return std::nullopt;
    Mosaic mosaic(std::move(box->sizes), std::move(pieces));
    const bool pays = mosaic.rowLength() >= shortestRow || read.walk.count() < fewestJoined;
    return pays ? std::optional(std::move(mosaic)) : std::nullopt;
  }

 private:
  struct Join {
    Pieces pieces;
    std::size_t windows = 0;
    std::size_t readers = 0;  // of those that do not read mosaics
  };

  void note(const Instruction& instruction, const CopyStep& copy) {
    if (copy.parts.size() > mostPieces) return;
    std::vector<ValueId> unfit;
    for (const auto& [type, input, from, output, to] : copy.parts) {
      const ValueId value = instruction.outputs[output];
      const Shape& shape = program_.values[value].type.shape;
      if (shape.elementCount() < fewestJoined || type.shape.elementCount() == 0) continue;
      const std::optional<Box> box = boxOf({type.shape, to}, shape);
      const bool isQuick =
          std::abs(Walk(type.shape, from).stride()) <= 1 || type.shape.elementCount() < fewestJoined;
      if (box && box->sizes == type.shape.toVector() && isQuick) {
        joins_[value].pieces.push_back({*box, program_.rootOf(instruction.inputs[input]), from});
      } else {
        unfit.push_back(value);
      }
    }
    for (const ValueId value : unfit) joins_.erase(value);
  }

  /// A join that only another one reads goes with that one.
  void keepUnlessNested(const Instruction& reader, ValueId value) {
    const auto join = joins_.find(value);
    const auto isJoin = [&](ValueId output) { return joins_.contains(output); };
    if (join != joins_.end() && (join->second.readers > 1 || std::ranges::none_of(reader.outputs, isJoin)))
      joins_.erase(join);
  }

  Pieces piecesIn(ValueId value, const Box& box, int depth) const {
    Pieces pieces;
    for (const Mosaic::Piece& whole : joins_.at(value).pieces) {
      const std::optional<Mosaic::Piece> piece = clipped(whole, box);
      if (!piece) continue;
      const std::optional<Box> inner =
          depth > 0 && joins_.contains(piece->input)
              ? boxOf({piece->box.sizes, piece->from}, program_.values[piece->input].type.shape)
              : std::nullopt;
      if (!inner || inner->sizes != piece->box.sizes) {
        pieces.push_back(*piece);
        continue;
      }
      for (Mosaic::Piece& each : piecesIn(piece->input, *inner, depth - 1)) {
        std::ranges::transform(each.box.corner, piece->box.corner, each.box.corner.begin(), std::plus());
        pieces.push_back(std::move(each));
      }
    }
    return pieces;
  }

  const Program& program_;
  std::unordered_map<ValueId, Join> joins_;
};

void readPieces(const Program& program, const Joins& joins, Instruction& reader) {
  ValueList inputs;
  const auto placeOf = [&](ValueId id) -> std::size_t {
    if (std::ranges::count(inputs, program.rootOf(id)) == 0) inputs.add(program.rootOf(id));
    return std::ranges::find(inputs, program.rootOf(id)) - inputs.begin();
  };
  TileSpec spec = *reader.kernel.tiles;
  bool hasChanged = false;
  for (TileSpec::Term& term : spec.terms) {
    auto* read = std::get_if<TileSpec::Read>(&term.rule);
    if (read == nullptr) continue;
    std::optional<Mosaic> mosaic = joins.mosaicFor(reader, *read);
    if (!mosaic) {
      read->input = placeOf(reader.inputs[read->input]);
      continue;
    }
    hasChanged = true;
    for (Mosaic::Piece& piece : mosaic->pieces()) piece.input = placeOf(piece.input);
    const auto& [box, input, from] = mosaic->pieces().front();
    const Walk first(box.sizes, from);
    *read = first.count() == read->walk.count() ? TileSpec::Read{input, first}
                                                : TileSpec::Read{input, Walk::straight(read->walk.count()),
                                                                 std::make_shared<const Mosaic>(*mosaic)};
  }
  if (!hasChanged) return;
  reader.inputs = std::move(inputs);
  reader.kernel.step = {};
  reader.kernel.tiles = std::make_shared<const TileSpec>(std::move(spec));
}

}  // namespace

void readThroughJoins(Program& program) {
  Joins joins(program);
  if (joins.empty()) return;
  // From the last, so that it is known of each join whether it goes before that is asked of its parts.
  for (std::size_t i = program.instructions.size(); i-- > 0;) joins.keepFor(program.instructions[i]);
  for (Instruction& instruction : program.instructions) {
    if (Joins::readsMosaics(instruction)) readPieces(program, joins, instruction);
  }
  dropDeadCode(program);
}

}  // namespace dodiff::detail
