#include <numeric>

#include "support/support.hpp"

namespace {

NDArray matrix() { return doubles({2, 3}, {1, 2, 3, 4, 5, 6}); }

template <class Op>
void checkIdentity(OpType type, int number, std::string_view name) {
  SameDiff sd;
  const SDVariable x = sd.var("x", matrix());
  const NDArray y = doubles({2, 5, -3});
  const Op& op = sd.addOp<Op>(x, sd.constant(y), Axes{1});
  CHECK(op.opType() == type);
  CHECK(op.opNum() == number);
  CHECK(op.opName() == name);
  CHECK(op.getDimension() == Axes{1});
  CHECK(op.larg().isSame(x));

  NDArray eager = NDArray::zeros({2, 3}, op.outputVariable().dataType());
  Op::exec(matrix(), y, eager, {1});
  CHECK(gives(op.outputVariable(), eager));
}

}  // namespace

TEST_CASE(
    "the broadcast family has ND4J's names and numbers, and an eager form that agrees with the graph's") {
  checkIdentity<BroadcastAddOp>(OpType::Broadcast, 0, "broadcastadd");
  checkIdentity<BroadcastSubOp>(OpType::Broadcast, 1, "broadcastsub");
  checkIdentity<BroadcastMulOp>(OpType::Broadcast, 2, "broadcastmul");
  checkIdentity<BroadcastDivOp>(OpType::Broadcast, 3, "broadcastdiv");
  checkIdentity<BroadcastRDivOp>(OpType::Broadcast, 4, "broadcastrdiv");
  checkIdentity<BroadcastRSubOp>(OpType::Broadcast, 5, "broadcastrsub");
  checkIdentity<BroadcastCopyOp>(OpType::Broadcast, 6, "broadcastcopy");
  checkIdentity<BroadcastMin>(OpType::Broadcast, 13, "broadcast_min");
  checkIdentity<BroadcastMax>(OpType::Broadcast, 14, "broadcast_max");
  checkIdentity<BroadcastAMin>(OpType::Broadcast, 15, "broadcast_amin");
  checkIdentity<BroadcastAMax>(OpType::Broadcast, 16, "broadcast_amax");
  checkIdentity<BroadcastEqualTo>(OpType::BroadcastBool, 0, "broadcast_equalto");
  checkIdentity<BroadcastGreaterThan>(OpType::BroadcastBool, 1, "broadcast_greaterthan");
  checkIdentity<BroadcastLessThan>(OpType::BroadcastBool, 2, "broadcast_lessthan");
  checkIdentity<BroadcastGreaterThanOrEqual>(OpType::BroadcastBool, 4, "broadcast_greaterthanorequal");
  checkIdentity<BroadcastNotEqual>(OpType::BroadcastBool, 6, "broadcast_notequal");
  checkIdentity<BroadcastLessThanOrEqual>(OpType::BroadcastBool, 11, "broadcast_lessthanorequal");
}

TEST_CASE("the eager form runs in place, however its arrays overlap") {
  NDArray x = matrix();
  BroadcastAddOp::exec(x, doubles({10, 20}), x, {0});
  CHECK(equal(x, doubles({2, 3}, {11, 12, 13, 24, 25, 26})));
  BroadcastRSubOp::exec(x, doubles({30, 30}), x, {0});
  CHECK(equal(x, doubles({2, 3}, {19, 18, 17, 6, 5, 4})));

  NDArray wide = NDArray::ones({2, 500}, DataType::Float64);
  BroadcastSubOp::exec(wide, wide.rows(0, 1), wide, {1});
  CHECK(equal(wide, NDArray::zeros({2, 500}, DataType::Float64)));

  std::vector<double> counting(101);
  std::iota(counting.begin(), counting.end(), 0);
  const std::vector<double> expected(counting.begin(), counting.end() - 1);
  NDArray shifted = NDArray::borrow({100}, counting.data() + 1);
  BroadcastMulOp::exec(NDArray::borrow({100}, counting.data()), NDArray::scalar(1.0), shifted, {});
  CHECK(equal(shifted, doubles(expected)));
}

TEST_CASE("an eager call that throws leaves z as it was") {
  NDArray z = NDArray::of<int>({3}, {6, 6, 6});
  CHECK(refuses([&] { BroadcastDivOp::exec(z, NDArray::of<int>({3}, {2, 0, 3}), z, {0}); },
                "broadcastdiv: 6 is divided"));
  CHECK(
      refuses([&] { BroadcastAddOp::exec(z, doubles({1, 2, 3}), z, {0}); }, "x is Int32, but y is Float64"));
  CHECK(refuses([&] { BroadcastAddOp::exec(z, z.rows(0, 2), z, {0}); }, "takes shape [3]"));
  CHECK(
      refuses([&] { BroadcastLessThan::exec(z, z, z, {0}); }, "z is Int32 [3], but the result is Bool [3]"));
  NDArray readOnly = NDArray::borrow({3}, std::as_const(z).values<int>().data());
  CHECK(refuses([&] { BroadcastAddOp::exec(z, z, readOnly, {0}); }, "read-only"));
  CHECK(z.toVector<int>() == std::vector{6, 6, 6});
}

