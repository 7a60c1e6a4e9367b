#include <cmath>
#include <numbers>

#include "support/support.hpp"

namespace {

NDArray bools(const std::vector<bool>& values) { return NDArray::of({values.size()}, values); }

}  // namespace

TEST_CASE("arithmetic broadcasts as in NumPy, with a number on either side") {
  SameDiff sd;
  const SDVariable column = sd.var("column", doubles({2, 1}, {10, 20}));
  const SDVariable row = sd.var("row", doubles({1, 2, 4}));
  CHECK(gives(column + row, doubles({2, 3}, {11, 12, 14, 21, 22, 24})));
  CHECK(gives(column / row, doubles({2, 3}, {10, 5, 2.5, 20, 10, 5})));
  CHECK(gives(1 - row * 2, doubles({-1, -3, -7})));
  CHECK(gives(pow(2, row) + sqrt(square(row)), doubles({3, 6, 20})));
  CHECK(gives(minimum(3, maximum(row, Scalar(2))), doubles({2, 2, 3})));

  SDVariable total = row;
  (((total += 1) *= row) -= 2) /= 2;
  CHECK(gives(total, doubles({0, 2, 9})));
  CHECK(gives(row, doubles({1, 2, 4})));

  CHECK(gives(row < 2, bools({true, false, false})));
  CHECK(gives(row <= 2, bools({true, true, false})));
  CHECK(gives(2 == row, bools({false, true, false})));
  CHECK(gives(row != 2, bools({true, false, true})));
  CHECK(gives(row >= 2, bools({false, true, true})));
  CHECK(gives(row > 2, bools({false, false, true})));
}

TEST_CASE("types are never promoted, and a number must fit") {
  SameDiff sd;
  const SDVariable whole = sd.var("whole", NDArray::scalar<std::int64_t>(1));
  const SDVariable byte = cast(whole, DataType::UInt8);
  CHECK(refuses([&] { whole + byte; }, R"("whole" is Int64, but "cast" is UInt8; cast one)"));
  CHECK(refuses([&] { whole * 0.5; }, "Int64 cannot hold the number 0.5"));
  CHECK(refuses([&] { whole + 0x1p63; }, "cannot hold"));
  CHECK(refuses([&] { whole + notANumber; }, "cannot hold"));
  CHECK(refuses([&] { byte + 256; }, "UInt8 cannot hold the number 256"));
  CHECK(refuses([&] { erf(whole); }, "must be Float32 or Float64"));
  CHECK(refuses([&] { where(whole > 0, 1, 0); }, "no type of their own"));
  CHECK(gives(whole * 2.0 + ((1LL << 62) + 1), NDArray::scalar((1LL << 62) + 3)));
}

TEST_CASE("integers wrap, and their division truncates") {
  SameDiff sd;
  constexpr int lowest = std::numeric_limits<int>::min();
  const SDVariable x = sd.var("x", NDArray::of<int>({3}, {7, -7, lowest}));
  CHECK(gives(x / 2, NDArray::of<int>({3}, {3, -3, lowest / 2})));
  CHECK(gives(x / -1, NDArray::of<int>({3}, {-7, 7, lowest})));
  CHECK(gives(x - 1, NDArray::of<int>({3}, {6, -8, std::numeric_limits<int>::max()})));
  CHECK(gives(sd.var("byte", NDArray::scalar<std::uint8_t>(254)) / 255, NDArray::scalar<std::uint8_t>(0)));
  CHECK(refuses([&] { (x / 0).eval(); }, "divided by the integer 0"));
}

TEST_CASE("cast truncates, saturates and wraps") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({-1.9, 300.5, 1e30, -infinity, notANumber, 0}));
  using Limits = std::numeric_limits<std::int64_t>;
  CHECK(gives(cast(x, DataType::UInt8), NDArray::of<std::uint8_t>({6}, {0, 255, 255, 0, 0, 0})));
  CHECK(gives(cast(x, DataType::Int64),
              NDArray::of<std::int64_t>({6}, {-1, 300, Limits::max(), Limits::min(), 0, 0})));
  CHECK(gives(cast(x, DataType::Bool), bools({true, true, true, true, true, false})));
  CHECK(gives(cast(sd.var("n", NDArray::scalar(300)), DataType::Int8), NDArray::scalar<std::int8_t>(44)));
  CHECK(gives(cast(sd.var("z", NDArray::scalar(std::complex<float>(2, 3))), DataType::Float64),
              NDArray::scalar(2.0)));
}

