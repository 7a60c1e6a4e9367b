// The names of the updaters' states. Saved files hold them, so none may change.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace dodiff::detail {

enum class UpdaterState {
  ScheduleStep,
  SgdVelocity,
  AdamMean,
  AdamSquares,
  AdamLargest,
  AdamStep,
  AdaGradSquares,
  RmsPropSquares,
  RmsPropVelocity,
  AdaDeltaSquares,
  AdaDeltaSteps,
};

/// What each adds to the name of its var.
inline constexpr auto updaterSuffixes = std::to_array<std::string_view>({
    "/schedule/step",
    "/sgd/velocity",
    "/adam/m",
    "/adam/v",
    "/adam/largest_v",
    "/adam/step",
    "/adagrad/squares",
    "/rmsprop/squares",
    "/rmsprop/velocity",
    "/adadelta/squares",
    "/adadelta/step_squares",
});

constexpr std::string_view suffixOf(UpdaterState state) {
  return updaterSuffixes.at(static_cast<std::size_t>(state));
}

inline bool namesUpdaterState(std::string_view name) {
  return std::ranges::any_of(updaterSuffixes,
                             [&](std::string_view suffix) { return name.ends_with(suffix); });
}

}  // namespace dodiff::detail
