#include "directions.hpp"

#include <algorithm>
#include <exception>

#include "dodiff/autodiff/control_flow.hpp"
#include "dodiff/autodiff/transforms.hpp"

#include "autodiff/sweeps.hpp"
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

/// The arrays that a derivative works on, in the bodies of loops and branches too.
class Footprint {
 public:
  explicit Footprint(const Differentiated& f) { add(f.region, f.xs, false); }

  std::size_t budget = cachedBytes;
  std::size_t largest = 1;     // of those of known size that have a tangent
  SDVariables open;            // the others
  bool hasUnseenSize = false;  // in a body, which only its own plan will know

 private:
  void add(const Region& region, const VariableList& xs, bool isBody) {
    const std::vector<const Node*> nodes = nodesOf(region, carriesGradient);
    const VariableSet moving = dependentsOf(xs, nodes);
    for (const Variable* result : region.results) note(*result, true, isBody);
    for (const Variable* x : xs) note(*x, true, isBody);
    for (const Node* node : nodes) {
      const ArgSet arguments = argumentsThatDependOn(*node, moving);
      for (std::size_t i = 0; i < node->inputs.size() && !arguments.empty(); ++i) {
        if (carriesGradient(*node, i)) note(*node->inputs[i], arguments.has(i), isBody);
      }
      if (const auto body = movingBodyOf(*node, arguments)) add(body->first, body->second, true);
    }
  }

  void note(const Variable& variable, bool moves, bool isInBody) {
    const auto& [type, shape] = variable.type;
    if (isKnown(shape)) {
      // Weights that do not fit the cache are read once for each block, which so may be as large.
      std::size_t& most = moves ? largest : budget;
      most = std::max(most, byteCount(shape, type));
    } else if (moves && isInBody) {
      hasUnseenSize = true;
    } else if (moves && seen_.insert(&variable).second) {
      open.push_back(Access::handle(variable));
    }
  }

  VariableSet seen_;
};

/// A `like` whose second axis is the size of a block.
SDVariable blockOf(const Differentiated& f, const SDVariable& count) {
  Footprint footprint(f);
  std::string largest = std::to_string(footprint.largest);
  for (std::size_t i = 0; i < footprint.open.size(); ++i) {
    largest += fmt::format(" {}", sizeOf(footprint.open[i].dataType()));
    for (int axis = 0; axis < footprint.open[i].shape().rank(); ++axis)
      largest += fmt::format(" {}:{} *", i, axis);
    largest += " max";
  }
  const std::size_t budget = footprint.hasUnseenSize ? 0 : footprint.budget;
  const auto sizes = [](const SDVariables& arguments, const std::string& formula) {
    return computedSizes(arguments, parseSizeFormula("0 " + formula));
  };
  footprint.open.push_back(count);  // an op has at least one argument
  const SDVariable bytes = sizes(footprint.open, largest);
  const SDVariable most = sizes(
      {bytes}, fmt::format("{} 0:1 / {} max {} 0:1 / min floor 1 max", budget, fewDirections, mostBytes));
  // The blocks are made equal, so that the last needs little padding.
  const SDVariable blocks = sizes({count, most}, "0:0 1:1 + 1 - 1:1 / floor 1 max");
  return sizes({count, blocks}, "0:0 1:1 + 1 - 1:1 / floor 1 max");
}

}  // namespace

Differentiated functionOf(const SDVariable& y, const SDVariables& xs) {
  return {{membersOf(graphOf(y), {y})}, membersOf(graphOf(y), xs)};
}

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
