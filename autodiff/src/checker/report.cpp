#include <ostream>

#include <fmt/ranges.h>

#include "dodiff/autodiff/gradient_check.hpp"

#include "linalg/call_site.hpp"

namespace dodiff {
namespace {

bool passes(const GradCheckFindings& found) {
  return found.wrong == 0 && found.checked > found.lostInRounding;
}

std::string headline(const GradCheckFindings& found) {
  if (found.wrong != 0) {
    return fmt::format("gradient check failed at order {}: {} of {} derivatives disagree",
                       found.worst.empty() ? 1 : found.worst.front().order, found.wrong, found.checked);
  }
  if (passes(found)) return fmt::format("gradient check passed: {} derivatives agree", found.checked);
  if (found.checked + found.atKinks + found.lostInRounding != 0 || !found.skippedOps.empty())
    return fmt::format("gradient check inconclusive: {} derivatives could be checked", found.checked);
  return "gradient check inconclusive: no gradient flows from the result to any element of a var or "
         "placeholder";
}

std::string tableOf(const GradCheckFindings& found) {
  std::string text =
      fmt::format("\n{:>14} {:>14} {:>8} {:>8}  element", "symbolic", "numerical", "error", "step");
  for (const GradComparison& each : found.worst) {
    if (!each.wrong) break;
    const std::string place =
        each.index ? fmt::format("[{}]", fmt::join(*each.index, ", ")) : ", along a random direction";
    text += fmt::format("\n{:>14.7g} {:>14.7g} {:>8.1e} {:>8.1e}  {}{}{}", each.symbolic, each.numerical,
                        each.error, each.step, each.variable, place == "[]" ? "" : place,
                        each.imaginary ? ", imaginary part" : "");
  }
  return text;
}

std::string textOf(const GradCheckFindings& found) {
  std::string text = headline(found);
  if (found.culprit) {
    const auto& [opName, variable, location] = *found.culprit;
    text += fmt::format("\nthe first wrong rule is that of op {}, which made \"{}\"{}", opName, variable,
                        detail::atLine(location));
  } else if (found.wrong != 0) {
    text +=
        "\nno rule is wrong on its own: look for an overflow or a cancellation, as with setNonFiniteCheck";
  }
  if (found.wrong != 0) text += tableOf(found);
  if (found.atKinks != 0)
    text += fmt::format("\ninconclusive at a kink, a jump or the edge of a domain: {}", found.atKinks);
  if (found.lostInRounding != 0) text += fmt::format("\ninconclusive for rounding: {}", found.lostInRounding);
  if (!found.skippedOps.empty())
    text += fmt::format("\nskipped as straight-through or exempt: {}", fmt::join(found.skippedOps, ", "));
  if (!found.float32Ops.empty())
    text += fmt::format("\nrun in Float32, with a wider tolerance, for lack of a Float64 kernel: {}",
                        fmt::join(found.float32Ops, ", "));
  return text;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Report& report) { return stream << report.text(); }

GradCheckReport::GradCheckReport(GradCheckFindings found)
    : Report(passes(found), textOf(found)), findings_(std::move(found)) {}

}  // namespace dodiff
