// What the train command lowers, and on which examples.
#pragma once

#include "commands.hpp"

namespace dodiff::cli {

struct Objective {
  SDVariable loss;
  Arrays data;   // by placeholder
  Arrays feeds;  // the same in every batch
  std::map<std::string, SDVariable> metrics = {};
};

/// Whether it names one of the program's losses, and not a variable of the model.
bool isBuiltInLoss(const std::string& name);

/// Throws unless it has one floating output.
SDVariable trainedOutputOf(const SameDiff& model);

/// Adds the loss, and a placeholder for its labels, to the model.
Objective objectiveOf(SameDiff& model, const Arrays& feeds, const ModelSource& source,
                      const TrainOptions& options);

}  // namespace dodiff::cli
