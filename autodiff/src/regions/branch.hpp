#pragma once

#include "regions/region_op.hpp"

namespace dodiff::detail {

/// With one branch it is a call. With two it is a cond, whose last argument is the predicate.
class BranchOp final : public ControlFlowOp {
 public:
  BranchOp(const SDVariables& arguments, const Attributes& given);

  std::string_view opName() const override { return chooses() ? "cond" : "call"; }
  Types calculateOutputTypes(InputTypes inputs) const override;
  void forward(InputArrays inputs, OutputArrays outputs) const override;

  RegionParts parts() const override;
  SDVariables addWith(const RegionParts& other) const override;

 private:
  bool chooses() const { return branches_.size() == 2; }

  /// A node that tracks a state does nothing in a body. The one that makes a call adds its twin outside.
  bool mayTrackState() const override { return !chooses(); }
  VariableList results() const override { return joined(branches_.front(), branches_.back()); }
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const override {
    return std::make_unique<BranchOp>(arguments, given);
  }
  Kernel prepareKernel(const KernelRequest& request) const override;
  SDVariables differentiate(const SDVariables& gradients, const ArgSet& wanted) const override;

  Branches branches_;
};

/// Adds one, and returns its outputs. The predicate of a call is empty.
SDVariables addBranch(const PassedList& passed, const Branches& branches, const SDVariable& predicate);

/// Adds a node that computes `results` with the arguments in place of the parameters, and returns its
/// outputs.
SDVariables addCall(const PassedList& passed, const VariableList& results);

/// The variables where the predicate is true. Elsewhere zeros, and they are not computed from `outside`.
SDVariables onlyIf(const SDVariable& predicate, const VariableList& variables, const PassedList& outside);

}  // namespace dodiff::detail
