#include "optimizers/updater_groups.hpp"

#include <algorithm>

#include "autodiff/region.hpp"
#include "linalg/errors/fail.hpp"
#include "optimizers/update_rules.hpp"

namespace dodiff::detail {

UpdaterGroups::UpdaterGroups(const SDVariables& trained, const Updater& usual,
                             const std::vector<UpdaterGroup>& groups)
    : places(trained.size(), groups.size()) {
  const Graph& graph = graphOf(trained.front());
  std::unordered_map<const Variable*, std::size_t> numbers;
  for (const Variable* var : membersOf(graph, trained)) numbers.emplace(var, numbers.size());
  for (const UpdaterGroup& group : groups) {
    if (group.variables.empty()) fail("group {} has no variables", updaters.size());
    for (const Variable* var : membersOf(graph, group.variables)) {
      if (!numbers.contains(var)) fail("\"{}\" is in a group, but is not a var that is trained", var->name);
      if (std::exchange(places[numbers.at(var)], updaters.size()) != groups.size())
        fail("\"{}\" is in the groups twice", var->name);
    }
    std::visit([&](auto& any) { any.learningRate = group.learningRate.value_or(any.learningRate); },
               updaters.emplace_back(group.updater.value_or(usual)));
  }
  if (std::ranges::count(places, groups.size()) != 0) updaters.push_back(usual);
  std::ranges::for_each(updaters, checkSettings);
}

}  // namespace dodiff::detail
