#include "directions.hpp"

#include <algorithm>
#include <exception>

#include "dodiff/autodiff/control_flow.hpp"
#include "dodiff/autodiff/transforms.hpp"

#include "linalg/array/array_access.hpp"
#include "linalg/errors/error_context.hpp"
#include "linalg/errors/fail.hpp"
#include "ops/shape_ops.hpp"
#include "ops/size_formula.hpp"

namespace dodiff::detail {
namespace {

// The budget of a block is for its largest array. It keeps the block in the cache, if a few directions fit
// there.
constexpr std::size_t cachedBytes = 256 << 10;
constexpr int fewDirections = 4;
constexpr std::size_t mostBytes = 64 << 20;

/// A `like` whose second axis is the size of a block.
SDVariable blockOf(const Differentiated& f, const SDVariable& count) {
  const std::vector<const Node*> nodes = nodesOf(f.region, carriesGradient);
  const VariableSet moving = dependentsOf(f.xs, nodes);
  std::size_t budget = cachedBytes;
  std::size_t largest = 1;
  SDVariables open;
  std::string openBytes;  // a formula that takes the largest
  VariableSet seen;
  const auto note = [&](const Variable* variable) {
    const auto& [type, shape] = variable->type;
    if (!seen.insert(variable).second) return;
    if (isKnown(shape)) {
      // Weights that do not fit the cache are read once for each block, which so may be as large.
      std::size_t& most = moving.contains(variable) ? largest : budget;
      most = std::max(most, byteCount(shape, type));
    } else if (moving.contains(variable)) {
      openBytes += fmt::format(" {}", byteCount({}, type));
      for (int axis = 0; axis < shape.rank(); ++axis) openBytes += fmt::format(" {}:{} *", open.size(), axis);
      openBytes += " max";
      open.push_back(Access::handle(*variable));
    }
  };
  note(f.y());
  std::ranges::for_each(f.xs, note);
  for (const Node* node : nodes) {
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (carriesGradient(*node, i) && moving.contains(node->outputs[0])) note(node->inputs[i]);
    }
  }

  const auto sizes = [](const SDVariables& arguments, const std::string& formula) {
    return computedSizes(arguments, parseSizeFormula("0 " + formula));
  };
  open.push_back(count);  // an op has at least one argument
  const SDVariable bytes = sizes(open, fmt::format("{}{}", largest, openBytes));
  const SDVariable most = sizes(
      {bytes}, fmt::format("{} 0:1 / {} max {} 0:1 / min floor 1 max", budget, fewDirections, mostBytes));
  // The blocks are made equal, so that the last needs little padding.
  const SDVariable blocks = sizes({count, most}, "0:0 1:1 + 1 - 1:1 / floor 1 max");
  return sizes({count, blocks}, "0:0 1:1 + 1 - 1:1 / floor 1 max");
}

}  // namespace

SDVariables alongDirections(const Differentiated& f, const SDVariable& count,
                            const std::function<SDVariables(const SDVariable&)>& product) {
  const auto ofBlock = [&](const SDVariables& numbers) {
    return vmap(numbers, [&](const SDVariables& number) { return product(number[0]); });
  };
  const SDVariable numbers = iota(count, 0);
  const SDVariable block = blockOf(f, count);
  if (isKnown(block.shape()) && block.shape()[1] >= numbers.shape()[0]) return ofBlock({numbers});

  const auto step = [&](const SDVariables& /*carry*/, const SDVariables& some) {
    return Scanned{{}, ofBlock(some)};
  };
  SDVariables stacks = scan({}, {inBlocks(numbers, block)}, step).outputs;
  for (SDVariable& stack : stacks) stack = outOfBlocks(stack, numbers);
  return stacks;
}

SDVariable flattened(const SDVariable& x) { return mergeAxes(x, 0, x.shape().rank()); }

SDVariables firstThatWorks(Graph& graph, const std::vector<std::function<SDVariables()>>& ways,
                           std::size_t telling) {
  std::vector<std::exception_ptr> errors;
  for (const auto& way : ways) {
    try {
      Transaction transaction(graph);
      SDVariables results = way();
      transaction.commit();
      return results;
    } catch (const Error& error) {
      rethrowIfOutOfRoom(error);
      errors.push_back(std::current_exception());
    }
  }
  std::rethrow_exception(errors.at(telling));
}

}  // namespace dodiff::detail
