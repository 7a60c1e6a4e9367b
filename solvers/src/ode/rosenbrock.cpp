// RODAS, the L-stable Rosenbrock pair of orders 4 and 3 by Hairer and Wanner (1996). With J = ∂f/∂y, stage i
// solves
//
//   (I - h γ J) k[i] = h γ f(t + c[i] h, y + Σ A[i][j] k[j]) + γ Σ C[i][j] k[j] + γ h² d[i] ∂f/∂t
//
// So a step takes one factorisation and no iteration. No slope reads an integral, so those need no solve.

#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/derivatives/jacobian.hpp"

#include "autodiff/sweeps.hpp"
#include "ode/stepping.hpp"

namespace dodiff::detail {
namespace {

using StageRows = std::array<std::array<double, 5>, 6>;

constexpr double rodasGamma = 0.25;
constexpr std::array rodasNodes = {0.0, 0.386, 0.21, 0.63, 1.0, 1.0};
constexpr std::array rodasD = {0.25, -0.1043, 0.1035, -0.0362, 0.0, 0.0};
constexpr StageRows rodasA = {{
    {},
    {1.544},
    {0.9466785280815826, 0.2557011698983284},
    {3.314825187068521, 2.896124015972201, 0.9986419139977817},
    {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950},
    {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950, 1},
}};
constexpr StageRows rodasC = {{
    {},
    {-5.6688},
    {-2.430093356833875, -0.2063599157091915},
    {-0.1073529058151375, -9.594562251023355, -20.47028614809616},
    {7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160},
    {8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054},
}};
constexpr std::array rodasBend = {10.12623508344586, -7.487995877610167, -34.80091861555747,
                                  -7.992771707568823, 1.025137723295662};
constexpr std::array rodasTwist = {-0.6762803392801253, 6.087714651680015, 16.43084320892478,
                                   24.76722511418386, -6.594389125716872};

/// In place of an infinite slope, as that of sqrt(t) at 0. The error control then takes a short step.
SDVariable finiteOrZero(In x) { return where(isFinite(x), x, 0); }

SDVariables tangentsOf(const SDVariables& results, In x, In tangent) {
  if (results.empty()) return {};
  const Graph& graph = graphOf(x);
  return pushForward({membersOf(graph, results)}, membersOf(graph, {x}), {tangent});
}

}  // namespace

Attempt rosenbrockStep(const OdeSystem& system, In t, In h, const SDVariables& y, const SDVariables& slopes) {
  const SDVariable now = identityOf(t);
  const SDVariable here = identityOf(flattened(y[0]));
  const SDVariables first = system.slopes(now, reshapeLike(here, y[0]));
  const SDVariables drifts = tangentsOf(first, now, onesLike(now));
  const SDVariable jacobianHere = finiteOrZero(jacobian(flattened(first[0]), here));
  const SDVariable reach = rodasGamma * h;
  const Factors factors(identityLike(jacobianHere) - reach * jacobianHere);
  const auto solved = [&](In side) { return reshapeLike(factors.solve(flattened(side)), y[0]); };

  std::vector<SDVariables> stages;
  for (std::size_t i = 0; i < rodasNodes.size(); ++i) {
    SDVariables k =
        i == 0 ? first : system.slopes(t + rodasNodes[i] * h, y[0] + weighted(rodasA[i], stages, 0));
    for (std::size_t part = 0; part < y.size(); ++part) {
      if (rodasD[i] != 0) k[part] += rodasD[i] * h * finiteOrZero(drifts[part]);
      k[part] *= reach;
      if (i != 0) k[part] += rodasGamma * weighted(rodasC[i], stages, part);
    }
    k[0] = solved(k[0]);
    const SDVariables pulls = tangentsOf({first.begin() + 1, first.end()}, here, flattened(k[0]));
    for (std::size_t part = 1; part < y.size(); ++part) k[part] += reach * pulls[part - 1];
    stages.push_back(k);
  }

  Attempt attempt{{}, slopes, stages.back(), {}};
  SDVariables rises;
  for (std::size_t part = 0; part < y.size(); ++part) {
    rises.push_back(weighted(rodasA.back(), stages, part) + stages.back()[part]);
    attempt.next.push_back(y[part] + rises.back());
  }
  const SDVariable bend = weighted(rodasBend, stages, 0);
  const SDVariable twist = weighted(rodasTwist, stages, 0);
  attempt.curve = {y[0], {rises[0], bend, twist, zerosLike(twist)}};
  if (!system.isInterpolated) return attempt;

  // A stiff element can be right at both ends of a long step, and in its middle, but wrong between. That
  // shows in the curve's defect.
  for (const double s : {0.25, 0.75}) {
    const SDVariable slope = system.slopes(t + s * h, attempt.curve.at(scalarLike(h, s)))[0];
    const SDVariable defect = h * slope - (rises[0] + (1 - 2 * s) * bend + s * (2 - 3 * s) * twist);
    attempt.errors[0] = maximum(abs(attempt.errors[0]), abs(solved(rodasGamma * defect)));
  }
  return attempt;
}

}  // namespace dodiff::detail
