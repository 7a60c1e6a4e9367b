// lu, the complete qr, lstsq and matrixExp, at their hard cases.

#include <cmath>

#include "support/support.hpp"

TEST_CASE("lu factors a singular matrix, and keeps a NaN to its own matrix") {
  SameDiff sd;
  const auto [l, u, rows] = lu(sd.var("a", doubles({2, 2, 2}, {1, 2, 2, 4, 1, notANumber, 2, 3})));
  CHECK(gives(rows, NDArray::of<std::int64_t>({2, 2}, {1, 0, 0, 1})));
  CHECK(gives(l, doubles({2, 2, 2}, {1, 0, 0.5, 1, 1, 0, notANumber, 1})));
  CHECK(gives(u, doubles({2, 2, 2}, {2, 4, 0, 0, notANumber, notANumber, 0, notANumber})));
}

TEST_CASE("the other columns of a complete q span the null space, and have its derivative") {
  SameDiff sd;
  const SDVariable a = sd.var("a", NDArray::normal({5, 2}, 1, 1, DataType::Float64));
  const SDVariable others = qr(a, {.complete = true}).q[{Slice{}, Slice{2}}];
  const SDVariable thin = qr(a).q;
  const NDArray weights = NDArray::normal({5, 5}, 1, 2, DataType::Float64);
  CHECK(roughly(grad(weights * matmul(others, transpose(others)), a).eval(),
                -grad(weights * matmul(thin, transpose(thin)), a).eval()));
}

TEST_CASE("lstsq keeps the digits that the normal equations lose, in any units") {
  SameDiff sd;
  const NDArray a = doubles({3, 2}, {1, 1, 1e-9, 0, 0, 1e-9}) * doubles({1e-100, 1e100});
  const NDArray x = doubles({2e100, -1e-100});
  CHECK(gives(lstsq(sd.constant(a), matmul(a, x)), x, 1e-6));
}

TEST_CASE("lstsq refuses a matrix that lacks full rank, and gives NaN for a NaN") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  const auto solved = [&](const NDArray& a) {
    SameDiff sd;
    const SDVariable open = sd.placeHolder("a", type, {-1, -1});
    return lstsq(open, onesLike(sum(open, 1))).eval({{"a", a.castTo(type)}});
  };
  const NDArray two = NDArray::normal({50, 2}, 1, 1, DataType::Float64);
  for (const NDArray& a : {matmul(two, doubles({2, 3}, {1, 1, 0.3, 0, 1e-3, 0.7})),
                           doubles({2, 2}, {1, 0, 2, 0}), doubles({2, 3}, {1, 2, 3, 2, 4, 6})})
    CHECK(refuses([&] { solved(a); }, R"("a" must have full rank)"));
  CHECK(equal(solved(doubles({2, 1}, {1, notANumber})), doubles({notANumber}).castTo(type)));
}

TEST_CASE("matrixExp is right for large, stiff and lopsided matrices") {
  const auto exponential = [](const std::vector<double>& a) {
    return compute([](auto& x) { return matrixExp(x); }, doubles({2, 2}, a));
  };
  CHECK(near(exponential({0, -100, 100, 0}),
             doubles({2, 2}, {std::cos(100), -std::sin(100), std::sin(100), std::cos(100)}), 1e-13));
  CHECK(near(exponential({-300, 0, 0, -1}), doubles({2, 2}, {std::exp(-300), 0, 0, std::exp(-1)}), 1e-12));
  CHECK(near(exponential({1, 1e8, 0, -1}),
             doubles({2, 2}, {std::exp(1), 1e8 * std::sinh(1), 0, std::exp(-1)}), 1e-12));
  CHECK(equal(exponential({0, 1e200, 0, 0}), doubles({2, 2}, {1, 1e200, 0, 1})));
  for (const double beyond : {-1e30, infinity, notANumber})
    CHECK(equal(exponential({beyond, 0, 0, 1}), NDArray::full({2, 2}, notANumber, DataType::Float64)));
}

TEST_CASE("a fast rate beside a slow one leaves the matrix exponential right, or NaN") {
  const auto slowEntry = [](double fast, DataType type) {
    return compute(matrixExp, doubles({2, 2}, {fast, 0, 0, -1}).castTo(type))[{1, 1}].toDouble();
  };
  CHECK(std::abs(slowEntry(-3e7, DataType::Float32) - std::exp(-1)) < 1e-7);
  CHECK(std::isnan(slowEntry(-1e17, DataType::Float64)));
}
