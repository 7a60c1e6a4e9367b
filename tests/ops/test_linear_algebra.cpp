#include <cmath>
#include <numbers>

#include "support/support.hpp"

TEST_CASE("a singular or indefinite matrix is an error that names it") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}));  // its last pivot is 1e-16
  const SDVariable b = sd.var("b", doubles({1, 1, 1}));
  CHECK(refuses([&] { solve(a, b).eval(); }, R"(solve: "a" is singular)"));
  CHECK(refuses([&] { inverse(a).eval(); }, R"(inverse: "a" is singular)"));
  CHECK(refuses([&] { logAbsDet(a).eval(); }, "singular"));
  CHECK(refuses([&] { cholesky(a).eval(); }, R"(cholesky: "a" is not positive definite)"));
  CHECK(refuses([&] { triangularSolve(a - 5, b).eval(); }, "zero on its diagonal"));

  const SDVariable batch = sd.var("batch", doubles({4, 1, 1}, {2, 3, -1, -2}));
  CHECK(refuses([&] { cholesky(batch).eval(); }, R"(matrix 2 in the batch of "batch")"));
  CHECK(refuses([&] { logdet(batch).eval(); }, "negative determinant"));
  CHECK(gives(logAbsDet(batch), doubles({std::numbers::ln2, std::log(3), 0, std::numbers::ln2}), 1e-15));

  Plan step = sd.compile({.updates = {{b, b + 1}, {a, inverse(a)}}});
  CHECK(refuses([&] { step.run(); }, "singular"));
  CHECK(equal(b.getArr(), doubles({1, 1, 1})));
}

TEST_CASE("a matrix's shape and type are checked") {
  SameDiff sd;
  const SDVariable wide = sd.placeHolder("wide", DataType::Float32, {2, 3});
  const SDVariable open = sd.placeHolder("open", DataType::Float32, {-1, -1});
  CHECK(refuses([&] { det(wide); }, "last two sizes must be equal"));
  CHECK(refuses([&] { eigh(open).values.eval({{"open", NDArray::zeros({2, 3})}}); }, "must be equal"));
  CHECK(refuses([&] { solve(matmul(wide, transpose(wide)), sum(wide, 0).rename("b")); },
                R"(2 rows, but "b" [3] has 3)"));
  CHECK(refuses([&] { qr(cast(wide, DataType::Int32)); }, "use cast"));
  CHECK(refuses([&] { svd(sd.placeHolder("huge", DataType::Float32, {20000, 20000})); }, "at most"));
}

TEST_CASE("a badly scaled matrix is not singular, and its determinant does not overflow on the way") {
  SameDiff sd;
  const SDVariable a = diag(sd.var("d", doubles({0x1p-900, 0x1p-900, 0x1p900, 0x1p901})));
  CHECK(gives(diagonal(inverse(a)), doubles({0x1p900, 0x1p900, 0x1p-900, 0x1p-901})));
  CHECK(gives(det(a), NDArray::scalar(2.0)));
  CHECK(gives(logdet(1e10 * sd.constant(NDArray::eye(100, 100, DataType::Float64))),
              NDArray::scalar(1000 * std::numbers::ln10), 1e-14));
}

TEST_CASE("a singular matrix has a determinant of 0, whose gradient is its cofactors") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({3, 2, 2}, {1, 2, 2, 4, 0, 0, 0, 0, 0, 3, 0, 0}));
  CHECK(gives(det(a), doubles({0, 0, 0})));
  CHECK(roughly(grad(det(a), a).eval(), doubles({3, 2, 2}, {4, -2, -2, 1, 0, 0, 0, 0, 0, 0, -3, 0})));
  const SDVariable zero = sd.var("zero", doubles({1, 1}, {0}));
  CHECK(gives(grad(det(zero), zero), doubles({1, 1}, {1})));
  const SDVariable shift = sd.var("shift", doubles({3, 3}, {0, 1, 0, 0, 0, 2, 0, 0, 0}));
  CHECK(roughly(grad(det(shift), shift).eval(), doubles({3, 3}, {0, 0, 0, 0, 0, 0, 2, 0, 0})));
}

TEST_CASE("repeated values spoil no gradient that does not use their vectors") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({3, 3}, {0, 0, 0, 0, 0, 0, 0, 0, 2}));
  const auto [values, vectors] = eigh(a);
  CHECK(gives(grad(square(values), a), doubles({3, 3}, {0, 0, 0, 0, 0, 0, 0, 0, 4})));
  CHECK(gives(grad(square(svd(a).s), a), doubles({3, 3}, {0, 0, 0, 0, 0, 0, 0, 0, 4})));

  // The leading vector turns by a[0][2] / 2, where a is symmetric, and by a[0][2] / 2 on the left of an SVD.
  const auto tilt = [](const SDVariable& vector) { return unstack(vector)[0] * unstack(vector)[2]; };
  CHECK(gives(grad(tilt(unstack(vectors, 1)[2]), a), doubles({3, 3}, {0, 0, 0.25, 0, 0, 0, 0.25, 0, 0})));
  CHECK(gives(grad(tilt(unstack(svd(a).u, 1)[0]), a), doubles({3, 3}, {0, 0, 0.5, 0, 0, 0, 0, 0, 0})));
}

