// Abstract interpretation of a program: it runs on sets of elements in place of numbers. Indices and masks
// that follow from integer constants are computed as usual, so that a gather's pattern is exact.
#pragma once

#include "autodiff/dependence.hpp"
#include "autodiff/premise.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {

using TracedList = std::vector<Traced>;

/// The body's results, from what is known of its parameters. Its kernels must have been prepared.
TracedList traceBody(const Body& body, const TracedList& parameters, ElementSets& sets);

/// What is known of the outputs of an instruction that depends on no traced element.
TracedList knownOutputsOf(const Program& program, const Instruction& instruction, TracedList inputs);

/// A step that runs bodies, with what is known of its inputs.
struct TracedCall {
  const std::vector<Body>& bodies;
  TracedList inputs;
  std::vector<TensorType> inputTypes, outputTypes;
  ElementSets& sets;
};

TracedList outputsOf(const BranchStep& branch, const TracedCall& call);
TracedList outputsOf(const WhileStep& loop, const TracedCall& call);
TracedList outputsOf(const ScanStep& scan, const TracedCall& call);
TracedList outputsOf(const TrialStep& trial, const TracedCall& call);

}  // namespace dodiff::detail
