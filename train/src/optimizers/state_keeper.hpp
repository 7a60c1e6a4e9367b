#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "autodiff/graph.hpp"
#include "optimizers/updater_states.hpp"

namespace dodiff::detail {

/// Whose a state is.
struct Purpose {
  std::uint64_t owner;
  /// For fit, the same but for the constants in its loss. So it goes on when a weight in that is annealed.
  std::optional<std::uint64_t> kin = {};
};

/// Finds or adds the states of one optimiser. A state's purpose tells whose it is. The first of a kind is
/// "w/adam/m", and those of other optimisers are "w/2/adam/m" and so on, or with a name "w/NAME/adam/m".
class StateKeeper {
 public:
  explicit StateKeeper(std::string name) : name_(std::move(name)) {}

  /// One with no purpose, as in a file of release 0.1, goes to the first optimiser that `mayAdopt` it. A new
  /// one is zeros.
  SDVariable stateOf(const SDVariable& w, UpdaterState which, const TensorType& type, const Purpose& purpose,
                     const std::function<bool(const Variable&)>& mayAdopt = {});

  /// Marks the states as this optimiser's. Call it when nothing can fail any more.
  void claim();

  /// The states, by the names that the first optimiser's would have.
  const std::map<std::string, SDVariable>& states() const { return states_; }

 private:
  std::string name_;
  std::map<std::string, SDVariable> states_;
  std::vector<std::pair<SDVariable, std::string>> claims_;
};

}  // namespace dodiff::detail
