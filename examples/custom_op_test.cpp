// An op of one's own, with an xtensor kernel, and its Catch2 tests.

#include <dodiff/catch2.hpp>
#include <dodiff/xtensor.hpp>

using namespace dodiff;

namespace {

class Cube : public DifferentialFunction {
 public:
  explicit Cube(const SDVariable& x) : DifferentialFunction({x}) {}

  std::string_view opName() const override { return "cube"; }

  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    const DataType type = inputs[0].dataType;
    if (type != DataType::Float32 && type != DataType::Float64) throw Error("x must be floating");
    return {inputs[0]};
  }

  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    if (inputs[0].dataType() == DataType::Float32) return kernel<float>(inputs[0], outputs[0]);
    kernel<double>(inputs[0], outputs[0]);
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {chain(gradients[0], 3 * square(arg()))};
  }

 private:
  template <class T>
  static void kernel(const NDArray& x, NDArray& y) {
    auto result = asXtensor<T>(y);
    xt::noalias(result) = xt::cube(asXtensor<T>(x));
  }
};

OpRegistry ownOps() {
  OpRegistry registry;
  registry.add("cube",
               [](const SDVariables& args, const Attributes&) { return std::make_unique<Cube>(args.at(0)); });
  return registry;
}

}  // namespace

TEST_CASE("cube has its values and two derivatives") {
  SameDiff sd;
  auto x = sd.var("x", NDArray::of<float>({3}, {1, 2, 3}));
  auto y = sd.addOp<Cube>(x).outputVariable();
  REQUIRE_THAT(y.eval(), IsCloseTo(NDArray::of<float>({3}, {1, 8, 27})));
  REQUIRE_THAT(y, HasCorrectGradients({}, {.order = 2}));
}

TEST_CASE("cube works on a size that is left open") {
  SameDiff sd;
  auto x = sd.placeHolder("x", DataType::Float64, {-1});
  REQUIRE(TestCase(sd.addOp<Cube>(x).outputVariable())
              .feed("x", NDArray::of<double>({2}, {-1, 2}))
              .expected(NDArray::of<double>({2}, {-1, 8}))
              .expectedGradient(x, NDArray::of<double>({2}, {3, 12}))
              .ownOps(ownOps())
              .run());
}
