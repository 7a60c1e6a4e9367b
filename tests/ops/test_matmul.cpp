#include "support/support.hpp"

TEST_CASE("matmul follows NumPy's rules for vectors and batches") {
  SameDiff sd;
  const SDVariable m = sd.var("m", doubles({2, 3}, {1, 2, 3, 4, 5, 6}));
  const SDVariable v = sd.var("v", doubles({1, 0, -1}));
  const SDVariable batch = sd.var("batch", doubles({2, 1, 2}, {1, 0, 1, 1}));
  CHECK(gives(matmul(m, v), doubles({-2, -2})));
  CHECK(gives(matmul(v, transpose(m)), doubles({-2, -2})));
  CHECK(gives(matmul(v, v), NDArray::scalar(2.0)));
  CHECK(gives(matmul(batch, m), doubles({2, 1, 3}, {1, 2, 3, 5, 7, 9})));
  CHECK(gives(matmul(reshape(v, {3, 1, 1, 1}), batch),
              doubles({3, 2, 1, 2}, {1, 0, 1, 1, 0, 0, 0, 0, -1, 0, -1, -1})));

  CHECK(refuses([&] { matmul(m, m); }, R"("m" [2, 3] has 3 columns, but "m" [2, 3] has 2 rows)"));
  CHECK(refuses([&] { matmul(v, m); }, R"("v" [3] has 3 columns)"));
  CHECK(refuses([&] { matmul(sum(v), v); }, "rank 1 or more"));
  CHECK(refuses([&] { matmul(reshape(v, {3, 1, 1}), batch); }, "do not broadcast"));
}

TEST_CASE("products of whole numbers are exact, at every edge of a tile or a block") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64, DataType::Complex64);
  const auto check = [&](std::int64_t rows, std::int64_t depth, std::int64_t columns) {
    const auto a = randomIntegers({rows, depth}, 9, 1).toVector<std::int64_t>();
    const auto b = randomIntegers({depth, columns}, 9, 2).toVector<std::int64_t>();
    SameDiff sd;
    const SDVariable wholeA = sd.var("a", NDArray::of({rows, depth}, a));
    const SDVariable wholeB = sd.var("b", NDArray::of({depth, columns}, b));
    const NDArray expected = evaluateReference({matmul(wholeA, wholeB)})[0].castTo(type);  // by plain loops
    CAPTURE(type, rows, depth, columns);
    const SDVariables lefts = {cast(wholeA, type),
                               transpose(sd.var("at", cast(transpose(wholeA), type).eval()))};
    const SDVariables rights = {cast(wholeB, type),
                                transpose(sd.var("bt", cast(transpose(wholeB), type).eval()))};
    for (const SDVariable& left : lefts) {
      for (const SDVariable& right : rights) {
        CHECK(gives(matmul(left, right), expected));
        // A loop packs the right factor beforehand.
        const auto step = [&](const SDVariables& carry, const SDVariables&) {
          return Scanned{carry, {matmul(carry[0], right)}};
        };
        CHECK(equal(squeeze(scan({left}, {}, step, {.length = 1}).outputs[0], 0).eval(), expected));
      }
    }
  };
  for (const int rows : {1, 2, 5, 9, 13}) {
    for (const int columns : {1, 7, 8, 16, 17, 41}) check(rows, 131, columns);
  }
  check(1031, 33, 70);
  check(50, 70, 1100);
  check(61, 530, 301);
  check(3, 600, 333);
  check(1, 300, 700);
  check(700, 300, 1);
  check(17, 9001, 7);
  check(513, 515, 517);
}
