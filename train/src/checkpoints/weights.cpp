#include "dodiff/io/weights.hpp"

#include <set>

#include <fmt/ranges.h>

#include "checkpoints/assignment.hpp"
#include "io/array_formats.hpp"
#include "io/files.hpp"
#include "io/saved_model.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"
#include "optimizers/updater_states.hpp"

namespace dodiff {

using namespace detail;

namespace {

bool isWeight(const Variable& variable) {
  return variable.kind == VariableType::Variable ||
         (variable.kind == VariableType::State && &variable != variable.graph->runContext().runs &&
          !namesUpdaterState(variable.name));
}

/// Empty if the array fits.
std::string misfitOf(const Variable& variable, const TensorType& array) {
  const auto& [type, shape] = variable.type;
  const auto bothAre = [&, wanted = type](TypeSet set) { return set.has(wanted) && set.has(array.dataType); };
  if (array.shape == shape && (type == array.dataType || bothAre(types::floating) || bothAre(types::complex)))
    return {};
  const bool isTransposed =
      shape.rank() == 2 && shape[0] != shape[1] && array.shape == Shape{shape[1], shape[0]};
  return fmt::format("does not fit: {:?} is {} {}, but its array is {} {}{}", variable.name, type, shape,
                     array.dataType, array.shape, isTransposed ? ", the transpose" : "");
}

/// An array that may be for a weight. It is looked at only if it is.
struct Offer {
  std::function<TensorType()> type;
  const void* storage;  // the same for the names of one tied weight, of which a graph needs only one
};

struct Match {
  WeightsReport report;
  std::vector<const Variable*> targets;
};

/// Throws unless all fit. The caller holds the graph's lock.
Match matchByName(const Graph& graph, const std::function<bool(const Variable&)>& isTarget,
                  const std::map<std::string_view, Offer>& offers, const WeightsOptions& options) {
  Match match;
  std::vector<std::string> faults;
  std::set<const void*> used;
  for (const auto& variable : graph.variables()) {
    if (!isTarget(*variable)) continue;
    const auto found = offers.find(variable->name);
    if (found == offers.end()) {
      match.report.missing.push_back(variable->name);
      if (!options.allowMissing) faults.push_back(fmt::format("missing: {:?}", variable->name));
      continue;
    }
    used.insert(found->second.storage);
    match.targets.push_back(variable.get());
    if (std::string misfit = misfitOf(*variable, found->second.type()); !misfit.empty())
      faults.push_back(std::move(misfit));
  }
  for (const auto& [name, offer] : offers) {
    if (used.contains(offer.storage)) continue;
    match.report.extra.emplace_back(name);
    if (!options.allowExtra) faults.push_back(fmt::format("extra: {:?}", name));
  }
  if (!faults.empty())
    fail("the arrays are not those of this graph, so none was set:\n  {}", fmt::join(faults, "\n  "));
  return match;
}

/// Reads straight into the weights, once nothing but the disk itself can fail.
WeightsReport assignEntries(const Graph& graph, const ArrayEntries& entries, const WeightsOptions& options) {
  const auto named = byName(entries);
  std::map<std::string_view, Offer> offers;
  for (const ArrayEntry& entry : entries) {
    const auto type = [&entry] {
      const StoredArray stored = described(entry);
      return TensorType{stored.type->dataType, stored.shape};
    };
    offers[entry.name] = {type, entry.original.empty() ? &entry : named.at(entry.original)};
  }
  Match match = matchByName(graph, isWeight, offers, options);

  const EntryReader reader;
  std::vector<StoredArray> stored;
  for (const Variable* target : match.targets) {
    const ArrayEntry& entry = *named.at(target->name);
    const StoredArray& each = stored.emplace_back(described(entry));
    const bool mayNotFit = each.type->dataType == DataType::Int64 && each.type->convert != nullptr;
    if (entry.mayBeDamaged || mayNotFit) reader.visit(entry, each, [](const void*, std::int64_t) {});
  }
  for (std::size_t i = 0; i < stored.size(); ++i)
    reader.readInto(*named.at(match.targets[i]->name), stored[i], toChange(*match.targets[i]));
  return std::move(match.report);
}

}  // namespace

WeightsReport detail::assignByName(const Graph& graph, const std::function<bool(const Variable&)>& isTarget,
                                   const Arrays& arrays, const WeightsOptions& options) {
  const auto lock = graph.lock();
  std::map<std::string_view, Offer> offers;
  for (const auto& each : arrays) {
    const NDArray& array = each.second;
    offers[each.first] = {[&array] { return TensorType{array.dataType(), array.shape()}; }, &array};
  }
  Match match = matchByName(graph, isTarget, offers, options);
  std::vector<NDArray> values;
  for (const Variable* target : match.targets) {
    const NDArray& array = arrays.at(target->name);
    values.push_back(array.dataType() == target->type.dataType ? array : array.castTo(target->type.dataType));
  }
  for (std::size_t i = 0; i < values.size(); ++i) copyValues(values[i], toChange(*match.targets[i]));
  return std::move(match.report);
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
    const Graph& graph = Access::graph(sd);
    const bool isModel = isModelFile(path);
    ArrayEntries entries = isModel ? entriesOfModel(path) : entriesIn(path);
    const auto lock = graph.lock();
    std::erase_if(entries, [&](const ArrayEntry& entry) {
      const Variable* own = graph.find(entry.name);
      return isModel && (isReservedName(entry.name) || namesUpdaterState(entry.name)) &&
             (own == nullptr || !isWeight(*own));
    });
    return assignEntries(graph, entries, options);
  });
}

}  // namespace dodiff
