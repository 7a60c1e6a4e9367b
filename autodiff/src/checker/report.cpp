#include <ostream>

#include <fmt/ranges.h>

#include "dodiff/autodiff/gradient_check.hpp"

#include "autodiff/text_table.hpp"
#include "checker/tally.hpp"
#include "linalg/errors/call_site.hpp"

namespace dodiff {
namespace {

bool passes(const GradCheckFindings& found) {
  return found.wrong == 0 && !found.unsetOutput && found.checked != 0 && found.gaps.empty();
}

std::string described(const NodeOrigin& node) {
  return fmt::format("op {}, which made \"{}\"{}", node.opName, node.variable, detail::atLine(node.location));
}

std::string headline(const GradCheckFindings& found) {
  if (found.unsetOutput) {
    return fmt::format(
        "gradient check failed: the result of {}, depends on what its output held before; forward must set "
        "every "
        "element, and read none that it has not set",
        described(*found.unsetOutput));
  }
  if (found.wrong != 0) {
    return fmt::format(
        "gradient check failed{}: {} of {} derivatives disagree",
        found.calls != 0 || found.worst.empty() ? "" : fmt::format(" at order {}", found.worst.front().order),
        found.wrong, found.checked);
  }
  if (passes(found))
    return fmt::format("gradient check passed: {} {}", detail::counted(found.checked, "derivative"),
                       found.checked == 1 ? "agrees" : "agree");
  if (found.checked + found.atKinks + found.lostInRounding != 0 || !found.skippedOps.empty())
    return fmt::format("gradient check inconclusive: {} could be checked",
                       detail::counted(found.checked, "derivative"));
  return "gradient check inconclusive: no gradient flows from the result to any element of a var or "
         "placeholder";
}

std::string tableOf(const GradCheckFindings& found) {
  std::string text = fmt::format("\n{:>16} {:>16} {:>8} {:>8}  element",
                                 found.calls != 0 ? "yours" : "symbolic", "numerical", "error", "step");
  for (const GradComparison& each : found.worst) {
    if (!each.wrong) break;
    text += fmt::format("\n{:>16.9g} {:>16.9g} {:>8.1e} {:>8.1e}  {}", each.symbolic, each.numerical,
                        each.error, each.step, detail::placeOf(each));
  }
  return text;
}

std::string textOf(const GradCheckFindings& found) {
  std::string text = headline(found);
  if (found.calls != 0) text += fmt::format(", in {} calls of f", found.calls);
  if (found.culprit) {
    text += "\nthe first wrong rule is that of " + described(*found.culprit);
  } else if (found.wrong != 0 && found.calls == 0 && !found.unsetOutput) {
    text +=
        "\nno rule is wrong on its own: look for an overflow or a cancellation, as with setNonFiniteCheck";
  }
  if (!found.pattern.empty()) text += (found.culprit ? "\nin that rule alone, " : "\n") + found.pattern;
  if (found.wrong != 0) text += tableOf(found);
  for (const std::string& gap : found.gaps) text += "\n" + gap;
  if (found.alongDirections != 0 && found.wrong == 0)
    text += fmt::format("\nalong random directions, which are blunter than `everyElement`: {}",
                        found.alongDirections);
  if (found.tooSmall != 0)
    text += fmt::format("\ntoo small beside the others for their own digits to show: {}", found.tooSmall);
  if (found.firstAtKink) {
    text += fmt::format("\ninconclusive at a kink, a jump or the edge of a domain: {}, such as {}",
                        found.atKinks, detail::placeOf(*found.firstAtKink));
  }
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

std::string GradCheckReport::culprit() const {
  const std::optional<NodeOrigin>& node = findings_.unsetOutput ? findings_.unsetOutput : findings_.culprit;
  return node ? node->opName : std::string();
}

}  // namespace dodiff
