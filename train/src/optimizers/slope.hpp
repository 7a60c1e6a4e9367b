#pragma once

#include <functional>
#include <optional>

#include "optimizers/read_rows.hpp"

namespace dodiff::detail {

/// A var's gradient on its way to the updater: all of it, or the rows that were read. Where open sizes decide
/// which is quicker it has both, and a plan keeps the work of one.
struct Slope {
  using Function = std::function<SDVariable(const SDVariable&)>;

  /// A lazy one is always in rows.
  Slope(const SDVariable& gradient, bool isLazy);

  void change(const Function& function);

  /// What the first gives if the rows are used, and else the second.
  SDVariable either(const std::function<SDVariable()>& ofRows,
                    const std::function<SDVariable()>& ofWhole) const;

  /// The sum of a scalar function over what is used.
  SDVariable total(const Function& function) const;

  SDVariable whole;
  std::optional<ReadRows> rows;
  SDVariable rest;       // beside the rows: what a penalty gives all the others
  SDVariable takesRows;  // a Bool that follows from shapes alone; empty unless it has both
};

}  // namespace dodiff::detail
