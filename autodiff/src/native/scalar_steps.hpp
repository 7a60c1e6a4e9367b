#pragma once

#include <unordered_map>

#include "native/unrolling.hpp"

namespace dodiff::detail {

struct ScalarStep {
  ScalarCode code;
  std::vector<Failure> failures;  // a Require's number is one more than the index
};

/// By their first outputs.
using ScalarSteps = std::unordered_map<ValueId, std::shared_ptr<const ScalarStep>>;

/// Replaces each run of small instructions by one. Its kernel says what memory planning must know, and has
/// no call yet.
ScalarSteps joinSmallSteps(Program& program, Recipes& recipes, bool isInBody);

/// Unroller::edit for an instruction, on that instruction's own inputs. Null unless it scatters a few
/// numbers.
std::shared_ptr<const ScalarStep> unrolledEdit(const Program& program, const Instruction& instruction,
                                               Recipes& recipes);

}  // namespace dodiff::detail
