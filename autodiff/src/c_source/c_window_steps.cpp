// Convolution and pooling, and their adjoints, as direct loops with the channels innermost where they can be.

#include <array>

#include "c_source/c_steps.hpp"

namespace dodiff::detail {
namespace {

/// These open blocks, in which `window` counts the pixels of y, and `cell` those of x.
constexpr const char* eachWindow = R"(
for (ptrdiff_t window = 0; window < images * yRows * yColumns; ++window) {
  const ptrdiff_t image = window / yPixels, row = window % yPixels / yWidth, column = window % yWidth;
  const ptrdiff_t top = row * rowStride - above, left = column * columnStride - before;)";

constexpr const char* eachTap = R"(
for (ptrdiff_t r = 0; r < rowTaps; ++r) {
  for (ptrdiff_t c = 0; c < columnTaps; ++c) {
    const ptrdiff_t xRow = top + r * rowDilation, xColumn = left + c * columnDilation;
    if (xRow < 0 || xRow >= xRows || xColumn < 0 || xColumn >= xColumns) continue;
    const ptrdiff_t cell = (image * xRows + xRow) * xColumns + xColumn;)";

/// Goes through one tap's weights. `xAt` is a place in x, and `wAt` that of the weights which multiply it.
constexpr const char* eachWeight = R"(
for (ptrdiff_t group = 0; group < groups; ++group) {
  for (ptrdiff_t i = 0; i < inputs; ++i) {
    const ptrdiff_t xAt = (cell * groups + group) * inputs + i;
    const ptrdiff_t wAt = (((r * columnTaps + c) * inputs + i) * groups + group) * outputs;
    $work
  }
})";

constexpr const char* convolveText = R"($eachWindow
  for (ptrdiff_t j = 0; j < groups * outputs; ++j) sums[j] = 0;
  $eachTap
  $eachWeight
  $endTaps
  for (ptrdiff_t j = 0; j < groups * outputs; ++j) out0[window * groups * outputs + j] = ($T)sums[j];
})";

constexpr const char* convolveBackText = R"(
for (ptrdiff_t i = 0; i < size; ++i) $totals[i] = 0;
$eachWindow
  $eachTap
  $eachWeight
  $endTaps
}
$storeTotals)";

/// In the order of ConvolutionStep::Kind.
constexpr std::array<const char*, 3> workOfWeights = {
    "for (ptrdiff_t j = 0; j < outputs; ++j) sums[group * outputs + j] += ($Sum)in0[xAt] * ($Sum)in1[wAt + "
    "j];",
    R"($Sum sum = 0;
       for (ptrdiff_t j = 0; j < outputs; ++j) sum += ($Sum)in0[(window * groups + group) * outputs + j] * in1[wAt + j];
       $totals[xAt] += sum;)",
    R"(const $T* y = in1 + (window * groups + group) * outputs;
       for (ptrdiff_t j = 0; j < outputs; ++j) $totals[wAt + j] += ($Sum)in0[xAt] * y[j];)"};

/// Sets `best` to the place of the window's first NaN, or else of its first maximum.
constexpr const char* findMaximum = R"(
ptrdiff_t best = -1;
$eachTap
  const ptrdiff_t at = cell * channels + channel;
  if (best < 0 || !(in1[at] <= in1[best] || isnan(in1[best]))) best = at;
$endTaps)";

constexpr const char* findDivisor = R"(
ptrdiff_t cells = 0;
$eachTap
  (void)cell;
  ++cells;
$endTaps
const double divisor = (double)(countsPadding ? rowTaps * columnTaps : cells);)";

