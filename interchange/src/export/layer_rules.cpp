// Layers that are several ops here and one operator in ONNX. Each ends in the addition of a bias, so that is
// where it is found. The nodes that were written for its earlier ops are pruned, unless others read them.

#include "export/rules.hpp"
#include "patterns.hpp"

namespace dodiff::detail::interchange {
namespace {

/// A vector, and how many axes come after the one that it lies along.
struct Along {
  explicit Along(In x) : vector(x) {
    for (const DifferentialFunction* op = nullptr;
         (op = madeBy(vector, "expand_dims")) != nullptr && attribute<int>(op->attributes(), "axis") == -1;
         ++after)
      vector = op->arg();
    if (const DifferentialFunction* check = madeBy(vector, "require_shape")) vector = check->arg();
  }
  Along(In given, int axesAfter) : vector(given), after(axesAfter) {}

  /// Whether it has an element for each place along that axis of x.
  bool spans(In x, int axesAfter) const {
    return after == axesAfter && rankOf(vector) == 1 && rankOf(x) > after &&
           vector.shape()[0] != unknownSize && vector.shape()[0] == x.shape()[-1 - after];
  }

  SDVariable vector;
  int after = 0;
};

std::optional<double> numberIn(In x) {
  return x.variableType() == VariableType::Constant && rankOf(x) == 0 ? std::optional(x.getArr().toDouble())
                                                                      : std::nullopt;
}

SDVariable convolutionWith(In y, const Along& bias) {
  const DifferentialFunction* turn = madeBy(y, "permute");
  const bool isNchw =
      turn != nullptr && attribute<Integers>(turn->attributes(), "order") == Integers{0, 3, 1, 2};
  const DifferentialFunction* op = madeBy(isNchw ? turn->arg() : y, "conv2d");
  if (op == nullptr || !bias.spans(y, isNchw ? 2 : 0)) return {};
  const SDVariable images = convolutionNode(Rewritten(*op), bias.vector);
  return isNchw ? permute(images, {0, 3, 1, 2}) : images;
}

SDVariable denseWith(R r, In y, const Along& bias) {
  const DifferentialFunction* op = madeBy(y, "matmul");
  if (op == nullptr || rankOf(y) != 2 || !bias.spans(y, 0) || op->arg().shape()[-1] == 0) return {};
  SDVariables arguments = {op->arg(0), op->arg(1), bias.vector};
  AttributesData attributes;
  for (const int i : {0, 1}) {
    bool transposes = attribute<bool>(op->attributes(), i == 0 ? "adjointA" : "adjointB");
    const DifferentialFunction* turn = madeBy(arguments[i], "permute");
    if (turn != nullptr && normalizeAxis(attribute<Axes>(turn->attributes(), "order")[0], 2) == 1)
      std::tie(arguments[i], transposes) = std::pair(turn->arg(), !transposes);
    if (transposes) attributes[i == 0 ? "transA" : "transB"] = std::int64_t{1};
  }
  return r.as("Gemm", arguments, attributes);
}

/// (x - mean) (rsqrt(variance + epsilon) gain), as batchNorm has it outside training.
SDVariable batchNormWith(In y, const Along& bias) {
  const auto outsideTraining = [](In x, std::string_view opName) {
    const DifferentialFunction* choice = madeBy(x, "where");
    return madeBy(choice != nullptr && asksIfTraining(choice->arg()) ? choice->arg(2) : x, opName);
  };
  const DifferentialFunction* product = madeBy(y, "multiply");
  if (product == nullptr) return {};
  const DifferentialFunction* centred = outsideTraining(product->arg(0), "subtract");
  const DifferentialFunction* scale = outsideTraining(product->arg(1), "multiply");
  const DifferentialFunction* root = scale == nullptr ? nullptr : madeBy(scale->arg(0), "rsqrt");
  const DifferentialFunction* widened = root == nullptr ? nullptr : madeBy(root->arg(), "add");
  const std::optional<double> epsilon = widened == nullptr ? std::nullopt : numberIn(widened->arg(1));
  if (centred == nullptr || !epsilon) return {};

  const SDVariable x = centred->arg(0);
  SDVariables arguments = {x};
  for (const Along& each : {Along(scale->arg(1)), bias, Along(centred->arg(1)), Along(widened->arg(0))}) {
    if (!each.spans(x, bias.after) || rankOf(x) - bias.after < 2) return {};
    arguments.push_back(each.vector);
  }
  const int channels = rankOf(x) - 1 - bias.after;
  if (channels != 1) arguments[0] = moveAxis(x, channels, 1);
  const SDVariable normalized = onnxNode("BatchNormalization", arguments, {{"epsilon", *epsilon}},
                                         {x.dataType(), arguments[0].shape()});
  return channels == 1 ? normalized : moveAxis(normalized, 1, channels);
}

SDVariable layerNormWith(R r, In y, const Along& bias) {
  const DifferentialFunction* product = madeBy(y, "multiply");
  const DifferentialFunction* op = product == nullptr ? nullptr : madeBy(product->arg(0), "standardize");
  if (op == nullptr || !attribute<bool>(op->attributes(), "centred")) return {};
  const SDVariable x = op->arg(0);
  const Axes axes = normalizeAxes(attribute<Axes>(op->attributes(), "axes"), rankOf(x));
  const Along gain(product->arg(1));
  const std::optional<double> epsilon = numberIn(op->arg(1));
  if (!epsilon || axes.size() != 1 || axes[0] != rankOf(x) - 1 || !gain.spans(x, 0) || !bias.spans(x, 0))
    return {};
  // A row whose squares would overflow is first scaled down, but not so far that epsilon would count.
  const TensorType byRow{x.dataType(), withSize(x.shape(), rankOf(x) - 1, 1)};
  const SDVariable largest = onnxNode("ReduceMax", {abs(x), r.integers({rankOf(x) - 1})}, {}, byRow);
  return r.as("LayerNormalization", {x / maximum(largest * 0x1p-48, 1), gain.vector, bias.vector},
              {{"epsilon", *epsilon}});
}

}  // namespace

/// Only in Float32, since ONNX Runtime lacks some of these in Float64, and an epsilon is stored as Float32.
SDVariable layerEndingIn(R r) {
  const bool isBiasAdd = r.op().opName() == "biasadd";
  if ((!isBiasAdd && r.op().opName() != "add") || r.result().dataType() != DataType::Float32) return {};
  const Along bias = isBiasAdd
                         ? Along(r[1], r.get<std::string>("dataFormat") == "NHWC" ? 0 : rankOf(r[0]) - 2)
                         : Along(r[1]);
  SDVariable layer = convolutionWith(r[0], bias);
  if (layer.empty()) layer = denseWith(r, r[0], bias);
  if (layer.empty()) layer = batchNormWith(r[0], bias);
  return layer.empty() ? layerNormWith(r, r[0], bias) : layer;
}

}  // namespace dodiff::detail::interchange
