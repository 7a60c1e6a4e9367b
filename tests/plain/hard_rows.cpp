#include "plain/hard_rows.hpp"

namespace dodiff::test::plain {
namespace {

using In = const SDVariables&;
using List = std::vector<std::int64_t>;

const DataTypes single = {DataType::Float32};
const DataTypes singleAndWidest = {DataType::Float32, DataType::Complex128};

/// A few whole numbers, among them many zeros, and now and then one special value.
SDVariable tied(const SDVariable& x, double special = notANumber) {
  return round(x) + where(x > 2.3, special, 0 * x);
}

SDVariable nearOne(const SDVariable& x) { return 1 + x / 64; }

void addWindowRows(std::vector<Row>& rows) {
  const auto convolve = [&](const ConvAttrs& attrs, const std::vector<std::vector<Shape>>& cases) {
    rows.push_back({"conv2d", floating, [=](In x) { return conv2d(x[0], x[1], attrs); }, shaped(cases)});
  };
  convolve({.strides = {2, 3}, .dilations = {3, 2}, .pads = {{2, 1}, {0, 3}}, .groups = 2},
           {{{2, 13, 14, 10}, {3, 2, 5, 38}}});
  convolve({.strides = {1, 2}, .padding = Padding::Same, .groups = 37}, {{{2, 9, 10, 37}, {3, 4, 1, 37}}});
  convolve({.strides = {4}, .groups = 3}, {{{2, 11, 12, 3}, {2, 1, 1, 6}}});
  convolve({}, {{{5, 41, 40, 2}, {2, 2, 2, 3}}, {{2, 5, 5, 70}, {1, 1, 70, 67}}});
  // Taps in the padding are left out: for many channels, one by one or together, and for a large depthwise
  // image.
  convolve({.strides = {1, 2}, .dilations = {2, 1}, .pads = {{3, 1}, {1, 2}}},
           {{{2, 6, 5, 33}, {3, 2, 33, 35}}, {{1, 3, 4, 170}, {2, 2, 170, 3}}});
  convolve({.strides = {2}, .dilations = {2}, .padding = Padding::Same},
           {{{1, 8, 8, 4}, {3, 3, 4, 32}}});  // no tap reaches some cells
  convolve({.padding = Padding::Same, .groups = 16}, {{{1, 24, 25, 16}, {3, 3, 1, 16}}});
  // Sums of more than 65,536 terms are taken in double precision: in the result, and then in x's gradient.
  rows.push_back({"conv1d()", single, [](In x) { return conv1d(x[0], x[1]); },
                  shaped({{{1, 258, 256}, {257, 256, 1}}, {{1, 258, 1}, {257, 1, 256}}})});
  for (const ConvTransposeAttrs& attrs :
       {ConvTransposeAttrs{
            .strides = {3, 2}, .dilations = {2}, .pads = {{2, 0}, {1, 3}}, .outputPadding = {2, 1}},
        ConvTransposeAttrs{.strides = {2, 5}, .padding = Padding::Same, .groups = 3}}) {
    rows.push_back({"conv2d_transpose", floating, [=](In x) { return convTranspose2d(x[0], x[1], attrs); },
                    shaped({{{2, 6, 5, 9}, {3, 4, 17, 9}}})});
  }

  const auto pool = [&](const std::vector<int>& window, const PoolAttrs& attrs, const Shape& shape) {
    rows.push_back(
        {"max_pool", floating, [=](In x) { return maxPool2d(tied(x[0]), window, attrs); }, each({shape})});
    rows.push_back(
        {"avg_pool", floating, [=](In x) { return avgPool2d(x[0], window, attrs); }, each({shape})});
  };
  pool({3, 2}, {.strides = {2, 1}, .dilations = {2, 3}, .pads = {{3, 1}, {2, 0}}}, {3, 11, 9, 35});
  pool({2, 4}, {.strides = {3}, .padding = Padding::Same, .countPadding = true}, {2, 10, 11, 3});
  pool({2}, {}, {2, 6, 5, 19});
  pool({2}, {}, {2, 4, 6, 32});
  pool({3}, {.strides = {2}, .pads = {{1, 1}}}, {2, 7, 8, 17});
  // More than 256 windows overlap in a cell, so the adjoints add in double precision.
  pool({17}, {.strides = {1}, .padding = Padding::Same}, {1, 18, 17, 1});
}

/// Several blocks of queries and of keys, each with a short last one.
void addAttentionRows(std::vector<Row>& rows) {
  const auto attend = [&](const AttentionAttrs& attrs, SDVariable (*maskOf)(const SDVariable&),
                          const std::vector<std::vector<Shape>>& cases) {
    const auto build = [=](In x) {
      AttentionAttrs own = attrs;
      if (maskOf != nullptr) own.mask = maskOf(x[3]);
      return attention(x[0], x[1], x[2], own);
    };
    rows.push_back({"attention", floating, build, shaped(cases)});
  };
  attend({.causal = true}, nullptr,
         {{{131, 5}, {110, 5}, {110, 18}}, {{2, 1, 17}, {1, 300, 17}, {2, 300, 3}}});
  attend({.scale = 2, .causalFromEnd = true}, [](const SDVariable& x) { return x > -1; },
         {{{70, 3}, {200, 3}, {200, 2}, {70, 200}},
          {{99, 2}, {30, 2}, {30, 2}, {30}},
          {{2, 4}, {520, 4}, {520, 5}, {520}}});
  attend({.groupedQueries = true},
         [](const SDVariable& x) { return where(cumsum(abs(x), -1) < 90, -infinity, x); },
         {{{4, 20, 2}, {2, 130, 2}, {2, 130, 2}, {4, 20, 130}}});
  attend({.causal = true, .dropout = 0.3}, nullptr,
         {{{2, 67, 2}, {67, 2}, {67, 3}}, {{270, 1}, {270, 1}, {270, 1}}});
  rows.push_back({"code_product",
                  {DataType::UInt8},
                  [](In x) { return registered("code_product")({x[0], cast(x[1], DataType::Int8)}); },
                  shaped({{{101, 7}, {7, 131}}, {{5, 1101}, {1101, 17}}, {{1, 300}, {300, 1}}})});
}

void addReductionRows(std::vector<Row>& rows) {
  // Many short rows, rows about as long as the unrolled loop, and rows that are longer than a tile.
  const auto lines = each({{101, 7}, {35, 33}, {2, 4099}});
  const auto add = [&](const std::string& name, const Build& build) {
    rows.push_back({name, floating, build, lines});
  };
  add("reduce_max", [](In x) { return max(tied(x[0]), -1) + max(x[0], -1) + max(x[0]); });
  add("reduce_min", [](In x) { return sum(min(tied(x[0]), 0)) + min(x[0], -1); });
  add("reduce_prod", [](In x) { return prod(nearOne(x[0]), -1); });
  add("reduce_norm1", [](In x) { return norm1(x[0], -1) + sum(norm1(x[0], 0)); });
  add("reduce_norm2", [](In x) { return norm2(x[0], -1) + sum(norm2(x[0], 0)); });
  add("argmax", [](In x) { return argmax(tied(x[0]), -1, {.keepDims = true}); });
  add("argmin", [](In x) { return argmin(tied(x[0]), -1); });
  add("argsort", [](In x) { return argsort(tied(x[0]), -1) + argsort(tied(x[0]), 0, {.descending = true}); });
  add("topK()", [](In x) { return topK(tied(x[0]), 5).indices; });
  add("cumsum", [](In x) { return cumsum(x[0], -1, {.reverse = true}); });
  add("cumprod", [](In x) { return cumprod(nearOne(x[0]), -1) + cumprod(tied(x[0], infinity), 0); });

  // Large logits, masked ones, and whole rows of masked ones.
  const auto masked = [](In x) { return where(x[0] < -0.5, -infinity, 30 * x[0]); };
  const auto logits = each({{300, 2}, {70, 67}, {2, 4099}});
  rows.push_back({"softmax", floating, [=](In x) { return softmax(masked(x)); }, logits});
  rows.push_back({"log_softmax", floating, [=](In x) { return logSoftmax(masked(x)); }, logits});

  const auto standardize = [&](const List& axes, bool centred, const std::vector<Shape>& shapes) {
    const auto build = [=](In x) {
      const SDVariable epsilon = x[0].sameDiff().constant(NDArray::ones({}, x[0].dataType())) / 8;
      return registered("standardize", {{"axes", axes}, {"centred", centred}})({x[0] + 30, epsilon});
    };
    rows.push_back({"standardize", floating, build, each(shapes)});
  };
  for (const bool centred : {false, true}) standardize({-1}, centred, {{40, 130}, {2, 4099}});
  standardize({0}, true, {{1500, 7}});
  standardize({1, 3}, true, {{2, 25, 3, 67}});
}

void addIndexingRows(std::vector<Row>& rows) {
  const auto add = [&](const std::string& name, const Build& build, const Samples& samples) {
    rows.push_back({name, singleAndWidest, build, {samples}});
  };
  // The indices run from -5 to 4.
  const auto places = [](const Shape& shape) { return Sample::indices(shape, 10, DataType::Int32); };
  const Samples scattered = {{{2, 5, 19}}, places({330}), {{2, 330, 19}}};
  add("gather", [](In x) { return gather(x[0], x[1] - 5, -1); }, {{{7, 5}}, places({30, 20})});
  add("scatter_add", [](In x) { return scatterAdd(x[0], x[1] - 5, x[2], 1); }, scattered);
  add("scatter_update", [](In x) { return scatterUpdate(x[0], x[1] - 5, x[2], -2); },
      {{{2, 5, 3}}, places({7}), {{2, 7, 3}}});
  add("element_offsets", [](In x) { return gatherElements(x[0], x[1] - 5, 1); },
      {{{4, 5, 6}}, places({3, 9, 5})});
  add("merged_indices", [](In x) { return gatherNd(x[0], x[1] - 5); }, {{{5, 6, 7, 2}}, places({4, 9, 3})});
  add("strided_slice", [](In x) { return stridedSlice(x[0], {{-99, 99, 3}, {99, -99, -4}, {-30, -2}}); },
      {{{10, 11, 37}}});
  add("concat", [](In x) { return concat(SDVariables(17, x[0]), 1); }, {{{3, 2, 5}}});
  add("split", [](In x) { return split(x[0], {33, 33, -1, 33}, -1)[2]; }, {{{40, 132}}});
  rows.push_back({"scatter_max",
                  floating,
                  [](In x) { return segmentMax(tied(x[0]), x[1], 11); },
                  {{{{200, 3}}, places({200})}}});
  rows.push_back({"pick_labeled",
                  floating,
                  [](In x) { return sparseSoftmaxCrossEntropy(x[0], x[1]); },
                  {{{{500, 10}}, places({500})}}});
}

void addMatrixRows(std::vector<Row>& rows) {
  const auto add = [&](const std::string& name, const Build& build,
                       const std::vector<std::vector<Shape>>& cases) {
    rows.push_back({name, singleAndWidest, build, shaped(cases)});
  };
  // These need pivots, which the op table's dominant matrices do not.
  add("solve", [](In x) { return solve(x[0], x[1]); }, {{{40, 4, 4}, {4, 2}}, {{19, 19}, {2, 19, 3}}});
  add("log_abs_det", [](In x) { return logAbsDet(x[0]); }, {{{40, 4, 4}}});
  for (int options = 0; options < 8; ++options) {
    const TriangularSolveAttrs attrs{options % 2 == 1, options / 2 % 2 == 1, options / 4 == 1};
    add("triangular_solve", [=](In x) { return triangularSolve(x[0], x[1], attrs); }, {{{2, 5, 5}, {5, 3}}});
  }
  // LAPACK divides and conquers above 25 rows, and reduces a very oblong matrix to a square one first.
  add("eigh", [](In x) { return eigh(x[0]).values; }, {{{33, 33}}});
  add("svd", [](In x) { return svd(x[0]).s; }, {{{33, 29}}, {{40, 6}}, {{6, 40}}});
  add("qr", [](In x) { return qr(x[0]).r; }, {{{33, 20}}, {{9, 40}}});
  add("cholesky", [](In x) { return cholesky(x[0] + 40 * diag(onesLike(diagonal(x[0])))); }, {{{35, 35}}});
}

void addPrimitiveRows(std::vector<Row>& rows) {
  // In a graph, the nudges that move anything and a loop's later keys are in bodies, out of the test's reach.
  for (const std::int64_t start : {-1, 0, 1}) {
    const Build nudge = registered("nudge", {{"start", start}, {"stream", 7}});
    const auto build = [=](In x) {
      const DataType type = x[0].dataType();
      return nudge({cast(tied(x[1], start < 0 ? -infinity : infinity), type), x[0] * cast(x[2], type)});
    };
    Sample values({9, 40});
    values.type = DataType::Float64;
    rows.push_back(
        {"nudge", differentiable, build, {{{{9, 40}}, values, Sample::indices({9, 40}, 2, DataType::Bool)}}});
  }
  rows.push_back({"derive_key",
                  {DataType::Int64},
                  registered("derive_key", {{"salt", 2}}),
                  {{Sample::indices({}, INT64_MAX, DataType::Int64)}}});
}

}  // namespace

std::vector<Row> hardRows() {
  std::vector<Row> rows;
  addWindowRows(rows);
  addAttentionRows(rows);
  addReductionRows(rows);
  addIndexingRows(rows);
  addMatrixRows(rows);
  addPrimitiveRows(rows);
  return rows;
}

}  // namespace dodiff::test::plain
