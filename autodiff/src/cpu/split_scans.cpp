#include <algorithm>
#include <unordered_map>

#include "cpu/row_parts.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff::detail {
namespace {

/// Each part reads all the weights in each step, so they must stay in its cache. Larger ones are better
/// shared out by columns.
constexpr std::size_t mostWeightBytes = 1 << 20;

/// A part with less to do than this is not worth a thread. In cycles.
constexpr double leastStepCost = 1000, leastScanCost = 20000;

/// By the rows of the body's first product: two parts of at least 8, or more of at least 32.
std::int64_t partsFor(const Program& body) {
  std::int64_t rows = 0;
  std::size_t weightBytes = 0;
  for (const Instruction& instruction : body.instructions) {
    const ProductSpec* product = productIn(instruction);
    if (product == nullptr || product->c.elementCount() == 0) continue;
    if (rows == 0) rows = product->c.elementCount() / product->c[-1];
    weightBytes += byteCount(product->b.shape, product->type);
  }
  if (rows < 16 || weightBytes > mostWeightBytes) return 1;
  std::int64_t parts = 2;
  while (rows % (2 * parts) == 0 && rows / (2 * parts) >= 32) parts *= 2;
  return parts;
}

void shrinkToPart(Program& program, std::unordered_map<ValueId, bool>& isSplit, std::int64_t parts) {
  for (ValueId id = 0; id < program.values.size(); ++id) {
    if (isSplit[program.rootOf(id)]) program.values[id].type = partOf(program.values[id].type, parts);
  }
}

void split(ScanStep& scan, Body& body) {
  Program& program = body.program;
  const std::int64_t parts = partsFor(program);
  if (parts == 1 || std::ranges::any_of(scan.sequences, &ScanStep::Rows::padding)) return;

  std::unordered_map<ValueId, bool> isSplit;  // by root
  bool agrees = true;
  const auto note = [&](ValueId id, bool splits) {
    const ValueId root = program.rootOf(id);
    const Value& value = program.values[root];
    const bool canSplit =
        value.source != Value::Source::Constant && value.type.shape.elementCount() % parts == 0;
    agrees = agrees && isSplit.try_emplace(root, splits).first->second == splits && (canSplit || !splits);
  };
  std::vector<Instruction> instructions;
  double cost = 0;
  for (const Instruction& instruction : program.instructions) {
    const bool packs = instructions.size() < program.prologueSteps;
    std::optional<RowPart> part = packs ? RowPart{instruction} : rowPartOf(program, instruction, parts);
    if (!part || !part->summedOutputs.empty()) return;
    for (std::size_t i = 0; i < instruction.inputs.size(); ++i)
      note(instruction.inputs[i], part->splitInputs.has(i));
    for (const ValueId id : instruction.outputs) note(id, !packs);
    cost += part->cost;
    instructions.push_back(std::move(part->instruction));
  }
  for (const ValueId id : program.outputs) note(id, true);

  std::vector<std::size_t> partBytes(body.parameters.size());
  for (const ScanStep::Carry& carry : scan.carries) partBytes[carry.index] = carry.bytes / parts;
  for (const ValueId id : program.feeds) {
    const Value& value = program.values[id];
    std::size_t& bytes =
        partBytes[std::ranges::find(body.parameters, value.variable) - body.parameters.begin()];
    if (bytes != 0) note(id, true);
    if (isSplit[id]) bytes = byteCount(value.type.shape, value.type.dataType) / parts;
  }
  if (!agrees || cost < leastStepCost || cost * static_cast<double>(scan.length) < leastScanCost) return;

  shrinkToPart(program, isSplit, parts);
  program.instructions = std::move(instructions);
  scan.parts = parts;
  scan.partBytes = std::move(partBytes);
}

}  // namespace

void splitScans(const Program& program) {
  for (const Instruction& instruction : program.instructions) {
    if (auto* scan = workOf<ScanStep>(instruction.kernel)) split(*scan, instruction.kernel.step->bodies[0]);
  }
}

}  // namespace dodiff::detail
