#include "train/split_models.hpp"

namespace dodiff::test {
namespace {

using In = const SDVariable&;

Shape batchOf(std::int64_t examples, const Shape& one) {
  std::vector<std::int64_t> sizes = one.toVector();
  sizes.insert(sizes.begin(), examples);
  return sizes;
}

/// Takes the mean of the batch from each example, which no trait shows.
class Centred final : public DifferentialFunction {
 public:
  using DifferentialFunction::DifferentialFunction;
  std::string_view opName() const override { return "centred"; }
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    return {inputs[0]};
  }
  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    std::ranges::copy((inputs[0] - mean(inputs[0], 0)).toVector<double>(),
                      outputs[0].values<double>().begin());
  }
  SDVariables doDiff(const SDVariables& gradients) const override {
    return {gradients[0] - mean(gradients[0], 0)};
  }
};

SDVariable hiddenOf(Study& s) { return tanh(layers::dense(s.input("x", {5}), "hidden", 6)); }
SDVariable errorsOf(Study& s, In hidden) { return layers::dense(hidden, "out", 2) - s.input("target", {2}); }
void regress(Study& s, In hidden) { s.config.loss = mean(square(errorsOf(s, hidden))); }

void classify(Study& s, In hidden, const LossAttrs& attrs = {}) {
  const SDVariable logits = layers::dense(hidden, "out", 3);
  const SDVariable labels = s.wholes("labels", {}, 3);
  s.config.loss = sparseSoftmaxCrossEntropy(logits, labels, attrs);
  s.config.metrics = {{"accuracy", accuracy(logits, labels, {attrs.weights})},
                      {"ones", labels == 1},
                      {"largest", max(logits)}};
}

SDVariable embedded(Study& s, std::int64_t rows) {
  return layers::embedding(s.wholes("ids", {3}, rows), "words", rows, 4,
                           {DataType::Float64, initializers::normal(1)});
}

SDVariable clippedGradient(In x) {
  return customGradient("clipped", x, {x}, [](In g) { return SDVariables{g * minimum(0.01 / norm2(g), 1)}; });
}

std::map<std::string, Study::Builder> losses() {
  return {
      {"a classifier, with Adam and clipping",
       [](Study& s) {
         classify(s, hiddenOf(s));
         s.config.updater = AdamW{.learningRate = 0.05, .schedule = warmUp(2, cosineDecay(10))};
         s.config.minimize = {.clipValue = 0.1, .clipNorm = 0.2, .l1 = 0.01};
       }},
      {"a loss that is a sum", [](Study& s) { s.config.loss = square(errorsOf(s, hiddenOf(s))) / 20; }},
      {"weights, of which some are 0",
       [](Study& s) { classify(s, hiddenOf(s), {relu(s.input("w", {})), LossReduction::MeanByWeight}); }},
      {"ignored labels", [](Study& s) { classify(s, hiddenOf(s), {.ignoredLabel = 1}); }},
      {"a root of a mean, and a penalty",
       [](Study& s) {
         const SDVariable errors = errorsOf(s, hiddenOf(s));
         s.config.loss = sqrt(mean(square(errors))) + 0.1 * sqrt(sum(square(s.sd.getVariable("out/w"))));
       }},
      {"a Dice loss",
       [](Study& s) {
         const SDVariable p = sigmoid(hiddenOf(s));
         const SDVariable y = cast(s.wholes("y", {6}, 2), DataType::Float64);
         s.config.loss = 1 - mean(2 * sum(p * y, 0) / (sum(p, 0) + sum(y, 0)));
       }},
      {"a contrastive loss",
       [](Study& s) {
         const SDVariable a = hiddenOf(s);
         const SDVariable b = layers::dense(s.input("z", {4}), "other", 6);
         s.config.loss = sparseSoftmaxCrossEntropy(matmul(a, transpose(b)), positionsAlong(a, 0));
       }},
      {"a variance, a covariance and the batch's size",
       [](Study& s) {
         const SDVariable h = hiddenOf(s);
         s.config.loss =
             sum(variance(h, 0, {.correction = 0})) +
             sum(square(matmul(transpose(h), h))) / square(cast(shapeOf(h)[0], DataType::Float64));
       }},
      {"a derivative in the input",
       [](Study& s) {
         const SDVariable u = layers::dense(hiddenOf(s), "out", 1);
         const SDVariable slope = grad(u, s.sd.getVariable("x"));
         s.config.loss =
             mean(square(sqrt(sum(square(slope), 1)) - 1)) + mean(square(grad(slope, s.sd.getVariable("x"))));
       }},
      {"extremes with ties, and norms",
       [](Study& s) {
         const SDVariable h = hiddenOf(s);
         const SDVariable tied = round(2 * h) + (h - stopGradient(h));
         s.config.loss =
             sum(max(tied, 0)) - 2 * min(tied) + logSumExp(h) + sum(norm2(h, 0)) + standardDeviation(h);
       }},
      {"a derivative through steps that come first",
       [](Study& s) {
         const SDVariable h = hiddenOf(s);
         const SDVariable picked = gatherElements(transpose(h), transpose(s.wholes("at", {2}, 6)), 0);
         s.config.loss = mean(sin(grad(sum(sin(picked)), h) + s.input("target", {6})));
       }},
      {"a derivative through a batch norm",
       [](Study& s) {
         const SDVariable y = tanh(layers::batchNorm(hiddenOf(s), "norm"));
         s.config.loss = mean(square(grad(y, s.sd.getVariable("x"))));
       }},
      {"rules with sums, and with a norm",
       [](Study& s) {
         const SDVariable h = hiddenOf(s);
         const SDVariable a = s.weight("a", {1, 6});
         const SDVariable b = s.weight("b", {});
         const SDVariable scaled = customGradient("scaled", h * a + b, {h, a, b}, [&](In g) {
           return SDVariables{g * a, 0.1 * expandDims(sum(g * h, 0), 0), zerosLike(b)};
         });
         regress(s, customGradient("clipped", 2 * scaled, {scaled},
                                   [](In g) { return SDVariables{g / norm2(g)}; }));
       }},
      {"an inner step of descent",
       [](Study& s) {
         regress(s, hiddenOf(s));
         const SDVariable w = s.sd.getVariable("out/w");
         s.config.loss = substitute({s.config.loss}, {{w, w - 0.1 * grad(s.config.loss, w)}})[0];
       }},
      {"a loss with no examples",
       [](Study& s) {
         s.input("x", {});
         s.config.loss = sum(square(s.weight("w", {3})));
       }},
      {"complex vars",
       [](Study& s) {
         const SDVariable w = s.sd.var("w", NDArray::normal({4}, 1, 0, DataType::Complex128));
         s.config.loss = abs(mean(w * makeComplex(s.input("x", {4}), s.input("y", {4})))) + mean(abs(w));
       }},
  };
}

