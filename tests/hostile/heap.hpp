// The heap of this test program, whose allocation functions are replaced.
#pragma once

#include <cstddef>
#include <functional>

namespace dodiff::test {

/// Counts calls of malloc and its relatives, on every thread and in every library, OpenBLAS included.
int allocationsIn(const std::function<void()>& action);

/// The bytes that are allocated now.
std::size_t heapBytes();

/// Runs `action`, in which the allocation by `new` that follows `before` others of at least `leastBytes`
/// fails. Returns whether there were so many.
bool withFailingNew(int before, std::size_t leastBytes, const std::function<void()>& action);

}  // namespace dodiff::test
