#include "op_table/table.hpp"

namespace dodiff::test {
namespace {

using In = const SDVariables&;
using List = std::vector<std::int64_t>;

void addShapeRows(std::vector<Row>& rows) {
  const std::vector<std::vector<Shape>> smallInLarge = {
      {{}, {}}, {{}, {3}}, {{1}, {0}}, {{3, 1}, {2, 3, 5}}, {{7}, {6001, 7}}};
  std::vector<std::vector<Shape>> largeOverSmall;
  largeOverSmall.reserve(smallInLarge.size());
  for (const auto& pair : smallInLarge) largeOverSmall.push_back({pair[1], pair[0]});
  rows.insert(
      rows.end(),
      {
          {"broadcast_to", anyType, [](In x) { return broadcastTo(x[0], x[1]); }, shaped(smallInLarge)},
          {"sum_to", numeric, [](In x) { return sumTo(x[0], x[1]); }, shaped(largeOverSmall)},
          {"reshape", anyType, [](In x) { return reshape(x[0], {-1, 1}); }, each({{}, {0, 2}, {2, 3}})},
          {"reshape_like", anyType, [](In x) { return reshapeLike(x[0], x[1]); },
           shaped({{{}, {1}}, {{6}, {2, 3}}})},
          {"require_shape", anyType, registered("require_shape", {{"role", "x"}}),
           shaped({{{}, {}}, {{2, 3}, {2, 3}}})},
          {"expand_dims", anyType, [](In x) { return expandDims(x[0], -1); }, each({{}, {0}, {2, 3}})},
          {"squeeze", anyType, [](In x) { return squeeze(x[0], 0); }, each({{1}, {1, 0}, {1, 3}})},
          {"merge_axes", anyType, registered("merge_axes", {{"begin", 0}, {"end", 2}}),
           each({{3, 1}, {2, 0, 3}, {2, 3, 4}})},
          {"split_axis", anyType, [](In x) { return splitAxis(x[0], 1, {2, -1, 3}); },
           each({{2, 12, 1}, {0, 6}})},
          {"mergeAxes()", anyType, [](In x) { return mergeAxes(x[0], -3, 2); },
           each({{2, 3, 2, 2}, {0, 1, 1}})},
          {"permute", anyType, [](In x) { return permute(x[0], {-1, 0, 1}); },
           each({{2, 0, 3}, {1, 1, 4}, {2, 3, 4}, {3, 401, 33}})},
          {"permute", anyType, [](In x) { return transpose(x[0]); }, each({{}, {3}, {1100, 5}})},
      });
}

void addSlicingRows(std::vector<Row>& rows) {
  const auto matrices = each({{4, 5}, {0, 3}, {1, 1}, {2, 3, 4}, {301, 131}});
  const auto padded = [](PadMode mode) {
    return [=](In x) { return pad(x[0], {{1, 0}, {2, 1}}, {mode, 1}); };
  };
  const auto pairs = shaped({{{2, 3}, {2, 3}}, {{0, 1}, {0, 1}}, {{3, 9001}, {3, 9001}}});
  const Attributes everyOther = {{"begins", List{0}}, {"ends", List{9}}, {"steps", List{2}}};
  rows.insert(
      rows.end(),
      {
          {"strided_slice", anyType, [](In x) { return stridedSlice(x[0], {{1}, {-2, {}, -2}}); }, matrices},
          {"unslice", anyType, registered("unslice", everyOther), shaped({{{2, 3}, {3, 3}}, {{0}, {0}}})},
          {"operator[]", anyType, [](In x) { return x[0][{-1, Slice{{}, {}, -2}, 1}]; },
           each({{2, 3, 2}, {1, 0, 2, 2}})},
          {"sizeAt()", floating, [](In x) { return x[0] / sizeAt(x[0], -1, x[0].dataType()); }, matrices},
          {"positionsAlong()", floating,
           [](In x) { return x[0] * positionsAlong(x[0], -1, x[0].dataType()); }, matrices},
          {"reverse()", anyType, [](In x) { return reverse(x[0], {0, -1}); }, matrices},
          {"concat", anyType, [](In x) { return concat({x[0], x[1], x[0]}, -1); },
           shaped({{{2, 3}, {2, 1}}, {{2}, {0}}, {{0, 1}, {0, 2}}, {{5001, 3}, {5001, 4}}})},
          {"split", anyType, [](In x) { return split(x[0], {1, -1}, 1)[1]; }, matrices},
          {"stackAlong()", anyType, [](In x) { return stackAlong(x, 1); }, pairs},
          {"unstack()", floating, [](In x) { return unstack(reshape(x[0], {2, -1}))[1]; },
           each({{2, 3}, {4}})},
          {"resized", anyType, [](In x) { return tile(x[0], {2, 3}); }, each({{2, 3}, {0, 1}, {1, 1}})},
          {"computed_sizes", anyType,
           [](In x) {
             return reshapeLike(x[0], registered("computed_sizes", {{"formula", "0:1 1 0:0 *"}})(x));
           },
           each({{2, 3}, {0, 1}})},
          {"pad() with a constant", anyType, padded(PadMode::Constant), each({{2, 3}, {0, 1}})},
          {"pad() by reflection", anyType, padded(PadMode::Reflect), each({{2, 3}})},
          {"pad() by the edge", anyType, padded(PadMode::Edge), each({{2, 3}, {1, 1}})},
          {"shape_of", anyType, [](In x) { return shapeOf(x[0]); }, each({{}, {2, 0, 3}})},
          {"iota", anyType, [](In x) { return triu(x[0], 1); }, matrices},
          {"tril()", anyType, [](In x) { return tril(x[0], -1); }, matrices},
          {"diag()", anyType, [](In x) { return diag(x[0]); }, each({{0}, {1}, {2, 3}})},
          {"diagonal()", anyType, [](In x) { return diagonal(x[0]); }, matrices},
          {"trace()", numeric, [](In x) { return trace(x[0]); }, matrices},
      });
}

void addIndexingRows(std::vector<Row>& rows) {
  const auto places = [](const Shape& shape, DataType type = DataType::Int64) {
    return Sample::indices(shape, 3, type);
  };
  const std::vector<Samples> scatters = {{{{2, 3, 2}}, places({5}), {{2, 5, 2}}},
                                         {{{1, 3}}, places({}, DataType::Int32), {{1}}},
                                         {{{2, 3}}, places({0}), {{2, 0}}},
                                         {{{2, 4}}, places({2, 3}), {{2, 2, 3}}}};
  const std::vector<Samples> segments = {
      {{{7, 2}}, places({7})}, {{{0}}, places({0})}, {{{4001, 9}}, places({4001}, DataType::Int32)}};
  rows.insert(
      rows.end(),
      {
          {"gather",
           anyType,
           [](In x) { return gather(x[0], x[1], 1); },
           {{{{2, 3, 2}}, places({2, 4})},
            {{{1, 3}}, places({}, DataType::Int32)},
            {{{2, 3}}, places({0})},
            {{{70, 3, 33}}, places({19})}}},
          {"element_offsets",
           anyType,
           [](In x) { return gatherElements(x[0], x[1], -1); },
           {{{{3, 3}}, places({2, 5})}, {{{3}}, places({0})}}},
          {"merged_indices",
           anyType,
           [](In x) { return gatherNd(x[0], reshape(x[1], {-1, 2})); },
           {{{{3, 4, 2}}, places({5, 2})}, {{{3, 3}}, places({0, 2})}}},
          {"last_places",
           floating,
           [](In x) { return registered("last_places", {{"axis", 1}})({x[1], x[0]}); },
           {{{{2, 3}}, places({7})}, {{{1, 900}}, places({2, 5}, DataType::Int32)}, {{{2, 3}}, places({0})}}},
          {"scatter_add", numeric, [](In x) { return scatterAdd(x[0], x[1], x[2], 1); }, scatters},
          {"scatter_update", anyType, [](In x) { return scatterUpdate(x[0], x[1], x[2], 1); }, scatters},
          {"scatter_max", reals, [](In x) { return segmentMax(x[0], x[1], 4); }, segments},
          {"segmentMin()", reals, [](In x) { return segmentMin(x[0], x[1], 4); }, segments},
          {"scatterMax()", reals, [](In x) { return scatterMax(x[0], x[1], x[2], 1); }, scatters},
          {"scatter_min", reals, [](In x) { return scatterMin(x[0], x[1], x[2], 1); }, scatters},
          {"scatterMul()", numeric, [](In x) { return scatterMul(x[0], x[1], x[2], 1); }, scatters},
          {"scatterDiv()",
           numeric,
           [](In x) { return scatterDiv(x[0], x[1], x[2], 1); },
           {{{{2, 3, 2}}, places({5}), {{2, 5, 2}, Sample::Domain::Positive}}}},
          {"segmentProd()",
           numeric,
           [](In x) { return segmentProd(x[0], x[1], 4); },
           {segments[0], segments[1]}},
          {"search_sorted", reals, [](In x) { return searchSorted(sort(x[0]), x[1]); },
           shaped(
               {{{7}, {2, 3}}, {{0}, {2}}, {{3}, {}}, {{2, 4}, {2, 5}}, {{0, 2}, {0, 3}}, {{301}, {9001}}})},
          {"searchSorted() to the right", reals,
           [](In x) { return searchSorted(sort(x[0]), x[0], {.right = true}); }, each({{40}, {2, 9}})},
          {"interpolate()", floating, [](In x) { return interpolate(x[0], sort(x[1]), x[2]); },
           shaped({{{2, 4}, {4}, {4}}, {{}, {1}, {1}}, {{0}, {2}, {2}}, {{5}, {3}, {3, 2}}})},
          {"sequenceMask()",
           {DataType::Int32},
           [](In x) { return sequenceMask(x[0], 2); },
           {{places({4}, DataType::Int32)}, {places({0})}}},
          {"reverseSequence()",
           anyType,
           [](In x) { return reverseSequence(x[0], x[1], 0, 2); },
           {{{{3, 2, 4}}, Sample::indices({4}, 4, DataType::Int32)}, {{{2, 1, 0}}, places({0})}}},
          {"segmentSum()", numeric, [](In x) { return segmentSum(x[0], x[1], 4); }, segments},
          {"segmentMean()", differentiable, [](In x) { return segmentMean(x[0], x[1], 4); }, segments},
          {"oneHot()",
           {DataType::Int32},
           [](In x) { return oneHot(x[0], 4, DataType::Int32); },
           {{places({2, 3})}, {places({})}, {places({0})}}},
      });
}

}  // namespace

std::vector<Row> shapeRows() {
  std::vector<Row> rows;
  addShapeRows(rows);
  addSlicingRows(rows);
  addIndexingRows(rows);
  return rows;
}

}  // namespace dodiff::test