std::map<std::string, Study::Builder> networks() {
  return {
      {"batch norms",
       [](Study& s) {
         const layers::ConvOptions channelsFirst{.dataFormat = DataFormat::NCHW};
         SDVariable x = layers::conv2d(s.input("x", {2, 5, 5}) + 100, "first", 3, {2}, channelsFirst);
         x = tanh(layers::batchNorm(x, "norm", {.dataFormat = DataFormat::NCHW}));
         x = x + layers::batchNorm(layers::conv2d(x, "second", 3, {1}, channelsFirst), "norm",
                                   {.dataFormat = DataFormat::NCHW, .reuse = true});
         classify(s, layers::batchNorm(mean(x, {2, 3}), "last"));
       }},
      {"a batch norm that is not trained",
       [](Study& s) {
         regress(s, layers::batchNorm(hiddenOf(s), "norm"));
         s.config.minimize.variables = {s.sd.getVariable("hidden/w"), s.sd.getVariable("out/w")};
       }},
      {"a batch norm that is computed again",
       [](Study& s) {
         const SDVariable h = hiddenOf(s);
         regress(s, rematerialize([&] { return SDVariables{layers::batchNorm(h, "norm")}; })[0]);
       }},
      {"a small table", [](Study& s) { regress(s, mean(embedded(s, 7), 1)); }},
      {"a large table", [](Study& s) { regress(s, mean(embedded(s, 5000), 1)); }},
      {"a table with lazy Adam",
       [](Study& s) {
         regress(s, mean(embedded(s, 40), 1));
         s.config.updater = Adam{.learningRate = 0.05};
         s.config.minimize = {.clipNorm = 0.5, .lazy = true};
       }},
      {"a table that is also the head",
       [](Study& s) {
         const SDVariable h = mean(embedded(s, 9), 1);
         s.config.loss = sparseSoftmaxCrossEntropy(matmul(h, transpose(s.sd.getVariable("words/table"))),
                                                   s.wholes("y", {}, 9));
       }},
      {"columns of a table, also outside the batch",
       [](Study& s) {
         const SDVariable table = s.weight("table", {2, 300});
         const SDVariable fixed = gather(table, NDArray::of<std::int64_t>({2}, {5, -1}), 1);
         s.config.loss = mean(sin(gather(table, s.wholes("ids", {}, 300) - 150, 1))) * sum(cos(fixed));
         s.config.minimize.lazy = true;
       }},
      {"stacked recurrences",
       [](Study& s) {
         const layers::StackOptions options{
             .layers = 2, .bidirectional = true, .lengths = s.wholes("lengths", {}, 5)};
         classify(s, layers::stackedLstm(s.input("x", {4, 3}), "lstm", 3, options).hidden);
       }},
      {"a transformer",
       [](Study& s) {
         const SDVariable x = layers::transformerBlock(embedded(s, 7) + s.weight("places", {3, 4}), "block",
                                                       2, {.causal = true});
         s.config.loss = sparseSoftmaxCrossEntropy(reshape(layers::dense(x, "out", 7), {-1, 7}),
                                                   reshape(s.wholes("next", {3}, 7), {-1}));
       }},
      {"steps that come first, and are merged with the examples",
       [](Study& s) {
         const SDVariable x =
             layers::dense(reshape(permute(s.input("x", {4, 3}), {1, 0, 2}), {-1, 3}), "in", 2);
         const SDVariable last =
             gatherElements(reshape(x, {4, -1, 2}), permute(s.wholes("at", {1, 2}, 4), {1, 0, 2}), 0);
         regress(s, last[0]);
       }},
      {"a running sum through merged axes",
       [](Study& s) { s.config.loss = mean(sin(cumsum(reshape(transpose(hiddenOf(s)), {-1}), 0))); }},
      {"a batch norm of the examples twice over, and a running sum of that",
       [](Study& s) {
         s.config.loss = mean(sin(cumsum(layers::batchNorm(tile(hiddenOf(s), {2, 1}), "norm"), 0)));
       }},
      {"a mean inside a loop",
       [](Study& s) {
         const SDVariable w = s.weight("w", {3});
         const auto step = [&](const SDVariables& total, const SDVariables& x) {
           return Scanned{{0.5 * total[0] + mean(sin(x[0] * w))}};
         };
         s.config.loss =
             scan({s.sd.constant(NDArray::scalar(0.0))}, {permute(s.input("x", {4, 3}), {1, 0, 2})}, step)
                 .carry[0];
       }},
      {"a branch on the whole batch",
       [](Study& s) {
         const SDVariable h = hiddenOf(s);
         regress(s, cond(mean(h) > 0, [&] { return sin(h); }, [&] { return 2 * h; }));
       }},
      {"a user's op that mixes the examples",
       [](Study& s) {
         regress(s, s.sd.addOp(std::make_unique<Centred>(SDVariables{hiddenOf(s)})).outputVariable());
       }},
      {"rules that clip a gradient",
       [](Study& s) {
         regress(s, clippedGradient(matmul(s.input("x", {5}), clippedGradient(s.weight("w", {5, 4})))));
       }},
      {"groups, feeds and an average",
       [](Study& s) {
         regress(s, hiddenOf(s) * s.sd.placeHolder("scale", DataType::Float64, {-1}));
         s.config.feeds = {{"scale", NDArray::normal({6}, 1, 0, DataType::Float64)}};
         const SDVariable w = s.sd.getVariable("out/w");
         const SDVariable average = s.sd.state("average", w.getArr());
         s.config.minimize.groups = {{{w}, RmsProp{}}};
         s.config.updates = {{average, 0.5 * average + 0.5 * w * s.config.loss}};
       }},
  };
}

}  // namespace

