#include "optimizers/slope.hpp"

#include "dodiff/ops/math.hpp"

#include "autodiff/rule_ops.hpp"

namespace dodiff::detail {

Slope::Slope(const SDVariable& gradient, bool isLazy) : whole(gradient) {
  if (!isInRows(gradient)) return;
  constexpr std::int64_t rowCost = 8;  // in rows of a plain pass
  const ReadRows& read = rows.emplace(gradient);
  const std::int64_t count = read.indices.shape()[0];
  const std::int64_t length = gradient.shape()[read.axis];
  if (!isLazy && (count == unknownSize || length == unknownSize)) {
    takesRows = rowCost * termCount(read.indices, 0) <= termCount(cast(gradient, DataType::Bool), read.axis);
  } else if (isLazy || count <= length / rowCost) {
    whole = {};
  } else {
    rows.reset();
  }
}

void Slope::change(const Function& function) {
  if (!whole.empty()) whole = function(whole);
  if (rows) rows->slopes = function(rows->slopes);
}

SDVariable Slope::either(const std::function<SDVariable()>& ofRows,
                         const std::function<SDVariable()>& ofWhole) const {
  if (takesRows.empty()) return rows ? ofRows() : ofWhole();
  const SDVariable first = ofRows();
  return where(takesRows, first, ofWhole());
}

SDVariable Slope::total(const Function& function) const {
  const auto ofRows = [&] {
    const SDVariable own = function(rows.value().slopes);
    return rest.empty() ? own : own + function(rest);
  };
  return either(ofRows, [&] { return function(whole); });
}

}  // namespace dodiff::detail
