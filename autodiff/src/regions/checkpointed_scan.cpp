// Checkpointing, as a scan of scans. With 10 steps in blocks of 4:
//
//   outer:  carry 0 ─────────▶ carry 4 ─────────▶ carry 8 ───▶ carry 10      its gradient stores these three
//   inner:  steps 0 1 2 3      steps 4 5 6 7      steps 8 9                  and runs a block again for these
//
// So n steps in blocks of k take the memory of n / k + k carries, and one more forward pass.

#include <algorithm>

#include "autodiff/rule_ops.hpp"
#include "regions/scan_op.hpp"

namespace dodiff::detail {
namespace {

/// A `like` that takes no memory, whose first two axes have these sizes.
SDVariable emptyLike(Graph& graph, std::int64_t first, std::int64_t second) {
  return graph.addConstant(NDArray::zeros({first, second, 0}, DataType::Bool));
}

/// How many steps each block has.
SDVariable tripsOfBlocks(const SDVariable& steps, const SDVariable& block) {
  Graph& graph = graphOf(steps);
  const std::int64_t length = steps.shape()[0];
  const std::int64_t size = block.shape()[1];
  if (length == unknownSize) {
    const SDVariable one = graph.addConstant(NDArray::scalar(std::int64_t{1}));
    const SDVariable ones = inBlocks(spread(one, likeAxes({{steps, 0}})), block);
    return collect(ones, likeAxes({{ones, 0}}), Axes(0));
  }
  std::vector<std::int64_t> trips;
  for (std::int64_t left = length; left > 0; left -= size) trips.push_back(std::min(left, size));
  return graph.addConstant(NDArray::of({std::ssize(trips)}, trips));
}

}  // namespace

SDVariables addCheckpointedScan(const ScanSpec& spec, std::int64_t blockSize) {
  SDVariables plain = addScan(spec);  // which checks the arguments
  const std::int64_t length = spec.knownLength();
  if (length != unknownSize && length <= blockSize) return plain;

  Graph& graph = graphOf(plain.front());
  const SDVariable steps =
      length == unknownSize ? spec.sequences.front().argument : emptyLike(graph, length, 1);
  const SDVariable block = emptyLike(graph, 1, std::min<std::int64_t>(blockSize, INT32_MAX));
  ScanSpec outer{.carries = {},
                 .sequences = {},
                 .captures = spec.captures,
                 .nextCarries = {},
                 .outputs = {},
                 .reverse = spec.reverse};
  const auto pass = [&](PassedList& list, const SDVariable& argument, int firstAxis) {
    const Shape& shape = argument.shape();
    const Variable* parameter =
        graph.addParameter({argument.dataType(), subShape(shape, firstAxis, shape.rank())});
    list.push_back({parameter, argument});
    return Access::handle(*parameter);
  };

  ScanSpec inner = spec;
  inner.length = length == unknownSize ? length : block.shape()[1];
  inner.trips = pass(outer.sequences, tripsOfBlocks(steps, block), 1);
  for (Passed& carry : inner.carries) carry.argument = pass(outer.carries, carry.argument, 0);
  for (auto& [parameter, argument] : inner.sequences) {
    const SDVariable like = likeAxes({{steps, 0}, {argument, otherAxes(0, argument.shape().rank())}});
    argument = pass(outer.sequences, inBlocks(requireShapeOf(argument, like, "sequence"), block), 1);
  }
  for (Passed& capture : inner.captures) capture.argument = Access::handle(*capture.parameter);

  const VariableList results = membersOf(graph, addScan(inner));
  const auto firstStacked = results.begin() + std::ssize(spec.carries);
  outer.nextCarries.assign(results.begin(), firstStacked);
  outer.outputs.assign(firstStacked, firstStacked + std::ssize(spec.outputs));
  SDVariables outputs = addScan(outer);
  outputs.resize(spec.carries.size() + spec.outputs.size());
  for (std::size_t i = spec.carries.size(); i < outputs.size(); ++i)
    outputs[i] = outOfBlocks(outputs[i], steps);
  return outputs;
}

}  // namespace dodiff::detail
