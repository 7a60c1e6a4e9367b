// The gradient of a slice or of a gather is zeros but for a part. A sum of n of those would take n passes
// over the whole array:
//
//   a = zeros with p in row 0          s = zeros with p in row 0
//   b = zeros with q in row 1          s = scatterAdd(s, [1, 2], concat(q, r))      in place
//   c = zeros with r in row 2
//   s = (a + b) + c
//
// So the parts wait, through the sums, until something else reads one or they are as large as the whole.

#include <algorithm>
#include <numeric>

#include "linalg/array/array_access.hpp"
#include "passes/passes.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {
namespace {

/// Larger slices are quicker as terms of a tile program, and smaller arrays as scalar code.
constexpr std::int64_t leastWholeToPart = 16, leastWhole = 2 * fewTerms;

std::int64_t countOf(const Program& program, ValueId id) {
  return program.values[id].type.shape.elementCount();
}

/// Where the instruction puts its one input among zeros, if that is what it does.
const CopyStep::Part* sliceOf(const Instruction& instruction) {
  const auto* copy = arrayWorkOf<CopyStep>(instruction.kernel);
  const bool pastes = copy != nullptr && copy->zeroedBytes != 0 && copy->parts.size() == 1;
  return pastes && copy->parts[0].input == 0 ? copy->parts.data() : nullptr;
}

/// How many elements it puts among zeros, if it is a part; else 0.
std::int64_t partSize(const Program& program, const Instruction& instruction) {
  if (instruction.node->traits.addsRowsToZeros && arrayWorkOf<ScatterStep>(instruction.kernel) != nullptr)
    return countOf(program, instruction.inputs[2]);
  const CopyStep::Part* slice = sliceOf(instruction);
  if (slice == nullptr) return 0;
  const std::int64_t whole = countOf(program, instruction.outputs[0]);
  const std::int64_t part = slice->type.shape.elementCount();
  return whole > leastWhole && part <= whole / leastWholeToPart ? part : 0;
}

bool isPlainSum(const Program& program, const Instruction& instruction) {
  const auto isWhole = [&](ValueId id) {
    return countOf(program, id) == countOf(program, instruction.outputs[0]);
  };
  return instruction.node->traits.adds && instruction.kernel.tiles &&
         std::ranges::all_of(instruction.inputs, isWhole);
}

/// The length of the longest rows of which the whole and each of the walks consist.
std::int64_t rowLengthOf(std::int64_t whole, const std::vector<Walk>& walks) {
  std::int64_t length = whole;
  for (const Walk& walk : walks) {
    length = std::gcd(std::gcd(length, walk.offset), walk.stride() == 1 ? walk.runs.run.size : 1);
    for (const Dimension& outer : walk.runs.outer) length = std::gcd(length, outer.strides[0]);
  }
  return length;
}

NDArray rowsOf(const std::vector<Walk>& walks, std::int64_t count, std::int64_t rowLength, DataType type) {
  NDArray rows = allocateArray({count / rowLength}, type);
  dispatch<types::index>(type, [&]<class Index>() {
    Index* next = rows.values<Index>().data();
    for (const Walk& walk : walks) {
      for (std::int64_t i = 0; i < walk.count(); i += rowLength)
        *next++ = static_cast<Index>(walk.placeOf(i) / rowLength);
    }
  });
  return rows;
}

class PartSummer {
 public:
  explicit PartSummer(Program& program) : program_(program), goesToSum_(program.values.size()) {
    std::vector<std::size_t> readers(program.values.size());
    for (const ValueId id : program.results()) ++readers[program.rootOf(id)];
    for (const Instruction& instruction : program.instructions) {
      for (const ValueId id : instruction.inputs) ++readers[program.rootOf(id)];
    }
    for (const Instruction& instruction : program.instructions) {
      if (!isPlainSum(program, instruction)) continue;
      for (const ValueId id : instruction.inputs)
        goesToSum_[program.rootOf(id)] = readers[program.rootOf(id)] == 1;
    }
  }

  void visit(Instruction instruction) {
    const ValueId output = instruction.outputs[0];
    const auto isWaiting = [&](ValueId id) { return waiting_.contains(program_.rootOf(id)); };
    if (const std::int64_t size = goesToSum_[output] ? partSize(program_, instruction) : 0) {
      waiting_[output] = {none, {std::move(instruction)}, size};
    } else if (std::ranges::any_of(instruction.inputs, isWaiting)) {
      Sum sum = joined(instruction);
      if (goesToSum_[output] && sum.size <= countOf(program_, output)) {
        waiting_[output] = std::move(sum);
      } else {
        finish(std::move(sum), instruction);
      }
    } else {
      program_.instructions.push_back(std::move(instruction));
    }
  }

