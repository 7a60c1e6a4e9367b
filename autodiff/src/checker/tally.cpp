#include "checker/tally.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "autodiff/text_table.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

double factorOf(const GradComparison& each) { return each.symbolic / each.numerical; }

/// How far the factor may be from the true one.
double slackOf(const GradComparison& each) {
  return std::abs(factorOf(each)) * (1e-7 + each.uncertainty / std::abs(each.numerical));
}

/// One wrong number has some factor by chance, so that is worth telling only if it is a simple one.
std::string factorText(const GradComparison& first, std::int64_t count) {
  const double factor = factorOf(first);
  const auto isNear = [&](double simple) { return std::abs(factor - simple) <= slackOf(first); };
  if (!std::isfinite(factor) || slackOf(first) > std::abs(factor) / 100) return {};
  if (factor == 0) return "the derivative is given as 0";
  if (isNear(-1)) return "the sign is wrong";
  const bool isSimple = (isNear(std::round(factor)) || isNear(1 / std::round(1 / factor))) &&
                        std::abs(std::log10(std::abs(factor))) <= 3;
  if (count == 1 && !isSimple) return {};
  const int digits = static_cast<int>(std::log10(std::abs(factor) / slackOf(first)));
  return fmt::format("the error is a constant factor: {:.{}g} times the right value", factor,
                     digits + (isSimple ? 0 : 1));
}

auto badness(const GradComparison& each) {
  const bool isNan = std::isnan(each.error);
  return std::tuple(each.wrong, isNan, isNan ? 0 : std::abs(each.symbolic - each.numerical));
}

}  // namespace

double toleranceOf(const GradCheckOptions& options, double byDefault) {
  const double tolerance = options.tolerance.value_or(byDefault);
  if (!(tolerance > 0 && tolerance < 1))
    fail("the tolerance is a relative error, and must be above 0 and below 1, not {}", tolerance);
  return tolerance;
}

GradComparison comparisonOf(const Entry& entry, double weight) {
  const double symbolic = entry.symbolic / weight;
  const double numerical = entry.judgement.numerical / weight;
  const double size = std::max(std::abs(symbolic), std::abs(numerical));
  return {.order = 1,
          .variable = {},
          .index = {},
          .imaginary = false,
          .symbolic = symbolic,
          .numerical = numerical,
          .error = size == 0 ? 0 : std::abs(symbolic - numerical) / size,
          .step = entry.judgement.step,
          .wrong = entry.judgement.verdict == Verdict::Wrong,
          .uncertainty = entry.judgement.doubt / std::abs(weight)};
}

std::string placeOf(const GradComparison& comparison) {
  std::string place = comparison.variable;
  if (!comparison.index) {
    place += ", along a random direction";
  } else if (!comparison.index->empty()) {
    place += fmt::format("[{}]", fmt::join(*comparison.index, ", "));
  }
  if (comparison.imaginary) place += ", imaginary part";
  return comparison.output.empty() ? place : fmt::format("{}, of {}", place, comparison.output);
}

std::string gapOfLost(const GradComparison& first, std::int64_t count) {
  return fmt::format(
      "rounding or noise hides {} from the tolerance: {} is given as {:.9g}, and the differences say {:.9g} "
      "+- {:.1e}; if the function cannot be computed more exactly, widen `tolerance`",
      counted(count, "derivative"), placeOf(first), first.symbolic, first.numerical, first.uncertainty);
}

void Tally::add(const GradComparison& comparison, Verdict verdict) {
  if (verdict == Verdict::Kink || verdict == Verdict::Lost) {
    ++(verdict == Verdict::Kink ? found_.atKinks : found_.lostInRounding);
    if (verdict == Verdict::Kink && !found_.firstAtKink) found_.firstAtKink = comparison;
    return;
  }
  ++found_.checked;
  found_.alongDirections += comparison.index ? 0 : 1;
  if (verdict == Verdict::Wrong) {
    ++found_.wrong;
    if (!firstWrong_) firstWrong_ = comparison;
    sharesFactor_ = sharesFactor_ && std::abs(factorOf(comparison) - factorOf(*firstWrong_)) <=
                                         slackOf(comparison) + slackOf(*firstWrong_);
  }
  constexpr std::size_t mostShown = 10;
  std::vector<GradComparison>& worst = found_.worst;
  const auto place = std::ranges::upper_bound(worst, badness(comparison), std::greater(), badness);
  if (place == worst.end() && worst.size() == mostShown) return;
  worst.insert(place, comparison)->wrong = verdict == Verdict::Wrong;
  if (worst.size() > mostShown) worst.pop_back();
}

GradCheckFindings Tally::findings() const {
  GradCheckFindings found = found_;
  if (firstWrong_ && sharesFactor_) found.pattern = factorText(*firstWrong_, found.wrong);
  return found;
}

}  // namespace dodiff::detail
