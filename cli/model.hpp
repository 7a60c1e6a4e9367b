// A model in any of the formats, as the program's commands take it.
#pragma once

#include "dodiff/dodiff.hpp"

#include "linalg/errors/fail.hpp"

namespace dodiff::cli {

using detail::fail;
using Names = std::vector<std::string>;

struct ModelSource {
  std::filesystem::path path;
  Names outputs;  // by default the model's own
  std::map<std::string, Shape> shapes;
  std::optional<bool> tieEqualWeights;
  LoadArraysOptions arrays;
};

/// Its output variables are set. `inputs` are as in ImportOptions.
SameDiff openModel(const ModelSource& source, const Arrays& inputs = {});

/// Throws unless the path names a format that can be written, in a place that can.
void requireSavable(const std::filesystem::path& path);
void saveModel(const SameDiff& model, const ModelSource& source, const std::filesystem::path& path);
/// Throws if ONNX cannot express the model, so that no training is lost to that.
void requireExportable(const SameDiff& model, const ModelSource& source, const std::filesystem::path& path);

/// The placeholders that the outputs need.
SDVariables inputsOf(const SameDiff& model);
SDVariables floatingOutputsOf(const SameDiff& model);

Names namesOf(const SDVariables& variables);

/// The input that an array of this name is for; empty if there is none.
SDVariable inputNamed(const SameDiff& model, const std::string& name);

/// The arrays that placeholders take, in their types.
Arrays feedsFor(const SameDiff& model, const Arrays& arrays);

/// None, for an empty path.
Arrays arraysIn(const std::filesystem::path& path, const ModelSource& source);

}  // namespace dodiff::cli
