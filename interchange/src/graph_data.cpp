#include "graph_data.hpp"

#include <algorithm>
#include <queue>
#include <ranges>
#include <unordered_map>

#include "io/listing.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail::interchange {
namespace {

constexpr std::size_t noNode = SIZE_MAX;
using Places = std::vector<std::size_t>;

/// The node that gives each name, or noNode for an input or a stored array.
std::unordered_map<std::string_view, std::size_t> definitionsIn(const GraphData& graph) {
  std::unordered_map<std::string_view, std::size_t> definitions;
  const auto define = [&](const std::string& name, std::size_t node) {
    if (!name.empty() && !definitions.emplace(name, node).second) fail("it defines {:?} twice", name);
  };
  for (const Declared& input : graph.inputs) define(input.name, noNode);
  for (const Stored& stored : graph.stored) define(stored.name, noNode);
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const std::string& output : graph.nodes[node].outputs) define(output, node);
  }
  return definitions;
}

/// Each node that still waits reads another that does, so following them comes round.
[[noreturn]] void failOnCycle(const GraphData& graph, const std::vector<Places>& sources,
                              const Places& waiting) {
  const auto waits = [&](std::size_t node) { return waiting[node] != 0; };
  std::size_t node = 0;
  while (!waits(node)) ++node;
  Places path;
  for (std::vector<bool> seen(waiting.size()); !seen[node];
       node = *std::ranges::find_if(sources[node], waits)) {
    seen[node] = true;
    path.push_back(node);
  }
  Names cycle;
  for (auto on = std::ranges::find(path, node); on != path.end(); ++on)
    cycle.push_back(graph.nodes[*on].name);
  fail("its graph has a cycle, through {}", listing(cycle));
}

/// As near to the file's order as can be.
Places sorted(const GraphData& graph, const std::vector<Places>& sources) {
  std::vector<Places> readers(sources.size());
  Places waiting(sources.size());
  std::priority_queue<std::size_t, Places, std::greater<>> ready;
  for (std::size_t node = 0; node < sources.size(); ++node) {
    for (const std::size_t source : sources[node]) readers[source].push_back(node);
    waiting[node] = sources[node].size();
    if (waiting[node] == 0) ready.push(node);
  }
  Places order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const std::size_t reader : readers[order.back()]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  if (order.size() != sources.size()) failOnCycle(graph, sources, waiting);
  return order;
}

}  // namespace

void requireWithinLimits(int depth, std::int64_t nodes) {
  constexpr int deepest = 16;
  constexpr std::int64_t mostNodes = 1'000'000;
  if (depth > deepest) fail("its bodies and functions are nested more than {} deep", deepest);
  if (nodes > mostNodes) fail("it comes to more than {} nodes", mostNodes);
}

std::vector<const GraphData*> bodiesOf(const NodeData& node) {
  std::vector<const GraphData*> bodies;
  for (const auto& [name, value] : node.attributes) {
    if (const auto* body = std::get_if<Body>(&value)) bodies.push_back(body->get());
  }
  return bodies;
}

Names namesRead(const NodeData& node) {
  Names names = node.inputs;
  names.insert(names.end(), node.after.begin(), node.after.end());
  for (const GraphData* body : bodiesOf(node)) {
    const auto own = definitionsIn(*body);
    const auto isOutside = [&](const std::string& name) { return !own.contains(name); };
    std::ranges::copy_if(namesOf(body->outputs), std::back_inserter(names), isOutside);
    for (const NodeData& inner : body->nodes)
      std::ranges::copy_if(namesRead(inner), std::back_inserter(names), isOutside);
  }
  std::erase(names, "");
  return names;
}

Names namesOf(const std::vector<Declared>& declared) {
  Names names;
  for (const Declared& each : declared) names.push_back(each.name);
  return names;
}

std::vector<const NodeData*> nodesInOrder(const GraphData& graph, const Names& outputs) {
  const auto definitions = definitionsIn(graph);
  const auto nodesGiving = [&](const Names& names) {
    Places nodes;
    for (const std::string& name : names) {
      const auto found = definitions.find(name);
      if (found != definitions.end() && found->second != noNode) nodes.push_back(found->second);
    }
    return nodes;
  };
  std::vector<Places> sources;
  for (const NodeData& node : graph.nodes) sources.push_back(nodesGiving(namesRead(node)));
  const Places order = sorted(graph, sources);

  std::vector<bool> needed(order.size());
  for (const std::size_t node : nodesGiving(outputs)) needed[node] = true;
  std::vector<const NodeData*> nodes;
  for (const std::size_t node : std::views::reverse(order)) {
    if (!needed[node]) continue;
    nodes.push_back(&graph.nodes[node]);
    for (const std::size_t source : sources[node]) needed[source] = true;
  }
  std::ranges::reverse(nodes);
  return nodes;
}

}  // namespace dodiff::detail::interchange
