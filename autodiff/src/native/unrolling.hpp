// Steps on small arrays as scalar code. Each gives the bits of its precompiled kernel.
#pragma once

#include <functional>

#include "native/recipes.hpp"
#include "program/program.hpp"

namespace dodiff::detail {

/// What a Require stands for.
struct Failure {
  std::function<void(std::int64_t reported)> raise;  // empty for what a call of the host threw
  std::vector<const Node*> nodes;                    // the one that failed, and then the loops around it
};

/// Unrolls instructions one after another. What one makes, the next reads with no load.
class Unroller {
 public:
  Unroller(const Program& program, Recipes& recipes);

  struct Finished {
    ScalarCode code;
    ValueList inputs;               // in the order of their places
    std::vector<Failure> failures;  // a Require's number is one more than the index
  };

  void add(const Instruction& instruction);

  /// For a scatter whose output is where its array is: reads and writes only the elements that change.
  void edit(const Instruction& scatter);

  /// Stores a value that has been made as one of the step's outputs.
  void store(ValueId value, std::size_t output);

  /// Starts anew.
  Finished finish();

 private:
  class Work;

  const Program& program_;
  Recipes& recipes_;
  ScalarBuilder builder_;
  Finished step_;
  std::vector<ScalarId> elements_;
  std::vector<ValueId> made_;
  std::vector<std::size_t> starts_;       // by value: among the elements, if it has been made
  std::vector<std::size_t> inputPlaces_;  // by value
};

}  // namespace dodiff::detail