TEST_CASE("NaN in a matrix gives NaN for that matrix alone") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({3, 1, 1}, {notANumber, 4, infinity}));
  const auto expected = [](double middle) { return doubles({notANumber, middle, notANumber}); };
  CHECK(gives(reshape(cholesky(a), {3}), expected(2)));
  CHECK(gives(reshape(svd(a).s, {3}), expected(4)));
  CHECK(gives(reshape(eigh(a).values, {3}), expected(4)));
  CHECK(gives(reshape(inverse(a), {3}), expected(0.25)));
  CHECK(gives(det(a), expected(4)));
  const SDVariable lower = sd.var("lower", doubles({2, 2}, {2, notANumber, 1, 1}));
  CHECK(gives(triangularSolve(lower, sd.constant(doubles({2, 3}))), doubles({1, 2})));
}

TEST_CASE("large factors multiply back to their matrix") {
  const DataType type = GENERATE(DataType::Float64, DataType::Complex128);
  const Shape shape = GENERATE(Shape({150, 150}), Shape({400, 70}), Shape({70, 400}), Shape({900, 1}));
  SameDiff sd;
  const NDArray matrix = NDArray::normal(shape, 1, 1, type);
  const SDVariable a = sd.var("a", matrix);
  const auto [q, r] = qr(a);
  CHECK(near(matmul(q, r).eval(), matrix, 0, 1e-12));
  const auto [u, s, vh] = svd(a);
  CHECK(near(matmul(u * cast(s, type), vh).eval(), matrix, 0, 1e-12));
  const SDVariable gram = matmul(conj(transpose(a)), a) / 400;
  const auto [values, vectors] = eigh(gram);
  CHECK(near(matmul(vectors * cast(values, type), conj(transpose(vectors))).eval(), gram.eval(), 0, 1e-12));
}

TEST_CASE("an einsum's equation and sizes are checked") {
  SameDiff sd;
  const SDVariable a = sd.placeHolder("a", DataType::Float32, {2, 3});
  const SDVariable open = sd.placeHolder("open", DataType::Float32, {-1, -1});
  CHECK(refuses([&] { einsum("ij,jk", {a}); }, "terms for 2 operands, but 1"));
  CHECK(refuses([&] { einsum("ijk", {a}); }, R"(the term "ijk" names 3 axes)"));
  CHECK(refuses([&] { einsum("i1", {a}); }, "must be letters"));
  CHECK(refuses([&] { einsum("...i...", {a}); }, "at most once"));
  CHECK(refuses([&] { einsum("ij->k", {a}); }, "has k"));
  CHECK(refuses([&] { einsum("ij->ii", {a}); }, "has i"));
  CHECK(refuses([&] { einsum("ij,jk", {a, a}); }, R"("a" [2, 3] has size 2 for j)"));
  CHECK(refuses([&] { einsum("", {}); }, "einsum"));
  const Arrays feeds = {{"open", NDArray::zeros({2, 3})}};
  CHECK(refuses([&] { einsum("ij,ji->", {open, open}).eval(feeds); }, "has shape [3, 2]"));
  CHECK(refuses([&] { einsum("ii", {open}).eval(feeds); }, "repeated letter"));
}

TEST_CASE("einsum multiplies the cheapest pair first") {
  constexpr std::int64_t size = 300000;  // the first two operands' product would take 720 GB
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({size, 1}, DataType::Float64));
  CHECK(gives(sum(einsum("ij,kj,kl->il", {x, x, x})), NDArray::scalar(double{size * size})));
}

TEST_CASE("a matrix that is exactly singular is refused, whatever the rounding") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  for (const std::int64_t size : {2, 3, 5, 10, 30}) {
    SameDiff sd;
    const SDVariable left = sd.placeHolder("left", type, {size, size - 1});
    const SDVariable right = sd.placeHolder("right", type, {size - 1, size});
    const SDVariable inverted = inverse(matmul(left - 4, right - 4));
    const SDVariable factor = cholesky(matmul(left - 4, transpose(left - 4)));
    const SDVariable regular = inverse(
        cholesky(matmul(left - 4, transpose(left - 4)) + sd.constant(NDArray::eye(size, size, type))));
    for (int seed = 0; seed < 600; seed += 2) {
      const Arrays feeds = {{"left", randomIntegers(left.shape(), 9, seed, type)},
                            {"right", randomIntegers(right.shape(), 9, seed + 1, type)}};
      CAPTURE(size, seed);
      CHECK(refuses([&] { inverted.eval(feeds); }, "singular"));
      CHECK(refuses([&] { factor.eval(feeds); }, "not positive definite"));
      CHECK(errorOf([&] { regular.eval(feeds); }).empty());
    }
  }
}

TEST_CASE("a determinant has its second derivatives at a singular matrix") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({2, 2}, {1, 2, 2, 4}));
  CHECK(roughly(hessian(det(a), a).eval(),
                doubles({2, 2, 2, 2}, {0, 0, 0, 1, 0, 0, -1, 0, 0, -1, 0, 0, 1, 0, 0, 0})));
  CHECK(checkGradients(det(sd.var("b", doubles({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}))), {}, {.order = 3}));
}

TEST_CASE("an error in a gradient names the op that it came from") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({2, 3}, {0, 1, 2, 0, 3, 1}));
  CHECK(refuses([&] { grad(qr(a).r, a).eval(); },
                R"(in the backward pass of op qr, which made "qr" at test_linear)"));
}
