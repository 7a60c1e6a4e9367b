#include <cmath>
#include <sstream>

#include "op_table/table.hpp"

namespace {

std::string printed(const NDArray& array) {
  std::ostringstream text;
  text << array;
  return text.str();
}

}  // namespace

TEST_CASE("a shape takes any integers, and checks them") {
  const std::size_t rows = 2;
  const Shape shape{rows, 3};
  CHECK(shape == Shape(std::vector<std::int64_t>{2, 3}));
  CHECK(shape[-1] == 3);
  CHECK(shape.elementCount() == 6);
  CHECK(Shape{}.elementCount() == 1);
  CHECK(Shape{-1, 0}.elementCount() == -1);
  CHECK(refuses([&] { shape[2]; }, "axis 2 is out of range for rank 2"));
  CHECK(refuses([] { Shape{2, -2}; }, "negative size"));
  CHECK(refuses([] { Shape{std::size_t{0} - 1}; }, "more than 2^56"));
  CHECK(refuses([] { Shape{0, 1LL << 32, 1LL << 32}; }, "more than 2^56"));
  CHECK(refuses([] { Shape(std::vector<std::int64_t>(33, 1)).rank(); }, "at most 32 axes"));
}

TEST_CASE("copies of an array share its buffer, and dup does not") {
  NDArray array = NDArray::of<float>({2, 2}, {1, 2, 3, 4});
  const NDArray copy = array;
  const NDArray duplicate = array.dup();
  const NDArray secondRow = array.rows(1, 2);
  const NDArray flat = array.reshape({-1});
  array.values<float>()[3] = 9;
  CHECK(copy.toVector<float>() == std::vector<float>{1, 2, 3, 9});
  CHECK(duplicate.toVector<float>() == std::vector<float>{1, 2, 3, 4});
  CHECK(equal(secondRow, NDArray::of<float>({1, 2}, {3, 9})));
  CHECK(equal(flat, NDArray::of<float>({4}, {1, 2, 3, 9})));
}

TEST_CASE("arrays come in all nine types") {
  for (const DataType type : anyType) {
    CAPTURE(type);
    CHECK(NDArray::ones({2}, type).dataType() == type);
    CHECK(equal(NDArray::ones({2}, type).castTo(DataType::Float64), doubles({1, 1})));
    CHECK(equal(NDArray::zeros({2}, type).castTo(DataType::Float64), doubles({0, 0})));
  }
  CHECK(NDArray::of({2}, std::vector{true, false}).toVector<bool>() == std::vector{true, false});
  CHECK(NDArray::scalar(5LL).item<std::int64_t>() == 5);
}

TEST_CASE("a borrowed array is the caller's memory") {
  std::vector<float> memory = {0, 1, 2};
  NDArray writable = NDArray::borrow({2}, memory.data() + 1);
  writable.values<float>()[0] = 7;
  CHECK(memory[1] == 7);

  NDArray readOnly = NDArray::borrow({3}, std::as_const(memory).data());
  CHECK(readOnly.values<const float>()[1] == 7);
  CHECK(refuses([&] { readOnly.values<float>(); }, "read-only"));
  CHECK(refuses([] { NDArray::borrow<float>({1}, nullptr); }, "null"));
}

TEST_CASE("misuse of an array is an error") {
  const NDArray array = NDArray::zeros({2, 3});
  CHECK(refuses([] { NDArray::of<float>({3}, {1, 2}); }, "shape [3] takes 3 values, but 2 were given"));
  CHECK(refuses([] { NDArray::zeros({-1}); }, "cannot have shape [-1]"));
  CHECK(refuses([] { NDArray::zeros({1LL << 55}); }, "out of memory"));
  CHECK(refuses([] { NDArray::normal({1}, -1, 0); }, "stddev"));
  CHECK(refuses([] { NDArray::normal({1}, 1, 0, DataType::Int32); }, "not Int32"));
  CHECK(refuses([&] { array.values<double>(); }, "holds Float32, not Float64"));
  CHECK(refuses([&] { array.item<float>(); }, "not one element"));
  CHECK(refuses([&] { array.reshape({4, -1}); }, "do not fill"));
  CHECK(refuses([&] { array.rows(1, 3); }, "no rows from 1 up to 3"));
}

TEST_CASE("normal draws are seeded, and have the normal distribution's moments") {
  constexpr int count = 100000;
  const NDArray draws = NDArray::normal({count}, 2, 7, DataType::Float64);
  CHECK(equal(draws.castTo(DataType::Float32), NDArray::normal({count}, 2, 7)));
  CHECK_FALSE(equal(draws, NDArray::normal({count}, 2, 8, DataType::Float64)));
  const auto moment = [&](int power) {
    double total = 0;
    for (const double x : draws.values<double>()) total += std::pow(x / 2, power);
    return total / count;
  };
  // Five standard errors each.
  CHECK(std::abs(moment(1)) < 5 * std::sqrt(1.0 / count));
  CHECK(std::abs(moment(2) - 1) < 5 * std::sqrt(2.0 / count));
  CHECK(std::abs(moment(4) - 3) < 5 * std::sqrt(96.0 / count));
}

TEST_CASE("arrays print in aligned columns, and large ones in part") {
  CHECK(printed(NDArray::scalar(2.5)) == "2.5");
  CHECK(printed(doubles({2, 2}, {1, -2.5, 30, infinity})) == "[[   1, -2.5],\n [  30,  inf]]");
  CHECK(printed(NDArray::of<std::int8_t>({2, 1, 1}, {65, -1})) == "[[[65]],\n\n [[-1]]]");
  CHECK(printed(NDArray::of<bool>({2}, {true, false})) == "[ true, false]");
  CHECK(printed(NDArray::scalar(std::complex<float>(1, -2))) == "1-2i");
  CHECK(printed(NDArray::zeros({0, 3})) == "[] of shape [0, 3]");
  CHECK(printed(NDArray::zeros({2, 501})) == "[[0, 0, 0, ..., 0, 0, 0],\n [0, 0, 0, ..., 0, 0, 0]]");
}

TEST_CASE("range stops short of its end, and eye need not be square") {
  CHECK(equal(NDArray::range(5, 0, -2, DataType::Int32), NDArray::of<int>({3}, {5, 3, 1})));
  CHECK(equal(NDArray::range(0, 1, 0.25), NDArray::of<float>({4}, {0, 0.25, 0.5, 0.75})));
  CHECK(equal(NDArray::range(1, 0), NDArray()));
  CHECK(equal(NDArray::eye(3, 2), NDArray::of<float>({3, 2}, {1, 0, 0, 1, 0, 0})));
  CHECK(refuses([] { NDArray::range(0, 1, 0); }, "steps of 0"));
}

TEST_CASE("toDouble reads one real number of any type") {
  CHECK(NDArray::scalar(0.5F).toDouble() == 0.5);
  CHECK(NDArray::of<std::int8_t>({1, 1}, {-3}).toDouble() == -3);
  CHECK(refuses([] { NDArray::zeros({2}).toDouble(); }, "not one real number"));
  CHECK(refuses([] { NDArray::zeros({}, DataType::Complex64).toDouble(); }, "not one real number"));
}

static_assert(std::convertible_to<std::size_t, Axes> && !std::convertible_to<double, Axes> &&
              !std::convertible_to<bool, Axes>);
