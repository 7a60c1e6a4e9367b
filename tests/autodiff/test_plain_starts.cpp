#include "support/support.hpp"

namespace {

using In = const SDVariables&;

}  // namespace

TEST_CASE("a loop's state starts from plain numbers and arrays, each in the type that it is written as") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::of<float>({3}, {2, 3, 4}));
  const auto step = [&](In s, In each) {
    return Scanned{{s[0] + 1, s[1] * each[0], logicalOr(s[2], x[s[0]] > 3), s[3] + s[0]}};
  };
  const SDVariables last = scan({0, 1.0, false, NDArray::zeros({2}, DataType::Int64)}, {x}, step).carry;
  CHECK(gives(last[0], NDArray::scalar(std::int64_t{3})));
  CHECK(gives(last[1], NDArray::scalar(24.0F)));
  CHECK(gives(last[2], NDArray::scalar(true)));
  CHECK(gives(last[3], NDArray::full({2}, 3, DataType::Int64)));
  CHECK(gives(grad(last[1], x), NDArray::of<float>({3}, {12, 8, 6})));

  const auto doubled = [](In s) { return SDVariables{s[0] + 1, 2 * s[1]}; };
  CHECK(gives(
      whileLoop({0, x}, [](In s) { return s[0] < 2; }, doubled)[1], NDArray::of<float>({3}, {8, 12, 16})));
  CHECK(gives(whileLoop(sd, {0, 0.5}, [](In s) { return s[1] < 9; }, doubled)[1], NDArray::scalar(16.0)));
  CHECK(gives(scan(sd, {0, 0.5}, [&](In s, In) { return Scanned{doubled(s)}; }, {.length = 2}).carry[1],
              NDArray::scalar(2.0)));
}

TEST_CASE("a loop that fails takes its plain numbers back") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  const std::string before = sd.summary();
  const auto add = [](In s, In each) { return Scanned{{s[0] + each[0]}}; };
  CHECK(refuses([&] { scan({0}, {x}, add); }, "Int64"));
  CHECK(refuses([&] { scan({0.0}, {}, add, {.length = 2}); }, "the SameDiff as its first argument"));
  CHECK(sd.summary() == before);
}
