// Models that are written once, for dodiff's variables and for a peer's dual numbers.
#pragma once

#include <array>
#include <cstddef>

namespace bench {

template <class T>
T dot(const std::array<T, 3>& a, const std::array<T, 3>& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/// Rodrigues' formula, for a rotation by the length of `axis`.
template <class T>
std::array<T, 3> rotated(const std::array<T, 3>& x, std::array<T, 3> axis) {
  const T angle = sqrt(dot(axis, axis));
  for (T& part : axis) part /= angle;
  const T cosine = cos(angle);
  const T sine = sin(angle);
  const T along = dot(axis, x) * (1.0 - cosine);
  std::array<T, 3> y;
  for (std::size_t i = 0; i < 3; ++i) {
    const std::size_t j = (i + 1) % 3;
    const std::size_t k = (i + 2) % 3;
    y[i] = x[i] * cosine + (axis[j] * x[k] - axis[k] * x[j]) * sine + axis[i] * along;
  }
  return y;
}

/// Where a camera sees a point, in Snavely's model. The 12 parameters are the camera's rotation, translation,
/// focal length and two terms of distortion, and then the point.
template <class T>
std::array<T, 2> projected(const T* p) {
  const std::array<T, 3> turned = rotated<T>({p[9], p[10], p[11]}, {p[0], p[1], p[2]});
  const T depth = turned[2] + p[5];
  const T u = -(turned[0] + p[3]) / depth;
  const T v = -(turned[1] + p[4]) / depth;
  const T radius = u * u + v * v;
  const T scale = p[6] * (1.0 + radius * (p[7] + radius * p[8]));
  return {u * scale, v * scale};
}

inline constexpr int lotkaVolterraSteps = 1000;

/// A step of the classic Runge-Kutta method.
template <class State, class Slope>
State rungeKutta(const State& y, const Slope& slope) {
  constexpr double step = 0.01;
  const State k1 = slope(y);
  const State k2 = slope(y + k1 * (step / 2));
  const State k3 = slope(y + k2 * (step / 2));
  const State k4 = slope(y + k3 * step);
  return y + (k1 + (k2 + k3) * 2.0 + k4) * (step / 6);
}

}  // namespace bench
