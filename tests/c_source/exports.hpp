// Compiling exported plans, and calling them.
#pragma once

#include <memory>

#include "support/files.hpp"
#include "support/support.hpp"

namespace dodiff::test {

/// The C compiler, as strict as the manual promises that it may be.
inline const std::string strictC = "'" C_COMPILER "' -std=c99 -pedantic -Wall -Wextra -Werror ";

/// Flags that make undefined behaviour end the program.
inline const std::string trapping =
    " -fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error";

/// Runs a command in a folder. The report has what it printed.
Report succeeds(const Folder& folder, const std::string& command);

/// Any number of exports, which are compiled into one library.
class Exports {
 public:
  struct Outcome {
    int status;
    std::vector<NDArray> outputs;
  };

  /// Returns its number. The functions are named model0, model1 and so on.
  std::size_t add(SameDiff& sd, const PlanSpec& spec);

  /// The same for sources that lie in the folder already, whose outputs are like these.
  std::size_t addWritten(const Arrays& feeds, const std::vector<NDArray>& outputs);

  void compile(const std::string& flags = "-O2");

  /// With the spec's feeds, but for those given. The workspace and the outputs start as junk.
  Outcome run(std::size_t number, const Arrays& feeds = {}) const;

  /// What the plan gives for the spec's feeds.
  const std::vector<NDArray>& planned(std::size_t number) const { return models_[number].outputs; }

  /// Checks that a run gives that, but for rounding.
  void checkAgainstPlan(std::size_t number) const;

  Folder folder;

 private:
  struct Model {
    Arrays feeds;
    std::vector<NDArray> outputs;
  };

  std::vector<Model> models_;
  std::shared_ptr<void> library_;
};

}  // namespace dodiff::test