TEST_CASE("NaN goes through, from either operand and any lane") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  constexpr int count = 67;
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", type, {count});
  const SDVariables results = {relu(x), maximum(x, 0), maximum(0, x), minimum(x, 0), minimum(0, x), abs(x),
                               sign(x), leakyRelu(x),  elu(x),        swish(x),      gelu(x)};
  for (int lane = 0; lane < count; ++lane) {
    std::vector<double> values(count);
    values[lane] = notANumber;
    const NDArray array = doubles(values).castTo(type);
    for (const SDVariable& result : results) REQUIRE(gives(result, array, 0, {{"x", array}}));
  }
}

TEST_CASE("ties share the gradient, and kinks at 0 have slope 0") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({-1, 0, 1}));
  CHECK(gives(grad(maximum(x, 0), x), doubles({0, 0.5, 1})));
  CHECK(gives(grad(minimum(0, x), x), doubles({1, 0.5, 0})));
  CHECK(gives(grad(relu(x), x), doubles({0, 0, 1})));
  CHECK(gives(grad(abs(x), x), doubles({-1, 0, 1})));
}

TEST_CASE("pow has its true derivatives at 0") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0, 0, 0, 0}));
  const SDVariable p = sd.var("p", doubles({0, 1, 2, 3}));
  SDVariable derivative = pow(x, p);
  CHECK(gives(grad(derivative, p), doubles({0, 0, 0, 0})));
  for (const NDArray& expected :
       {doubles({0, 1, 0, 0}), doubles({0, 0, 2, 0}), doubles({0, 0, 0, 6}), doubles({0, 0, 0, 0})}) {
    derivative = grad(derivative, x);
    CHECK(gives(derivative, expected));
  }
}

TEST_CASE("the composed activations follow their definitions, and have their limits") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({-infinity, -1, 2, infinity}));
  const auto byTanh = [](double v) {
    return v * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v))) / 2;
  };
  const auto byErf = [](double v) { return v * (1 + std::erf(v / std::numbers::sqrt2)) / 2; };
  CHECK(gives(leakyRelu(x, 0.25), doubles({-infinity, -0.25, 2, infinity})));
  CHECK(gives(elu(x, 2), doubles({-2, 2 * std::expm1(-1), 2, infinity}), 1e-15));
  CHECK(gives(swish(x), doubles({0, -1 / (1 + std::exp(1)), 2 / (1 + std::exp(-2)), infinity}), 1e-15));
  CHECK(gives(gelu(x), doubles({0, byErf(-1), byErf(2), infinity}), 1e-15));
  CHECK(gives(gelu(x, {.approximate = true}), doubles({0, byTanh(-1), byTanh(2), infinity}), 1e-15));
}

TEST_CASE("reshape infers one size, and permute moves elements") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 3}, {1, 2, 3, 4, 5, 6}));
  CHECK(gives(reshape(x, {-1, 2}), doubles({3, 2}, {1, 2, 3, 4, 5, 6})));
  CHECK(gives(permute(expandDims(x, 1), {2, 0, 1}), doubles({3, 2, 1}, {1, 4, 2, 5, 3, 6})));
  CHECK(refuses([&] { reshape(x, {4, -1}); }, "whose 6 elements do not fill [4, -1]"));
  CHECK(refuses([&] { reshape(x, {-1, -1}); }, "only one size"));
  CHECK(refuses([&] { reshape(x, {0, -1}); }, "could be any size"));
  CHECK(refuses([&] { permute(x, {0}); }, "must name each of its axes"));
  CHECK(refuses([&] { squeeze(x, 0); }, "not of size 1"));
  CHECK(refuses([&] { sumTo(x, transpose(x)); }, "does not broadcast"));
}

TEST_CASE("a gradient that Float32 can hold does not overflow on the way") {
  SameDiff sd;
  const SDVariable one = sd.var("one", NDArray::scalar(1.0F));
  const SDVariable subnormal = sd.var("subnormal", NDArray::scalar(0x1p-130F));
  CHECK(gives(grad(one / subnormal * 0x1p-30, one), NDArray::scalar(0x1p100F)));
  CHECK(gives(grad(log(subnormal) * 0x1p-30, subnormal), NDArray::scalar(0x1p100F)));
  CHECK(gives(grad(square(subnormal) * 0x1p127, subnormal), NDArray::scalar(0.25F)));
}

TEST_CASE("abs of a complex number is its modulus") {
  using namespace std;  // with which no name of ours may clash
  SameDiff sd;
  const SDVariable z = sd.var("z", NDArray::of<complex<double>>({2}, {{3, 4}, {0, 0}}));
  CHECK(gives(abs(z), doubles({5, 0})));
  CHECK(gives(grad(abs(z), z), NDArray::of<complex<double>>({2}, {{0.6, 0.8}, {0, 0}})));
  CHECK(refuses([&] { relu(z); }, "use real, imag or abs"));
}

