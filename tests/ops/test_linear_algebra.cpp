#include <cmath>
#include <numbers>

#include "support/support.hpp"

TEST_CASE("a singular or indefinite matrix is an error that names it") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}));  // its last pivot is 1e-16
  const SDVariable b = sd.var("b", doubles({1, 1, 1}));
  CHECK(refuses([&] { solve(a, b).eval(); }, R"(solve: "a" is singular)"));
  CHECK(refuses([&] { inverse(a).eval(); }, R"(inverse: "a" is singular)"));
  CHECK(gives(logAbsDet(a), NDArray::scalar(-infinity)));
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

namespace {

bool isAllFinite(const SDVariable& x) { return reduceAll(isFinite(x)).eval().item<bool>(); }
bool isNoneFinite(const SDVariable& x) { return !reduceAny(isFinite(x)).eval().item<bool>(); }

SDVariable elementOf(const SDVariable& matrix, int row, int column) {
  return unstack(unstack(matrix)[row])[column];
}

SDVariable adjointOf(const SDVariable& x) { return conj(matrixTranspose(x)); }

}  // namespace

TEST_CASE("a singular matrix has a log determinant of -inf, and leaves the rest of its batch alone") {
  const DataType type = GENERATE(DataType::Float64, DataType::Complex128);
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({3, 2, 2}, {2, 0, 0, 4, 1, 2, 2, 4, 0, 0, 0, 0}));
  const SDVariable whole = logdet(cast(a, type));
  for (const SDVariable& y : {logAbsDet(cast(a, type)), type == DataType::Float64 ? whole : real(whole)}) {
    CHECK(gives(y, doubles({std::log(8), -infinity, -infinity}), 1e-15));
    const NDArray slope = grad(y, a).eval();
    CHECK(equal(slope.rows(0, 1), doubles({1, 2, 2}, {0.5, 0, 0, 0.25})));
    CHECK(isNoneFinite(sd.constant(slope.rows(1, 3))));
    CHECK(isNoneFinite(unstack(hvp(y, a, onesLike(a)))[1]));

    const SDVariable masked = where(isFinite(y), y, 0);
    CHECK(gives(grad(masked, a), doubles({3, 2, 2}, {0.5, 0, 0, 0.25, 0, 0, 0, 0, 0, 0, 0, 0})));
    CHECK(gives(hvp(masked, a, onesLike(a)),
                doubles({3, 2, 2}, {-0.25, -0.125, -0.125, -0.0625, 0, 0, 0, 0, 0, 0, 0, 0})));
  }
}

TEST_CASE("a gradient through the vectors of a value that is repeated but for rounding is not finite") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  SameDiff sd;
  const SDVariable a =
      sd.var("a", cast(sd.constant(doubles({3, 3}, {3, 1, 1, 1, 3, 1, 1, 1, 3})), type).eval());
  const auto [w, v] = eigh(a);
  const auto [u, s, vh] = svd(a);
  CHECK_FALSE(isAllFinite(grad(elementOf(matmul(v * w, transpose(v)), 0, 1), a)));
  CHECK_FALSE(isAllFinite(grad(elementOf(matmul(u * s, vh), 0, 1), a)));

  // The values, and the vector (1, 1, 1) / sqrt(3) of the value 5, have gradients.
  CHECK(roughly(grad(square(w), a).eval(), (2 * a).eval()));
  CHECK(roughly(grad(square(s), a).eval(), (2 * a).eval()));
  const SDVariable turn = sd.constant(doubles({3, 3}, {4, 1, 1, 1, -2, -2, 1, -2, -2})) / 27;
  CHECK(roughly(grad(square(elementOf(v, 0, 2)), a).eval(), cast(turn, type).eval()));
}

TEST_CASE("second derivatives of values are right, or not finite where a value is repeated") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  for (int seed = 0; seed < 10; ++seed) {
    SameDiff sd;
    const SDVariable u = sd.constant(NDArray::normal({4, 1}, 1, seed, type));
    const SDVariable half = sd.constant(NDArray::normal({4, 4}, 1, seed + 100, type));
    const SDVariable v = half + transpose(half);
    const SDVariable update = matmul(u, transpose(u));
    const SDVariable repeated = sd.var("repeated", (update + sd.constant(NDArray::eye(4, 4, type))).eval());
    const SDVariable apart =
        sd.var("apart", (update + diag(sd.constant(NDArray::range(1, 9, 2, type)))).eval());
    CAPTURE(type, seed);
    CHECK_FALSE(isAllFinite(hvp(square(eigh(repeated).values), repeated, v)));
    CHECK_FALSE(isAllFinite(hvp(square(svd(repeated).s), repeated, v)));
    CHECK(roughly(hvp(square(eigh(apart).values), apart, v).eval(), (2 * v).eval()));
    CHECK(roughly(hvp(square(svd(apart).s), apart, v).eval(), (2 * v).eval()));
  }
}

