#include "autodiff/program/c_code.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "linalg/array/type_set.hpp"
#include "linalg/errors/fail.hpp"
#include "linalg/reduce/summation.hpp"
#include "linalg/tiles/tile_spec.hpp"

namespace dodiff::detail {
namespace {

constexpr TypeSet typesOfC = types::real | types::boolean;

/// In hexadecimal, which no compiler has to round.
std::string floatLiteral(double value, std::string_view suffix) {
  if (std::isfinite(value)) return fmt::format("{:a}{}", value, suffix);
  return std::string(std::signbit(value) ? "-" : "") + (std::isnan(value) ? "NAN" : "INFINITY");
}

std::string extremeLiteral(DataType type, bool isLowest) {
  return dispatch<typesOfC>(type, [&]<class T>() {
    const T extreme = isLowest ? lowestOf<T>() : highestOf<T>();
    return cLiteral(type, &extreme);
  });
}

}  // namespace

CCode CCode::withTotals(std::int64_t count, bool areLong) && {
  const bool isApart = areLong && type == DataType::Float32;
  if (isApart) scratch.push_back({"totals", "double", count});
  words.push_back({"totals", isApart ? "totals" : "out0"});
  words.push_back(
      {"storeTotals",
       isApart ? fmt::format("for (ptrdiff_t i = 0; i < {}; ++i) out0[i] = (float)totals[i];", count) : ""});
  return std::move(*this);
}

std::string_view cTypeOf(DataType type) {
  constexpr std::array<std::string_view, 7> names = {"bool",    "int8_t", "uint8_t", "int32_t",
                                                     "int64_t", "float",  "double"};
  if (!typesOfC.has(type)) failOnType(type, typesOfC);
  return names[static_cast<std::size_t>(type)];
}

std::string_view cTotalOf(DataType type) {
  if (types::floating.has(type)) return "double";
  return type == DataType::Int64 ? "uint64_t" : "uint32_t";
}

std::string cLiteral(DataType type, const void* element) {
  if (type == DataType::Float32) return floatLiteral(*static_cast<const float*>(element), "f");
  if (type == DataType::Float64) return floatLiteral(*static_cast<const double*>(element), "");
  const std::int64_t value =
      dispatch < types::integer |
      types::boolean > (type, [&]<class T>() -> std::int64_t { return *static_cast<const T*>(element); });
  return value == INT64_MIN ? "INT64_MIN" : std::to_string(value);  // its digits alone fit no type
}

CLoops::CLoops(std::span<const Dimension> dimensions, char letter) : letter_(letter) {
  std::ranges::copy_if(dimensions, std::back_inserter(dimensions_),
                       [](const Dimension& dimension) { return dimension.size != 1; });
}

std::string CLoops::open() const {
  std::string text = dimensions_.empty() ? "{\n" : "";
  for (std::size_t i = 0; i < dimensions_.size(); ++i)
    text += fmt::format("for (ptrdiff_t {0}{1} = 0; {0}{1} < {2}; ++{0}{1}) {{\n", letter_, i,
                        dimensions_[i].size);
  return text;
}

std::string CLoops::close() const {
  std::string text = "}\n";
  for (std::size_t i = 1; i < dimensions_.size(); ++i) text += "}\n";
  return text;
}

std::string CLoops::offset(std::size_t array, std::int64_t start) const {
  std::string text = start == 0 ? "" : std::to_string(start);
  for (std::size_t i = 0; i < dimensions_.size(); ++i) {
    const std::int64_t stride = dimensions_[i].strides[array];
    if (stride == 0) continue;
    text += fmt::format("{}{}{}", text.empty() ? "" : " + ", letter_, i);
    if (stride != 1) text += fmt::format(" * {}", stride);
  }
  return text.empty() ? "0" : text;
}

std::vector<Dimension> allDimensions(const Runs& runs) {
  std::vector<Dimension> dimensions = runs.outer;
  dimensions.push_back(runs.run);
  return dimensions;
}

std::vector<CCode::Word> reductionWords(RowFunction function, DataType type) {
  using enum RowFunction;
  std::string_view kept = "$Total";
  std::string start = function == Product ? "1" : "0";
  std::string_view next = "total + ($Total)x";
  std::string_view result = function == Mean ? "total / (double)count" : "total";
  if (function == Max || function == Min) {
    kept = "$T";
    start = extremeLiteral(type, function == Max);
    next = function == Max ? "total > x || isnan((double)total) ? total : x"
                           : "total < x || isnan((double)total) ? total : x";
  } else if (function == Product) {
    next = "total * ($Total)x";
  } else if (function == Norm1) {
    next = "total + fabs(x)";
  } else if (function == Norm2) {  // in a type whose range holds any square
    kept = type == DataType::Float64 ? "long double" : "double";
    next = "total + ($Kept)x * x";
    result = type == DataType::Float64 ? "sqrtl(total)" : "sqrt(total)";
  }
  return {{"Kept", std::string(kept)},
          {"start", start},
          {"next", std::string(next)},
          {"result", fmt::format("($T)({})", result)}};
}

CCode reductionInC(const SumSpec& spec, RowFunction function) {
  std::vector<Dimension> kept;
  std::vector<Dimension> reduced;
  if (spec.input.elementCount() == 0) {
    kept = {{spec.output.elementCount(), {0, 1}}};
    reduced = {{0}};
  } else {
    for (const Dimension& dimension : allDimensions(spec.runs()))
      (dimension.strides[1] == 0 ? reduced : kept).push_back(dimension);
  }
  const CLoops outer(kept, 'i');
  const CLoops inner(reduced, 'j');
  return {.type = spec.type,
          .text = fmt::format("{}$Kept total = $start;\n"
                              "{}const $T x = in0[{} + {}];\n"
                              "total = $next;\n"
                              "{}out0[{}] = $result;\n{}",
                              outer.open(), inner.open(), outer.offset(0), inner.offset(0), inner.close(),
                              outer.offset(1), outer.close()),
          .sizes = {{"count", positionCount(reduced)}},
          .words = reductionWords(function, spec.type)};
}

}  // namespace dodiff::detail
