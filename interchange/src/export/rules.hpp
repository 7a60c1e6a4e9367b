// An export writes each op in terms of others, until only ONNX's own operators are left.
#pragma once

#include "autodiff/attributes.hpp"
#include "autodiff/build.hpp"
#include "autodiff/rule_ops.hpp"
#include "graph_data.hpp"
#include "import/mapping.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {

/// The opset that the rules are written for.
inline constexpr int exportedOpset = 18;

/// An ONNX node, which stands in the graph only while it is exported.
class OnnxNode final : public DifferentialFunction {
 public:
  OnnxNode(NodeData data, const SDVariables& arguments, std::vector<TensorType> types)
      : DifferentialFunction(arguments), data_(std::move(data)), types_(std::move(types)) {}

  const NodeData& data() const { return data_; }

  std::string_view opName() const override { return data_.opType; }
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> /*inputs*/) const override {
    return types_;
  }
  void forward(std::span<const NDArray> /*inputs*/, std::span<NDArray> /*outputs*/) const override {
    fail("an ONNX node is never run");
  }

 private:
  NodeData data_;
  std::vector<TensorType> types_;
};

/// The op that a rule rewrites.
class Rewritten {
 public:
  explicit Rewritten(const DifferentialFunction& op) : op_(op), attributes_(op.attributes()) {}

  const DifferentialFunction& op() const { return op_; }
  SameDiff& sameDiff() const { return op_.arg().sameDiff(); }
  SDVariable operator[](int index) const { return op_.arg(index); }
  SDVariable result() const { return op_.outputVariable(); }
  bool has(const std::string& name) const { return attributes_.contains(name); }
  template <class T>
  T get(const std::string& name) const {
    return attribute<T>(attributes_, name);
  }

  /// A node whose one output has the type of the op's.
  SDVariable as(const std::string& opType, const SDVariables& arguments,
                const AttributesData& attributes = {}) const;
  /// The same for one that lacks the types of one byte, in ONNX or in ONNX Runtime, and so takes them as
  /// Int32.
  SDVariable asWide(const std::string& opType, SDVariables arguments,
                    const AttributesData& attributes = {}) const;
  SDVariable integers(const Integers& values) const;

 private:
  const DifferentialFunction& op_;
  Attributes attributes_;
};

using R = const Rewritten&;
using Rules = std::map<std::string_view, std::function<Results(R)>>;

SDVariables onnxNodes(const std::string& opType, const SDVariables& arguments,
                      const AttributesData& attributes, const std::vector<TensorType>& types);
SDVariable onnxNode(const std::string& opType, const SDVariables& arguments, const AttributesData& attributes,
                    const TensorType& type);
/// A like's sizes, as a constant if they are known.
SDVariable shapeVector(In like);
/// `small` with the rank of `large`, so that it broadcasts as the op's "dimension", if any, says.
SDVariable alignedWith(R r, In small, In large);

/// Whether a condition is the training flag, or a layer's gate.
bool asksIfTraining(In condition);
/// The rule of conv2d, with a bias if one is given.
SDVariable convolutionNode(R r, In bias);
/// One operator for the op and those before it, if it ends a layer that ONNX has; else an empty handle.
SDVariable layerEndingIn(R r);

Rules elementwiseRules();
Rules indexingRules();
Rules reductionRules();
Rules shapeRules();
Rules windowRules();

/// What computes the op's outputs. Throws if ONNX cannot.
SDVariables rewrite(const DifferentialFunction& op, const OpMappings& own);

}  // namespace dodiff::detail::interchange