/// In the order of PoolingStep::Kind.
constexpr std::array<const char*, 4> poolingTexts = {
    R"($eachWindow
       for (ptrdiff_t channel = 0; channel < channels; ++channel) {
         $findMaximum
         if (best >= 0) out0[window * channels + channel] = in0[best];
       }
     })",
    R"(for (ptrdiff_t i = 0; i < size; ++i) $totals[i] = 0;
       $eachWindow
       for (ptrdiff_t channel = 0; channel < channels; ++channel) {
         $findMaximum
         if (best >= 0) $totals[best] += in0[window * channels + channel];
       }
     }
     $storeTotals)",
    R"($eachWindow
       $findDivisor
       for (ptrdiff_t channel = 0; channel < channels; ++channel) {
         double total = 0;
         $eachTap
           total += in0[cell * channels + channel];
         $endTaps
         out0[window * channels + channel] = ($T)(total / divisor);
       }
     })",
    R"(for (ptrdiff_t i = 0; i < size; ++i) $totals[i] = 0;
       $eachWindow
       $findDivisor
       $eachTap
         for (ptrdiff_t channel = 0; channel < channels; ++channel) {
           $totals[cell * channels + channel] += in0[window * channels + channel] / ($T)divisor;
         }
       $endTaps
     }
     $storeTotals)"};

CCode windowCode(DataType type, const char* text, std::int64_t images, const Windows& rows,
                 const Windows& columns, std::int64_t size) {
  return {.type = type,
          .text = text,
          .sizes = {{"images", images},
                    {"size", size},
                    {"xRows", rows.length},
                    {"xColumns", columns.length},
                    {"yRows", rows.count},
                    {"yColumns", columns.count},
                    // Divisors, of which compilers warn if they are 0, even in a loop that never runs.
                    {"yPixels", std::max<std::int64_t>(rows.count * columns.count, 1)},
                    {"yWidth", std::max<std::int64_t>(columns.count, 1)},
                    {"rowTaps", rows.size},
                    {"columnTaps", columns.size},
                    {"rowStride", rows.stride},
                    {"columnStride", columns.stride},
                    {"rowDilation", rows.dilation},
                    {"columnDilation", columns.dilation},
                    {"above", rows.before},
                    {"before", columns.before}},
          .words = {{"eachWindow", eachWindow}, {"eachTap", eachTap}, {"endTaps", "}\n}"}}};
}

}  // namespace

CCode cCodeOf(const ConvolutionStep& convolution, const CStep& step) {
  const auto& [kind, type, images, rows, columns, groups, inputs, outputs, packedFilter] = convolution;
  const bool isForward = kind == ConvolutionStep::Kind::Forward;
  const std::int64_t size = step.outputs[0].shape.elementCount();
  const std::int64_t terms = kind == ConvolutionStep::Kind::FilterGradient
                                 ? images * rows.count * columns.count
                                 : rows.size * columns.size * (isForward ? inputs : outputs);
  const std::string sumType = sumTypeOf(type, terms);
  CCode code = windowCode(type, isForward ? convolveText : convolveBackText, images, rows, columns, size);
  code.sizes.insert(code.sizes.end(), {{"groups", groups}, {"inputs", inputs}, {"outputs", outputs}});
  code.words.insert(code.words.end(), {{"Sum", sumType},
                                       {"eachWeight", eachWeight},
                                       {"work", workOfWeights.at(static_cast<std::size_t>(kind))}});
  code.scratch = {{"sums", "$Sum", groups * outputs}};
  return std::move(code).withTotals(size, sumType == "double");
}

CCode cCodeOf(const PoolingStep& pooling, const CStep& step) {
  constexpr std::int64_t mostTerms = 256;
  const auto& [kind, type, images, rows, columns, channels, countPadding] = pooling;
  const std::int64_t size = step.outputs[0].shape.elementCount();
  CCode code = windowCode(type, poolingTexts.at(static_cast<std::size_t>(kind)), images, rows, columns, size);
  code.sizes.insert(code.sizes.end(), {{"channels", channels}, {"countsPadding", countPadding}});
  code.words.insert(code.words.end(), {{"findMaximum", findMaximum}, {"findDivisor", findDivisor}});
  return std::move(code).withTotals(size, rows.mostOverlap() * columns.mostOverlap() > mostTerms);
}

}  // namespace dodiff::detail
