#include <atomic>
#include <thread>

#include <ceres/autodiff_cost_function.h>
#include <ceres/rotation.h>
#include <dodiff/ceres.hpp>

#include "support/support.hpp"

namespace {

constexpr DataType f64 = DataType::Float64;

struct ForJets {
  template <class T>
  bool operator()(const T* turn, const T* point, T* residuals) const {
    ceres::AngleAxisRotatePoint(turn, point, residuals);
    residuals[0] *= ceres::exp(ceres::sin(point[1])) + T(2);
    return true;
  }
};

/// The residuals, and then each Jacobian.
NDArray evaluated(const ceres::CostFunction& cost, const NDArray& parameters) {
  std::vector<double> all(21);
  const std::array blocks = {parameters.values<double>().data(), &parameters.values<double>()[3]};
  std::array jacobians = {&all[3], &all[12]};
  REQUIRE(cost.Evaluate(blocks.data(), all.data(), jacobians.data()));
  return doubles(all);
}

}  // namespace

TEST_CASE("a functor for Jets gives on Real the residuals and Jacobians of Ceres's own") {
  auto sd = std::make_unique<SameDiff>();
  const SDVariable turn = sd->var("turn", NDArray::ones({3}, f64));
  const SDVariable point = sd->placeHolder("point", f64, {3});
  std::vector<Real> residuals(3);
  ForJets()(toReals(turn).data(), toReals(point).data(), residuals.data());
  const CeresCost ours(fromReals(*sd, residuals), {turn, point});
  sd.reset();
  CHECK(ours.num_residuals() == 3);
  CHECK(ours.parameter_block_sizes() == std::vector{3, 3});

  const ceres::AutoDiffCostFunction<ForJets, 3, 3, 3> theirs(new ForJets);
  for (const double angle : {0.0, 1e-12, 0.01, 1.0, 3.0}) {
    const NDArray at = concat({angle * doubles({0.3, -0.5, 0.8}), doubles({1, 2, -3})});
    CAPTURE(angle);
    CHECK(near(evaluated(ours, at), evaluated(theirs, at), 1e-11, 1e-11));
  }
}

TEST_CASE("costs that share a function keep their own feeds, on any number of threads") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", f64, {});
  const SDVariable fixed = sd.placeHolder("fixed", f64, {});
  NDArray slope = NDArray::scalar(0.0);
  const CeresCost first(sd.placeHolder("slope", f64, {}) * x + fixed, {fixed, x}, {{"slope", slope}});
  std::list<CeresCost> costs;
  for (int i = 0; i < 5; ++i) costs.emplace_back(first, Arrays{{"slope", slope += 1}});

  std::atomic<int> wrong = 0;
  const auto work = [&](double own) {
    for (int round = 0; round < 2000; ++round) {
      double expected = 0;
      for (const CeresCost& cost : costs) {
        const std::array<const double*, 2> blocks = {&own, &own};
        double residual = 0;
        double derivative = ++expected;
        std::array<double*, 2> jacobians = {nullptr, &derivative};
        const bool isDone =
            cost.Evaluate(blocks.data(), &residual, round % 2 == 0 ? jacobians.data() : nullptr);
        if (!isDone || residual != (expected + 1) * own || derivative != expected) ++wrong;
      }
    }
  };
  {
    const std::array threads = {std::jthread(work, 1), std::jthread(work, 2), std::jthread(work, 3),
                                std::jthread(work, 4)};
  }
  CHECK(wrong == 0);
  CHECK(refuses([&] { CeresCost(first, {{"slope", NDArray::scalar(1.0F)}}).lastError(); },
                "the same type and shape"));
  CHECK(refuses([&] { CeresCost(first, {{"x", slope}}).lastError(); }, "\"x\""));
}

TEST_CASE("a cost refuses bad blocks, and reports an error of the graph's as a failed evaluation") {
  SameDiff sd;
  const SDVariable a = sd.placeHolder("a", f64, {1, 1});
  const auto refusal = [&](const SDVariables& blocks) {
    return errorOf([&] { CeresCost(a, blocks).lastError(); });
  };
  CHECK(refusal({a, a}).ends_with("is listed twice"));
  CHECK(refusal({}).ends_with("at least one parameter block"));
  CHECK(refusal({sd.placeHolder("open", f64, {-1})}).ends_with("a known shape that is not empty"));

  const CeresCost cost(inverse(a), {a});
  double value = 0;
  const double* block = &value;
  double residual = 0;
  CHECK(!cost.Evaluate(&block, &residual, nullptr));
  CHECK(cost.lastError().find("singular") != std::string::npos);
  value = 4;
  CHECK((cost.Evaluate(&block, &residual, nullptr) && residual == 0.25));
}
