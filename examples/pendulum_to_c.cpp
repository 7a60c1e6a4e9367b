// Writes pendulum.c and pendulum.h: where a pendulum is after a tenth of a second, and the Jacobian of that.

#include <dodiff/dodiff.hpp>

int main() {
  using namespace dodiff;
  SameDiff sd;
  auto state = sd.placeHolder("state", DataType::Float64, {2});  // angle and speed
  auto torque = sd.placeHolder("torque", DataType::Float64, {});
  auto step = [&](const SDVariables& now, const SDVariables&) {
    return Scanned{{now[0] + 0.01 * now[1], now[1] + 0.01 * (torque - 9.81 * sin(now[0]))}};
  };
  auto next = stackAlong(scan(unstack(state), {}, step, {.length = 10}).carry, 0).rename("next");
  auto slopes = jacobian(next, state).rename("slopes");

  Arrays shapes = {{"state", NDArray::zeros({2}, DataType::Float64)}, {"torque", NDArray::scalar(0.0)}};
  exportC(sd, {.feeds = shapes, .outputs = {next, slopes}}, "pendulum.c");
}