Study::Study(const Builder& build) { build(*this); }

SDVariable Study::input(const std::string& name, const Shape& shape) {
  data[name] = NDArray::normal(batchOf(25, shape), 1, 2 * data.size(), DataType::Float64);
  validation[name] = NDArray::normal(batchOf(14, shape), 1, 2 * data.size() + 1, DataType::Float64);
  return sd.placeHolder(name, DataType::Float64, batchOf(-1, shape));
}

SDVariable Study::wholes(const std::string& name, const Shape& shape, std::int64_t limit) {
  data[name] = randomIntegers(batchOf(25, shape), limit, 2 * data.size());
  validation[name] = randomIntegers(batchOf(14, shape), limit, 2 * data.size() + 1);
  return sd.placeHolder(name, DataType::Int64, batchOf(-1, shape));
}

SDVariable Study::weight(const std::string& name, const Shape& shape) {
  return initializedVar(sd, name, shape, initializers::normal(1), DataType::Float64);
}

History Study::train() {
  if (config.validation.source() == nullptr) config.validation = validation;
  return fit(sd, data, config);
}

const std::map<std::string, Study::Builder>& splitModels() {
  static const auto models = [] {
    auto all = losses();
    all.merge(networks());
    return all;
  }();
  return models;
}

Report trainsAsWhole(const Study::Builder& build, const std::function<void(TrainingConfig&)>& divide) {
  Study whole(build);
  Study divided(build);
  const Arrays start = getWeights(whole.sd);
  divide(divided.config);
  const auto resultsOf = [](Study& study) {
    const History history = study.train();
    Arrays results = storedValues(study.sd);
    results.erase("dodiff/runs");
    for (const auto& [name, values] : history.curves) results["history/" + name] = doubles(values);
    return results;
  };
  const Arrays expected = resultsOf(whole);
  const Arrays actual = resultsOf(divided);
  for (const auto& [name, array] : expected) {
    if (const Report report = near(actual.at(name), array, 1e-9, 1e-11); !report)
      return {false, name + ": " + report.text()};
  }
  if (whole.sd.variables().size() != divided.sd.variables().size()) return {false, "fit has left nodes"};
  return {!equal(getWeights(whole.sd), start), "whether the weights have changed"};
}

}  // namespace dodiff::test