TEST_CASE("the gradient of singular vectors does not depend on the size of the matrix") {
  const auto [type, size] =
      GENERATE(std::pair(DataType::Float32, 1e24), std::pair(DataType::Float32, 1e-24),
               std::pair(DataType::Float64, 1e200), std::pair(DataType::Float64, 5e307));
  SameDiff sd;
  const SDVariable a = sd.var("a", cast(sd.constant(doubles({2, 2}, {3 * size, 0, 0, size})), type).eval());
  const auto [u, s, vh] = svd(a);
  const SDVariable slope = cast(grad(elementOf(matmul(u, vh), 0, 1), a), DataType::Float64);
  CHECK(gives(slope * size, doubles({2, 2}, {0, 0.25, -0.25, 0}), 1e-6));
}

TEST_CASE("the singular vectors of a value of 0 that are free to turn have no gradient") {
  SameDiff sd;
  const SDVariable twice = sd.var("twice", doubles({3, 3}, {2, 0, 0, 0, 0, 0, 0, 0, 0}));
  CHECK_FALSE(isAllFinite(grad(unstack(svd(twice).u, 1)[2], twice)));
  const SDVariable tall = sd.var("tall", doubles({3, 2}, {0.1, 0.3, 0.2, 0.6, 0.7, 2.1}));
  CHECK_FALSE(isAllFinite(grad(unstack(svd(tall).u, 1)[1], tall)));
  CHECK(isAllFinite(grad(unstack(svd(tall).u, 1)[0], tall)));
}

TEST_CASE("a derivative that depends on the phase of a complex vector is an error") {
  const DataType type = GENERATE(DataType::Complex64, DataType::Complex128);
  SameDiff sd;
  const SDVariable a = sd.var("a", NDArray::normal({3, 3}, 1, 1, type));
  const auto [u, s, vh] = svd(a);
  const SDVariable v = eigh(a).vectors;
  for (const SDVariable& y : {real(elementOf(v, 1, 1)), imag(elementOf(u, 2, 0)), real(elementOf(vh, 1, 2)),
                              real(matmul(u, conj(vh)))}) {
    for (const double weight : {1.0, 1e-20, 1e20})
      CHECK(refuses([&] { grad(weight * y, a).eval(); }, "depends on the phase"));
  }
}

TEST_CASE("no derivative is refused in which the phases cancel") {
  const DataType type = GENERATE(DataType::Complex64, DataType::Complex128);
  for (const std::int64_t size : {1, 2, 5, 24}) {
    SameDiff sd;
    const SDVariable a = sd.placeHolder("a", type, {4, size, size});
    const SDVariable direction = sd.constant(NDArray::normal(a.shape(), 1, 99, type));
    const auto [u, s, vh] = svd(a);
    const auto [w, v] = eigh(a);
    const SDVariable rebuilt = matmul(v * expandDims(cast(w, type), 1), adjointOf(v));
    SDVariables derivatives;
    for (const SDVariable& y :
         {pow(abs(v), 3), pow(abs(u), 3) + pow(abs(vh), 3), real(direction * matmul(u, vh)),
          square(abs(2 * rebuilt - a - adjointOf(a))), square(abs(v) / norm2(v, 1, {.keepDims = true}))}) {
      derivatives.insert(derivatives.end(), {grad(y, a), hvp(y, a, direction), jvp(y, a, direction)});
    }
    for (int seed = 0; seed < 5; ++seed) {
      Plan plan =
          sd.compile({.feeds = {{"a", NDArray::normal(a.shape(), 1, seed, type)}}, .outputs = derivatives});
      CAPTURE(type, size, seed);
      CHECK(errorOf([&] { plan.run(); }).empty());
    }
  }
}

TEST_CASE("a gradient that is 0 only because a repeated value is 0 is not finite either") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({3, 3}, {0, 0, 0, 0, 0, 0, 0, 0, 2}));
  const auto [w, v] = eigh(a);
  const auto [u, s, vh] = svd(a);
  CHECK_FALSE(isAllFinite(grad(elementOf(matmul(v * w, transpose(v)), 0, 1), a)));
  CHECK_FALSE(isAllFinite(grad(elementOf(matmul(u * s, vh), 0, 1), a)));
}

TEST_CASE("forward mode refuses a result that depends on a phase, also through a branch") {
  SameDiff sd;
  const SDVariable t = sd.var("t", doubles({0.5}));
  const SDVariable a = sd.constant(NDArray::normal({3, 3}, 1, 1, DataType::Complex128)) + makeComplex(t, t);
  const auto column = [&] { return real(unstack(eigh(a).vectors, 1)[1]); };
  for (const SDVariable& y : {column(), cond(sum(t) > 0, column, column)}) {
    CHECK(refuses([&] { jvp(y, t, onesLike(t)).eval(); }, "depends on the phase"));
    CHECK(refuses([&] { jacobian(y, t).eval(); }, "depends on the phase"));
  }
}
