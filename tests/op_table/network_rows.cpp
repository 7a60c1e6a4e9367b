#include "op_table/table.hpp"

namespace dodiff::test {
namespace {

using In = const SDVariables&;
using Domain = Sample::Domain;
constexpr DataFormat nchw = DataFormat::NCHW;

void addConvolutionRows(std::vector<Row>& rows) {
  const auto plain = shaped({{{2, 3, 4, 2}, {2, 3, 2, 3}},
                             {{0, 2, 2, 1}, {1, 1, 1, 1}},
                             {{1, 2, 2, 0}, {1, 2, 0, 2}},
                             {{1, 2, 2, 1}, {1, 2, 1, 0}},
                             {{1, 1, 1, 1}, {1, 1, 1, 1}},
                             {{5, 17, 13, 19}, {3, 3, 19, 21}}});
  const auto strided = [](In x) {
    return conv2d(
        x[0], x[1],
        {.strides = {2, 3}, .dilations = {2, 1}, .pads = {{1, 2}, {0, 1}}, .groups = 2, .dataFormat = nchw});
  };
  const auto ofGradient = [](int input) {
    return [=](In x) { return grad(square(conv2d(x[0], x[1])), x[input]); };
  };
  rows.insert(
      rows.end(),
      {
          {"conv2d", floating, [](In x) { return conv2d(x[0], x[1]); }, plain},
          {"conv2d_input_gradient", floating, ofGradient(0), {plain[0]}},
          {"conv2d_filter_gradient", floating, ofGradient(1), {plain[0]}},
          {"conv2d() with options", floating, strided, shaped({{{1, 4, 4, 5}, {2, 2, 2, 4}}})},
          {"conv2d() depthwise", floating,
           [](In x) { return conv2d(x[0], x[1], {.strides = {2}, .padding = Padding::Same, .groups = 3}); },
           shaped({{{2, 4, 3, 3}, {3, 3, 1, 3}}, {{1, 0, 3, 3}, {3, 3, 1, 3}}})},
          {"conv1d()", floating,
           [](In x) { return conv1d(x[0], x[1], {.dilations = {2}, .padding = Padding::Same}); },
           shaped({{{2, 5, 2}, {2, 2, 3}}})},
          {"conv2d_transpose", floating,
           [](In x) {
             return convTranspose2d(
                 x[0], x[1],
                 {.strides = {2, 3}, .pads = {{1, 1}, {0, 0}}, .groups = 2, .outputPadding = {1, 2}});
           },
           shaped({{{1, 2, 2, 4}, {3, 2, 2, 4}}, {{0, 1, 1, 2}, {3, 1, 1, 2}}})},
          {"convTranspose1d()", floating,
           [](In x) {
             return convTranspose1d(x[0], x[1],
                                    {.strides = {2}, .padding = Padding::Same, .dataFormat = nchw});
           },
           shaped({{{2, 2, 3}, {3, 3, 2}}})},
      });
}

void addPoolingRows(std::vector<Row>& rows) {
  const auto images = each({{2, 4, 5, 2}, {0, 2, 2, 1}, {1, 2, 2, 0}, {1, 2, 2, 1}, {5, 20, 21, 19}});
  const auto lines = each({{2, 3, 6}, {1, 1, 0}, {1, 1, 1}});
  const PoolAttrs same{.strides = {2}, .padding = Padding::Same, .dataFormat = nchw};
  const auto maxima = [](In x) {
    return maxPool2d(x[0], {3, 2}, {.strides = {1, 2}, .pads = {{1, 1}, {0, 0}}});
  };
  const auto means = [](In x) { return avgPool2d(x[0], {3, 2}, {.pads = {{1, 1}}, .countPadding = true}); };
  rows.insert(
      rows.end(),
      {
          {"max_pool", floating, maxima, images},
          {"max_pool_gradient", floating, [=](In x) { return grad(square(maxima(x)), x[0]); }, images},
          {"avg_pool", floating, means, images},
          {"avg_pool_gradient", floating, [=](In x) { return grad(square(means(x)), x[0]); }, images},
          {"maxPool2d() dilated",
           floating,
           [](In x) { return maxPool2d(x[0], {2}, {.dilations = {2}}); },
           {images[0]}},
          {"maxPool1d()", floating, [=](In x) { return maxPool1d(x[0], 3, same); }, lines},
          {"avgPool1d()", floating, [=](In x) { return avgPool1d(x[0], 3, same); }, lines},
          {"upsample2d()", anyType, [](In x) { return upsample2d(x[0], {2, 3}); },
           each({{1, 2, 3, 2}, {1, 0, 1, 1}})},
          {"upsample1d()", anyType, [](In x) { return upsample1d(x[0], 2, {nchw}); }, lines},
      });
}

SDVariable trackedNorm(In x) {
  SameDiff& sd = x[0].sameDiff();
  const NDArray ones = NDArray::ones({3}, x[0].dataType());
  return batchNorm(x[0], x[1], x[2], sd.state("mean", ones), sd.state("variance", ones),
                   {.dataFormat = nchw});
}

/// All four outputs, without centring and with it.
SDVariable standardized(In x) {
  const SDVariable epsilon = x[0].sameDiff().constant(NDArray::ones({}, x[0].dataType())) / 8;
  SDVariables parts;
  for (const bool centred : {false, true}) {
    const auto axes = centred ? std::vector<std::int64_t>{0, 2} : std::vector<std::int64_t>{1};
    const SDVariable y = registered("standardize", {{"axes", axes}, {"centred", centred}})({x[0], epsilon});
    for (const SDVariable& output : y.creator()->outputVariables()) parts.push_back(reshape(output, {-1}));
  }
  return concat(parts);
}

void addNormRows(std::vector<Row>& rows) {
  const auto byLastAxis =
      shaped({{{2, 2, 4}, {4}, {4}}, {{0, 2}, {2}, {2}}, {{2, 0}, {0}, {0}}, {{31, 26}, {26}, {26}}});
  rows.insert(
      rows.end(),
      {
          {"standardize", floating, standardized, each({{2, 3, 2}, {2, 0, 3}, {3, 2, 70}, {900, 5, 3}})},
          {"layerNorm()", floating, [](In x) { return layerNorm(x[0], x[1], x[2]); }, byLastAxis},
          {"rmsNorm()", floating, [](In x) { return rmsNorm(x[0], x[1], {.epsilon = 0.1, .axis = 1}); },
           shaped({{{2, 2, 3}, {2, 3}}, {{1, 1}, {1}}})},
          {"groupNorm()", floating, [](In x) { return groupNorm(x[0], 2, x[1], x[2], {.epsilon = 0.1}); },
           byLastAxis},
          {"track", floating, trackedNorm,
           shaped({{{2, 3, 4}, {3}, {3}}, {{0, 3}, {3}, {3}}, {{13, 3, 5, 5}, {3}, {3}}})},
          {"training_gate", floating, trackedNorm, shaped({{{2, 3, 4}, {3}, {3}}})},
          {"batchNorm() frozen",
           floating,
           [](In x) { return batchNorm(x[0], x[1], x[2], x[3], x[4], {.frozen = true}); },
           {{{{3, 2}}, {{2}}, {{2}}, {{2}}, {{2}, Domain::Positive}}}},
      });
}

SDVariable allOf(const Recurrence& result) {
  SDVariables parts = {reshape(result.outputs, {-1}), reshape(result.hidden, {-1})};
  if (!result.cell.empty()) parts.push_back(reshape(result.cell, {-1}));
  return concat(parts);
}

SDVariable flattened(SDVariables parts) {
  for (SDVariable& part : parts) part = reshape(part, {-1});
  return concat(parts);
}

void addSequenceRows(std::vector<Row>& rows) {
  const auto heads = shaped({{{2, 3, 2}, {1, 4, 2}, {2, 4, 3}},
                             {{0, 2}, {1, 2}, {1, 1}},
                             {{2, 2}, {0, 2}, {0, 3}},
                             {{1, 1}, {1, 1}, {1, 1}}});
  const auto backwards = [](In x) {
    return allOf(gru(x[0], {x[1], x[2], x[3], x[4]},
                     {.initialHidden = x[5], .lengths = x[6], .reverse = true, .batchFirst = true}));
  };
  rows.insert(
      rows.end(),
      {
          {"attention", floating,
           [](In x) { return attention(x[0], x[1], x[2], {.mask = x[3], .causalFromEnd = true}); },
           shaped({{{2, 2, 2}, {2, 3, 2}, {1, 3, 1}, {2, 1, 3}}, {{3, 1}, {2, 1}, {2, 2}, {}}})},
          {"attention_gradient", floating,
           [](In x) {
             return flattened(vjp(attention(x[0], x[1], x[2], {.causal = true}), {x[0], x[1], x[2]}, x[3]));
           },
           shaped({{{2, 3, 2}, {1, 3, 2}, {2, 3, 2}, {2, 3, 2}}})},
          {"attention() causal", floating, [](In x) { return attention(x[0], x[1], x[2], {.causal = true}); },
           heads},
          {"attention() masked",
           floating,
           [](In x) { return attention(x[0], x[1], x[2], {.mask = x[3], .scale = 0.3}); },
           {{{{3, 2}}, {{4, 2}}, {{4, 3}}, Sample::indices({3, 4}, 2, DataType::Bool)},
            {{{3, 2}}, {{4, 2}}, {{4, 3}}, {{4}}}}},
          {"code_product",
           {DataType::UInt8},
           [](In x) { return registered("code_product")({x[0], cast(x[1], DataType::Int8)}); },
           shaped({{{2, 3, 5}, {5, 4}}, {{1, 1}, {1, 1}}, {{2, 0}, {0, 3}}, {{0, 2}, {2, 3}}})},
          {"picked_sizes", floating, [](In x) { return allOf(lstm(x[0], {x[1], x[2], x[3]})); },
           shaped({{{3, 2, 3}, {3, 8}, {2, 8}, {8}},
                   {{0, 1, 1}, {1, 4}, {1, 4}, {4}},
                   {{1, 0, 1}, {1, 4}, {1, 4}, {4}}})},
          {"gru()",
           floating,
           backwards,
           {{{{3, 3, 1}},
             {{1, 6}},
             {{2, 6}},
             {{6}},
             {{6}},
             {{3, 2}},
             Sample::indices({3}, 4, DataType::Int32)}}},
      });
}

void addLossRows(std::vector<Row>& rows) {
  using Loss = std::function<SDVariable(const SDVariable&, const SDVariable&, const LossAttrs&)>;
  const auto add = [&](const std::string& name, const Loss& loss, LossReduction reduction,
                       Domain labels = Domain::Any) {
    Row row{name, floating, [=](In x) { return loss(x[0], x[1], {x[2], reduction}); }, {}};
    for (const Shape& shape : {Shape{2, 3, 3}, Shape{0, 3}, Shape{1, 1}, Shape{13, 13}})
      row.cases.push_back({shape, {shape, labels}, {{shape.rank() == 3 ? 3 : 1}, Domain::Positive}});
    rows.push_back(row);
  };
  const Loss huber = [](const SDVariable& x, const SDVariable& y, const LossAttrs& attrs) {
    return huberLoss(x, y, {attrs.weights, attrs.reduction, 1.5});
  };
  add("squaredError()", squaredError, LossReduction::Mean);
  add("absoluteError()", absoluteError, LossReduction::Sum);
  add("huberLoss()", huber, LossReduction::None);
  add("hingeLoss()", hingeLoss, LossReduction::MeanByNonzeroWeight);
  add("sigmoidCrossEntropy()", sigmoidCrossEntropy, LossReduction::MeanByWeight, Domain::Unit);
  add("softmaxCrossEntropy() weighted", softmaxCrossEntropy, LossReduction::Sum);
  const auto smoothed = [](const Loss& loss) {
    return [=](const SDVariable& x, const SDVariable& y, const LossAttrs& attrs) {
      return loss(x, y, {attrs.weights, attrs.reduction, 0.2});
    };
  };
  const Loss lopsided = [](const SDVariable& x, const SDVariable& y, const LossAttrs& attrs) {
    return weightedCrossEntropy(x, y, 2.5, attrs);
  };
  add("sigmoidCrossEntropy() smoothed", smoothed(sigmoidCrossEntropy), LossReduction::Mean, Domain::Unit);
  add("softmaxCrossEntropy() smoothed", smoothed(softmaxCrossEntropy), LossReduction::Mean);
  add("weightedCrossEntropy()", lopsided, LossReduction::Mean, Domain::Unit);
  add("poissonLoss()", poissonLoss, LossReduction::Mean, Domain::Positive);
  add("klDivergence()", klDivergence, LossReduction::Mean, Domain::Positive);
  add("cosineLoss()", cosineLoss, LossReduction::None);
  rows.push_back(
      {"squaredError() plain", floating, [](In x) { return squaredError(x[0], x[1]); }, shaped({{{}, {}}})});
}

/// With a label that is ignored, and of sequences.
void addLabelRows(std::vector<Row>& rows) {
  const auto upTo = [](const Shape& shape, std::int64_t limit) {
    return Sample::indices(shape, limit, DataType::Int32);
  };
  const auto ignoring = [](In x) {
    return sparseSoftmaxCrossEntropy(x[0], x[1] - 1, {.labelSmoothing = 0.2, .ignoredLabel = -1});
  };
  const auto padded = [](In x) {
    return ctcLoss(x[0], x[1],
                   {.logitLengths = x[2] + 3,
                    .labelLengths = x[3],
                    .blank = -1,
                    .batchFirst = true,
                    .reduction = LossReduction::None});
  };
  const auto simple = [](In x) {
    const Recurrence all = sru(x[0], x[1], x[2], {.initialCell = x[3], .lengths = x[4], .reverse = true});
    return concat({reshape(all.outputs, {-1}), reshape(all.cell, {-1})});
  };
  rows.insert(rows.end(),
              {
                  {"sparseSoftmaxCrossEntropy() ignoring",
                   floating,
                   ignoring,
                   {{{{7, 3}}, upTo({7}, 4)}, {{{0, 2}}, upTo({0}, 3)}, {{{2, 2}}, upTo({2}, 1)}}},
                  {"ctcLoss()",
                   floating,
                   [](In x) { return ctcLoss(x[0], x[1] + 1); },
                   {{{{4, 2, 3}}, upTo({2, 2}, 2)},
                    {{{2, 1, 2}}, upTo({1, 0}, 1)},
                    {{{40, 9, 11}}, upTo({9, 13}, 10)}}},
                  {"ctcLoss() padded",
                   floating,
                   padded,
                   {{{{3, 4, 3}}, upTo({3, 2}, 2), upTo({3}, 2), upTo({3}, 3)}}},
                  {"sru()", floating, simple, {{{{3, 3, 2}}, {{2, 6}}, {{4}}, {{3, 2}}, upTo({3}, 4)}}},
              });
}

SDVariable noisyLoop(In x) {
  const auto step = [](In carry, In) {
    return Scanned{{tanh(dropout(carry[0], 0.3) + randomNormal(carry[0]))}};
  };
  return scan({x[0]}, {}, step, {.length = 3}).carry[0];
}

void addRandomRows(std::vector<Row>& rows) {
  const auto any = each({{3, 13}, {}, {0, 3}, {1}, {9001}});
  rows.insert(
      rows.end(),
      {
          {"random_uniform", floating, [](In x) { return x[0] * randomUniform(x[0], {-1, 2}); }, any},
          {"random_normal", floating, [](In x) { return x[0] * randomNormal(x[0], {1, 2}); }, any},
          {"randomTruncatedNormal()", floating,
           [](In x) { return x[0] * randomTruncatedNormal(x[0], {1, 2}); }, any},
          {"randomExponential()", floating, [](In x) { return x[0] * randomExponential(x[0], 2); }, any},
          {"require", floating, [](In x) { return x[0] * randomBernoulli(sigmoid(x[0])); }, any},
          {"require", floating,
           [](In x) { return registered("require", {{"demand", "must be finite"}})({x[0], isFinite(x[0])}); },
           any},
          {"require_zero", floating,
           [](In x) { return registered("require_zero", {{"message", "it is not 0"}})({x[0], x[0] - x[0]}); },
           any},
          {"isTraining()", floating,
           [](In x) { return where(isTraining(x[0].sameDiff()), square(x[0]), x[0]); }, any},
          {"dropout", floating, [](In x) { return square(dropout(x[0], 0.4)); }, any},
          {"derive_key", floating, noisyLoop, any},
      });
}

void addQuantizationRows(std::vector<Row>& rows) {
  const auto inRange = [](const std::vector<Shape>& shapes) {
    std::vector<Samples> cases;
    cases.reserve(shapes.size());
    for (const Shape& shape : shapes)
      cases.push_back({shape, {{}, Domain::Positive}, {{}, Domain::Positive}});
    return cases;
  };
  const auto cases = inRange({{3, 13}, {}, {0}, {1}});
  rows.push_back(
      {"straight_through", floating, [](In x) { return fakeQuantWithMinMaxVars(x[0], -x[1], x[2]); }, cases});
  rows.push_back(
      {"fakeQuantWithMinMaxVars() narrow", floating,
       [](In x) { return fakeQuantWithMinMaxVars(x[0], -x[1], x[2], {.bits = 3, .narrowRange = true}); },
       cases});
  const std::map<std::string, QuantizeAttrs> modes = {{"MIN_COMBINED", {}},
                                                      {"MIN_FIRST", {QuantizeMode::MinFirst}},
                                                      {"SCALED", {QuantizeMode::Scaled}},
                                                      {"SCALED narrow", {QuantizeMode::Scaled, true}}};
  for (const auto& mode : modes) {
    for (const DataType type : bytes) {
      const auto codes = [=](In x) { return quantize(x[0], -x[1], x[2], type, mode.second); };
      const auto roundTrip = [=](In x) {
        const auto [output, low, high] = codes(x);
        return dequantize(output, low, high, mode.second);
      };
      const std::string suffix = mode.first + ' ' + std::string(toString(type));
      rows.push_back(
          {"quantize() " + suffix, {DataType::Float32}, [=](In x) { return codes(x).output; }, cases});
      rows.push_back({"dequantize() " + suffix, {DataType::Float32}, roundTrip, cases});
    }
  }
}

}  // namespace

std::vector<Row> networkRows() {
  std::vector<Row> rows;
  addConvolutionRows(rows);
  addPoolingRows(rows);
  addNormRows(rows);
  addSequenceRows(rows);
  addLossRows(rows);
  addLabelRows(rows);
  addRandomRows(rows);
  addQuantizationRows(rows);
  return rows;
}

}  // namespace dodiff::test
