#include "support/support.hpp"

namespace {

NDArray pairs(const std::vector<int>& values) { return NDArray::of({values.size() / 2, 2}, values); }

}  // namespace

TEST_CASE("fed indices may change from run to run") {
  SameDiff sd;
  const SDVariable indices = sd.placeHolder("indices", DataType::Int32, {-1, 2});
  const SDVariable values = sd.constant(doubles({1, 10}));
  const SDVariable b = sd.var("b", doubles({3, 1}, {1, 2, 3}));
  const SDVariable product =
      sparseTensorDenseMatMul(indices, values, sd.constant(NDArray::of<int>({2}, {2, 3})), b);
  NDArray fed = pairs({1, 2, 0, 0});
  Plan plan = sd.compile({.feeds = {{"indices", fed}}, .outputs = {product}});
  plan.run();
  CHECK(equal(plan.output(0), doubles({2, 1}, {10, 3})));
  fed.values<int>()[2] = 1;
  plan.run();
  CHECK(equal(plan.output(0), doubles({2, 1}, {0, 13})));

  for (const int column : {3, -1}) {
    fed.values<int>()[3] = column;
    const std::string message =
        "entry 1 has index [1, " + std::to_string(column) + "], outside the sparse matrix's shape [2, 3]";
    CHECK(refuses([&] { plan.run(); }, message));
    CHECK(refuses([&] { evaluateReference({product}, {{"indices", fed}}); }, message));
    CHECK(refuses([&] { grad(product, values).eval({{"indices", fed}}); }, message));
    CHECK(refuses([&] { sparseTensorDenseMatMul(sd.constant(fed), values, {2, 3}, b).eval(); }, message));
  }
}

TEST_CASE("constant indices give what fed ones give") {
  const SparseMatMulAttrs attrs{GENERATE(false, true), GENERATE(false, true)};
  const bool constantValues = GENERATE(false, true);
  SameDiff sd;
  const NDArray indices = randomIntegers({50, 2}, 9, 0);
  const NDArray values = NDArray::normal({50}, 1, 1, DataType::Complex128);
  const SDVariable b = sd.var("b", NDArray::normal({9, 9}, 1, 2, DataType::Complex128));
  const SDVariable fed =
      sparseTensorDenseMatMul(sd.var("indices", indices), sd.var("values", values), {9, 9}, b, attrs);
  const auto& op = sd.addOp<SparseTensorDenseMatMul>(
      sd.constant(indices), constantValues ? sd.constant(values) : sd.getVariable("values"), Shape{9, 9}, b,
      attrs);
  CHECK(op.getAttrs().adjointA == attrs.adjointA);
  CHECK(roughly(op.outputVariable().eval(), evaluateReference({fed})[0]));
}

TEST_CASE("a sparse matrix is never made dense") {
  constexpr int size = 1000000;  // dense, it would take 8 TB
  SameDiff sd;
  const SDVariable values = sd.var("values", doubles({2, 3}));
  const SDVariable b = sd.var("b", NDArray::ones({size, 1}, DataType::Float64));
  const SDVariable product =
      sparseTensorDenseMatMul(sd.constant(pairs({5, size - 1, 5, size - 1})), values, {size, size}, b);
  const SDVariable slope = grad(square(product), values);  // of (v0 + v1)^2
  CHECK(gives(slope, doubles({10, 10})));
  CHECK(gives(grad(slope, values), doubles({4, 4})));
}

TEST_CASE("a sparse product's arguments are checked") {
  SameDiff sd;
  const SDVariable indices = sd.constant("indices", pairs({0, 0, 1, 1}));
  const SDVariable values = sd.var("values", doubles({1, 2}));
  const SDVariable b = sd.var("b", NDArray::ones({3, 4}, DataType::Float64));
  const auto multiply = [](const SDVariable& i, const SDVariable& v, const Shape& shape,
                           const SDVariable& dense, SparseMatMulAttrs attrs = {}) {
    return [=] { sparseTensorDenseMatMul(i, v, shape, dense, attrs); };
  };
  CHECK(
      refuses(multiply(indices, values, {2, 2}, b), R"([2, 2] has 2 columns, but b "b" [3, 4] has 3 rows)"));
  CHECK(refuses(multiply(indices, values, {2, 3}, b, {.adjointB = true}), "the adjoint of b"));
  CHECK(refuses(multiply(indices, values, {-1, 3}, b), "two known sizes"));
  CHECK(refuses(multiply(reshape(indices, {4}), values, {2, 3}, b), "must be [nnz, 2]"));
  CHECK(refuses(multiply(cast(indices, DataType::UInt8), values, {2, 3}, b), "Int32 or Int64"));
  CHECK(refuses(multiply(indices, sum(values), {2, 3}, b), "one value for each entry"));
  CHECK(refuses(multiply(indices, cast(values, DataType::Float32), {2, 3}, b), "cast"));
  CHECK(refuses(multiply(indices, values, {2, 2}, values), "must have rank 2"));
}
