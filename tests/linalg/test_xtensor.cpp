#include <dodiff/xtensor.hpp>

#include "support/support.hpp"

TEST_CASE("xtensor reads and writes an array's own buffer") {
  NDArray array = doubles({2, 2}, {1, 2, 3, 4});
  auto view = asXtensor<double>(array);
  CHECK(view(1, 0) == 3);
  view = view * view;
  CHECK(equal(array, doubles({2, 2}, {1, 4, 9, 16})));
  CHECK(equal(fromXtensor(asXtensor<double>(std::as_const(array)) + 1.0), doubles({2, 2}, {2, 5, 10, 17})));
  CHECK(refuses([&] { asXtensor<float>(array); }, "not Float32"));
}

TEST_CASE("an array borrows an xtensor, and copies one of any layout") {
  xt::xtensor<double, 2> rowMajor = {{1, 2, 3}, {4, 5, 6}};
  const NDArray borrowed = borrowXtensor(rowMajor);
  rowMajor(0, 0) = 7;
  const NDArray expected = doubles({2, 3}, {7, 2, 3, 4, 5, 6});
  CHECK(equal(borrowed, expected));

  const xt::xtensor<double, 2, xt::layout_type::column_major> columnMajor = rowMajor;
  CHECK(equal(fromXtensor(columnMajor), expected));
}
