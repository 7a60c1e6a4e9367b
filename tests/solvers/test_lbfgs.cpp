#include <sstream>

#include "support/support.hpp"

TEST_CASE("L-BFGS finds the minimum of Rosenbrock's function, and leaves no nodes") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::normal({20}, 0.1, 0, DataType::Float64));
  const SDVariable head = stridedSlice(x, 0, {.end = -1});
  const SDVariable loss = 100 * square(stridedSlice(x, 0, {.begin = 1}) - square(head)) + square(1 - head);
  const std::string before = sd.summary();
  const LbfgsResult result = fitLbfgs(loss);
  CHECK(result.status == LbfgsStatus::Converged);
  CHECK(result.largestGradient <= 1e-7);
  CHECK(result.evaluations < 200);  // gradient descent takes tens of thousands
  CHECK(near(x.getArr(), NDArray::ones({20}, DataType::Float64), 1e-6));
  CHECK(sd.summary() == before);
}

TEST_CASE("L-BFGS gives the least-squares solution, for fed data and chosen vars") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  SameDiff sd;
  const SDVariable a = sd.placeHolder("a", type, {-1, 5});
  const SDVariable b = sd.var("b", NDArray::normal({40, 1}, 1, 2, type));
  const SDVariable w = sd.var("w", NDArray::zeros({5, 1}, type));
  const Arrays feeds = {{"a", NDArray::normal({40, 5}, 1, 1, type)}};
  const LbfgsResult result = fitLbfgs(squaredError(matmul(a, w), b), feeds, {.variables = {w}});
  CHECK(result.status != LbfgsStatus::MaxIterations);
  const NDArray normalEquations = solve(matmul(transpose(a), a), matmul(transpose(a), b)).eval(feeds);
  CHECK(near(w.getArr(), normalEquations, 0, type == DataType::Float32 ? 1e-3 : 1e-6));
}

TEST_CASE("L-BFGS steps back from where the loss is NaN or cannot be computed") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 1}, {0.3}));
  const SDVariable logarithm = GENERATE(true, false) ? log(x) : 2 * log(cholesky(x));
  CHECK(fitLbfgs(100 * x - logarithm).status != LbfgsStatus::MaxIterations);
  CHECK(near(x.getArr(), doubles({1, 1}, {0.01}), 1e-6));
}

TEST_CASE("L-BFGS fits a complex var") {
  SameDiff sd;
  const SDVariable z = sd.var("z", NDArray::scalar(std::complex(1.0, 2.0)));
  fitLbfgs(square(abs(z * z + 4)));
  CHECK(near(z.getArr(), NDArray::scalar(std::complex(0.0, 2.0)), 1e-6));
}

TEST_CASE("L-BFGS says why it stopped") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1.3, -2}));
  const LbfgsResult cut = fitLbfgs(exp(x) + square(x), {}, {.maxIterations = 1});
  CHECK(cut.status == LbfgsStatus::MaxIterations);
  CHECK(cut.loss == sum(exp(x) + square(x)).eval().item<double>());
  CHECK(fitLbfgs(maximum(x - 0.1, 0.3 - 2 * x)).status == LbfgsStatus::NoProgress);
  CHECK(refuses([&] { fitLbfgs(log(-abs(x))); }, "at the start, the loss or its gradient is not finite"));
  CHECK(refuses([&] { fitLbfgs(1e200 * square(x - 3)); }, "scale the loss down"));
  CHECK(refuses([&] { fitLbfgs(x, {}, {.memory = 0}); }, "memory must be at least 1"));
}

TEST_CASE("an L-BFGS result prints as one line") {
  CHECK((std::ostringstream() << LbfgsResult{LbfgsStatus::MaxIterations, 0.5, 0.25, 3, 4}).str() ==
        "not converged after 3 iterations: loss 0.5, largest gradient 0.25");
}

TEST_CASE("whether L-BFGS has converged does not depend on units") {
  const double ofLoss = GENERATE(1e-20, 1.0, 1e20);
  const double ofPlace = GENERATE(1e-8, 1.0, 1e8);
  const std::int64_t count = GENERATE(2, 100);
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::full({count}, 0.5 * ofPlace, DataType::Float64));
  const SDVariable head = x[Slice{0, -1}] / ofPlace;
  const SDVariable loss = 100 * square(x[Slice{1}] / ofPlace - square(head)) + square(1 - head) + 1;
  CHECK(fitLbfgs(ofLoss * loss).status == LbfgsStatus::Converged);
  CHECK(near(x.getArr(), NDArray::full({count}, ofPlace, DataType::Float64), 1e-5));
}

TEST_CASE("L-BFGS converges at 0 and along a level valley, but not on a saddle or a plateau") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0, 0}));
  CHECK(fitLbfgs(square(x[0] * x[1] - 1)).status == LbfgsStatus::NoProgress);
  x.setArray(doubles({3, 2}));
  CHECK(fitLbfgs(square(x[0] * x[1] - 1) + 1).status == LbfgsStatus::Converged);
  CHECK(fitLbfgs(cosh(x[0] + 0.3 * x[1]) + cosh(x[1])).status == LbfgsStatus::Converged);
  CHECK(near(x.getArr(), doubles({0, 0}), 0, 1e-9));
  CHECK(fitLbfgs(1 + exp(-x)).status != LbfgsStatus::Converged);
}

TEST_CASE("L-BFGS keeps within bounds, and stops when its callback says") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({-1.2, 1}));
  const SDVariable loss = 100 * square(x[1] - square(x[0])) + square(1 - x[0]);
  LbfgsOptions options{.bounds = {{x, -2, doubles({0.5, 9})}}};
  options.callback = [&](const FitProgress& progress) {
    CHECK(loss.eval().toDouble() == progress.loss);
    CHECK(x.getArr().at<double>({0}) <= 0.5);
    return progress.iterations != 4;
  };
  CHECK(fitLbfgs(loss, {}, options).status == LbfgsStatus::Stopped);
  options.callback = {};
  CHECK(fitLbfgs(loss, {}, options).status == LbfgsStatus::Converged);
  CHECK(near(x.getArr(), doubles({0.5, 0.25}), 1e-7));

  // The nearest point of a box, among enough elements for the Hessian not to be formed.
  const NDArray target = NDArray::normal({300}, 1, 0);
  const SDVariable w = sd.var("w", NDArray::zeros({300}));
  CHECK(fitLbfgs(cosh(w - target), {}, {.bounds = {{w, -0.1, 0.7}}}).status == LbfgsStatus::Converged);
  CHECK(near(w.getArr(), clip(sd.constant(target), -0.1, 0.7).eval(), 0, 5e-3));
}

TEST_CASE("L-BFGS does not take a maximum, a level start or a large offset for convergence") {
  SameDiff sd;
  const SDVariable zeros = sd.var("zeros", NDArray::zeros({GENERATE(1, 100)}, DataType::Float64));
  CHECK(fitLbfgs(square(zeros * zeros - 1)).status == LbfgsStatus::NoProgress);
  CHECK(fitLbfgs(1 - exp(-square(zeros - 100))).status == LbfgsStatus::NoProgress);
  const SDVariable time = sd.var("time", NDArray::scalar(1.7e9 + 30));
  CHECK(fitLbfgs(square(time - 1.7e9), {}, {.maxIterations = 0}).status == LbfgsStatus::MaxIterations);
}
