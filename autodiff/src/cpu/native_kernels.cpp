#include "cpu/native_kernels.hpp"

namespace dodiff::detail {
namespace {

/// Throws as if from inside the calls of the first so many nodes.
void raiseWithin(const Failure& failure, std::size_t nodes, const Mishap& mishap) {
  if (nodes == 0)
    return failure.raise ? failure.raise(mishap.reported) : std::rethrow_exception(mishap.thrown);
  try {
    raiseWithin(failure, nodes - 1, mishap);
  } catch (const Error& error) {
    if (failure.nodes[nodes - 1] == nullptr) throw;
    failIn(*failure.nodes[nodes - 1], error);
  }
}

NativeFunction functionFor(const Instruction& instruction, const ScalarCode& code, NativeWriter& native) {
  if (const auto known = native.steps.find(code); known != native.steps.end()) return known->second;
  native.assembler->begin(nameOf(instruction), 0);
  native.assembler->run(code, std::nullopt);
  const NativeFunction function = native.assembler->end();
  constexpr std::size_t longestShared = 1 << 14;
  if (code.size() <= longestShared) native.steps.emplace(code, function);
  return function;
}

}  // namespace

void NativeCall::operator()(const Buffers& buffers) const {
  Mishap mishap;
  const std::uint32_t number =
      reinterpret_cast<NativeEntry>(*entry)(buffers.inputs, buffers.outputs, buffers.scratch, &mishap);
  if (number != 0) raiseWithin((*failures)[number - 1], (*failures)[number - 1].nodes.size(), mishap);
}

void addNativeCall(Instruction& instruction, const ScalarStep& step, NativeWriter& native) {
  const NativeFunction function = functionFor(instruction, step.code, native);
  instruction.kernel.scratchBytes = function.scratchBytes;
  instruction.kernel.run = NativeCall{
      function.entry,
      step.failures.empty() ? nullptr : std::make_shared<const std::vector<Failure>>(step.failures)};
}

}  // namespace dodiff::detail
