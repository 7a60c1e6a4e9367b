#include "op_table/table.hpp"
#include "support/files.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariable&;

std::size_t arenaOf(In y, const Arrays& feeds = {}) {
  return y.sameDiff().compile({.feeds = feeds, .outputs = {y}}).describe().arenaBytes;
}

}  // namespace

TEST_CASE("a Jacobian has y's shape and then x's, in either mode") {
  SameDiff sd;
  const NDArray matrix = doubles({3, 2}, {1, 2, 3, 4, 5, 6});
  const SDVariable two = sd.var("two", doubles({1, 1}));
  const SDVariable three = sd.placeHolder("three", DataType::Float64, {-1});
  const Arrays feeds = {{"three", doubles({1, 1, 1})}};
  CHECK(gives(jacobian(matmul(sd.constant(matrix), two), two), matrix));
  CHECK(gives(jacobian(matmul(three, sd.constant(matrix)), three), doubles({2, 3}, {1, 3, 5, 2, 4, 6}), 0,
              feeds));
  CHECK(gives(jacobian(expandDims(three, 1) * two, two),
              doubles({3, 2, 2}, {1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1}), 0, feeds));
  CHECK(refuses([&] { jacobian(two > 0, two); }, "must be Float32 or Float64"));
}

TEST_CASE("a Jacobian loops over the smaller side, in a graph that does not grow") {
  constexpr int large = 1000000;  // a basis of the larger side would take 8 TB
  std::vector<std::size_t> sizes;
  for (const int n : {5, large}) {
    SameDiff sd;
    const SDVariable one = sd.var("one", NDArray::scalar(3.0));
    const SDVariable many = sd.var("many", NDArray::ones({n}, DataType::Float64));
    CHECK(equal(jacobian(many * one, one).eval(), many.getArr()));
    CHECK(equal(jacobian(sum(many), many).eval(), many.getArr()));
    sizes.push_back(sd.variables().size());
  }
  CHECK(sizes[0] == sizes[1]);
}

TEST_CASE("a Jacobian falls back on reverse mode for a rule that cannot be differentiated") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(1.0));
  const auto twice = [](double value) { return 2 * value; };
  const SDVariable y = userOp(x, twice, [&](In g, In) { return SDVariables{userOp(g, twice)}; });
  CHECK(gives(jacobian(y * sd.constant(doubles({1, 3})), x), doubles({2, 6})));
}

TEST_CASE("Rosenbrock's function has its known Hessian") {
  SameDiff sd;
  const SDVariable p = sd.var("p", doubles({1, 1}));
  const SDVariable x = matmul(p, sd.constant(doubles({1, 0})));
  const SDVariable y = matmul(p, sd.constant(doubles({0, 1})));
  const SDVariable f = square(1 - x) + 100 * square(y - square(x));
  CHECK(gives(hessian(f, p), doubles({2, 2}, {802, -400, -400, 200})));
  CHECK(gives(hvp(f, p, sd.constant(doubles({1, 2}))), doubles({2, 0})));
}

TEST_CASE("jacobian and hessian take several variables at once") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({1, 2}));
  const SDVariable b = sd.var("b", NDArray::scalar(3.0F));
  const SDVariable y = square(a) * cast(b, DataType::Float64);
  for (In tall : {y, concat({y, y, y})}) {
    const SDVariables blocks = jacobian(tall, {a, b});
    CHECK(gives(stridedSlice(blocks[0], {{0, 2}}), doubles({2, 2}, {6, 0, 0, 12})));
    CHECK(gives(stridedSlice(blocks[1], {{0, 2}}), NDArray::of<float>({2}, {1, 4})));
  }
  const std::vector<SDVariables> blocks = hessian(y, {a, b});
  CHECK(gives(blocks[0][0], doubles({2, 2}, {6, 0, 0, 6})));
  CHECK(gives(blocks[0][1], NDArray::of<float>({2}, {2, 4})));
  CHECK(gives(blocks[1][0], doubles({2, 4})));
  CHECK(gives(blocks[1][1], NDArray::scalar(0.0F)));
}

