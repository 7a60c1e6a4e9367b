// The opt-in bridge to Ceres Solver: a cost function whose residuals and Jacobians are a graph's.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <limits>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <ceres/cost_function.h>

#include "dodiff/autodiff/same_diff.hpp"
#include "dodiff/autodiff/transforms.hpp"
#include "dodiff/derivatives/jacobian.hpp"
#include "dodiff/eigen.hpp"

namespace dodiff {

namespace detail {

/// The plans of one residual function. Each evaluation borrows a copy of them, with buffers of its own.
class ResidualPlans {
 public:
  ResidualPlans(SDVariable residuals, SDVariables blocks, Arrays feeds) {
    if (residuals.dataType() != DataType::Float64) refuse("the residuals", residuals, "must be Float64");
    SameDiff& sd = residuals.sameDiff();
    for (const auto& feed : feeds) names_.push_back(feed.first);
    for (auto block = blocks.begin(); block != blocks.end(); ++block) {
      if (block->dataType() != DataType::Float64 || block->shape().elementCount() < 1)
        refuse("the block", *block, "must be Float64, and have a known shape that is not empty");
      const auto isSame = [&](const SDVariable& other) { return other.isSame(*block); };
      if (std::any_of(blocks.begin(), block, isSame)) refuse("the block", *block, "is listed twice");
      if (feeds.contains(block->name())) refuse("the block", *block, "is also among the feeds");
    }
    if (blocks.empty()) throw Error("CeresCost: it needs at least one parameter block");

    std::vector<std::pair<SDVariable, SDVariable>> standIns;
    for (SDVariable& block : blocks) {
      if (block.variableType() != VariableType::PlaceHolder)
        block = standIns.emplace_back(block, placeHolderFor(block)).second;
      names_.push_back(block.name());
      feeds[block.name()] = NDArray::zeros(block.shape(), DataType::Float64);
    }
    if (!standIns.empty()) residuals = substitute({residuals}, standIns).front();
    SDVariables all = jacobian(residuals, blocks);
    all.insert(all.begin(), residuals);
    original_ = std::make_unique<Copy>(sd.compile({.feeds = feeds, .outputs = {residuals}}),
                                       sd.compile({.feeds = feeds, .outputs = all}));
    for (const std::string& name : names_) original_->inputs.push_back(feeds.at(name));
    blockCount_ = blocks.size();
  }

  std::int64_t residualCount() const { return original_->values.output(0).elementCount(); }

  /// A copy of `feeds`, in the place of each one's name among `data`.
  void replace(std::vector<NDArray>& data, const Arrays& feeds) const {
    const auto end = names_.end() - static_cast<std::ptrdiff_t>(blockCount_);
    data.resize(names_.size() - blockCount_);
    for (const auto& [name, array] : feeds) {
      const auto place = static_cast<std::size_t>(std::find(names_.begin(), end, name) - names_.begin());
      if (place == data.size() || array.shape() != original_->inputs[place].shape() ||
          array.dataType() != original_->inputs[place].dataType())
        throw Error("CeresCost: the feed \"" + name +
                    "\" must be one that the first cost has, in the same type and shape");
      data[place] = array.dup();
    }
  }

  bool evaluate(const std::vector<NDArray>& data, double const* const* parameters, double* residuals,
                double** jacobians) {
    try {
      std::list<Copy> borrowed = borrow();
      borrowed.front().run(data, parameters, residuals, jacobians);
      const std::scoped_lock lock(mutex_);
      idle_.splice(idle_.begin(), borrowed);
      return true;
    } catch (const std::exception& error) {  // which would end the program, on a thread of Ceres's
      const std::scoped_lock lock(mutex_);
      lastError_ = error.what();
      return false;
    }
  }

  std::string lastError() const {
    const std::scoped_lock lock(mutex_);
    return lastError_;
  }

 private:
  struct Copy {
    Copy(Plan valuesAlone, Plan all) : values(std::move(valuesAlone)), withJacobians(std::move(all)) {}

    void run(const std::vector<NDArray>& data, double const* const* parameters, double* residuals,
             double** jacobians) {
      for (std::size_t i = 0; i < data.size(); ++i) inputs[i].assign(data[i]);
      for (std::size_t i = data.size(); i < inputs.size(); ++i)
        std::copy_n(parameters[i - data.size()], inputs[i].elementCount(), inputs[i].values<double>().data());
      Plan& plan = jacobians == nullptr ? values : withJacobians;
      plan.run();
      const auto write = [&](std::size_t output, double* to) {
        const NDArray array = plan.output(static_cast<int>(output));
        if (to != nullptr) std::ranges::copy(array.values<double>(), to);
      };
      write(0, residuals);
      for (std::size_t i = 0; jacobians != nullptr && i < inputs.size() - data.size(); ++i)
        write(i + 1, jacobians[i]);
    }

    Plan values, withJacobians;
    std::vector<NDArray> inputs;  // in the order of the names
  };

  [[noreturn]] static void refuse(const std::string& role, const SDVariable& variable,
                                  const std::string& fault) {
    throw Error("CeresCost: " + role + " \"" + variable.name() + "\" " + fault);
  }

  static SDVariable placeHolderFor(const SDVariable& block) {
    SameDiff& sd = block.sameDiff();
    return sd.placeHolder(block.name() + "/block_" + std::to_string(sd.variables().size()), DataType::Float64,
                          block.shape());
  }

