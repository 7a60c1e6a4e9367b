// Ops made from shapes alone, with which others are composed for sizes that are not known yet.
#pragma once

#include <cstdint>
#include <vector>

#include "dodiff/autodiff/sd_variable.hpp"
#include "dodiff/linalg/scalar.hpp"

#include "autodiff/rule_ops.hpp"

namespace dodiff::detail {

/// A variable to serve as a `like`, in the shape of this one but for one size.
SDVariable resized(const SDVariable& like, int axis, std::int64_t size);

/// `value` in the type of `like`, and in its shape but for one size.
SDVariable filled(const Scalar& value, const SDVariable& like, int axis, std::int64_t size);

/// 0, 1, 2 and so on as Int64, as far as the shortest of some axes of `like`.
SDVariable iota(const SDVariable& like, const Axes& axes);

/// The same along one axis, for numbers that serve only to find each entry's own elements in an array whose
/// axes have been merged. So they may count from 0 in any part of a batch.
SDVariable entryNumbers(const SDVariable& like, int axis);

/// x moved by one place along an axis, forward or back, with `fill` in the place left empty.
SDVariable shifted(const SDVariable& x, int axis, bool back, const Scalar& fill);

}  // namespace dodiff::detail
