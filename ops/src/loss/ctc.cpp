// Connectionist temporal classification (Graves and others, 2006), by its forward recursion in logarithms.
//
// The labels "ab" become the states "-a-b-", where - is the blank. At each step an alignment stays in its
// state, moves to the next, or skips a blank between two labels that differ. It ends in one of the last two
// states.

#include <limits>

#include "dodiff/autodiff/control_flow.hpp"
#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/loss.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/nn.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/required.hpp"
#include "loss/weighting.hpp"
#include "nn/lengths.hpp"
#include "ops/class_numbers.hpp"
#include "ops/shape_ops.hpp"

namespace dodiff {

using namespace detail;

namespace {

constexpr double impossible = -std::numeric_limits<double>::infinity();

/// [batch, 1]: the lengths that are given, or else the whole of x's steps.
SDVariable lengthsOrAll(In given, const std::string& role, In x, int stepAxis) {
  const int batchAxis = 1 - stepAxis;
  return expandDims(given.empty() ? spread(sizeAt(x, stepAxis), likeAxes({{x, batchAxis}}))
                                  : checkedLengths(given, role, x, stepAxis, batchAxis),
                    1);
}

/// [batch, 2 * length + 1]: the class of each state. Those past a sequence's labels are blank.
SDVariable classesOfStates(In labels, In lengths, In logits, std::int64_t givenBlank) {
  const SDVariable count = sizeAt(logits, 2);
  const SDVariable classes = likeAxes({{logits, 2}});
  const SDVariable blank =
      classNumbers(givenBlank < 0 ? count + givenBlank : scalarLike(count, givenBlank), classes);
  const SDVariable isPadding = iota(labels, 1) >= lengths;
  const SDVariable isValid = logicalOr(isPadding, inType(labels, DataType::Int64) != blank);
  const SDVariable read =
      unlessResidue(classNumbers(labels, classes, isPadding), cast(logicalNot(isValid), DataType::Float32),
                    "a label is the blank; if the labels are padded with it, give labelLengths");
  const SDVariable own = where(isPadding, blank, inType(read, DataType::Int64));
  const SDVariable pairs = mergeAxes(stackAlong({broadcastTo(blank, own), own}, 2), 1, 2);
  return concat({pairs, broadcastTo(blank, resized(own, 1, 1))}, 1);
}

/// The logarithm of a sum of probabilities. One that is impossible takes no gradient.
SDVariable logOfSum(const SDVariables& logarithms) {
  SDVariable largest = logarithms.front();
  for (In each : std::span(logarithms).subspan(1)) largest = maximum(largest, each);
  const SDVariable isImpossible = largest == impossible;
  const SDVariable shift = stopGradient(where(isImpossible, 0, largest));
  SDVariable total = exp(logarithms.front() - shift);
  for (In each : std::span(logarithms).subspan(1)) total += exp(each - shift);
  return where(isImpossible, impossible, log(where(isImpossible, 1, total)) + shift);
}

SDVariable ctcLosses(In given, In labels, const CtcAttrs& attrs) {
  const Input scores(given, "logits");
  const Input targets(labels, "labels");
  scores.requireType(types::floating);
  scores.requireRank(3);
  targets.requireType(types::integer);
  targets.requireShape({scores.shape[attrs.batchFirst ? 0 : 1], unknownSize});
  if (const std::int64_t count = scores.shape[2];
      count != unknownSize && (attrs.blank < -count || attrs.blank >= count))
    fail("the blank is {}, but {} {} has {} classes", attrs.blank, scores, scores.shape, count);
  const SDVariable logits = attrs.batchFirst ? permute(given, {1, 0, 2}) : given;
  const SDVariable rows = requireShapeOf(labels, likeAxes({{logits, 1}, {labels, 1}}), "labels");
  const SDVariable lengths = lengthsOrAll(attrs.labelLengths, "labelLengths", rows, 1);
  const SDVariable states = classesOfStates(rows, lengths, logits, attrs.blank);

  // [steps, batch, 1]. A step past the end may hold NaN.
  const SDVariable isWithin =
      splitAxis(iota(logits, 0), 0, {-1, 1, 1}) < lengthsOrAll(attrs.logitLengths, "logitLengths", logits, 0);
  const SDVariable logarithms = logSoftmax(where(isWithin, logits, 0));
  const SDVariable places = expandDims(entryNumbers(states, 0), 1) * sizeAt(logits, 2) + states;
  // The logarithms grow with the steps, and in Float32 would leave the gradient few digits.
  const SDVariable emitted = inType(gather(mergeAxes(logarithms, 1, 2), places, 1), DataType::Float64);

  const SDVariable maySkip = states != shifted(shifted(states, 1, false, -1), 1, false, -1);
  const auto step = [&](const SDVariables& carry, const SDVariables& each) {
    const SDVariable moved = shifted(carry[0], 1, false, impossible);
    const SDVariable skipped = where(maySkip, shifted(moved, 1, false, impossible), impossible);
    return Scanned{{where(each[1], logOfSum({carry[0], moved, skipped}) + each[0], carry[0])}};
  };
  // Being in the first blank before the first step leads to the two states that an alignment can start in.
  const SDVariable start =
      broadcastTo(where(iota(states, 1) == 0, scalarLike(emitted, 0), impossible), states);
  const SDVariable last = scan({start}, {emitted, isWithin}, step).carry[0];
  const SDVariable total = logOfSum({gatherElements(last, 2 * lengths, 1),
                                     gatherElements(shifted(last, 1, false, impossible), 2 * lengths, 1)});
  return inType(-squeeze(total, 1), given.dataType());
}

}  // namespace

SDVariable ctcLoss(const Companion& logits, const Companion& labels, const CtcAttrs& attrs) {
  return buildOn<2>("ctcLoss", {logits, labels}, [&](In x, In y) {
    return reducedLosses(ctcLosses(x, y, attrs), {attrs.weights, attrs.reduction});
  });
}

}  // namespace dodiff
