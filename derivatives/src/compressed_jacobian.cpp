#include "compressed_jacobian.hpp"

#include <algorithm>
#include <iterator>

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "autodiff/sweeps.hpp"
#include "ops/shape_ops.hpp"
#include "ops/size_formula.hpp"

namespace dodiff::detail {
namespace {

SDVariables zerosLikeEach(const VariableList& variables) {
  SDVariables zeros;
  for (const Variable* each : variables) zeros.push_back(zerosLike(Access::handle(*each)));
  return zeros;
}

/// Reverse mode mostly has the smaller sets to trace. But there each element that is picked from an array has
/// a gradient as large as the array.
bool mayPickOften(const Differentiated& f) {
  constexpr std::size_t manyNodes = 256;
  const std::vector<const Node*> nodes = nodesOf(f.region, carriesGradient);
  return nodes.size() > manyNodes ||
         std::ranges::any_of(nodes, [](const Node* node) { return node->traits.isControlFlow(); });
}

/// A `like` of one axis.
SDVariable lengthOf(const SDVariable& anchor, std::int64_t length) {
  return computedSizes({scalarLike(anchor, 0)}, {static_cast<double>(length)});
}

/// 1 where an element has this colour, and else 0. `colors` begin with the variable's.
class Seed {
 public:
  Seed(const Variable& variable, const Shape& shape, const std::int32_t* colors, Premise premise)
      : variable_(Access::handle(variable)) {
    const NDArray own = NDArray::of(shape, std::vector(colors, colors + shape.elementCount()));
    premise.readsConstants = false;  // here it only names a feed of another shape, before that upsets some op
    colors_ = onPremise(variable.graph->addConstant(own), premise);
  }

  SDVariable of(const SDVariable& color) const {
    return requireShapeOf(cast(colors_ == cast(color, DataType::Int32), variable_.dataType()), variable_,
                          "seed");
  }

