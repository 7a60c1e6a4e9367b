// Which instructions to fuse, and in what order to run the groups.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "program/program.hpp"

namespace dodiff::detail {

/// Instructions that can be one tile program over `count` positions, in rows of `width` if that is not 0.
/// A member with fewer positions has one for each row.
struct Group {
  std::vector<std::size_t> members;  // each after those that it reads
  std::int64_t count = 0;
  std::int64_t width = 0;
  std::vector<std::size_t> borrowed = {};  // members of earlier groups that it computes again, in order
};

/// A tile holds whole rows, on the stack. Longer ones would not stay in L1.
inline constexpr std::int64_t longestFusedRow = 4096;

/// `fewest` is how many positions a tile program must have.
bool isFusable(const Instruction& instruction, std::int64_t fewest);

/// Every instruction is in one group, if only alone, and each group comes after those that it reads.
std::vector<Group> groupInstructions(const Program& program, std::int64_t fewest);

void borrowCheapInstructions(const Program& program, std::vector<Group>& groups);

}  // namespace dodiff::detail
