// The functions of whole rows in a tile program.

#include "c_source/c_steps.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

constexpr const char* rowHelpers = R"(
static $T @reduce(const $T* row, ptrdiff_t count) {
  $Kept total = $start;
  for (ptrdiff_t i = 0; i < count; ++i) {
    const $T x = row[i];
    total = $next;
  }
  return $result;
}

static $T @deviation(const $T* x, ptrdiff_t count, bool centred) {
  double m[4];
  @moments(x, 1, 0, count, centred, m);
  return ($T)(sqrt(m[3]) / m[0]);
}

static void @scores(const $T* x, ptrdiff_t count, bool centred, $T* y) {
  double m[4];
  @moments(x, 1, 0, count, centred, m);
  const double factor = m[3] == 0 ? 0 : 1 / sqrt(m[3]);
  for (ptrdiff_t i = 0; i < count; ++i) y[i] = ($T)((x[i] * m[0] - m[1] - m[2]) * factor);
}

/* What softmax subtracts from a row: its largest element, or 0 if it is all -inf. */
static $T @shift(const $T* x, ptrdiff_t count) {
  $T largest = x[0];
  for (ptrdiff_t i = 1; i < count; ++i) largest = largest > x[i] ? largest : x[i];
  return largest == -INFINITY ? 0 : largest;
}

static void @softmax(const $T* x, ptrdiff_t count, $T* y) {
  const $T shift = @shift(x, count);
  double total = 0;
  for (ptrdiff_t i = 0; i < count; ++i) total += y[i] = exp$f(x[i] - shift);
  const $T sum = total == 0 ? 1 : ($T)total;
  for (ptrdiff_t i = 0; i < count; ++i) y[i] /= sum;
}

/* The largest term is 1. Kept apart, it cannot swallow the others before log1p sees them. */
static void @log_softmax(const $T* x, ptrdiff_t count, $T* y) {
  const $T shift = @shift(x, count);
  double ones = 0, others = 0;
  for (ptrdiff_t i = 0; i < count; ++i) {
    const $T term = exp$f(x[i] - shift);
    ones += term == 1;
    others += term == 1 ? 0 : term;
  }
  const $T logarithm = ones + others == 0 ? 0 : ($T)log1p(ones - 1 + others);
  for (ptrdiff_t i = 0; i < count; ++i) y[i] = (x[i] - shift) - logarithm;
})";

std::string_view rowCall(RowFunction function) {
  switch (function) {
    using enum RowFunction;
    case Sum:
    case Mean:
    case Max:
    case Min:
    case Product:
    case Norm1:
    case Norm2:
      break;
    case Deviation:
      return "const $T $out = @deviation($row, true);\n";
    case RootMeanSquare:
      return "const $T $out = @deviation($row, false);\n";
    case Softmax:
      return "@softmax($row, $out);\n";
    case LogSoftmax:
      return "@log_softmax($row, $out);\n";
    case Scores:
      return "@scores($row, true, $out);\n";
    case UncentredScores:
      return "@scores($row, false, $out);\n";
  }
  return "const $T $out = @reduce($row);\n";
}

}  // namespace

std::string rowStatement(CFile& file, RowFunction function, DataType type, const std::string& in,
                         std::int64_t width, const std::string& out) {
  CCode code{.type = type, .text = {}, .words = reductionWords(function, type), .helpers = rowHelpers};
  code.words.push_back({"row", fmt::format("{}, {}", in, width)});
  code.words.push_back({"out", out});
  return file.expanded(rowCall(function), code);
}

}  // namespace dodiff::detail
