// Random graphs of right rules, on values that tie and lie on kinks.

#include <numeric>
#include <random>

#include "support/support.hpp"

namespace {

class KinkedGraph {
 public:
  explicit KinkedGraph(std::uint64_t seed) : random_(seed) {
    const DataType type = pick(2) == 0 ? DataType::Float32 : DataType::Float64;
    for (const Shape& shape : {Shape{3, 3}, Shape{3}, Shape{3, 1}}) {
      NDArray values = NDArray::normal(shape, 1, random_(), DataType::Float64);
      for (double& value : values.values<double>()) {
        if (pick(3) != 0) value = std::round(2 * value) / 2;
      }
      pool_.push_back(sd_.var("x" + std::to_string(pool_.size()), values.castTo(type)));
    }
    for (std::size_t i = 0, count = 3 + pick(8); i < count; ++i) pool_.push_back(grow());
  }

  SDVariable result() const { return pool_.back(); }

 private:
  std::size_t pick(std::size_t count) { return random_() % count; }
  SDVariable any() { return pool_[pool_.size() - 1 - pick(pick(2) == 0 ? 2 : pool_.size())]; }

  SDVariable grow() {
    const SDVariable a = pool_.back();
    const SDVariable b = any();
    const SDVariable matrix = broadcastTo(a, pool_[0]);
    const int axis = static_cast<int>(pick(2));
    const ReduceAttrs kept{.keepDims = true};
    const auto step = [&](const SDVariables& carry, const SDVariables& row) {
      return Scanned{{maximum(carry[0] / 2, row[0])}};
    };
    const std::vector<std::function<SDVariable()>> steps = {
        [&] { return a + b; },
        [&] { return a - b; },
        [&] { return a * b; },
        [&] { return a / (1 + abs(b)); },
        [&] { return relu(a); },
        [&] { return relu(a) - relu(-b); },
        [&] { return abs(a); },
        [&] { return abs(a) * abs(b); },
        [&] { return maximum(a, b); },
        [&] { return minimum(a, -b); },
        [&] { return clip(a, -1, 1); },
        [&] { return where(a > b, a, 2 * b); },
        [&] { return where(a == 0, 1, sin(a) / a); },
        [&] { return floor(a) + b; },
        [&] { return mod(a, 1.5); },
        [&] { return sign(a) * b; },
        [&] { return leakyRelu(a) + elu(b); },
        [&] { return hardSigmoid(3 * a); },
        [&] { return hypot(a, b); },
        [&] { return tanh(a); },
        [&] { return softplus(a) * stopGradient(b); },
        [&] { return sqrt(relu(a) + 0.25); },
        [&] { return max(matrix, axis, kept); },
        [&] { return prod(tanh(matrix), axis, kept); },
        [&] { return norm2(matrix, axis, kept) - norm1(b); },
        [&] { return standardDeviation(matrix, axis); },
        [&] { return sort(matrix, axis); },
        [&] { return softmax(matrix, axis); },
        [&] { return layerNorm(matrix, {}, {}); },
        [&] { return matmul(matrix, broadcastTo(b, pool_[0])); },
        [&] {
          return reshape(
              maxPool2d(reshape(matrix, {1, 3, 3, 1}), {2}, {.strides = {1}, .padding = Padding::Same}),
              {3, 3});
        },
        [&] { return huberLoss(matrix, broadcastTo(b, matrix), {.reduction = LossReduction::None}); },
        [&] { return cond(sum(a) > 0, [&] { return a * b; }, [&] { return a + b; }); },
        [&] { return scan({pool_[1]}, {matrix}, step).carry[0]; },
    };
    return steps[pick(steps.size())]();
  }

  std::mt19937_64 random_;
  SameDiff sd_;
  SDVariables pool_;
};

}  // namespace

TEST_CASE("random graphs with kinks and ties raise no false alarm") {
  std::vector<int> seeds(1000);
  std::iota(seeds.begin(), seeds.end(), 0);
  // With values a rounding away from a kink or a pole, or a gradient that is nothing but rounding.
  seeds.insert(seeds.end(), {2569, 2607, 10734, 12168, 12392, 15450, 20152});
  const auto graphs = std::ssize(seeds);
  int withKinks = 0;
  int passed = 0;
  for (const int seed : seeds) {
    const KinkedGraph graph(seed);
    const GradCheckReport report =
        checkGradients(graph.result(), {}, {.order = 1 + seed % 2, .seed = static_cast<std::uint64_t>(seed)});
    CAPTURE(seed, report);
    CHECK(report.findings().wrong == 0);
    withKinks += report.findings().atKinks != 0 ? 1 : 0;
    passed += report.passed() ? 1 : 0;
  }
  CHECK(withKinks > graphs / 4);
  CHECK(passed > graphs * 9 / 10);  // in the others, a whole variable or most elements are on kinks
}
