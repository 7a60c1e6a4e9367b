// The loop of a known length. Its gradient is another, and so is that of a while loop.
#pragma once

#include "regions/region_op.hpp"

namespace dodiff::detail {

struct ScanSpec {
  /// `length`, or else that of a sequence; unknownSize if all are open.
  std::int64_t knownLength() const;

  PassedList carries;
  PassedList sequences;
  PassedList captures;
  VariableList nextCarries;
  VariableList outputs;
  std::int64_t length = unknownSize;
  bool reverse = false;
  SDVariable trips = {};  // if given, an Int64 scalar: only so many steps run, and later outputs are zeros
};

/// How many elements it has, if each open size is that of a usual batch.
double usualSizeOf(const Variable& variable);

/// Returns the last carries; then the outputs, stacked; then, also stacked, what a gradient may need of each
/// step: the results of its costly ops, the small parts that it picks, and last the carries that it took. A
/// plan stores only what is read.
SDVariables addScan(const ScanSpec& spec);

/// The last carries and the stacked outputs, from a loop over blocks of so many steps. A gradient stores the
/// carries of one step in each block, and computes the rest again.
SDVariables addCheckpointedScan(const ScanSpec& spec, std::int64_t blockSize);

/// Its arguments are the carries, the sequences, the captures and perhaps the trips.
class ScanOp final : public ControlFlowOp {
 public:
  static constexpr std::string_view name = "scan";

  ScanOp(const SDVariables& arguments, const Attributes& given);

  std::string_view opName() const override { return name; }
  Types calculateOutputTypes(InputTypes inputs) const override;
  void forward(InputArrays inputs, OutputArrays outputs) const override;

  RegionParts parts() const override;
  SDVariables addWith(const RegionParts& other) const override;

  bool isReversed() const { return reverse_; }

  /// The stacks of the carries that each step took, for those that a step computes from a singular op.
  VariableList carriesFromSingularOps() const;

 private:
  VariableList results() const override { return results_; }
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const override {
    return std::make_unique<ScanOp>(arguments, given);
  }
  std::size_t carryCount() const override { return carries_; }
  Kernel prepareKernel(const KernelRequest& request) const override;
  SDVariables differentiate(const SDVariables& gradients, const ArgSet& wanted) const override;

  bool isSequence(std::size_t argument) const { return argument >= carries_ && argument < firstCapture_; }
  bool hasTrips() const { return args().size() > parameters().size(); }
  std::int64_t lengthOf(InputTypes inputs) const;
  Types parameterTypes(InputTypes inputs) const;

  std::size_t carries_ = attribute<int>("carries");
  std::size_t firstCapture_ = carries_ + attribute<int>("sequences");
  std::size_t remembered_ = attribute<int>("remembered");  // how many of the last results are for gradients
  std::int64_t length_ = attribute<std::int64_t>("length");
  bool reverse_ = attribute<bool>("reverse");
  VariableList results_ = variables("results");  // one for each of the op's outputs
};

}  // namespace dodiff::detail
