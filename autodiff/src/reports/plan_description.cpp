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

/// A step of the plan or of a body, as a table shows it.
struct Line {
  const PlanStep* step;
  std::string number;  // such as "3.1", for step 1 inside step 3
  std::string role;    // indented by its depth
  double seconds;
};

/// A body's steps share the time of the step around them as they did in the last run.
std::vector<Line> linesInside(const Line& outer) {
  const std::string indent(2 * (std::ranges::count(outer.number, '.') + 1), ' ');
  std::vector<Line> lines;
  for (const PlanBody& body : outer.step->bodies) {
    for (const PlanStep& step : body.steps) {
      const double share = step.seconds == 0 ? 0 : step.seconds / outer.step->seconds;
      lines.push_back({&step, fmt::format("{}.{}", outer.number, lines.size()), indent + body.role + ": ",
                       share * outer.seconds});
    }
  }
  return lines;
}

/// Each line and then those inside it; of each level, the slowest first.
std::vector<Line> expanded(std::vector<Line> lines) {
  std::ranges::sort(
      lines, {}, [](const Line& line) { return std::tuple(-line.seconds, line.number.size(), line.number); });
  std::vector<Line> all;
  for (const Line& line : lines) {
    all.push_back(line);
    std::ranges::move(expanded(linesInside(line)), std::back_inserter(all));
  }
  return all;
}

TableRow rowOf(TableRow start, const Line& line) {
  const PlanStep& step = *line.step;
  start.insert(start.end(),
               {line.number, line.role + opsOf(step), step.variable,
                fmt::format("{} {}", step.type.dataType, step.type.shape), lineOf(step.location)});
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
  std::vector<Line> lines;
  for (const PlanStep& step : description.steps)
    lines.push_back({&step, std::to_string(lines.size()), "", 0});
  for (const Line& line : expanded(lines)) rows.push_back(rowOf({}, line));
  return stream << tableText(rows, 1)
                << fmt::format("{}, in an arena of {}\n", counted(description.steps.size(), "step"),
                               counted(description.arenaBytes, "byte"));
}

std::ostream& operator<<(std::ostream& stream, const PlanProfile& profile) {
  constexpr double microsecond = 1e-6;
  std::vector<Line> lines;
  double total = 0;
  for (std::size_t i = 0; i < profile.steps.size(); ++i)
    total += lines.emplace_back(Line{&profile.steps[i], std::to_string(i), "", profile.secondsOf(i)}).seconds;

  std::vector<TableRow> rows = {{"Time, us", "Share", "Step", "Ops", "Makes", "Type", "Line"}};
  for (const Line& line : expanded(lines)) {
    rows.push_back(rowOf({fmt::format("{:.2f}", line.seconds / microsecond),
                          fmt::format("{:.1f}%", total == 0 ? 0 : 100 * line.seconds / total)},
                         line));
  }
  return stream << tableText(rows, 3)
                << fmt::format("{:.2f} us a run, by the medians of {}\n", total / microsecond,
                               counted(profile.runs.size(), "run"));
}

}  // namespace dodiff
