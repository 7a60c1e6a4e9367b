// The passes, in the order that they run. They rewrite descriptions, and know no address.
#pragma once

#include <cstddef>
#include <vector>

#include "program/back_end.hpp"

namespace dodiff::detail {

/// Runs those below that the program allows, and then the same on its bodies.
void runPasses(Program& program, const BackEnd& backEnd, bool isBody = false);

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

/// Does the work between the layers of an NCHW model on NHWC images, as those layers take and give them.
void keepChannelsLast(Program& program);

/// Lets tile programs, products and attention read what a copy reads, instead of the copy.
void readThroughCopies(Program& program);

/// Lets a scan read a sequence that a copy would only fill up with zeros.
void readThroughPadding(Program& program);

/// Drops the instructions that no result needs.
void dropDeadCode(Program& program);

/// Notes which rows a loop that ends early need not clear.
void skipUnreadRows(Program& program);

/// Takes out of the runs what products and convolutions do to weights that the program does not write.
void keepWeights(Program& program, const BackEnd& backEnd);

/// Joins connected tile programs.
void fuseTiles(Program& program, const BackEnd& backEnd);

/// Gives a loop's body a prologue, which lays out the right factors that do not change as products need them.
void packInvariantFactors(Program& program, const BackEnd& backEnd);

/// Joins a product or a convolution, and the tile program that is first to read it.
void attachEpilogues(Program& program, const BackEnd& backEnd);

}  // namespace dodiff::detail
