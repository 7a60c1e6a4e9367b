#include "dodiff/io/trace.hpp"

#include <cmath>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "linalg/errors/call_site.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {
namespace {

using Json = nlohmann::json;

/// Times are in microseconds. Whole nanoseconds keep a step from seeming to overlap the next.
Json event(const std::string& name, std::string_view category, double start, double end) {
  const auto nanoseconds = [](double seconds) { return std::round(seconds * 1e9); };
  return {{"name", name},
          {"cat", category},
          {"ph", "X"},
          {"pid", 1},
          {"tid", 1},
          {"ts", nanoseconds(start) / 1e3},
          {"dur", (nanoseconds(end) - nanoseconds(start)) / 1e3}};
}

}  // namespace

std::string toTrace(const PlanProfile& profile) {
  Json events = Json::array();
  for (const std::vector<double>& times : profile.runs) {
    if (times.size() != profile.steps.size() + 1)
      detail::fail("toTrace: a run must have one more time than there are steps");
    events.push_back(event("run", "run", times.front(), times.back()));
    for (std::size_t i = 0; i < profile.steps.size(); ++i) {
      const PlanStep& step = profile.steps[i];
      events.push_back(event(fmt::format("{}", fmt::join(step.opNames, "+")),
                             step.backward ? "backward" : "forward", times[i], times[i + 1]));
      events.back()["args"] = {{"step", i},
                               {"makes", step.variable},
                               {"type", fmt::format("{} {}", step.type.dataType, step.type.shape)},
                               {"line", detail::lineOf(step.location)}};
    }
  }
  return Json{{"traceEvents", events}, {"displayTimeUnit", "ns"}}.dump(-1, ' ', false,
                                                                       Json::error_handler_t::replace);
}

}  // namespace dodiff
