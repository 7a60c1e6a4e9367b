// The explicit Runge-Kutta pair of orders 5 and 4 by Dormand and Prince (1980), with its dense output of
// order 4.

#include "ode/stepping.hpp"

namespace dodiff::detail {

Attempt dormandPrinceStep(const OdeSystem& system, In t, In h, const SDVariables& y,
                          const SDVariables& slopes) {
  static constexpr std::array nodes = {1.0 / 5, 3.0 / 10, 4.0 / 5, 8.0 / 9, 1.0, 1.0};
  static constexpr std::array<std::array<double, 6>, 6> rows = {{
      {1.0 / 5},
      {3.0 / 40, 9.0 / 40},
      {44.0 / 45, -56.0 / 15, 32.0 / 9},
      {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
      {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
      {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84},
  }};
  static constexpr std::array ofError = {71.0 / 57600,      0.0,        -71.0 / 16695, 71.0 / 1920,
                                         -17253.0 / 339200, 22.0 / 525, -1.0 / 40};
  static constexpr std::array ofCurve = {-12715105075.0 / 11282082432,  0.0,
                                         87487479700.0 / 32700410799,   -10690763975.0 / 1880347072,
                                         701980252875.0 / 199316789632, -1453857185.0 / 822651844,
                                         69997945.0 / 29380423};

  std::vector<SDVariables> stages = {slopes};
  SDVariable rise;
  SDVariable end;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    rise = h * weighted(rows[i], stages, 0);
    end = y[0] + rise;
    stages.push_back(system.slopes(t + nodes[i] * h, end));
  }
  Attempt attempt{{end}, stages.back(), {}, {}};
  for (std::size_t part = 0; part < y.size(); ++part) {
    if (part != 0) attempt.next.push_back(y[part] + h * weighted(rows.back(), stages, part));
    attempt.errors.push_back(h * weighted(ofError, stages, part));
  }
  const SDVariable bend = h * slopes[0] - rise;
  attempt.curve = {y[0], {rise, bend, rise - h * stages.back()[0] - bend, h * weighted(ofCurve, stages, 0)}};
  return attempt;
}

}  // namespace dodiff::detail
