// Fits the four noise levels of a Kalman filter to a simulated damped rotation, by maximum likelihood. The
// Hessian gives standard errors. The true levels must lie within four of them, and the whitened innovations
// must have unit covariance.
#include <cmath>
#include <cstdint>
#include <iostream>
#include <numbers>

#include <dodiff/dodiff.hpp>

using namespace dodiff;

namespace {

constexpr std::int64_t steps = 1000;
constexpr DataType float64 = DataType::Float64;

// state' = transition state + process noise, and reading = sensor state + sensor noise.
struct Model {
  SDVariable transition, sensor;
  SDVariable processNoise, sensorNoise;  // standard deviations
};

Model makeModel(const SDVariable& logNoise) {
  SameDiff& sd = logNoise.sameDiff();
  const SDVariables noise = split(exp(logNoise), {2, 2});
  return {.transition = sd.constant(NDArray::of({2, 2}, {0.9, 0.3, -0.3, 0.9})),
          .sensor = sd.constant(NDArray::of({2, 2}, {1.0, 0.0, 0.5, 1.0})),
          .processNoise = noise[0],
          .sensorNoise = noise[1]};
}

// The readings [steps, 2] of a state that starts at 0.
NDArray simulate(const NDArray& logNoise) {
  SameDiff sd;
  const Model model = makeModel(sd.constant(logNoise));
  auto kicks = model.processNoise * sd.constant(NDArray::normal({steps, 2}, 1, /*seed=*/1, float64));
  auto errors = model.sensorNoise * sd.constant(NDArray::normal({steps, 2}, 1, /*seed=*/2, float64));
  auto advance = [&](const SDVariables& carry, const SDVariables& kick) {
    auto state = matmul(model.transition, carry[0]) + kick[0];
    return Scanned{.carry = {state}, .outputs = {state}};
  };
  auto states = scan({sd.constant(NDArray::zeros({2}, float64))}, {kicks}, advance).outputs[0];
  return (einsum("ij,tj->ti", {model.sensor, states}) + errors).eval();
}

// The covariance of `map` times a vector of this covariance, plus independent noise.
SDVariable propagate(const SDVariable& map, const SDVariable& covariance, const SDVariable& noise) {
  return matmul(matmul(map, covariance), transpose(map)) + diag(square(noise));
}

struct Filtered {
  SDVariable negativeLogLikelihood;
  SDVariable innovations;  // [steps, 2], whitened
};

Filtered filter(const Model& model, const SDVariable& readings) {
  auto update = [&](const SDVariables& belief, const SDVariables& reading) {
    auto state = matmul(model.transition, belief[0]);
    auto covariance = propagate(model.transition, belief[1], model.processNoise);
    auto root = cholesky(propagate(model.sensor, covariance, model.sensorNoise));
    auto innovation = triangularSolve(root, reading[0] - matmul(model.sensor, state));
    auto gain = triangularSolve(root, matmul(model.sensor, covariance));
    return Scanned{.carry = {state + matmul(innovation, gain), covariance - matmul(transpose(gain), gain)},
                   .outputs = {innovation, log(diagonal(root))}};
  };
  const SDVariables start = {zerosLike(model.processNoise), zerosLike(model.transition)};
  const SDVariables outputs = scan(start, {readings}, update).outputs;
  auto terms = square(outputs[0]) / 2 + outputs[1] + std::log(2 * std::numbers::pi) / 2;
  return {.negativeLogLikelihood = sum(terms), .innovations = outputs[0]};
}

}  // namespace

int main() {
  const NDArray truth = NDArray::of({4}, {std::log(0.5), std::log(0.3), std::log(0.4), std::log(0.7)});
  const NDArray readings = simulate(truth);
  const Arrays feeds = {{"readings", readings}};

  SameDiff sd;
  auto logNoise = sd.var("logNoise", NDArray::zeros({4}, float64));
  const auto [loss, innovations] = filter(makeModel(logNoise), sd.placeHolder("readings", float64, {-1, 2}));
  const GradCheckReport derivatives =
      checkGradients(loss, {{"readings", readings.rows(0, 10)}}, {.order = 2, .variables = {logNoise}});
  const LbfgsResult result = fitLbfgs(loss / steps, feeds, {.gradientTolerance = 1e-6});

  const NDArray errors = sqrt(diagonal(inverse(hessian(loss, logNoise)))).eval(feeds);
  const NDArray scores = ((logNoise - sd.constant(truth)) / sd.constant(errors)).eval();
  const NDArray covariance = (matmul(transpose(innovations), innovations) / steps).eval(feeds);
  const NDArray zeros = NDArray::zeros({4}, float64);
  const Report recovered = allClose(scores, zeros, {.absolute = 4});
  const Report precise = allClose(errors, zeros, {.absolute = 0.2});
  const Report white =
      allClose(covariance, NDArray::eye(2, 2, float64), {.absolute = 4 * std::sqrt(2.0 / steps)});

  std::cout << derivatives << "\nnoise levels " << exp(logNoise).eval() << ", " << result
            << "\nstandard errors of their logarithms " << errors << "\nz-scores " << scores
            << "\ncovariance of the innovations\n"
            << covariance << '\n';
  return derivatives && result.status == LbfgsStatus::Converged && recovered && precise && white ? 0 : 1;
}
