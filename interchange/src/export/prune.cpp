#include "export/prune.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "export/exporter.hpp"

namespace dodiff::detail::interchange {
namespace {

using NameSet = std::unordered_set<std::string>;

/// A scan keeps much for a gradient that there may never be.
void dropUnreadOutputs(NodeData& scan, GraphData& body, const NameSet& needed) {
  const auto carries =
      std::ssize(scan.inputs) - std::get<std::int64_t>(scan.attributes.at("num_scan_inputs"));
  for (auto i = std::ssize(scan.outputs) - 1; i >= carries; --i) {
    if (needed.contains(scan.outputs[i])) continue;
    scan.outputs.erase(scan.outputs.begin() + i);
    body.outputs.erase(body.outputs.begin() + i);
  }
  if (scan.attributes.erase("scan_output_directions") != 0 && std::ssize(scan.outputs) > carries)
    scan.attributes["scan_output_directions"] = Integers(scan.outputs.size() - carries, 1);
}

/// No two values share a name, so one set serves the bodies too.
void keepNeeded(GraphData& graph, NameSet& needed, Problems& problems) {
  for (const Declared& output : graph.outputs) needed.insert(output.name);
  std::vector<NodeData> kept;
  for (NodeData& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return needed.contains(name); }))
      continue;
    if (node.opType == inexpressible)
      problems.add(std::get<std::string>(node.attributes.at("reason")), node.name);
    for (const char* name : {"body", "then_branch", "else_branch"}) {
      const auto found = node.attributes.find(name);
      if (found == node.attributes.end() || !std::holds_alternative<Body>(found->second)) continue;
      GraphData body = *std::get<Body>(found->second);
      if (node.opType == "Scan") dropUnreadOutputs(node, body, needed);
      keepNeeded(body, needed, problems);
      found->second = std::make_shared<const GraphData>(std::move(body));
    }
    needed.insert(node.inputs.begin(), node.inputs.end());
    kept.push_back(std::move(node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

}  // namespace

void prune(GraphData& graph, Problems& problems) {
  NameSet needed;
  keepNeeded(graph, needed, problems);
  const auto isUnread = [&](const auto& each) { return !needed.contains(each.name); };
  std::erase_if(graph.inputs, isUnread);
  std::erase_if(graph.stored, isUnread);
}

}  // namespace dodiff::detail::interchange
