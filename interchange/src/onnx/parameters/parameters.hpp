// Giving a model back the parameters that it had.
//
// PyTorch's exporters store equal arrays once, as those of two fresh norm layers, and store a tied weight
// twice if one use of it is transposed. Neither changes what the model computes, but both change how it
// trains.
#pragma once

#include "onnx/parameters/stored_weights.hpp"

namespace dodiff::detail::interchange {

/// What the dynamo exporter notes beside each node's own note.
struct DynamoNotes {
  std::string signature;  // of the exported program
  std::map<std::string, std::string>
      foldedFrom;  // for an array, a Python list of the names that it came from
};

/// "linear" for "linear_2", and nothing for a name of digits alone.
std::string_view withoutCount(std::string_view name);

void restoreFromDynamo(StoredWeights& weights, const DynamoNotes& notes);

/// For a file of the tracing exporter, or one that has lost its notes.
void restoreFromNames(StoredWeights& weights);

/// For a file of our own.
void restoreDoubts(StoredWeights& weights);

}  // namespace dodiff::detail::interchange