TEST_CASE("y must line up with the listed axes") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {2, 3, 4});
  const auto add = [&](const Shape& shape, const Axes& dimension) {
    return [=, &sd] { broadcastAdd(x, sd.constant(NDArray::zeros(shape)), dimension); };
  };
  CHECK(refuses(add({2, 4}, {2, 0}),
                R"(has shape [2, 4], but dimension {2, 0} of x "x" [2, 3, 4] takes shape [4, 2])"));
  CHECK(refuses(add({1}, {1}), "takes shape [3]"));
  CHECK(refuses(add({2, 3, 4}, {1}), "takes shape [3]"));
  CHECK(refuses(add({4}, {}), "must be a scalar or have the shape of"));
  CHECK(refuses(add({3, 3}, {1, -2}), "axis 1 is repeated"));
  CHECK(refuses(add({3}, {3}), "axis 3 is out of range"));
}

TEST_CASE("the order given wins where it fits, which may be known only once fed") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1, -1});
  const SDVariable y = sd.placeHolder("y", DataType::Float64, {-1, -1});
  const SDVariable copy = broadcastCopy(x, y, {1, 0});
  const NDArray square = doubles({2, 2}, {1, 2, 3, 4});
  CHECK(gives(copy, doubles({2, 2}, {1, 3, 2, 4}), 0, {{"x", square}, {"y", square}}));
  CHECK(gives(copy, matrix(), 0, {{"x", matrix()}, {"y", matrix()}}));
}

TEST_CASE("absolute minimum and maximum keep the sign, and let NaN through") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({-3, 1, 2, 2, notANumber, 1}));
  const SDVariable y = sd.var("y", doubles({2, -2, -2, 2, 1, notANumber}));
  CHECK(gives(broadcastAMax(x, y, {0}), doubles({-3, -2, -2, 2, notANumber, notANumber})));
  CHECK(gives(broadcastAMin(x, y, {0}), doubles({2, 1, -2, 2, notANumber, notANumber})));
  CHECK(equal(grad(broadcastAMax(x, y, {0}), x).eval().rows(0, 4), doubles({1, 0, 0, 0.5})));

  const NDArray lowest = NDArray::scalar<std::int8_t>(-128);
  CHECK(
      gives(broadcastAMax(sd.var("a", lowest), sd.var("b", NDArray::scalar<std::int8_t>(127)), {}), lowest));
}

TEST_CASE("a bias has exactly the channels' length") {
  SameDiff sd;
  const SDVariable value = sd.var("value", matrix());
  const SDVariable three = sd.var("three", doubles({1, 2, 3}));
  CHECK(gives(biasAdd(three, three), doubles({2, 4, 6})));
  CHECK(sd.addOp<BiasAdd>(value, three, BiasAddAttrs{DataFormat::NCHW}).getAttrs().dataFormat ==
        DataFormat::NCHW);
  CHECK(refuses([&] { biasAdd(value, sd.constant(doubles({1}))); }, "has 3 channels on its last axis"));
  CHECK(refuses([&] { biasAdd(value, value); }, "must have rank 1"));
  CHECK(refuses([&] { biasAdd(three, three, {DataFormat::NCHW}); }, "must have rank 2 or more"));
  CHECK(refuses([&] { biasAdd(value, cast(three, DataType::Float32)); }, "cast"));

  const SDVariable late = biasAdd(value, sd.placeHolder("bias", DataType::Float64, {-1}));
  CHECK(refuses([&] { late.eval({{"bias", doubles({1})}}); }, "has shape [1]"));
}

TEST_CASE("the core classes have their originals' accessors") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({2, 2}));
  const SDVariable y = sd.var("y", NDArray::ones({2}));
  const auto& add = sd.addOp<BroadcastAddOp>(x, y, Axes{0});
  CHECK((add.x().isSame(x) && add.y().isSame(y) && add.z().isSame(add.outputVariable())));
  CHECK(add.argNames() == std::vector<std::string>{"x", "y"});
  CHECK(add.toString() == "broadcastadd = broadcastadd(x, y, dimension = [0])");
  CHECK(sd.addOp<BiasAdd>(x, y).output().name() == "biasadd");

  const auto& total = sd.addOp<Sum>(x, Axes{0});
  total.output().rename("total");
  CHECK((total.x().isSame(x) && total.z().name() == "total"));
  CHECK(total.toString() == "total = reduce_sum(x, axes = [0], keepDims = false)");
  CHECK(sd.addOp<SparseTensorDenseMatMul>(sd.constant(NDArray::eye(2, 2, DataType::Int64)), y, Shape{3, 2}, x)
            .product()
            .shape() == Shape{3, 2});

  const auto& pool =
      sd.addOp<QuantizedMaxPool>(sd.constant(NDArray::ones({1, 1, 1, 1}, DataType::UInt8)), y[0], 2 * y[1],
                                 std::vector(4, 1), std::vector(4, 1), Padding::Valid);
  CHECK(pool.outputVariablesNames() ==
        std::vector{pool.output().name(), pool.minOutput().name(), pool.maxOutput().name()});
  CHECK(pool.maxOutput().eval().toDouble() == 2);
}
