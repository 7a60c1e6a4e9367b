#include "cpu/native_kernels.hpp"

namespace dodiff::detail {
namespace {

/// Throws as if from inside the calls of the first so many nodes.
void raiseWithin(const Failure& failure, std::size_t nodes, const Mishap& mishap) {
  if (nodes == 0) return failure.raise ? failure.raise(mishap.reported) : std::rethrow_exception(mishap.thrown);
  try {
    raiseWithin(failure, nodes - 1, mishap);
  } catch (const Error& error) {
    if (failure.nodes[nodes - 1] == nullptr) throw;
    failIn(*failure.nodes[nodes - 1], error);
  }
}

}  // namespace

void NativeCall::operator()(const Buffers& buffers) const {
  Mishap mishap;
  const std::uint32_t number =
      reinterpret_cast<NativeEntry>(*entry)(buffers.inputs, buffers.outputs, buffers.scratch, &mishap);
  if (number != 0) raiseWithin((*failures)[number - 1], (*failures)[number - 1].nodes.size(), mishap);
}

void addNativeCall(Instruction& instruction, const ScalarStep& step, Assembler& assembler) {
  assembler.begin(nameOf(instruction), 0);
  assembler.run(step.code, std::nullopt);
  const NativeFunction function = assembler.end();
  instruction.kernel.scratchBytes = function.scratchBytes;
  instruction.kernel.run = NativeCall{
      function.entry, step.failures.empty() ? nullptr : std::make_shared<const std::vector<Failure>>(step.failures)};
}

}  // namespace dodiff::detail
