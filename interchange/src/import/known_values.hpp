// What is known of a variable's value before the graph runs.
#pragma once

#include <unordered_map>

#include "autodiff/graph.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {

/// An array, or the elements of a small one that depends on sizes left open.
using Known = std::variant<NDArray, Sizes>;

Sizes elementsOf(const Known& known);

/// How much may be made constant for a value to be known.
enum class Need {
  Helpful,   // the inputs that were given, unless they are floating
  Required,  // those too, and vars
};

class KnownValues {
 public:
  /// Tells the value that was given for a placeholder.
  void offer(In placeHolder, const NDArray& value) {
    offered_.emplace(&Access::variable(placeHolder), value);
  }

  /// If it succeeds, the leaves that x comes from have become constants.
  std::optional<Known> find(In x, Need need);

  /// The names of the placeholders whose values x depends on, but which have none.
  std::vector<std::string> missingInputs(In x) const;

 private:
  std::optional<NDArray> valueOfLeaf(const Variable& leaf, Need need) const;

  std::unordered_map<const Variable*, NDArray> offered_;
  // The keys own their variables, so that none is mistaken for one that a failed node left at its address.
  std::unordered_map<std::shared_ptr<const Variable>, Known> known_;
};

}  // namespace dodiff::detail::interchange
