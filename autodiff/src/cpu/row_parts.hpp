// Steps on one of some equal parts of a batch. Threads meet at the end of each step that they share, which
// takes a microsecond or two. Where a batch's rows are independent, each thread can take its part through
// many steps instead. All of it goes by shapes, so no result depends on the number of threads.
#pragma once

#include <optional>

#include "program/steps.hpp"

namespace dodiff::detail {

/// An instruction on one part. A value that is split falls into the parts in the order that it is stored.
struct RowPart {
  Instruction instruction;    // with the values of the whole
  ArgSet splitInputs = {};    // each part reads all of the others
  ArgSet summedOutputs = {};  // of which each part gives a term; the others are split
  double cost = 0;            // in about a processor's cycles
};

/// Nothing if the parts are not independent, or if the instruction can fail.
std::optional<RowPart> rowPartOf(const Program& program, const Instruction& instruction, std::int64_t parts);

/// The type of one part of a value that is split.
TensorType partOf(const TensorType& type, std::int64_t parts);

/// The product that the instruction is or begins with; else null.
const ProductSpec* productIn(const Instruction& instruction);

/// Lets each part of a batch go through a whole scan by itself, where it can.
void splitScans(const Program& program);

/// Makes one step of each run of short steps on a batch.
void joinRunsByRows(Program& program);

}  // namespace dodiff::detail
