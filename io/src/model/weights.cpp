#include "dodiff/io/weights.hpp"

#include <fmt/ranges.h>

#include "arrays/array_reader.hpp"
#include "io/assignment.hpp"
#include "io/files.hpp"
#include "io/saved_model.hpp"
#include "io/updater_states.hpp"
#include "linalg/array_access.hpp"
#include "linalg/type_set.hpp"

namespace dodiff {

using namespace detail;

namespace {

bool isWeight(const Variable& variable) {
  return variable.kind == VariableType::Variable ||
         (variable.kind == VariableType::State && &variable != variable.graph->runs &&
          !namesUpdaterState(variable.name));
}

/// Empty if the array fits.
std::string misfitOf(const Variable& variable, const NDArray& array) {
  const auto& [type, shape] = variable.type;
  const auto bothAre = [&, wanted = type](TypeSet set) {
    return set.has(wanted) && set.has(array.dataType());
  };
  if (array.shape() == shape &&
      (type == array.dataType() || bothAre(types::floating) || bothAre(types::complex)))
    return {};
  const bool isTransposed =
      shape.rank() == 2 && shape[0] != shape[1] && array.shape() == Shape{shape[1], shape[0]};
  return fmt::format("does not fit: {:?} is {} {}, but its array is {} {}{}", variable.name, type, shape,
                     array.dataType(), array.shape(), isTransposed ? ", the transpose" : "");
}

}  // namespace

WeightsReport detail::assignByName(const Graph& graph, const std::function<bool(const Variable&)>& isTarget,
                                   const Arrays& arrays, const WeightsOptions& options) {
  const auto lock = graph.lock();
  WeightsReport report;
  std::vector<std::string> faults;
  std::vector<std::pair<NDArray, NDArray>> copies;
  for (const auto& variable : graph.variables()) {
    if (!isTarget(*variable)) continue;
    const auto found = arrays.find(variable->name);
    if (found == arrays.end()) {
      report.missing.push_back(variable->name);
      if (!options.allowMissing) faults.push_back(fmt::format("missing: {:?}", variable->name));
    } else if (std::string misfit = misfitOf(*variable, found->second); !misfit.empty()) {
      faults.push_back(std::move(misfit));
    } else {
      const DataType type = variable->type.dataType;
      copies.emplace_back(found->second.dataType() == type ? found->second : found->second.castTo(type),
                          variable->value);
    }
  }
  for (const auto& [name, array] : arrays) {
    if (const Variable* variable = graph.find(name); variable != nullptr && isTarget(*variable)) continue;
    report.extra.push_back(name);
    if (!options.allowExtra) faults.push_back(fmt::format("extra: {:?}", name));
  }
  if (!faults.empty())
    fail("the arrays are not those of this graph, so none was set:\n  {}", fmt::join(faults, "\n  "));
  for (const auto& [from, to] : copies) copyValues(from, to);
  return report;
}

Arrays getWeights(const SameDiff& sd) {
  const Graph& graph = Access::graph(sd);
  const auto lock = graph.lock();
  Arrays weights;
  for (const auto& variable : graph.variables()) {
    if (isWeight(*variable)) weights.emplace(variable->name, variable->value.dup());
  }
  return weights;
}

WeightsReport setWeights(SameDiff& sd, const Arrays& arrays, const WeightsOptions& options) {
  return located({"setWeights"}, [&] { return assignByName(Access::graph(sd), isWeight, arrays, options); });
}

WeightsReport loadWeights(SameDiff& sd, const std::filesystem::path& path, const WeightsOptions& options) {
  return withFile("loadWeights", path, [&] {
    if (!isModelFile(path))
      return assignByName(Access::graph(sd), isWeight, readArrayFile(path, {}), options);
    Arrays arrays = readModel(path).arrays;
    const auto lock = Access::graph(sd).lock();
    std::erase_if(arrays, [&](const auto& each) {
      const Variable* own = Access::graph(sd).find(each.first);
      return (isReservedName(each.first) || namesUpdaterState(each.first)) &&
             (own == nullptr || !isWeight(*own));
    });
    return assignByName(Access::graph(sd), isWeight, arrays, options);
  });
}

}  // namespace dodiff
