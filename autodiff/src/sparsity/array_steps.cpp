#include "sparsity/array_steps.hpp"

#include <algorithm>

namespace dodiff::detail {
namespace {

SetIds walked(std::span<const SetId> array, const Walk& walk) {
  SetIds sets(walk.count());
  if (!sets.empty()) walk.gather(sizeof(SetId), array.data(), 0, walk.count(), sets.data());
  return sets;
}

/// Adds to each element of the result what lies at its place in a smaller array, by NumPy's broadcasting.
void joinBroadcast(ElementSets& sets, const SetIds& small, const Shape& from, const Shape& to,
                   SetIds& result) {
  if (result.empty()) return;
  const SetIds spread = walked(small, {to, {0, stridesOver(from, to)}});
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = sets.join(result[i], spread[i]);
}

/// The same for an input that is first joined along some of its axes, which are neighbours.
void joinReduced(Dependence& step, std::size_t input, int first, int count, const Shape& to, SetIds& result) {
  if (!step.inputs[input].sets) return;
  const Shape& shape = step.inputShapes[input];
  const int begin = normalizeAxis(first, shape.rank());
  const std::vector split = {subShape(shape, 0, begin).elementCount(),
                             subShape(shape, begin, begin + count).elementCount(),
                             subShape(shape, begin + count, shape.rank()).elementCount()};
  Shape kept = shape;
  for (int axis = begin; axis < begin + count; ++axis) kept = withSize(kept, axis, 1);
  joinBroadcast(step.sets, step.joinedAlong(input, {split, 1}), kept, to, result);
}

/// The terms of one op's tile program.
class Terms {
 public:
  Terms(const TileSpec& spec, Dependence& step) : spec_(spec), step_(step) {
    for (const TileSpec::Term& term : spec.terms)
      terms_.push_back(std::visit([&](const auto& rule) { return of(rule, term); }, term.rule));
  }

  SetIds& operator[](std::size_t term) { return terms_[term]; }

 private:
  SetIds of(const TileSpec::Read& read, const TileSpec::Term& /*term*/) {
    if (!step_.inputs[read.input].sets) return SetIds(read.walk.count());
    return walked(step_.of(read.input), read.walk);
  }

  SetIds of(const TileSpec::Map& /*map*/, const TileSpec::Term& term) {
    const std::vector<std::uint8_t> condition = knownConditionOf(term);
    SetIds sets = terms_[term.operands[0]];
    for (std::size_t operand = 1; operand < term.operands.size(); ++operand) {
      const SetIds& others = terms_[term.operands[operand]];
      for (std::size_t i = 0; i < sets.size(); ++i) {
        if (condition.empty() || (condition[i] != 0) == (operand == 1))
          sets[i] = step_.sets.join(sets[i], others[i]);
      }
    }
    return sets;
  }

  SetIds of(const TileSpec::MapRows& /*rows*/, const TileSpec::Term& term) {
    const std::span all = terms_[term.operands[0]];
    SetIds sets;
    for (std::size_t first = 0; first < all.size(); first += spec_.width)
      sets.insert(sets.end(), term.perRow ? 1 : spec_.width,
                  step_.sets.join(all.subspan(first, spec_.width)));
    return sets;
  }

  SetIds of(const TileSpec::Spread& /*spread*/, const TileSpec::Term& term) {
    SetIds sets;
    for (const SetId set : terms_[term.operands[0]]) sets.insert(sets.end(), spec_.width, set);
    return sets;
  }

  /// A Bool before two other operands chooses between them.
  std::vector<std::uint8_t> knownConditionOf(const TileSpec::Term& term) const {
    const TileSpec::Term& first = spec_.terms[term.operands[0]];
    const auto* read = std::get_if<TileSpec::Read>(&first.rule);
    if (term.operands.size() != 3 || first.type != DataType::Bool || read == nullptr ||
        step_.known(read->input) == nullptr)
      return {};
    std::vector<std::uint8_t> condition(spec_.count);
    read->walk.gather(1, step_.known(read->input), 0, spec_.count, condition.data());
    return condition;
  }

