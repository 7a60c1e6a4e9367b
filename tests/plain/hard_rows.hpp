#pragma once

#include "op_table/table.hpp"

namespace dodiff::test::plain {

/// What the op table's rows do not reach: sizes at which a kernel takes another path, more of the options,
/// and ties, NaN, infinities and negative indices. Many of these have no gradient that differences could
/// check.
std::vector<Row> hardRows();

}  // namespace dodiff::test::plain
