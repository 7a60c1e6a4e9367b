// Copies, sums, gathers and scatters.

#include <array>

#include "c_source/c_steps.hpp"
#include "linalg/errors/fail.hpp"
#include "linalg/reduce/sum_run.hpp"

namespace dodiff::detail {
namespace {

/// The indices are checked first, and so even where there is nothing to move.
CCode indexedCode(const GatherStep& places, std::string_view before, std::string_view move,
                  std::string_view after) {
  constexpr const char* text = R"({}
for (ptrdiff_t block = 0; block < outer; ++block) {{
  for (ptrdiff_t i = 0; i < count; ++i) {{
    const ptrdiff_t picked = (block * length + @index(in1[i], length)) * inner, listed = (block * count + i) * inner;
    for (ptrdiff_t j = 0; j < inner; ++j) {{
      {}
    }}
  }}
}}
{})";
  constexpr const char* check = R"(
for (ptrdiff_t i = 0; i < count; ++i) {
  if (@index(in1[i], length) < 0) return $BAD_INDEX;
}
)";
  const auto [outer, length, inner] = places.x;
  return {places.type,
          (places.areInRange ? "" : check) + fmt::format(text, before, move, after),
          {{"outer", inner == 0 || places.count == 0 ? 0 : outer},
           {"length", length},
           {"inner", inner},
           {"count", places.count}}};
}

std::string_view combinationText(ScatterStep::Combine combine, bool isFloat) {
  if (combine == ScatterStep::Combine::Replace) return "out0[picked + j] = in2[listed + j];";
  if (combine == ScatterStep::Combine::Max) {
    return "const $T old = out0[picked + j], update = in2[listed + j];\n"
           "out0[picked + j] = old > update || isnan((double)old) ? old : update;";
  }
  if (combine == ScatterStep::Combine::Min) {
    return "const $T old = out0[picked + j], update = in2[listed + j];\n"
           "out0[picked + j] = old < update || isnan((double)old) ? old : update;";
  }
  return isFloat ? "$totals[picked + j] += in2[listed + j];"
                 : "out0[picked + j] = ($T)(($Total)out0[picked + j] + ($Total)in2[listed + j]);";
}

}  // namespace

CCode cCodeOf(const CopyStep& copy, const CStep& step) {
  const DataType type = step.outputs[0].dataType;
  std::string text;
  if (copy.zeroedBytes != 0)
    text = fmt::format("for (ptrdiff_t i = 0; i < {}; ++i) out0[i] = 0;\n", copy.zeroedBytes / sizeOf(type));
  for (const auto& [windows, input, from, output, to] : copy.parts) {
    if (windows.shape.elementCount() == 0) continue;
    const CLoops loops(allDimensions(Runs(windows.shape, std::array{from.strides, to.strides})), 'i');
    text += fmt::format("{}out{}[{}] = in{}[{}];\n{}", loops.open(), output, loops.offset(1, to.offset),
                        input, loops.offset(0, from.offset), loops.close());
  }
  return {type, text};
}

CCode cCodeOf(const SumSpec& sum, const CStep& /*step*/) {
  return reductionInC(sum, sum.mean ? RowFunction::Mean : RowFunction::Sum);
}

CCode cCodeOf(const GatherStep& gather, const CStep& /*step*/) {
  return indexedCode(gather, "", "out0[listed + j] = in0[picked + j];", "");
}

CCode cCodeOf(const ScatterStep& scatter, const CStep& step) {
  const std::int64_t size = step.outputs[0].shape.elementCount();
  CCode code = indexedCode(
      scatter.places,
      "if ((const void*)$totals != in0) {\nfor (ptrdiff_t i = 0; i < size; ++i) $totals[i] = in0[i];\n}",
      combinationText(scatter.combine, types::floating.has(scatter.places.type)), "$storeTotals");
  code.sizes.push_back({"size", size});
  code.inPlace = {ArgSet::only(0)};
  return std::move(code).withTotals(
      size, scatter.combine == ScatterStep::Combine::Add && scatter.places.count > termsPerAccumulator);
}

}  // namespace dodiff::detail
