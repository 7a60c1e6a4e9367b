// Bundle adjustment: finds cameras and points from where the cameras saw the points. Ceres solves it twice
// with one reprojection function, first on dodiff's derivatives and then on its own Jets.

#include <array>
#include <cmath>
#include <iostream>
#include <vector>

#include <ceres/ceres.h>
#include <ceres/rotation.h>
#include <dodiff/ceres.hpp>
#include <dodiff/dodiff.hpp>

using namespace dodiff;

namespace {

constexpr std::int64_t cameraCount = 6;
constexpr std::int64_t pointCount = 40;
constexpr DataType f64 = DataType::Float64;

/// A camera is a rotation, a translation, a focal length and two terms of radial distortion.
template <class T>
std::array<T, 2> projected(const T* camera, const T* point) {
  std::array<T, 3> turned;
  ceres::AngleAxisRotatePoint(camera, point, turned.data());
  const T u = -(turned[0] + camera[3]) / (turned[2] + camera[5]);
  const T v = -(turned[1] + camera[4]) / (turned[2] + camera[5]);
  const T radius = u * u + v * v;
  const T scale = camera[6] * (1.0 + radius * (camera[7] + radius * camera[8]));
  return {scale * u, scale * v};
}

struct ByJets {
  template <class T>
  bool operator()(const T* camera, const T* point, T* residuals) const {
    const std::array<T, 2> pixel = projected(camera, point);
    for (const int i : {0, 1}) residuals[i] = pixel[i] - seen.at<double>({i});
    return true;
  }

  NDArray seen;
};

/// Makes up a scene, and starts from a poor guess of it, with the first camera not turned at all.
template <class MakeCost>
double finalCost(const MakeCost& costFor) {
  const NDArray typical = NDArray::of<double>({9}, {0, 0, 0, 0, 0, -8, 500, 0, 0});
  const NDArray spread = NDArray::of<double>({9}, {0.2, 0.2, 0.2, 1, 1, 1, 20, 0.05, 0.01});
  NDArray cameras = typical + spread * NDArray::normal({cameraCount, 9}, 1, 1, f64);
  NDArray points = NDArray::normal({pointCount, 3}, 1, 2, f64);
  const NDArray noise = NDArray::normal({cameraCount, pointCount, 2}, 0.5, 3, f64);

  ceres::Problem problem;
  for (std::int64_t i = 0; i < cameraCount; ++i) {
    for (std::int64_t j = 0; j < pointCount; ++j) {
      double* camera = &cameras.values<double>()[9 * i];
      double* point = &points.values<double>()[3 * j];
      const auto [u, v] = projected(camera, point);
      problem.AddResidualBlock(costFor(NDArray::of({2}, {u, v}) + noise[{i, j}]), nullptr, camera, point);
    }
  }
  cameras += spread * NDArray::normal({cameraCount, 9}, 0.2, 4, f64);
  points += NDArray::normal({pointCount, 3}, 0.1, 5, f64);
  for (const int i : {0, 1, 2}) cameras.set({0, i}, 0);

  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_SCHUR;
  options.num_threads = 2;
  options.function_tolerance = 1e-12;
  options.max_num_iterations = 200;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  std::cout << summary.BriefReport() << '\n';
  return summary.termination_type == ceres::CONVERGENCE ? summary.final_cost : NAN;
}

}  // namespace

int main() {
  SameDiff sd;
  auto camera = sd.placeHolder("camera", f64, {9});
  auto point = sd.placeHolder("point", f64, {3});
  const auto [u, v] = projected(toReals(camera).data(), toReals(point).data());
  auto residuals = fromReals(sd, {u, v}) - sd.placeHolder("seen", f64, {2});
  const CeresCost first(residuals, {camera, point}, {{"seen", NDArray::zeros({2}, f64)}});
  auto costFor = [&](const NDArray& seen) { return new CeresCost(first, {{"seen", seen}}); };

  const double ours = finalCost(costFor);
  const double theirs = finalCost(
      [](const NDArray& seen) { return new ceres::AutoDiffCostFunction<ByJets, 2, 9, 3>(new ByJets{seen}); });
  return std::abs(ours / theirs - 1) < 1e-9 ? 0 : 1;
}
