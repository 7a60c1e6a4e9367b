// Ops on arrays, at once.

#include <atomic>
#include <thread>

#include "op_table/table.hpp"

namespace {

/// The same generic function on arrays and on variables. Both must give the same bits, or the same error.
template <class Function>
void checkAgainstVariables(const Function& f, const NDArray& a, const NDArray& b) {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("a", a.dataType(), a.shape());
  const SDVariable y = sd.placeHolder("b", b.dataType(), b.shape());
  NDArray ours;
  NDArray theirs;
  const std::string ourError = errorOf([&] { ours = f(a, b); });
  const std::string theirError = errorOf([&] { theirs = f(x, y).eval({{"a", a}, {"b", b}}); });
  CAPTURE(a.shape(), b.shape(), a.dataType(), theirError);
  CHECK(theirError.ends_with(ourError));
  CHECK(ourError.empty() == theirError.empty());
  CHECK(sameBits(ours, theirs));
}

template <class Target>
concept AssignsToPart = requires(Target a) { a[0] = a; };
static_assert(!AssignsToPart<NDArray> && !AssignsToPart<SDVariable>, "it would change nothing");

}  // namespace

TEST_CASE("arithmetic on arrays broadcasts, and takes plain numbers on either side") {
  const NDArray a = doubles({2, 2}, {1, 2, 3, 4});
  CHECK(equal(a + doubles({10, 20}), doubles({2, 2}, {11, 22, 13, 24})));
  CHECK(equal(1 - a / 2 * doubles({2, 1}, {1, -1}), doubles({2, 2}, {0.5, 0, 2.5, 3})));
  CHECK(equal(-(12 / a), doubles({2, 2}, {-12, -6, -4, -3})));
  CHECK(equal(2 < a, NDArray::of({2, 2}, {false, false, true, true})));
  CHECK(equal(a == 2, NDArray::of({2, 2}, {false, true, false, false})));
  CHECK(equal(NDArray::scalar(INT64_MAX - 1) + 1, NDArray::scalar(INT64_MAX)));
  CHECK(refuses([] { NDArray::of({1}, {1}) * 0.5; }, "operator*: Int32 cannot hold the number 0.5"));
  CHECK(refuses([&] { a + doubles({1, 2, 3}); }, "test_arithmetic.cpp:"));
}

TEST_CASE("ops on arrays give the bits and the errors of those on variables") {
  const auto shapes =
      GENERATE(std::pair<Shape, Shape>{{}, {}}, std::pair<Shape, Shape>{{3, 4}, {4}},
               std::pair<Shape, Shape>{{3, 4}, {3, 4}}, std::pair<Shape, Shape>{{0, 2}, {2, 1}},
               std::pair<Shape, Shape>{{2, 3, 1}, {1, 5}}, std::pair<Shape, Shape>{{190, 190}, {190, 190}});
  for (const DataType type : anyType) {
    const auto check = [&](const auto& f) {
      checkAgainstVariables(f, Sample(shapes.first).draw(type, 1), Sample(shapes.second).draw(type, 2));
    };
    check([](auto& a, auto& b) { return a + b; });
    check([](auto& a, auto& b) { return a - b; });
    check([](auto& a, auto& b) { return a * b; });
    check([](auto& a, auto& b) { return a / b; });
    check([](auto& a, auto& b) { return a < b; });
    check([](auto& a, auto& b) { return a >= b; });
    check([](auto& a, auto& b) { return matmul(a, b); });
    check([](auto& a, auto& b) { return concat({a, b, a}, -1); });
    check([](auto& a, auto&) { return transpose(a); });
    check([](auto& a, auto&) { return permute(a, {1, 0}); });
    check([](auto& a, auto&) { return sum(a); });
    check([](auto& a, auto&) { return sum(a, 0, {.keepDims = true}); });
    check([](auto& a, auto&) { return mean(a, -1); });
    check([](auto& a, auto&) { return max(a, 0); });
    check([](auto& a, auto&) { return min(a); });
    check([](auto& a, auto&) { return argmax(a, 1); });
    check([](auto& a, auto&) { return argmin(a); });
  }
}

TEST_CASE("a call on arrays is not mistaken for an earlier one") {
  const NDArray a = doubles({2, 2}, {1, 2, 3, 4});
  for (int round = 0; round < 2; ++round) {
    CHECK(equal(sum(a), NDArray::scalar(10.0)));
    CHECK(equal(sum(a, {}), a));
    CHECK(equal(sum(a, 0), doubles({4, 6})));
    CHECK(equal(sum(a, 1), doubles({3, 7})));
    CHECK(equal(sum(a, 0, {.keepDims = true}), doubles({1, 2}, {4, 6})));
    CHECK(equal(sum(a, {0, 1}), NDArray::scalar(10.0)));
  }
  // More shapes than the cache has slots.
  for (int count = 0; count < 3000; ++count)
    REQUIRE(sum(NDArray::ones({count})).item<float>() == static_cast<float>(count));
}

TEST_CASE("a result never shares its argument's buffer") {
  NDArray a = doubles({1, 2});
  const std::vector<NDArray> results = {transpose(a), sum(a, {}), concat({a}), a[Slice{}],
                                        compute([](auto& x) { return x; }, a)};
  a *= 0;
  for (const NDArray& result : results) CHECK(equal(result, doubles({1, 2})));
}