  std::list<Copy> borrow() {
    const std::scoped_lock lock(mutex_);
    std::list<Copy> one;
    if (!idle_.empty()) {
      one.splice(one.begin(), idle_, idle_.begin());
      return one;
    }
    Copy& copy = one.emplace_back(original_->values.clone(), original_->withJacobians.clone());
    for (std::size_t i = 0; i < names_.size(); ++i) {
      const NDArray& buffer = copy.inputs.emplace_back(
          NDArray::zeros(original_->inputs[i].shape(), original_->inputs[i].dataType()));
      copy.values.bind(names_[i], buffer);
      copy.withJacobians.bind(names_[i], buffer);
    }
    return one;
  }

  std::vector<std::string> names_;  // of the feeds, and then of the blocks
  std::size_t blockCount_ = 0;
  std::unique_ptr<Copy> original_;  // never run
  mutable std::mutex mutex_;
  std::list<Copy> idle_;
  std::string lastError_;
};

}  // namespace detail

/// A ceres::CostFunction. Any number of threads may evaluate it at once, and it may outlive its SameDiff.
class CeresCost final : public ceres::CostFunction {
 public:
  /// The residuals are the elements of a Float64 variable. Each block is a Float64 placeholder or var, whose
  /// values Ceres will give. `feeds` are copied, and are for the other placeholders.
  CeresCost(const SDVariable& residuals, const SDVariables& blocks, const Arrays& feeds = {})
      : plans_(std::make_shared<detail::ResidualPlans>(residuals, blocks, feeds)) {
    plans_->replace(data_, feeds);
    set_num_residuals(narrowed(plans_->residualCount()));
    for (const SDVariable& block : blocks)
      mutable_parameter_block_sizes()->push_back(narrowed(block.shape().elementCount()));
  }

  /// The same function with some of its feeds replaced, as for another observation. Nothing is compiled
  /// again.
  CeresCost(const CeresCost& first, const Arrays& feeds) : plans_(first.plans_), data_(first.data_) {
    plans_->replace(data_, feeds);
    set_num_residuals(first.num_residuals());
    *mutable_parameter_block_sizes() = first.parameter_block_sizes();
  }

  /// An error of the graph's, such as a singular matrix, makes this false. Ceres then tries a shorter step.
  bool Evaluate(double const* const* parameters, double* residuals, double** jacobians) const override {
    return plans_->evaluate(data_, parameters, residuals, jacobians);
  }

  /// The message of the latest such error, in this cost or any that shares its function. Empty if there was
  /// none.
  std::string lastError() const { return plans_->lastError(); }

 private:
  static int narrowed(std::int64_t count) {
    if (count < 1 || count > std::numeric_limits<int>::max())
      throw Error("CeresCost: Ceres cannot take " + std::to_string(count) + " residuals or parameters");
    return static_cast<int>(count);
  }

  std::shared_ptr<detail::ResidualPlans> plans_;
  std::vector<NDArray> data_;
};

}  // namespace dodiff

// So that code written for Jets, which calls `ceres::sin` and the like, takes Reals too.
namespace ceres {

using dodiff::real_math::abs;
using dodiff::real_math::acos;
using dodiff::real_math::asin;
using dodiff::real_math::atan;
using dodiff::real_math::atan2;
using dodiff::real_math::cbrt;
using dodiff::real_math::ceil;
using dodiff::real_math::copysign;
using dodiff::real_math::cos;
using dodiff::real_math::cosh;
using dodiff::real_math::erf;
using dodiff::real_math::erfc;
using dodiff::real_math::exp;
using dodiff::real_math::exp2;
using dodiff::real_math::expm1;
using dodiff::real_math::fdim;
using dodiff::real_math::floor;
using dodiff::real_math::fma;
using dodiff::real_math::fmax;
using dodiff::real_math::fmin;
using dodiff::real_math::hypot;
using dodiff::real_math::isfinite;
using dodiff::real_math::isinf;
using dodiff::real_math::isnan;
using dodiff::real_math::lerp;
using dodiff::real_math::log;
using dodiff::real_math::log10;
using dodiff::real_math::log1p;
using dodiff::real_math::log2;
using dodiff::real_math::pow;
using dodiff::real_math::signbit;
using dodiff::real_math::sin;
using dodiff::real_math::sinh;
using dodiff::real_math::sqrt;
using dodiff::real_math::tan;
using dodiff::real_math::tanh;

/// As the template in <ceres/rotation.h>, which branches on the angle. By Rodrigues' formula, the result is
/// x + a (w × x) + b (w × (w × x)), where a = sin(t) / t and b = (1 - cos(t)) / t^2 for the length t of w.
// NOLINTNEXTLINE: Ceres's name
inline void AngleAxisRotatePoint(const dodiff::Real* angleAxis, const dodiff::Real* point,
                                 dodiff::Real* result) {
  using dodiff::Real;
  const auto turned = [&](const Real* x) {
    std::array<Real, 3> product;
    for (std::size_t i = 0; i < 3; ++i) {
      const Real forward = angleAxis[(i + 1) % 3] * x[(i + 2) % 3];
      product[i] = forward - angleAxis[(i + 2) % 3] * x[(i + 1) % 3];
    }
    return product;
  };
  const Real squared =
      angleAxis[0] * angleAxis[0] + angleAxis[1] * angleAxis[1] + angleAxis[2] * angleAxis[2];
  const auto isSmall = squared < 1e-8;  // where two terms of their series are exact
  const Real half = sqrt(where(isSmall, 1, squared)) / 2;
  const Real ratio = sin(half) / half;
  const Real a = where(isSmall, 1 - squared / 6, ratio * cos(half));
  const Real b = where(isSmall, 0.5 - squared / 24, ratio * ratio / 2);
  const std::array<Real, 3> once = turned(point);
  const std::array<Real, 3> twice = turned(once.data());
  for (std::size_t i = 0; i < 3; ++i) result[i] = point[i] + a * once[i] + b * twice[i];
}

}  // namespace ceres
