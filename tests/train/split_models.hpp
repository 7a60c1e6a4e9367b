// Models whose step a division of the batch could get wrong.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "support/named_arrays.hpp"

namespace dodiff::test {

/// A model in Float64, and its data: 25 examples, so that batches of 12 leave one over.
struct Study {
  using Builder = std::function<void(Study&)>;

  explicit Study(const Builder& build);

  /// A placeholder with normal data, or with whole numbers below `limit`. `shape` is that of one example.
  SDVariable input(const std::string& name, const Shape& shape);
  SDVariable wholes(const std::string& name, const Shape& shape, std::int64_t limit);

  SDVariable weight(const std::string& name, const Shape& shape);

  History train();

  SameDiff sd{{.seed = 3}};
  Arrays data, validation;
  TrainingConfig config = {
      .updater = Sgd{.learningRate = 0.05, .momentum = 0.5}, .epochs = 2, .batchSize = 12};
};

const std::map<std::string, Study::Builder>& splitModels();

/// Whether a run that `divide` has set up gives the history, the vars and the states of a plain one.
Report trainsAsWhole(const Study::Builder& build, const std::function<void(TrainingConfig&)>& divide);

}  // namespace dodiff::test
