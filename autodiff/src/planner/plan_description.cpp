#include "dodiff/autodiff/plan_description.hpp"

#include <algorithm>
#include <functional>
#include <ostream>

#include <fmt/ranges.h>

#include "autodiff/text_table.hpp"
#include "linalg/errors/call_site.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {

using namespace detail;

namespace {

std::string opsOf(const PlanStep& step) {
  constexpr std::ptrdiff_t mostShown = 6;
  const std::ptrdiff_t shown = std::min(mostShown, std::ssize(step.opNames));
  const std::string text =
      fmt::format("{}", fmt::join(step.opNames.begin(), step.opNames.begin() + shown, "+"));
  return shown == std::ssize(step.opNames)
             ? text
             : fmt::format("{} and {} more", text, std::ssize(step.opNames) - shown);
}

TableRow rowOf(TableRow start, const PlanStep& step) {
  start.insert(start.end(),
               {opsOf(step), step.variable, fmt::format("{} {}", step.type.dataType, step.type.shape),
                lineOf(step.location)});
  return start;
}

}  // namespace

double PlanProfile::secondsOf(std::size_t step) const {
  std::vector<double> seconds;
  for (const std::vector<double>& run : runs) {
    if (step >= steps.size() || run.size() <= steps.size())
      fail("secondsOf: the profile has no step {}", step);
    seconds.push_back(run[step + 1] - run[step]);
  }
  if (seconds.empty()) fail("secondsOf: the profile has no run");
  std::ranges::nth_element(seconds, seconds.begin() + std::ssize(seconds) / 2);
  return seconds[seconds.size() / 2];
}

std::ostream& operator<<(std::ostream& stream, const PlanDescription& description) {
  std::vector<TableRow> rows = {{"Step", "Ops", "Makes", "Type", "Line"}};
  for (const PlanStep& step : description.steps)
    rows.push_back(rowOf({std::to_string(rows.size() - 1)}, step));
  return stream << tableText(rows, 1)
                << fmt::format("{}, in an arena of {}\n", counted(description.steps.size(), "step"),
                               counted(description.arenaBytes, "byte"));
}

std::ostream& operator<<(std::ostream& stream, const PlanProfile& profile) {
  constexpr double microsecond = 1e-6;
  std::vector<std::pair<double, std::size_t>> slowest;
  double total = 0;
  for (std::size_t step = 0; step < profile.steps.size(); ++step)
    total += slowest.emplace_back(profile.secondsOf(step), step).first;
  std::ranges::sort(slowest, std::greater());

  std::vector<TableRow> rows = {{"Time, us", "Share", "Step", "Ops", "Makes", "Type", "Line"}};
  for (const auto& [seconds, step] : slowest) {
    rows.push_back(
        rowOf({fmt::format("{:.2f}", seconds / microsecond),
               fmt::format("{:.1f}%", total == 0 ? 0 : 100 * seconds / total), std::to_string(step)},
              profile.steps[step]));
  }
  return stream << tableText(rows, 3)
                << fmt::format("{:.2f} us a run, by the medians of {}\n", total / microsecond,
                               counted(profile.runs.size(), "run"));
}

}  // namespace dodiff
