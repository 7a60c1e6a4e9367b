#include "onnx/parameters/fx_program.hpp"

#include <algorithm>

namespace dodiff::detail::interchange {
namespace {

constexpr auto npos = std::string_view::npos;

/// Each piece of the text that follows `start`, up to any of `ends`.
Names piecesAfter(std::string_view start, std::string_view text, std::string_view ends) {
  Names pieces;
  for (std::size_t at = text.find(start); at != npos; at = text.find(start)) {
    text.remove_prefix(at + start.size());
    const std::string& piece = pieces.emplace_back(text.substr(0, text.find_first_of(ends)));
    text.remove_prefix(std::min(text.size(), piece.size() + 1));
  }
  return pieces;
}

FxCall callIn(std::string_view lines) {
  const std::string_view note = lines.substr(0, lines.rfind('\n'));
  Names names = piecesAfter("%", note, " ,)]}");
  if (names.empty()) return {};
  const Names ops = piecesAfter("target=torch.ops.aten.", note, ".]");
  FxCall call{names.front(), ops.empty() ? "" : ops.front(), {names.begin() + 1, names.end()}, {}};
  const Names scopes = piecesAfter("'", lines.substr(note.size()), "'");  // the last is the call itself
  if (scopes.size() > 1) call.module = scopes[scopes.size() - 2];
  if ((call.op == "addmm" || call.op == "baddbmm") && !call.arguments.empty())  // whose first is added last
    std::rotate(call.arguments.begin(), call.arguments.begin() + 1, call.arguments.end());
  return call;
}

}  // namespace

FxProgram::FxProgram(const GraphData& graph, const DynamoNotes& notes) {
  // Such as "p_fc_weight: PARAMETER target='fc.weight'".
  for (std::string_view rest = notes.signature; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    const Names target = piecesAfter(" target='", line, "'");
    const bool isParameter = line.find(": PARAMETER ") != npos;
    if (target.empty() ||
        !(isParameter || line.find(": BUFFER ") != npos || line.find(": CONSTANT_TENSOR ") != npos))
      continue;
    tensors.emplace(line.substr(0, line.find(':')), target.front());
    (isParameter ? parameters : buffers).insert(target.front());
    if (isParameter) unseen.push_back(target.front());
  }

  std::set<std::string> seen;
  for (const auto& [array, list] : notes.foldedFrom) {
    const Names& sources = foldedFrom[array] = piecesAfter("'", list, "'");
    seen.insert(sources.begin(), sources.end());
  }
  std::map<std::string, std::size_t> places;
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    FxCall call = callIn(graph.nodes[node].note);
    if (call.name.empty()) continue;
    for (const std::string& argument : call.arguments) {
      if (tensors.contains(argument)) seen.insert(tensors.at(argument));
    }
    const auto [place, isNew] = places.emplace(call.name, calls.size());
    if (isNew) calls.push_back(std::move(call));
    calls[place->second].nodes.push_back(node);
  }
  for (const Stored& stored : graph.stored) seen.insert(stored.name);
  std::erase_if(unseen, [&](const std::string& name) { return seen.contains(name); });
}

Names FxProgram::parametersBehind(const std::string& array) const {
  Names sources = foldedFrom.contains(array) ? foldedFrom.at(array) : Names{array};
  std::erase_if(sources, [&](const std::string& name) { return !parameters.contains(name); });
  return sources;
}

}  // namespace dodiff::detail::interchange
