// The private ops of checks, running statistics, trials and blocks.

#include <algorithm>
#include <cmath>

#include "plain/generators.hpp"
#include "plain/references.hpp"

namespace dodiff::test::plain {
namespace {

/// What a check gives if it does not throw, and a gate if it is not shut.
Tensors firstArgument(const Call& call) { return {call.inputs[0]}; }

/// The first argument, and the state's moving average with what was observed.
Tensors track(const Call& call) {
  const Real momentum = call.number("momentum");
  Tensor average(call.inputs[1].sizes);
  for (std::int64_t i = 0; i < average.count(); ++i) {
    average[i].add((1 - momentum) * call.inputs[1][i].value);
    average[i].add(momentum * call.inputs[2][i].value);
  }
  return {call.inputs[0], average};
}

/// Where the gap is 0, 0 moves up by a step, an infinity comes in to between 2 and 4, and any other value
/// shrinks by a step. Each element has a step of its own. The row that "start" names stays as it is.
Tensors nudge(const Call& call) {
  Tensor y = call.inputs[0];
  const std::int64_t start = call.integer("start");
  const std::uint64_t salt = splitMix(call.integer("stream"), 0);
  forEachIndex(y.sizes, [&](const List& index, std::int64_t i) {
    const bool isStart = start != 0 && !index.empty() && index[0] == (start > 0 ? 0 : y.sizes[0] - 1);
    if (isStart || call.inputs[1][i].value != Number(0)) return;
    const Real share = 1 + static_cast<Real>(splitMix(salt + i, 0) % 4096) / 4096;
    const Real step = share * std::sqrt(epsilonOf(call.type)) / 8;
    if (std::isinf(y[i].real())) {
      y[i] = {std::copysign(2 * share, y[i].real())};
    } else {
      y[i] = rounded(y[i].value == Number(0) ? step : y[i].value * (1 - step));
    }
  });
  return {y};
}

/// The first argument's elements in order, for as long as both arrays last, and then zeros.
Tensors inShape(const Tensor& x, const List& sizes) {
  Tensor y(sizes);
  for (std::int64_t i = 0; i < std::min(x.count(), y.count()); ++i) y[i] = x[i];
  return {y};
}

Tensors inBlocks(const Call& call) {
  List sizes = call.inputs[0].sizes;
  const std::int64_t size = std::clamp<std::int64_t>(sizes[0], 1, call.inputs[1].sizes[1]);
  sizes[0] = (sizes[0] + size - 1) / size;
  sizes.insert(sizes.begin() + 1, size);
  return inShape(call.inputs[0], sizes);
}

Tensors outOfBlocks(const Call& call) {
  List sizes(call.inputs[0].sizes.begin() + 1, call.inputs[0].sizes.end());
  sizes[0] = call.inputs[1].sizes[0];
  return inShape(call.inputs[0], sizes);
}

Tensors codeProduct(const Call& call) {
  const Tensor& a = call.inputs[0];
  const Tensor& b = call.inputs[1];
  const auto [depth, columns] = std::pair(b.sizes[0], b.sizes[1]);
  List sizes = a.sizes;
  sizes.back() = columns;
  Tensor c(sizes);
  for (std::int64_t i = 0; i < c.count(); ++i) {
    for (std::int64_t k = 0; k < depth; ++k)
      c[i].value += a[i / columns * depth + k].real() * b[k * columns + i % columns].real();
  }
  return {c};
}

}  // namespace

References primitiveReferences() {
  return {
      {"code_product", {codeProduct}},    {"nudge", {nudge}},
      {"require", {firstArgument}},       {"require_success", {firstArgument}},
      {"require_zero", {firstArgument}},  {"track", {track}},
      {"training_gate", {firstArgument}}, {"premise", {firstArgument}},
      {"in_blocks", {inBlocks}},          {"out_of_blocks", {outOfBlocks}},
  };
}

}  // namespace dodiff::test::plain
