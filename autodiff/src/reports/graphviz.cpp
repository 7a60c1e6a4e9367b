#include "dodiff/autodiff/graphviz.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "autodiff/printable.hpp"
#include "linalg/errors/fail.hpp"
#include "regions/region_op.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// For a quoted label, in which Graphviz gives a meaning to backslashes and to HTML entities.
std::string escaped(std::string_view text) {
  std::string label;
  for (const char byte : printable(text, 200)) {
    if (byte == '"' || byte == '\\') label += '\\';
    label += byte;
    if (byte == '&') label += "amp;";
  }
  return label;
}

std::string typeText(const Variable& variable) {
  return fmt::format("{} {}", variable.type.dataType, variable.type.shape);
}

/// A number that stands beside a variable is written in its op's box.
bool isInline(const Variable& variable) { return variable.number.has_value(); }

/// Such as "(1, ·)" for 1 - x; nothing if no argument is a number.
std::string numbersOf(const Node& node) {
  if (std::ranges::none_of(node.inputs, [](const Variable* input) { return isInline(*input); })) return {};
  std::ostringstream text;
  for (const Variable* input : node.inputs) {
    text << (text.view().empty() ? "(" : ", ");
    if (isInline(*input)) text << input->value;
    if (!isInline(*input)) text << "·";
  }
  return text.str() + ')';
}

class DotWriter {
 public:
  /// Draws a leaf, or the node that made a variable.
  void add(const Variable& variable) {
    const Variable& first = variable.creator == nullptr ? variable : *variable.creator->outputs.front();
    if (!isInline(first)) boxes_.emplace(first.id, &first);
  }

  /// Draws all that the region computes, and the bodies of its nodes.
  void add(const Region& region) {
    for (const Variable* result : region.results) add(*result);
    for (const Node* node : nodesOf(region, readsValue)) {
      for (std::size_t i = 0; i < node->inputs.size(); ++i) {
        if (readsValue(*node, i)) add(*node->inputs[i]);
      }
      if (const auto* holder = regionOpOf(*node)) add(holder->body());
    }
  }

  std::string text() {
    Scope top;
    for (const auto& [id, variable] : boxes_) {
      std::string_view name = variable->name;
      Scope& scope = top.enter(name);
      scope.boxes +=
          variable->creator == nullptr ? leafBox(*variable, name) : opBox(*variable->creator, name);
    }
    std::string dot =
        "digraph {\nfontname=Helvetica; color=gray60; labeljust=l;\n"
        "node [fontname=Helvetica, fontsize=10, shape=box, style=filled];\n";
    write(top, dot);
    return dot + edges_ + "}\n";
  }

 private:
  struct Scope {
    /// The scope that a name lies in, which is taken off the name.
    Scope& enter(std::string_view& name, int depth = 0) {
      constexpr int mostDepth = 16;
      const std::size_t slash = name.find('/');
      if (slash == std::string_view::npos || depth == mostDepth) return *this;
      Scope& child = children[name.substr(0, slash)];
      name.remove_prefix(slash + 1);
      return child.enter(name, depth + 1);
    }

    std::string boxes;
    std::map<std::string_view, Scope> children;
  };

  void write(const Scope& scope, std::string& dot) {
    dot += scope.boxes;
    for (const auto& [name, child] : scope.children) {
      dot += fmt::format("subgraph cluster{} {{\nlabel=\"{}\";\n", clusters_++, escaped(name));
      write(child, dot);
      dot += "}\n";
    }
  }

  static std::string leafBox(const Variable& leaf, std::string_view name) {
    const std::string_view colour = isWritable(leaf) ? "#d9ead3" : "white";
    return fmt::format("v{} [label=\"{}\\n{} {}\", shape=ellipse, fillcolor=\"{}\"];\n", leaf.id,
                       escaped(name), toText(publicKind(leaf)), typeText(leaf), colour);
  }

  std::string opBox(const Node& node, std::string_view name) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (readsValue(node, i))
        connect(*node.inputs[i], *node.outputs.front(), node.origin == nullptr ? "" : " [color=\"#c55a11\"]");
    }
    if (const auto* holder = regionOpOf(node)) {
      const Region body = holder->body();
      for (const Variable* result : body.results) connect(*result, *node.outputs.front(), " [style=dotted]");
      for (std::size_t i = 0; i < holder->parameters().size(); ++i)
        connect(*node.inputs[i], *holder->parameters()[i], " [style=dotted]");
    }
    const std::string op = escaped(node.op->opName()) + numbersOf(node);
    const bool namedAfterOp = name.starts_with(node.op->opName());
    std::string label =
        namedAfterOp ? escaped(name) + numbersOf(node) : fmt::format("{} = {}", escaped(name), op);
    for (const Variable* output : node.outputs) label += "\\n" + typeText(*output);
    return fmt::format(
        "v{} [label=\"{}\", {}];\n", node.outputs.front()->id, label,
        node.origin == nullptr ? R"(fillcolor="#dbe8f6")" : R"(fillcolor="#fbe5d6", style="filled,rounded")");
  }

  void connect(const Variable& from, const Variable& to, std::string_view style) {
    const std::size_t source = from.creator == nullptr ? from.id : from.creator->outputs.front()->id;
    if (&from != &to && boxes_.contains(source) && boxes_.contains(to.id) &&
        connected_.emplace(source, to.id).second)
      edges_ += fmt::format("v{} -> v{}{};\n", source, to.id, style);
  }

  std::map<std::size_t, const Variable*> boxes_;
  std::set<std::pair<std::size_t, std::size_t>> connected_;
  std::string edges_;
  int clusters_ = 0;
};

}  // namespace

std::string toDot(const SameDiff& sd) {
  const Graph& graph = Access::graph(sd);
  const auto lock = graph.lock();
  DotWriter writer;
  for (const auto& variable : graph.variables()) writer.add(*variable);
  return writer.text();
}

std::string toDot(const SDVariables& outputs) {
  DotWriter writer;
  if (outputs.empty()) return writer.text();
  const Graph& graph = graphOf(outputs.front());
  const auto lock = graph.lock();
  writer.add(Region{membersOf(graph, outputs)});
  return writer.text();
}

}  // namespace dodiff