TEST_CASE("a compound assignment writes into the array's buffer, or changes nothing") {
  NDArray a = NDArray::of({2, 2}, {1, 2, 3, 4});
  NDArray row = a.rows(1, 2);
  row *= 10;
  a += a[0];
  const NDArray expected = NDArray::of({2, 2}, {2, 4, 31, 42});
  CHECK(equal(a, expected));
  CHECK(refuses([&] { row -= a; }, "does not fit"));
  CHECK(refuses([&] { a /= NDArray::of({2}, {1, 0}); }, "operator/="));
  CHECK(refuses([&] { a.assign(row); }, "[1, 2]"));
  CHECK(equal(a, expected));
  const int fixed = 1;
  NDArray borrowed = NDArray::borrow({}, &fixed);
  CHECK(refuses([&] { borrowed += 1; }, "read-only"));
}

TEST_CASE("threads compute on arrays at once") {
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int own = 0; own < 4; ++own) {
    threads.emplace_back([&wrong, own] {
      for (int i = 0; i < 2000; ++i)
        wrong += sum(NDArray::full({1 + i % 7}, own) * 2).toDouble() != 2 * own * (1 + i % 7) ? 1 : 0;
    });
  }
  threads.clear();
  CHECK(wrong == 0);
}

TEST_CASE("compute runs any function of variables") {
  const NDArray a = doubles({0, 3});
  CHECK(equal(compute([](auto& x, auto& y) { return hypot(x, y); }, a, doubles({4})), doubles({4, 5})));
  CHECK(equal(compute([&](const SDVariable& x) { return grad(x * x * a, x); }, a), doubles({0, 18})));
  SameDiff other;
  const SDVariable foreign = other.var("foreign", a);
  CHECK(refuses([&] { compute([&](auto&) { return foreign; }, a); }, "another SameDiff"));
  CHECK(refuses([&] { maximum(a, 0); }, "inside compute"));
}

TEST_CASE("an array beside a variable is a constant") {
  SameDiff sd;
  NDArray a = doubles({2, 2}, {1, 2, 3, 4});
  const SDVariable x = sd.var("x", doubles({1, -1}));
  const SDVariables results = {a * x, matmul(a, x), where(a > 2, x, 0), gather(a, argmin(x)),
                               squaredError(x, a[0])};
  a *= 0;
  CHECK(gives(results[0], doubles({2, 2}, {1, -2, 3, -4})));
  CHECK(gives(results[1], doubles({-1, -1})));
  CHECK(gives(results[2], doubles({2, 2}, {0, 0, 1, -1})));
  CHECK(gives(results[3], doubles({3, 4})));
  CHECK(gives(results[4], NDArray::scalar(4.5)));
  CHECK(gives(where(x > 0, doubles({5, 6}), 0), doubles({5, 0})));

  const std::string before = sd.summary();
  CHECK(refuses([&] { x + NDArray::ones({2}); }, "Float32"));
  CHECK(refuses([&] { matmul(x, doubles({1, 2, 3})); }, "matmul"));
  CHECK(sd.summary() == before);
}

TEST_CASE("full, linspace and uniform make what they say") {
  CHECK(equal(NDArray::full({2}, INT64_MAX, DataType::Int64), NDArray::of({2}, {INT64_MAX, INT64_MAX})));
  CHECK(refuses([] { NDArray::full({2}, 300, DataType::UInt8); }, "cannot hold"));
  CHECK(equal(NDArray::linspace(1, -1, 5, DataType::Float64), doubles({1, 0.5, 0, -0.5, -1})));
  CHECK(equal(NDArray::linspace(0, 49, 50, DataType::Int32), NDArray::range(0, 50, 1, DataType::Int32)));
  CHECK(equal(NDArray::linspace(-1e308, 1e308, 3, DataType::Float64), doubles({-1e308, 0, 1e308})));
  CHECK(NDArray::linspace(0.1, 0.7, 7, DataType::Float64).at<double>({-1}) == 0.7);
  CHECK(equal(NDArray::linspace(2, 3, 1, DataType::Float64), doubles({2})));
  CHECK(refuses([] { NDArray::linspace(0, 1, -1); }, "linspace"));

  const NDArray draws = NDArray::uniform({100000}, 2, 5, 1, DataType::Float64);
  CHECK(std::abs(mean(draws).toDouble() - 3.5) < 5 * std::sqrt(0.75 / 100000));
  CHECK((min(draws).toDouble() >= 2 && max(draws).toDouble() < 5));
  CHECK(max(NDArray::uniform({1000}, 1, 1 + 0x1p-22, 1)).toDouble() < 1 + 0x1p-22);
  CHECK(refuses([] { NDArray::uniform({1}, 1, 0, 1); }, "in order"));
}

TEST_CASE("an assignment is right for arrays that overlap, and leaves one that it cannot change as it was") {
  NDArray whole = NDArray::range(0, 1000).castTo(DataType::Float64);
  NDArray later = whole.rows(1, 1000);
  later += whole.rows(0, 999);
  CHECK(whole.at<double>({std::size_t{999}}) == 999 + 998);

  NDArray counts = NDArray::of<int>({2}, {6, 8});
  CHECK(refuses([&] { counts /= NDArray::of<int>({2}, {2, 0}); }, "0"));
  CHECK(equal(counts, NDArray::of<int>({2}, {6, 8})));
  const std::array<double, 2> fixed = {1, 2};
  NDArray borrowed = NDArray::borrow({2}, fixed.data());
  CHECK(refuses([&] { borrowed *= 2; }, "read-only"));
}

TEST_CASE("the first argument of a loss or a convolution may be an array") {
  SameDiff sd;
  const SDVariable w = sd.var("w", doubles({1, 1, 1}, {3}));
  CHECK(equal(conv1d(doubles({1, 2, 1}, {1, 2}), w).eval(), doubles({1, 2, 1}, {3, 6})));
  CHECK(squaredError(doubles({1, 1, 1}, {1}), w).eval().toDouble() == 4);
}
