// One step of an optimiser over all its vars: what minimize, applyGradients and fit share.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "dodiff/train/minimize.hpp"

#include "optimizers/slope.hpp"
#include "optimizers/state_keeper.hpp"
#include "optimizers/updater_groups.hpp"

namespace dodiff::detail {

struct Descent {
  SDVariables variables;
  UpdaterGroups groups;
  std::vector<Slope> slopes;  // as the updater takes them: clipped and penalised
  SDVariables rates;          // for each var, in Float64
  std::vector<Update> updates;
  StateKeeper keeper;  // whose claim is still to be made

  /// For each var or state of which a step in rows changes nothing else: the place of its slope.
  std::unordered_map<const Variable*, std::size_t> changedInRows = {};
};

/// How a descent of fit's differs from one of minimize's.
struct OfFit {
  SDVariable rateFactor = {};  // a Float64 scalar, or else 1
  SDVariables gradients = {};  // the loss's, for each trained var, if they have been taken already
};

/// Down a loss, or along gradients that have been checked.
Descent descend(const SDVariable& loss, const Updater& updater, const MinimizeOptions& options,
                const std::optional<OfFit>& ofFit = {});
Descent descend(const SDVariables& variables, const SDVariables& gradients, const Updater& updater,
                const MinimizeOptions& options);

/// The states that fit's descent would add, by name and in order. It adds nodes, which the caller takes back.
std::vector<std::pair<std::string, TensorType>> statesMissingFor(const SDVariable& loss,
                                                                 const Updater& updater,
                                                                 const MinimizeOptions& options);

/// How many steps the schedule has taken, if it has ended in each group, so that more would change nothing.
std::optional<std::int64_t> stepsOfSpentSchedule(const Descent& descent);

/// Throws if it has.
void requireUnspent(const Descent& descent);

}  // namespace dodiff::detail
