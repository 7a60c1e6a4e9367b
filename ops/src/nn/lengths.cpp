// Sequences that are padded to one length.

#include "nn/lengths.hpp"

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/sequence.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/required.hpp"
#include "ops/shape_ops.hpp"

namespace dodiff {

using namespace detail;

namespace {

SDVariable withinSteps(In lengths, const std::string& role, In x, int stepAxis) {
  Input(lengths, role).requireType(types::index);
  const SDVariable wide = inType(lengths, DataType::Int64);
  const SDVariable isValid = logicalAnd(wide >= 0, wide <= sizeAt(x, stepAxis));
  return inType(required(lengths, isValid, "must be from 0 to the number of steps"), DataType::Int64);
}

}  // namespace

SDVariable detail::checkedLengths(In lengths, const std::string& role, In x, int stepAxis, int batchAxis) {
  return withinSteps(requireShapeOf(lengths, likeAxes({{x, batchAxis}}), role), role, x, stepAxis);
}

SDVariable sequenceMask(const Companion& lengths, const SDVariable& x, int stepAxis) {
  return buildOn<2>("sequenceMask", {lengths, x}, [&](In each, In) {
    return iota(x, stepAxis) < expandDims(withinSteps(each, "lengths", x, stepAxis), -1);
  });
}

SDVariable sequenceMask(const Argument& lengths, std::int64_t steps) {
  return build("sequenceMask", lengths,
               [&] { return sequenceMask(lengths, resized(expandDims(lengths, 0), 0, steps), 0); });
}

SDVariable reverseSequence(const Argument& x, const Companion& lengths, int stepAxis, int batchAxis) {
  return buildOn<2>("reverseSequence", {x, lengths}, [&](In, In given) {
    const Axes first = Input(x).axes({batchAxis, stepAxis});
    const SDVariable ends = expandDims(checkedLengths(given, "lengths", x, first[1], first[0]), 1);
    const SDVariable steps = iota(x, first[1]);
    const SDVariable starts = expandDims(entryNumbers(x, first[0]), 1) * sizeAt(x, first[1]);

    // Whole steps are gathered, from the two axes merged.
    std::vector<int> order(first.begin(), first.end());
    for (const int axis : otherAxes(first, x.shape().rank())) order.push_back(axis);
    std::vector<int> back(order.size());
    for (int axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
    const SDVariable rows = mergeAxes(permute(x, order), 0, 2);
    return permute(rows[starts + where(steps < ends, ends - 1 - steps, steps)], back);
  });
}

}  // namespace dodiff
