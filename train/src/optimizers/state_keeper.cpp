#include "optimizers/state_keeper.hpp"

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

SDVariable StateKeeper::stateOf(const SDVariable& w, UpdaterState which, const TensorType& type,
                                const Purpose& purpose,
                                const std::function<bool(const Variable&)>& mayAdopt) {
  SDVariable& state = states_[w.name() + std::string(suffixOf(which))];
  if (!state.empty()) return state;

  Graph& graph = graphOf(w);
  const std::string owner = fmt::format("{:016x}", purpose.owner);
  const std::string kin = purpose.kin ? fmt::format(" {:016x}", *purpose.kin) : "";
  const std::string stem = name_.empty() ? w.name() : w.name() + '/' + name_;
  const Variable* found = nullptr;
  std::string name;
  for (int number = 1; found == nullptr || !found->purpose.starts_with(owner); ++number) {
    name = fmt::format("{}{}{}", stem, number == 1 ? "" : fmt::format("/{}", number), suffixOf(which));
    const Variable* existing = graph.find(name);
    if (existing == nullptr) break;
    if (existing->kind != VariableType::State || existing->type != type) {
      fail("\"{}\" is not a state of type {} {}, which the updater needs by that name", name, type.dataType,
           type.shape);
    }
    const bool isFree = existing->purpose.empty() ? !mayAdopt || mayAdopt(*existing)
                                                  : !kin.empty() && existing->purpose.ends_with(kin);
    if ((isFree && found == nullptr) || existing->purpose.starts_with(owner)) found = existing;
  }
  state = found != nullptr
              ? Access::handle(*found)
              : graph.addLeaf(VariableType::State, name, type, NDArray::zeros(type.shape, type.dataType));
  if (found == nullptr || !kin.empty() || !found->purpose.starts_with(owner))
    claims_.emplace_back(state, owner + kin);
  return state;
}

void StateKeeper::claim() {
  for (auto& [state, purpose] : claims_) Access::variable(state).purpose = std::move(purpose);
  claims_.clear();
}

}  // namespace dodiff::detail