TEST_CASE("a Jacobian chooses its mode once the sizes are known") {
  constexpr int large = 1000000;  // the other mode would take 1e12 operations
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
  const SDVariable scales = sd.placeHolder("scales", DataType::Float64, {-1});
  const SDVariable slopes = jacobian(sum(x) * scales, x);
  const NDArray many = NDArray::ones({large}, DataType::Float64);
  CHECK(equal(slopes.eval({{"x", many}, {"scales", doubles({1})}}), many.reshape({1, large})));
  CHECK(equal(slopes.eval({{"x", doubles({1})}, {"scales", many}}), many.reshape({large, 1})));
  CHECK(slopes.eval({{"x", doubles({})}, {"scales", doubles({1, 2})}}).shape() == Shape{2, 0});
}

TEST_CASE("a Jacobian in several blocks is whole, has derivatives, and holds no identity matrix") {
  const bool isOpen = GENERATE(false, true);
  const std::int64_t rows = GENERATE(701, 703);
  constexpr std::int64_t columns = 702;
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {isOpen ? -1 : columns});
  const Arrays feeds = {{"x", NDArray::normal({columns}, 0.01, 1, DataType::Float64)}};
  const SDVariable scales = sd.constant(NDArray::normal({rows}, 1, 2, DataType::Float64));
  const SDVariable slopes = jacobian(scales * sum(square(x)), x);
  const SDVariable expected = expandDims(scales, 1) * 2 * x;
  CHECK(roughly(slopes.eval(feeds), expected.eval(feeds)));
  CHECK(roughly(grad(sin(slopes), x).eval(feeds), grad(sin(expected), x).eval(feeds)));
  // Forward mode transposes its result, and with open sizes a branch hands it on.
  if (!isOpen && rows < columns) CHECK(arenaOf(slopes, feeds) < 1.2 * 8 * rows * columns);
}

TEST_CASE("a Jacobian's blocks are sized for the arrays inside its loops too") {
  constexpr std::int64_t n = 50000;
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({100}, DataType::Float64));
  const SDVariable wide =
      sd.placeHolder("wide", DataType::Float64, {GENERATE(std::int64_t{-1}, std::int64_t{n})});
  const auto step = [&](const SDVariables& carry, const SDVariables&) {
    return Scanned{{carry[0] * mean(cumsum(sin(sum(carry[0]) * wide), 0))}};
  };
  const SDVariable y = scan({x}, {}, step, {.length = 2}).carry[0];
  CHECK(arenaOf(jacobian(y, x), {{"wide", NDArray::ones({n}, DataType::Float64)}}) < 8 * n * 20);
}

TEST_CASE("a large Jacobian that is mostly zeros takes the memory of its result") {
  constexpr std::int64_t n = 500;
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::normal({n}, 1, 1, DataType::Float64));
  const SDVariable y = reshape(sin(x) * reverse(x, 0) + stridedSlice(x, {{0, 1}}), {2, -1});
  jacobian(y, x).rename("slopes");
  const Folder folder;
  save(sd, folder / "model");
  const SameDiff loaded = load(folder / "model");
  const SDVariable slopes = loaded.getVariable("slopes");
  CHECK(roughly(slopes.eval(), jacobianByLoop(y, x).eval()));
  CHECK(roughly(grad(square(slopes), loaded.getVariable("x")).eval(),
                grad(square(jacobianByLoop(y, x)), x).eval()));
  CHECK(arenaOf(slopes) < 1.1 * 8 * n * n);

  // Its masks and indices may yet be replaced.
  const SDVariable isFirst = reshape(triu(onesLike(expandDims(x, 1))) > 0, {n});
  CHECK(gives(sum(substitute({jacobian(where(isFirst, x, 0), x)}, {{isFirst, x == x}})[0]),
              NDArray::scalar(1.0 * n)));
  const SDVariable at = sd.constant(randomIntegers({n}, n, 1));
  const SDVariable other = sd.constant(randomIntegers({n}, n, 2));
  CHECK(equal(substitute({jacobian(gather(x, at), x)}, {{at, other}})[0].eval(),
              oneHot(other, n, DataType::Float64).eval()));
}
