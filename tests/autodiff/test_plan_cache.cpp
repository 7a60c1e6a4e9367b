// What eval, and plans of many shapes, keep in memory.

#include <atomic>
#include <thread>

#include "support/peak_memory.hpp"
#include "support/support.hpp"

namespace {

constexpr std::int64_t megabyte = 1 << 20;

/// Counts how often a plan asks for its types, which is once for each plan that is made.
class Counted final : public DifferentialFunction {
 public:
  Counted(const SDVariable& x, int& plans) : DifferentialFunction({x}), plans_(plans) {}

  std::string_view opName() const override { return "counted"; }
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    ++plans_;
    return {inputs[0]};
  }
  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    std::ranges::copy(inputs[0].values<float>(), outputs[0].values<float>().begin());
  }

 private:
  int& plans_;
};

Arrays onesOf(std::int64_t length) { return {{"x", NDArray::ones({length}, DataType::Float32)}}; }

}  // namespace

TEST_CASE("eval keeps a plan for each of many shapes, but not for any number") {
  SameDiff sd;
  int plans = 0;
  const SDVariable y =
      sum(sd.addOp<Counted>(sd.placeHolder("x", DataType::Float32, {-1}), plans).outputVariable());
  const auto plansFor = [&](std::int64_t shapes) {
    plans = 0;
    for (std::int64_t length = 1; length <= shapes; ++length)
      REQUIRE(y.eval(onesOf(length)).toDouble() == static_cast<double>(length));
    return plans;
  };
  CHECK(plansFor(100) == 100);
  CHECK(plansFor(100) == 0);
  plansFor(3000);
  const int again = plansFor(3000);
  CHECK(again > 500);
  CHECK(again < 2500);  // it does not drop each just before its turn
}

TEST_CASE("eval of many shapes takes the memory of the largest") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1});
  const SDVariable y = max(cumsum(expandDims(x, 0) * expandDims(x, 1), 0));  // through two squares of 36 MB
  const auto evaluateFrom = [&](std::int64_t shortest) {
    for (std::int64_t length = 3008; length >= shortest; --length)
      CHECK(y.eval(onesOf(length)).toDouble() == static_cast<double>(length));
  };
  evaluateFrom(3008);
  CHECK(riseOfMemoryIn([&] { evaluateFrom(3001); }) < 20 * megabyte);
}

TEST_CASE("threads that evaluate many shapes at once keep their memory apart") {
  SameDiff sd;
  const SDVariable y = sum(cumsum(sd.placeHolder("x", DataType::Float32, {-1}), 0));
  std::atomic<int> wrong = 0;
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&, thread] {
        for (int i = 0; i < 2000; ++i) {
          const std::int64_t length = 100 + 200 * ((i + thread) % 3);
          wrong +=
              2 * y.eval(onesOf(length)).toDouble() == static_cast<double>(length * (length + 1)) ? 0 : 1;
        }
      });
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("plans share a large folded constant, unless it depends on their shapes") {
  constexpr std::int64_t count = 10'000'000;
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1});
  const SDVariable ones = sd.constant("ones", NDArray::ones({count}, DataType::Float32));
  const SDVariable ids = cast(x, DataType::Int64);
  const SDVariable y = sum(gather(sqrt(ones + 3) * 2, ids));
  const auto valueOf = [&](const SDVariable& result, std::int64_t length, std::vector<Plan>& kept) {
    kept.push_back(sd.compile({.feeds = onesOf(length), .outputs = {result}}));
    kept.back().run();
    return kept.back().output(0).toDouble();
  };
  std::vector<Plan> plans;
  CHECK(valueOf(y, 1, plans) == 4);
  CHECK(riseOfMemoryIn([&] {
          for (int length = 2; length <= 8; ++length) CHECK(valueOf(y, length, plans) == 4 * length);
        }) < 10 * megabyte);

  const SDVariable bySize = sum(gather(ones * sum(onesLike(x)), ids));
  for (const int length : {2, 3, 2}) CHECK(valueOf(bySize, length, plans) == length * length);
  sd.convertToVariable(ones);
  ones.setArray(NDArray::zeros({count}, DataType::Float32));
  CHECK(valueOf(bySize, 2, plans) == 0);
}
