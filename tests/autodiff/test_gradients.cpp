#include "support/support.hpp"

TEST_CASE("gradients can be differentiated to any order") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, -1}));
  SDVariable derivative = x * x * x * x;
  for (const NDArray& expected :
       {doubles({32, -4}), doubles({48, 12}), doubles({48, -24}), doubles({24, 24}), doubles({0, 0})}) {
    derivative = grad(derivative, x);
    CHECK(gives(derivative, expected));
  }
}

TEST_CASE("a gradient may be taken with respect to an op's output, and to its input as well") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(3.0));
  const SDVariable h = 2 * x;
  const SDVariables slopes = gradients(h * h + x, {h, x});
  CHECK(gives(slopes[0], NDArray::scalar(12.0)));
  CHECK(gives(slopes[1], NDArray::scalar(25.0)));
  CHECK(slopes[1].name() == "grad/x");
  CHECK(gives(grad(x, x), NDArray::scalar(1.0)));
}

TEST_CASE("equal gradients are still variables of their own") {
  SameDiff sd;
  const SDVariable a = sd.var("a", NDArray::scalar(1.0));
  const SDVariable b = sd.var("b", NDArray::scalar(2.0));
  const SDVariables slopes = gradients(a + b, {a, b});
  CHECK_FALSE(slopes[0].isSame(slopes[1]));
}

TEST_CASE("with no path, the gradient is zeros") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
  const SDVariable unrelated = sd.var("unrelated", NDArray::scalar(1.0));
  for (const SDVariable& y : {unrelated, stopGradient(x), cast(x > 0, DataType::Float64), onesLike(x),
                              cast(cast(x, DataType::Int32), DataType::Float64)}) {
    CHECK(gives(grad(y, x), doubles({0, 0}), 0, {{"x", doubles({1.5, 2})}}));
  }
  const SDVariable whole = cast(x, DataType::Int32);
  CHECK(refuses([&] { grad(unrelated, whole); }, "only floating and complex variables have derivatives"));
  CHECK(gives(grad(whole, x), doubles({0}), 0, {{"x", doubles({1.5})}}));
}

TEST_CASE("a size that is fed as 1 is summed over") {
  SameDiff sd;
  const SDVariable a = sd.placeHolder("a", DataType::Float64, {-1});
  const SDVariable b = sd.placeHolder("b", DataType::Float64, {-1});
  const SDVariable slope = grad(a * b, a);
  CHECK(gives(slope, doubles({6}), 0, {{"a", doubles({1})}, {"b", doubles({1, 2, 3})}}));
  CHECK(gives(slope, doubles({2, 2}), 0, {{"a", doubles({1, 1})}, {"b", doubles({2})}}));
}

TEST_CASE("vjp weights the result, and checks the weights") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  const SDVariable y = square(x);
  const SDVariable weights = sd.placeHolder("weights", DataType::Float64, {-1});
  const SDVariable product = vjp(y, x, weights);
  CHECK(gives(product, doubles({20, -4}), 0, {{"weights", doubles({10, -1})}}));
  CHECK(refuses([&] { product.eval({{"weights", doubles({1})}}); },
                R"(cotangent "weights" has shape [1], but)"));
  CHECK(refuses([&] { vjp(y, x, sum(x)); }, "has shape []"));
  CHECK(refuses([&] { vjp(y, x, cast(x, DataType::Float32)); }, "is Float32"));
}

TEST_CASE("calculateGradients differentiates the sum of the losses, and adds its nodes once") {
  SameDiff sd;
  const SDVariable w = sd.var("w", doubles({1, 2}));
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {2});
  const Arrays feeds = {{"x", doubles({10, 20})}};
  CHECK(refuses([&] { sd.calculateGradients(feeds, {"w"}); }, "setLossVariables"));

  sd.setLossVariables({w * x, sum(square(w))});
  const Arrays slopes = sd.calculateGradients(feeds, {"w", "x"});
  CHECK(equal(slopes.at("w"), doubles({12, 24})));
  CHECK(equal(slopes.at("x"), doubles({1, 2})));
  const std::size_t size = sd.variables().size();
  CHECK(equal(sd.calculateGradients(feeds, {"w"}).at("w"), doubles({12, 24})));
  CHECK(sd.variables().size() == size);

  sd.setLossVariables({w});
  CHECK(equal(sd.calculateGradients({}, {"w"}).at("w"), doubles({1, 1})));
}

TEST_CASE("a zero gradient stays zero, at every order") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0, 2, 3}));
  const SDVariable slope = grad(where(x > 2, log(x), 2 * x), x);
  CHECK(gives(slope, doubles({2, 2, 1.0 / 3}), 1e-15));
  CHECK(gives(grad(slope, x), doubles({0, 0, -1.0 / 9}), 1e-15));
  CHECK(gives(grad(grad(where(x > 0, 1 / sqrt(x), 0), x), x),
              doubles({0, 0.75 / std::pow(2, 2.5), 0.75 / std::pow(3, 2.5)}), 1e-14));

  // The zero is not a mask: it has derivatives of its own.
  const SDVariable one = sd.var("one", NDArray::scalar(1.0));
  CHECK(gives(grad(grad(square(1 - square(one)), one), one), NDArray::scalar(8.0)));
}

TEST_CASE("a complex gradient is that of a real loss") {
  SameDiff sd;
  const SDVariable z = sd.var("z", NDArray::scalar(std::complex<double>(3, 4)));
  CHECK(gives(grad(real(z * conj(z)), z), NDArray::scalar(std::complex<double>(6, 8))));
  CHECK(gives(grad(imag(z * z), z), NDArray::scalar(std::complex<double>(8, 6))));  // of 2 re im
}