  const TileSpec& spec_;
  Dependence& step_;
  std::vector<SetIds> terms_;
};

}  // namespace

void trace(const TileSpec& tiles, Dependence& step) {
  Terms terms(tiles, step);
  for (const auto& [term, output, rule] : tiles.writes) {
    SetIds& result = step.results[output];
    if (const auto* total = std::get_if<TileSpec::Total>(&rule)) {
      Links links;
      for (std::int64_t i = 0; i < tiles.count; ++i) links.add(i % total->columns, terms[term][i]);
      result = links.joined(step.sets, total->columns);
    } else if (const auto* part = std::get_if<TileSpec::Scatter>(&rule)) {
      part->walk.scatter(sizeof(SetId), terms[term].data(), 0, tiles.count, result.data());
    } else {
      result = terms[term];
    }
  }
}

/// An element depends on a row of the first factor and a column of the second.
void trace(const ProductSpec& product, Dependence& step) {
  for (const bool isFirst : {true, false}) {
    const std::size_t input = isFirst ? 0 : 1;
    const Factor& factor = isFirst ? product.a : product.b;
    if (!step.inputs[input].sets) continue;
    const int rank = factor.shape.rank();
    const int summed = isFirst == factor.adjoint ? rank - 2 : rank - 1;
    const std::int64_t lines = factor.shape[summed == rank - 1 ? -2 : -1];
    const Shape kept =
        withSize(withSize(factor.shape, rank - 2, isFirst ? lines : 1), rank - 1, isFirst ? 1 : lines);
    joinBroadcast(step.sets, step.joinedAlong(input, {factor.shape, summed}), kept, product.c,
                  step.results[0]);
  }
}

void trace(const CopyStep& copy, Dependence& step) {
  for (const auto& [type, input, from, output, to] : copy.parts) {
    if (!step.inputs[input].sets || type.shape.elementCount() == 0) continue;
    const SetIds part = walked(step.of(input), {type.shape, from});
    Walk(type.shape, to)
        .scatter(sizeof(SetId), part.data(), 0, std::ssize(part), step.results[output].data());
  }
}

void trace(const SumSpec& sum, Dependence& step) {
  const Runs runs = sum.runs();
  Links links;
  forEachPosition(runs.outer, [&](const Odometer& at) {
    for (std::int64_t i = 0; i < runs.run.size; ++i)
      links.add(at.offset(1) + i * runs.run.strides[1], step.of(0, at.offset(0) + i * runs.run.strides[0]));
  });
  step.results[0] = links.joined(step.sets, sum.output.elementCount());
}

/// A gradient is linear only in the upstream gradient, of which a query's row goes to that query, and all the
/// head's rows to each key and value.
void trace(const AttentionSpec& attention, Dependence& step) {
  const auto hasSets = [](const Traced& input) { return input.sets != nullptr; };
  if (!attention.isGradient || std::ranges::count_if(step.inputs, hasSets) != 1 ||
      !hasSets(step.inputs[AttentionSpec::Upstream]))
    return step.allOnAll();
  joinReduced(step, AttentionSpec::Upstream, -1, 1, step.outputShapes[0], step.results[0]);
  joinReduced(step, AttentionSpec::Upstream, -2, 2, step.outputShapes[1], step.results[1]);
  joinReduced(step, AttentionSpec::Upstream, -2, 1, step.outputShapes[2], step.results[2]);
}

/// A gradient is linear only in the right-hand side of a solve, whose columns are solved one by one.
void trace(const MatrixStep& matrices, Dependence& step) {
  if (matrices.kind != MatrixStep::Kind::Solve && matrices.kind != MatrixStep::Kind::TriangularSolve)
    return step.allOnAll();
  joinReduced(step, 0, -2, 2, step.outputShapes[0], step.results[0]);
  joinReduced(step, 1, -2, 1, step.outputShapes[0], step.results[0]);
}

}  // namespace dodiff::detail
