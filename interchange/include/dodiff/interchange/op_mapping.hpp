// How the operators of ONNX and TensorFlow become ops.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dodiff/autodiff/same_diff.hpp"

namespace dodiff {

/// A node of a model that is being imported. Whatever a mapping throws as an Error joins the list of what
/// cannot be imported, as does an input that it never asks for.
class ForeignNode {
 public:
  virtual ~ForeignNode() = default;

  virtual SameDiff& sameDiff() const = 0;
  /// The version of its ONNX operator set; 0 in a TensorFlow graph.
  virtual int version() const = 0;
  virtual int inputCount() const = 0;
  virtual int outputCount() const = 0;

  virtual bool hasInput(int index) const = 0;
  /// Throws if it is left out.
  virtual SDVariable input(int index) const = 0;
  /// The value of an input, which must be known now. What it comes from becomes constant.
  virtual NDArray constantInput(int index) const = 0;

  virtual bool has(const std::string& attribute) const = 0;
  /// These throw on an attribute of another kind, and on a missing one that has no fallback. A Boolean or a
  /// type is an integer.
  virtual std::int64_t integer(const std::string& name, std::optional<std::int64_t> fallback = {}) const = 0;
  virtual double number(const std::string& name, std::optional<double> fallback = {}) const = 0;
  virtual std::string text(const std::string& name, std::optional<std::string> fallback = {}) const = 0;
  virtual NDArray array(const std::string& name) const = 0;
  /// A missing list is empty.
  virtual std::vector<std::int64_t> integers(const std::string& name) const = 0;
  virtual std::vector<double> numbers(const std::string& name) const = 0;
  virtual std::vector<std::string> texts(const std::string& name) const = 0;
};

/// How an operator of ONNX or TensorFlow is built from ops, or an op is exported as one.
struct OpMapping {
  /// Such as "Relu" or, outside ONNX's own domain, "com.example.Cube".
  std::string foreignName;
  /// Returns the node's outputs. Not needed for an export.
  std::function<SDVariables(const ForeignNode&)> build = {};
  /// Those that `build` heeds. A node with any other is refused.
  std::vector<std::string> attributes = {};
  /// The op that stands for it, if one does. An op of your own is exported under the foreign name, with its
  /// arguments and attributes.
  std::string opName = {};
};

/// Your own, for one format. They come before the built-in ones.
using OpMappings = std::vector<OpMapping>;

/// The name of the operator that does an op's work. Throws if there is none.
std::string onnxName(const DifferentialFunction& op, const OpMappings& own = {});
std::string tensorflowName(const DifferentialFunction& op, const OpMappings& own = {});

}  // namespace dodiff
