#include <algorithm>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/autodiff/transforms.hpp"

#include "regions/scan_op.hpp"
#include "regions/tracer.hpp"
#include "transforms/batcher.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// The arguments with their mapped axes first, which must turn out to be equally long. Each is a new
/// variable, since a custom gradient that lists an entry must not cover other ways to the same argument.
SDVariables withEntriesFirst(const SDVariables& arguments, const std::vector<int>& axes) {
  if (!axes.empty() && axes.size() != arguments.size())
    fail("inAxes has {} entries for {} arguments", axes.size(), arguments.size());
  const auto axisOf = [&](std::size_t i) {
    const Input argument(arguments[i]);
    argument.requireRankAtLeast(1);
    return argument.axis(axes.empty() ? 0 : axes[i]);
  };
  const auto countOf = [&](std::size_t i) { return arguments[i].shape()[axisOf(i)]; };
  std::size_t leader = 0;  // the first whose size is not open, if there is one
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    graphOf(arguments[0]).member(arguments[i]);
    if (countOf(leader) == unknownSize && countOf(i) != unknownSize) leader = i;
    if (!mayEqual(countOf(i), countOf(leader))) {
      fail("{} {} has {} entries, but {} {} has {}", Input(arguments[leader]), arguments[leader].shape(),
           countOf(leader), Input(arguments[i]), arguments[i].shape(), countOf(i));
    }
  }

  SDVariables moved;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    SDVariable x = arguments[i];
    if (i != leader && countOf(i) == unknownSize) {
      std::vector<AxesOf> sizes;
      for (int axis = 0; axis < x.shape().rank(); ++axis)
        sizes.push_back(axis == axisOf(i) ? AxesOf{arguments[leader], axisOf(leader)} : AxesOf{x, axis});
      x = requireShapeOf(x, likeAxes(sizes), "argument");
    }
    moved.push_back(identityOf(movedAxes(x, axisOf(i), 1, 0)));
  }
  return moved;
}

/// The key of each entry's draws: those that the steps of a scan would have.
SDVariable keysOfEntries(const PassedList& key, const VariableList& next, const SDVariable& entries) {
  const Passed steps{graphOf(entries).addParameter({entries.dataType(), {}}), entries};
  return addScan({key, {steps}, {}, next, parametersOf(key)})[1];
}

}  // namespace

SDVariables vmap(const SDVariables& arguments, const std::function<SDVariables(const SDVariables&)>& f,
                 const VmapAttrs& attrs, std::source_location location) {
  const CallSite site{"vmap", location};
  Tracer tracer(site, arguments);
  tracer.require(f != nullptr);
  Graph& graph = graphOf(arguments.front());
  const std::size_t firstInside = graph.variables().size();
  const PassedList passed =
      tracer.pass(build(site, graph, [&] { return withEntriesFirst(arguments, attrs.inAxes); }), true);
  tracer.openLoop();
  const SDVariables given = f(handlesOf(parametersOf(passed)));
  return tracer.finish([&] {
    if (given.empty()) fail("the function must return at least one variable");
    const VariableList results = tracer.members(given);
    const SDVariable entries = likeAxes({{passed.front().argument, 0}});
    Images images;
    for (const auto& [parameter, argument] : passed) images[parameter] = {argument, true};
    PassedList key;
    VariableList nextKey;
    tracer.closeLoop(results, key, nextKey);
    if (!key.empty()) images[key.front().parameter] = {keysOfEntries(key, nextKey, entries), true};

    SDVariables outputs;
    for (const Image& image : batchedResults({results}, images, entries, firstInside)) {
      const SDVariable stacked = image.stacked(entries);
      outputs.push_back(
          identityOf(movedAxes(stacked, 0, 1, normalizeAxis(attrs.outAxis, stacked.shape().rank()))));
    }
    for (const auto& [parameter, image] : images)
      Access::variable(Access::handle(*parameter)).wasEntry = true;
    return outputs;
  });
}

}  // namespace dodiff
