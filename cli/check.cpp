#include <algorithm>
#include <iostream>
#include <random>

#include "autodiff/region.hpp"
#include "commands.hpp"
#include "linalg/array/type_set.hpp"

namespace dodiff::cli {
namespace {

/// Whole numbers are 0 or 1, which suit indices, labels and masks alike.
NDArray randomFor(const SDVariable& input, std::int64_t openSize, bool withinUnit, std::mt19937_64& random) {
  std::vector<std::int64_t> sizes = input.shape().toVector();
  std::ranges::replace(sizes, std::int64_t{-1}, openSize);
  const bool isFloating = detail::types::differentiable.has(input.dataType());
  if (isFloating && !withinUnit) return NDArray::normal(sizes, 1, random(), input.dataType());
  NDArray values = NDArray::zeros(sizes, DataType::Float64);
  for (double& value : values.values<double>()) {
    value = std::uniform_real_distribution(0.1, 0.9)(random);
    if (!isFloating) value = std::round(value);
  }
  return values.castTo(input.dataType());
}

/// Floating inputs are normal draws or, if those give an output that is not finite, lie between 0 and 1.
Arrays withRandomInputs(SameDiff& model, const Arrays& given, const CheckOptions& options) {
  const auto drawn = [&](bool withinUnit) {
    std::mt19937_64 random(options.seed);
    Arrays feeds = given;
    for (const SDVariable& input : inputsOf(model)) {
      if (!feeds.contains(input.name()))
        feeds[input.name()] = randomFor(input, options.openSize, withinUnit, random);
    }
    return feeds;
  };
  const Arrays normal = drawn(false);
  const auto isFiniteOn = [&](const SDVariable& output) {
    return reduceAll(isFinite(output)).eval(normal).item<bool>();
  };
  return std::ranges::all_of(floatingOutputsOf(model), isFiniteOn) ? normal : drawn(true);
}

}  // namespace

bool check(const ModelSource& source, const CheckOptions& options) {
  const Arrays inputs = arraysIn(options.inputs, source);
  SameDiff model = openModel(source, inputs);
  SDVariables outputs = floatingOutputsOf(model);
  std::erase_if(outputs, [](const SDVariable& output) { return detail::checkedLeaves(output).empty(); });
  if (outputs.empty()) fail("no output of the model has a gradient to check");
  const Arrays feeds = withRandomInputs(model, feedsFor(model, inputs), options);

  bool passed = true;
  for (const SDVariable& output : outputs) {
    const GradCheckReport report =
        checkGradients({output, {}}, feeds, {.order = options.order, .seed = options.seed});
    std::cout << fmt::format("{:?}: ", output.name()) << report << '\n';
    passed = passed && report.passed();
  }
  return passed;
}

}  // namespace dodiff::cli