TEST_CASE("mod has its divisor's sign, and round takes a half to the even number") {
  SameDiff sd;
  const SDVariable a = sd.var("a", NDArray::of<int>({5}, {7, -7, 7, -7, std::numeric_limits<int>::min()}));
  const SDVariable b = sd.var("b", NDArray::of<int>({5}, {3, 3, -3, -3, -1}));
  CHECK(gives(mod(a, b), NDArray::of<int>({5}, {1, 2, -2, -1, 0})));
  CHECK(gives(mod(cast(a, DataType::Float64), cast(b, DataType::Float64)), doubles({1, 2, -2, -1, 0})));
  CHECK(refuses([&] { mod(a, 0).eval(); }, "divided by the integer 0"));
  CHECK(gives(round(sd.var("halves", doubles({-1.5, 0.5, 1.5, 2.5}))), doubles({-2, 0, 2, 2})));
}

TEST_CASE("clip lets NaN through from any operand, and gives x the gradient on a bound") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({-2, -1, 1, 2}));
  const SDVariable spoiled = x * notANumber;
  CHECK(gives(grad(clip(x, -1, 1), x), doubles({0, 1, 1, 0})));
  for (const SDVariable& y : {clip(spoiled, 0, 1), clip(x, spoiled, 1), clip(x, 0, spoiled)})
    CHECK(gives(y, spoiled.eval()));
}

TEST_CASE("special numbers are recognised, and cause no needless NaN") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({-infinity, 0, 1000, infinity, notANumber}));
  CHECK(gives(isNaN(x), bools({false, false, false, false, true})));
  CHECK(gives(isInf(x), bools({true, false, false, true, false})));
  CHECK(gives(isFinite(makeComplex(0, x)), bools({false, true, true, false, false})));
  CHECK(gives(logAddExp(x, x), doubles({-infinity, std::log(2), 1000 + std::log(2), infinity, notANumber}),
              1e-15));
  CHECK(gives(grad(logAddExp(x, x), x), doubles({1, 1, 1, 1, notANumber})));
  CHECK(gives(softsign(x), doubles({-1, 0, 1000.0 / 1001, 1, notANumber})));

  const SDVariable extreme = sd.var("extreme", doubles({0, 0x1p600}));
  CHECK(gives(grad(atan2(extreme, stopGradient(extreme)), extreme), doubles({0, 0x1p-601}), 1e-15));
  CHECK(gives(grad(asinh(extreme), extreme), doubles({1, 0x1p-600})));
}

TEST_CASE("polygamma has its known values and poles") {
  using std::numbers::egamma;
  using std::numbers::pi;
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, -0.5, 0, -3, infinity, 1e-300, -1e-100}));
  CHECK(gives(digamma(x),
              doubles({-egamma, 2 - egamma - std::log(4), -infinity, notANumber, infinity, -1e300, 1e100}),
              1e-14));
  CHECK(gives(polygamma(1, x),
              doubles({pi * pi / 6, pi * pi / 2 + 4, infinity, infinity, 0, infinity, 1e200}), 1e-15));
  CHECK(refuses([&] { polygamma(-1, x); }, "the order must be from 0"));
}

TEST_CASE("a whole power of a complex number is a product") {
  using Complex = std::complex<double>;
  SameDiff sd;
  const SDVariable z = sd.var("z", NDArray::of<Complex>({3}, {{-2, 0}, {0, 1}, {0, 0}}));
  CHECK(gives(pow(z, 2), NDArray::of<Complex>({3}, {4, -1, 0})));
  CHECK(gives(grad(pow(z, 1), z), NDArray::of<Complex>({3}, {1, 1, 1})));
}

TEST_CASE(
    "logarithms are exact at the powers of their base, and the log of the normal tail has its derivatives") {
  SameDiff sd;
  CHECK(gives(log10(sd.constant(doubles({1e-5, 1, 1000, 1e15}))), doubles({-5, 0, 3, 15})));
  CHECK(gives(log2(sd.constant(doubles({0x1p-1074, 8, 0x1p29}))), doubles({-1074, 3, 29})));

  // The first terms of the series in 1 / x, whose next are below 1e-22.
  const SDVariable x = sd.var("x", doubles({-1e6}));
  const SDVariable slope = grad(logNormalCdf(x), x);
  CHECK(gives(slope, doubles({1e6 + 1e-6}), 1e-15));
  CHECK(gives(grad(slope, x), doubles({-1 + 1e-12}), 1e-15));
}
