#include "export/rules.hpp"

#include <algorithm>

#include "autodiff/graph.hpp"

namespace dodiff::detail::interchange {
namespace {

bool isNarrow(DataType type) { return (types::byte | types::boolean).has(type); }

std::vector<TensorType> outputTypesOf(const DifferentialFunction& op) {
  std::vector<TensorType> types;
  for (In output : op.outputVariables()) types.push_back({output.dataType(), output.shape()});
  return types;
}

SDVariables asOwnNode(const DifferentialFunction& op, const std::string& foreignName) {
  AttributesData attributes;
  for (const auto& [name, given] : op.attributes()) {
    const auto converted = []<class T>(const T& value) -> AttributeData {
      return std::conditional_t<std::same_as<T, bool>, std::int64_t, T>(value);
    };
    attributes[name] = std::visit(converted, given);
  }
  return onnxNodes(foreignName, op.args(), attributes, outputTypesOf(op));
}

}  // namespace

SDVariables onnxNodes(const std::string& opType, const SDVariables& arguments,
                      const AttributesData& attributes, const std::vector<TensorType>& types) {
  const NodeData data{.opType = opType, .attributes = attributes};
  return addNode(std::make_unique<OnnxNode>(data, arguments, types)).creator()->outputVariables();
}

SDVariable onnxNode(const std::string& opType, const SDVariables& arguments, const AttributesData& attributes,
                    const TensorType& type) {
  return onnxNodes(opType, arguments, attributes, {type}).front();
}

SDVariable Rewritten::as(const std::string& opType, const SDVariables& arguments,
                         const AttributesData& attributes) const {
  return onnxNode(opType, arguments, attributes, {result().dataType(), result().shape()});
}

SDVariable Rewritten::asWide(const std::string& opType, SDVariables arguments,
                             const AttributesData& attributes) const {
  const std::size_t first = opType == "Where" ? 1 : 0;
  const DataType narrow = arguments[first].dataType();
  if (!isNarrow(narrow)) return as(opType, arguments, attributes);
  for (std::size_t i = first; i < arguments.size(); ++i) {
    if (arguments[i].dataType() == narrow) arguments[i] = cast(arguments[i], DataType::Int32);
  }
  if (result().dataType() != narrow || listed(opType, "Equal Less LessOrEqual Greater GreaterOrEqual"))
    return as(opType, arguments, attributes);
  SDVariable wide = onnxNode(opType, arguments, attributes, {DataType::Int32, result().shape()});
  if (listed(opType, "ReduceMax ReduceMin"))  // of nothing, those are the ends of the type
    wide = narrow == DataType::Int8 ? clip(wide, INT8_MIN, INT8_MAX) : clip(wide, 0, UINT8_MAX);
  return cast(wide, narrow);
}

SDVariable Rewritten::integers(const Integers& values) const {
  return sameDiff().constant(NDArray::of({values.size()}, values));
}

bool asksIfTraining(In condition) {
  const Variable& flag = Access::variable(condition);
  return &flag == flag.graph->runContext().training ||
         (flag.creator != nullptr && flag.creator->traits.gatesTraining);
}

SDVariable shapeVector(In like) {
  const Shape shape = like.shape();
  if (isKnown(shape)) return like.sameDiff().constant(NDArray::of({shape.rank()}, shape.toVector()));
  return onnxNode("Shape", {like}, {}, {DataType::Int64, {shape.rank()}});
}

SDVariables rewrite(const DifferentialFunction& op, const OpMappings& own) {
  static const Rules rules = [] {
    Rules all;
    for (Rules family : {elementwiseRules(), indexingRules(), reductionRules(), shapeRules(), windowRules()})
      all.merge(family);
    return all;
  }();
  if (const auto mapping = std::ranges::find(own, op.opName(), &OpMapping::opName); mapping != own.end())
    return asOwnNode(op, mapping->foreignName);
  const OpTraits traits = Access::traits(op);
  if (traits.isCustomGradient() && op.opName() == maybeTied) {
    const NodeData noted{.opType = "Identity", .note = std::string(maybeTied)};
    return {addNode(std::make_unique<OnnxNode>(noted, SDVariables{op.arg()}, outputTypesOf(op)))};
  }
  if (traits.bypassed.has(0)) return {op.arg()};  // a value with the gradient of something else
  const auto isComplex = [](In x) { return types::complex.has(x.dataType()); };
  if (std::ranges::any_of(op.args(), isComplex) || std::ranges::any_of(op.outputVariables(), isComplex))
    fail("ONNX has no arithmetic on complex numbers");
  if (!traits.builtIn) fail("an op of your own needs a mapping with its opName");
  if (const SDVariable layer = layerEndingIn(Rewritten(op)); !layer.empty()) return {layer};
  const auto rule = rules.find(op.opName());
  if (rule == rules.end()) fail("ONNX has no operators for it");
  return rule->second(Rewritten(op));
}

}  // namespace dodiff::detail::interchange
