// The tables that say how each operator is imported.
#pragma once

#include "autodiff/attributes.hpp"
#include "import/imported_node.hpp"

namespace dodiff::detail::interchange {

using N = const ImportedNode&;

struct Results : SDVariables {
  using SDVariables::SDVariables;
  Results(const SDVariable& only) : SDVariables{only} {}
  Results(SDVariables all) : SDVariables(std::move(all)) {}
};

struct Mapping {
  std::string_view foreignName;
  std::function<Results(N)> build;
  /// Those that it heeds, with spaces between. Where it takes fewer values than the format has, they follow
  /// as in "mode=add|max", or "to=type" for an ONNX type. So a node is judged even if its inputs cannot be
  /// made.
  std::string_view attributes = {};
  std::string_view opNames = {};  // of the ops that it is the foreign name of, with spaces between
};

using Table = std::vector<Mapping>;

/// Whether a list with spaces between its words has this one.
bool listed(std::string_view word, std::string_view list);

/// Whether the row heeds an attribute, and what it has against this value, if anything.
bool heeds(const Mapping& row, std::string_view attribute);
std::optional<std::string> objectionOf(const Mapping& row, std::string_view attribute,
                                       const AttributeData& value);

/// The row of an operator that is one function of its inputs.
Mapping direct(std::string_view foreignName, SDVariable (*function)(const Argument&),
               std::string_view opNames = {});
Mapping direct(std::string_view foreignName, SDVariable (*function)(const Operand&, const Operand&),
               std::string_view opNames = {});

/// The row of an operator whose result's shape depends on the values of an array.
inline Mapping refusedForItsShape(std::string_view foreignName) { return {foreignName, {}}; }

/// Mappings by foreign name.
class Tables {
 public:
  Tables(std::initializer_list<Table> families);

  /// Null if there is none.
  const Mapping* find(std::string_view foreignName) const;
  const Mapping* findByOp(std::string_view opName) const;

 private:
  std::map<std::string_view, Mapping> rows_;
};

const Tables& onnxTables();
const Tables& tensorFlowTables();

}  // namespace dodiff::detail::interchange