 private:
  SDVariable variable_, colors_;
};

/// A model often begins by picking elements of its xs, as each residual of a bundle adjustment picks its
/// camera. Rows that share a camera do not share what they picked, so the Jacobian in that may take far fewer
/// passes. Gives the same function of what is picked; nothing if it picks nothing, or if one x follows from
/// another.
std::optional<Differentiated> afterSelections(const Differentiated& f) {
  const std::vector<const Node*> nodes = nodesOf(f.region, carriesGradient);
  const VariableSet moving = dependentsOf(f.xs, nodes);
  for (const Variable* x : f.xs) {
    if (x->creator != nullptr && !argumentsThatDependOn(*x->creator, moving).empty()) return std::nullopt;
  }
  VariableSet selected(f.xs.begin(), f.xs.end());
  Differentiated rest{{f.region.results}, {}};
  const auto read = [&](const Variable* variable) {
    if (selected.contains(variable) && rest.region.parameters.insert(variable).second)
      rest.xs.push_back(variable);
  };
  for (const Node* node : nodes) {
    if (node->traits.selects && selected.contains(node->inputs[0])) {
      selected.insert(node->outputs.begin(), node->outputs.end());
    } else {
      std::ranges::for_each(chosen(node->inputs, argumentsThatDependOn(*node, selected)), read);
    }
  }
  read(f.y());
  const auto isX = [&](const Variable* each) { return std::ranges::count(f.xs, each) != 0; };
  return std::ranges::all_of(rest.xs, isX) ? std::nullopt : std::optional(rest);
}

SDVariable entriesAt(const SDVariable& passes, const std::vector<std::int64_t>& places) {
  return gather(passes, indicesOf(graphOf(passes), places, passes.shape()[0]));
}

/// The values of `whole`. Each entry of `part` adds to the one in its row and in the column that `columns`
/// gives for its own, and lies at one of the `places` in the passes.
SDVariable assembled(const Pattern& whole, const Pattern& part, const Pattern& columns,
                     const SDVariable& passes, const std::vector<std::int64_t>& places) {
  std::vector<std::int64_t> sources;
  std::vector<std::int64_t> targets;
  for (std::int64_t row = 0; row < part.rowCount(); ++row) {
    const std::span own = whole.row(row);
    for (std::int64_t entry = part.starts[row]; entry < part.starts[row + 1]; ++entry) {
      const std::uint32_t column = columns.columns[part.columns[entry]];
      const auto found = std::ranges::lower_bound(own, column);
      if (found == own.end() || *found != column) continue;
      sources.push_back(places[entry]);
      targets.push_back(whole.starts[row] + (found - own.begin()));
    }
  }
  Graph& graph = graphOf(passes);
  std::vector<std::int64_t> inOrder(whole.entryCount(), -1);
  for (std::size_t i = 0; i < targets.size(); ++i) inOrder[targets[i]] = sources[i];
  if (targets.size() == inOrder.size() && std::ranges::count(inOrder, -1) == 0)
    return entriesAt(passes, inOrder);
  return scatterAdd(spread(scalarLike(passes, 0), lengthOf(passes, whole.entryCount())),
                    indicesOf(graph, targets, whole.entryCount()), entriesAt(passes, sources));
}

}  // namespace

SDVariable indicesOf(Graph& graph, const std::vector<std::int64_t>& indices, std::int64_t limit) {
  const NDArray wide = NDArray::of({std::ssize(indices)}, indices);
  return graph.addConstant(limit <= INT32_MAX ? wide.castTo(DataType::Int32) : wide);
}

/// The pattern is traced through a derivative, and not through the function itself. So it follows the
/// gradient rules, users' too, and only linear ops need say what they mix.
std::optional<CompressedJacobian> CompressedJacobian::of(const Differentiated& f, const PatternFinder& finder,
                                                         std::int64_t mostEntries) {
  Graph& graph = *f.y()->graph;
  const Transaction takenBack(graph);
  const SDVariables cotangent = zerosLikeEach({f.y()});
  const SDVariables tangents = zerosLikeEach(f.xs);
  bool isReverse = false;
  const auto forward = [&] {
    isReverse = false;
    return pushForward(f.region, f.xs, tangents);
  };
  const auto reverse = [&] {
    isReverse = true;
    return backpropagate(f.region, cotangent, f.xs);
  };
  const VariableList products =
      membersOf(graph, mayPickOften(f) ? firstThatWorks(graph, {forward, reverse}, 1)
                                       : firstThatWorks(graph, {reverse, forward}, 0));
  std::optional<Pattern> pattern =
      finder.find(products, membersOf(graph, isReverse ? cotangent : tangents), mostEntries);
  if (!pattern) return std::nullopt;
  return CompressedJacobian(f, finder, isReverse ? pattern->transposed() : std::move(*pattern));
}

std::pair<SDVariable, std::vector<std::int64_t>> CompressedJacobian::passesOf(
    const Compression& compression) const {
  const SDVariable y = Access::handle(*f_.y());
  const std::vector<Shape> shapes = finder_->shapesOf(f_.xs);
  std::vector<std::int64_t> firstColumns = {0};
  for (const Shape& shape : shapes) firstColumns.push_back(firstColumns.back() + shape.elementCount());

  SDVariables parts;
  const auto& [kind, columns, rows] = compression;
  if (columns.count != 0) {
    std::vector<Seed> seeds;
    for (std::size_t i = 0; i < shapes.size(); ++i)
      seeds.emplace_back(*f_.xs[i], shapes[i], columns.colors.data() + firstColumns[i], finder_->premise());
    parts = alongDirections(f_, lengthOf(y, columns.count), [&](const SDVariable& color) {
      SDVariables tangents;
      for (const Seed& seed : seeds) tangents.push_back(seed.of(color));
      return SDVariables{inType(pushForward(f_.region, f_.xs, tangents)[0], f_.xs[0]->type.dataType)};
    });
  }
  if (rows.count != 0) {
    const Seed seed(*f_.y(), finder_->shapesOf({f_.y()})[0], rows.colors.data(), finder_->premise());
    const auto pullBack = [&](const SDVariable& color) {
      return backpropagate(f_.region, {seed.of(color)}, f_.xs);
    };
    std::ranges::copy(alongDirections(f_, lengthOf(y, rows.count), pullBack), std::back_inserter(parts));
  }
  for (SDVariable& part : parts) part = flattened(part);

  const std::int64_t forwardCount = columns.count * pattern_.rowCount();
  std::vector<std::int64_t> places;
  places.reserve(pattern_.entryCount());
  for (std::int64_t row = 0; row < pattern_.rowCount(); ++row) {
    for (const std::uint32_t column : pattern_.row(row)) {
      const auto [isForward, color, element] = compression.placeOf(row, column);
      if (isForward) {
        places.push_back(color * pattern_.rowCount() + element);
        continue;
      }
      const auto end = std::ranges::upper_bound(firstColumns, element);
      const std::int64_t first = *(end - 1);
      places.push_back(forwardCount + rows.count * first + color * (*end - first) + element - first);
    }
  }
  const Shape total = {forwardCount + rows.count * pattern_.columnCount};
  return {reshape(parts.size() == 1 ? parts[0] : concat(parts), total), std::move(places)};
}

SDVariable CompressedJacobian::valuesIn(Modes modes) const {
  const Compression compression = compressionOf(pattern_, modes);
  if (const auto rest = compression.passes() > 1 ? afterSelections(f_) : std::nullopt) {
    const Pattern picked = finder_->find(rest->xs, f_.xs, 2 * pattern_.entryCount()).value_or(Pattern());
    const bool picksOneEach = picked.rowCount() != 0 && picked.entryCount() == picked.rowCount();
    if (const auto part = picksOneEach ? of(*rest, *finder_, 2 * pattern_.entryCount()) : std::nullopt) {
      const Compression fewer = compressionOf(part->pattern_, modes);
      if (fewer.passes() != 0 && fewer.passes() < compression.passes()) {
        const auto [passes, places] = part->passesOf(fewer);
        return assembled(pattern_, part->pattern_, picked, passes, places);
      }
    }
  }
  const auto [passes, places] = passesOf(compression);
  return entriesAt(passes, places);
}

SDVariable CompressedJacobian::values() const {
  Graph& graph = *f_.y()->graph;
  if (pattern_.entryCount() == 0) return graph.addConstant(NDArray::zeros({0}, f_.xs[0]->type.dataType));
  const auto in = [this](Modes modes) { return [this, modes] { return SDVariables{valuesIn(modes)}; }; };
  return firstThatWorks(graph, {in(Modes::Both), in(Modes::Reverse), in(Modes::Forward)}, 1)[0];
}

SDVariable CompressedJacobian::symmetricValues() {
  const Pattern mirrored = pattern_.transposed();
  Pattern both{pattern_.columnCount};
  for (std::int64_t row = 0; row < pattern_.rowCount(); ++row) {
    std::ranges::set_intersection(pattern_.row(row), mirrored.row(row), std::back_inserter(both.columns));
    both.endRow();
  }
  pattern_ = std::move(both);
  if (pattern_.entryCount() == 0) return values();
  const auto [passes, places] = passesOf(symmetricCompressionOf(pattern_));
  return entriesAt(passes, places);
}

}  // namespace dodiff::detail
