// Views, in-place steps, the arena and direct updates, against the reference evaluator.

#include <random>

#include "support/support.hpp"

namespace {

/// A graph over a square matrix, its row and column, and a scalar, so that any two variables broadcast.
class RandomGraph {
 public:
  explicit RandomGraph(std::uint64_t seed) : random_(seed) {
    const std::int64_t n = std::vector{1, 2, 5, 19, 70}[pick(5)];
    for (const Shape& shape : {Shape{n, n}, Shape{n, n}, Shape{n}, Shape{n, 1}, Shape{}}) {
      const auto draw = [&] { return NDArray::normal(shape, 1, random_(), DataType::Float64); };
      const std::string number = std::to_string(stored_.size());
      spec.feeds["x" + number] = draw();
      stored_.push_back(sd.var("w" + number, draw()));
      pool_.insert(pool_.end(), {stored_.back(), sd.constant(draw()),
                                 sd.placeHolder("x" + number, DataType::Float64, shape)});
    }
    for (int i = 0; i < 25; ++i) pool_.push_back(grow());
    for (const SDVariable& variable : stored_) {
      if (pick(3) != 0) spec.updates.push_back({variable, shapedLike(variable)});
    }
    for (std::size_t i = pick(3); i < 3; ++i) spec.outputs.push_back(any());
  }

  SameDiff sd;
  PlanSpec spec;

 private:
  std::size_t pick(std::size_t count) { return random_() % count; }

  /// Half the time one of the latest, which makes chains.
  SDVariable any() { return pool_[pool_.size() - 1 - pick(pick(2) == 0 ? 3 : pool_.size())]; }

  SDVariable matrix() { return shapedLike(stored_[0]); }

  SDVariable shapedLike(const SDVariable& like) {
    const SDVariable chosen = any();
    return chosen.shape() == like.shape() ? chosen : sumTo(broadcastTo(chosen, stored_[0]), like);
  }

  SDVariable grow() {
    const SDVariable a = any();
    const SDVariable b = any();
    const std::vector<std::function<SDVariable()>> steps = {
        [&] { return a + b; },
        [&] { return a - b; },
        [&] { return tanh(a) * b; },
        [&] { return sigmoid(a); },
        [&] { return identityOf(a); },
        [&] { return where(stored_[1] > 0, a, b); },
        [&] { return mean(a); },
        [&] { return mean(matrix(), static_cast<int>(pick(2)), {.keepDims = true}); },
        [&] { return transpose(a); },
        [&] { return softmax(matrix(), 0); },
        [&] { return matmul(softmax(matrix()), shapedLike(stored_[0])); },
        [&] { return broadcastRSub(matrix(), shapedLike(stored_[0]), {1, 0}); },
        [&] { return broadcastRSub(matrix(), shapedLike(stored_[0]), {}); },
        [&] { return tanh(grad(a, stored_[pick(stored_.size())])); },
        [&] {
          return a + cast(cast(stored_[4], DataType::Int32) / 2, DataType::Float64);
        },  // a step that can fail
    };
    return steps[pick(steps.size())]();
  }

  std::mt19937_64 random_;
  SDVariables stored_;
  SDVariables pool_;
};

}  // namespace

TEST_CASE("plans of random graphs agree with the reference evaluator") {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    CAPTURE(seed);
    RandomGraph graph(seed);
    const PlanSpec& spec = graph.spec;
    SDVariables values = spec.outputs;
    for (const Update& update : spec.updates) values.push_back(update.value);
    Plan plan = graph.sd.compile(spec);
    for (int run = 0; run < 2; ++run) {
      const std::vector<NDArray> expected = evaluateReference(values, spec.feeds);
      plan.run();
      for (std::size_t i = 0; i < expected.size(); ++i) {
        const NDArray actual = i < spec.outputs.size()
                                   ? plan.output(static_cast<int>(i))
                                   : spec.updates[i - spec.outputs.size()].variable.getArr();
        REQUIRE(near(actual, expected[i], 1e-8, 1e-8));
      }
    }
  }
}