 private:
  struct Sum {
    ValueId dense;  // or none
    std::vector<Instruction> parts = {};
    std::int64_t size = 0;  // of those
  };

  Sum take(ValueId id) {
    auto entry = waiting_.extract(program_.rootOf(id));
    return entry ? std::move(entry.mapped()) : Sum{id};
  }

  /// Adds it with a new output, and returns that.
  ValueId add(Instruction instruction, TensorType type) {
    instruction.outputs = {program_.add({std::move(type), Value::Source::Computed})};
    return program_.instructions.emplace_back(std::move(instruction)).outputs[0];
  }

  Sum joined(Instruction addition) {
    Sum a = take(addition.inputs[0]);
    Sum b = take(addition.inputs[1]);
    if (a.parts.size() < b.parts.size()) std::swap(a, b);
    std::ranges::move(b.parts, std::back_inserter(a.parts));
    a.size += b.size;
    if (a.dense == none || b.dense == none) {
      a.dense = std::min(a.dense, b.dense);
    } else {
      addition.inputs = {a.dense, b.dense};
      a.dense = add(addition, program_.values[addition.outputs[0]].type);
    }
    return a;
  }

  void finish(Sum sum, const Instruction& addition) {
    const TensorType type = program_.values[addition.outputs[0]].type;
    std::vector<const Instruction*> slices;
    for (Instruction& part : sum.parts) {
      if (sum.dense == none) {
        sum.dense = add(part, type);
      } else if (sliceOf(part) != nullptr) {
        slices.push_back(&part);
      } else {
        part.inputs[0] = sum.dense;
        sum.dense = add(part, type);
      }
    }
    if (!slices.empty()) sum.dense = addSlices(sum.dense, slices, type);
    program_.values[addition.outputs[0]].root = sum.dense;
  }

  ValueId addSlices(ValueId dense, const std::vector<const Instruction*>& slices, const TensorType& type) {
    const Node* node = slices.back()->node;
    Instruction join{node, {}, {}};
    CopyStep copy;
    std::vector<Walk> walks;
    std::int64_t count = 0;
    for (const Instruction* each : slices) {
      const CopyStep::Part& slice = *sliceOf(*each);
      copy.parts.push_back(
          {slice.type, join.inputs.size(), slice.from, 0, {count, contiguousStrides(slice.type.shape)}});
      join.inputs.add(each->inputs[0]);
      count += walks.emplace_back(slice.type.shape, slice.to).count();
    }
    join.kernel.step = stepOf(ArrayStep(std::move(copy)));
    const ValueId updates = add(std::move(join), {type.dataType, {count}});

    const std::int64_t whole = type.shape.elementCount();
    const std::int64_t rowLength = rowLengthOf(whole, walks);
    const DataType indexType = whole / rowLength <= INT32_MAX ? DataType::Int32 : DataType::Int64;
    const NDArray rows = rowsOf(walks, count, rowLength, indexType);
    program_.keptBytes += byteCount(rows);
    const ValueId indices =
        program_.add({{indexType, rows.shape()}, Value::Source::Constant, node->outputs[0], rows});
    const GatherStep places{
        type.dataType, {{whole / rowLength, rowLength}, 0}, count / rowLength, IndexReader(indexType), true};
    return add({node,
                {dense, indices, updates},
                {},
                {.step = stepOf(ArrayStep(ScatterStep{places, ScatterStep::Combine::Add}))}},
               type);
  }

  Program& program_;
  std::vector<bool> goesToSum_;  // by value: one sum reads it, and nothing else does
  std::unordered_map<ValueId, Sum> waiting_;
};

}  // namespace

void sumParts(Program& program) {
  const auto isPart = [&](const Instruction& instruction) { return partSize(program, instruction) != 0; };
  if (std::ranges::none_of(program.instructions, isPart)) return;
  dropDeadCode(program);
  PartSummer summer(program);
  for (Instruction& instruction : std::exchange(program.instructions, {}))
    summer.visit(std::move(instruction));
}

}  // namespace dodiff::detail
