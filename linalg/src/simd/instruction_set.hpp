#pragma once

namespace dodiff::detail {

/// Ends the program with a message if the processor lacks instructions that the library was compiled for. It
/// runs when the library loads, before any other code of the library's.
void requireInstructionSet();

}  // namespace dodiff::detail
