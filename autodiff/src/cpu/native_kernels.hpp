// Kernels that run native code.
#pragma once

#include "cpu/control_kernels.hpp"
#include "native/native_writer.hpp"
#include "native/scalar_steps.hpp"

namespace dodiff::detail {

/// A native function, and what it needs to throw as the interpreter would.
struct NativeCall {
  void operator()(const Buffers& buffers) const;

  const FunctionAddress* entry;
  std::shared_ptr<const std::vector<Failure>> failures;
};

/// Gives the instruction that joinSmallSteps made its call.
void addNativeCall(Instruction& instruction, const ScalarStep& step, NativeWriter& native);

/// Whether a loop or a branch can be native code as a whole, which it can if all that it hands on is small,
/// or is edited in place.
bool suitsNativeCode(const Step& step);

/// For such a step, which has its interpreted call already. That is kept for profiles of the bodies' steps.
void addNativeControl(Instruction& instruction, const Subroutines& bodies, Assembler& assembler);

}  // namespace dodiff::detail
