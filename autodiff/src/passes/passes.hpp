// The passes, in the order that they run. They rewrite descriptions, and know no address.
#pragma once

#include <cstddef>
#include <vector>

#include "program/back_end.hpp"

namespace dodiff::detail {

/// Runs those below that the program allows, and then the same on its bodies.
void runPasses(Program& program, const BackEnd& backEnd);

/// Computes now what depends on constants and shapes alone, unless it would be much larger than they are.
void foldConstants(Program& program);

/// Takes a loop's results from a later loop that computes them too, as one that also carries tangents does.
void mergeLoops(Program& program);

/// Gives each instruction its kernel, and drops those that turn out to be views.
void prepareKernels(Program& program);

/// Makes an instruction that computes what an earlier one does a view of that one's outputs.
void mergeEqual(Program& program);

/// Adds small parts into a sum where they lie, in place of arrays that are zeros but for those parts.
void sumParts(Program& program);

/// Lets tile programs and products read what a copy reads, instead of the copy.
void readThroughCopies(Program& program);

/// Lets a scan read a sequence that a copy would only fill up with zeros.
void readThroughPadding(Program& program);

/// Drops the instructions that no result needs.
void dropDeadCode(Program& program);

/// Notes which rows a loop that ends early need not clear.
void skipUnreadRows(Program& program);

/// Joins connected tile programs.
void fuseTiles(Program& program, const BackEnd& backEnd);

/// Gives a loop's body a prologue, which lays out the right factors that do not change as products need them.
void packInvariantFactors(Program& program, const BackEnd& backEnd);

/// Joins a product and the tile program that is first to read it.
void attachEpilogues(Program& program, const BackEnd& backEnd);

}  // namespace dodiff::detail
