#include "solvers/unknowns.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/ranges.h>

#include "autodiff/checks.hpp"
#include "linalg/array/epsilon.hpp"
#include "linalg/array/real_parts.hpp"
#include "linalg/array/shape_rules.hpp"

namespace dodiff::detail {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();

/// A limit for each element. Float32 rounds it towards `inwards`, so that the var can lie exactly on it.
Vector limitsOf(const Bounds::Limit& limit, const SDVariable& variable, double inwards) {
  const Shape& shape = limit.values.shape();
  if (!types::real.has(limit.values.dataType()) || (shape.rank() != 0 && shape != variable.shape())) {
    fail("a bound of {} is {} {}, but must be a real number, or real in the shape {}", Input(variable),
         limit.values.dataType(), shape, variable.shape());
  }
  Vector limits = limit.values.castTo(DataType::Float64).toVector<double>();
  limits.resize(variable.shape().elementCount(), limits.empty() ? 0 : limits.front());
  if (variable.dataType() == DataType::Float64) return limits;
  for (double& each : limits) {
    const auto near = static_cast<float>(each);
    each =
        (inwards > 0 ? near < each : near > each) ? std::nextafter(near, static_cast<float>(inwards)) : near;
  }
  return limits;
}

}  // namespace

double dot(const Vector& a, const Vector& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

double largestOf(const Vector& x) {
  return std::accumulate(x.begin(), x.end(), 0.0,
                         [](double most, double v) { return std::max(most, std::abs(v)); });
}

double normOf(const Vector& x) {
  const double largest = largestOf(x);
  const double unit = largest > 0 ? largest : 1;
  return unit * std::sqrt(std::accumulate(x.begin(), x.end(), 0.0, [&](double sum, double v) {
           return sum + (v / unit) * (v / unit);
         }));
}

bool isFinite(const Vector& x) {
  return std::ranges::all_of(x, [](double each) { return std::isfinite(each); });
}

void addMultiple(Vector& to, double factor, const Vector& x) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] += factor * x[i];
}

void append(Vector& to, const NDArray& array) {
  readingParts(array, [&](auto parts) { to.insert(to.end(), parts.begin(), parts.end()); });
}

const double* fillFrom(const double* from, const NDArray& array) {
  return withParts(
      array, [&](auto parts) { return std::ranges::copy_n(from, std::ssize(parts), parts.begin()).in; });
}

Unknowns::Unknowns(SDVariables variables, const std::vector<Bounds>& bounds)
    : variables_(std::move(variables)) {
  for (const SDVariable& variable : variables_) members_.push_back(&Access::variable(variable));
  for (const Bounds& each : bounds) {
    const Input bounded(each.variable);
    if (std::ranges::count(members_, &Access::variable(each.variable)) == 0)
      fail("{} has bounds, but is not among the vars that are fitted", bounded);
    if (std::ranges::count_if(bounds,
                              [&](const Bounds& other) { return other.variable.isSame(each.variable); }) > 1)
      fail("{} has bounds twice", bounded);
    bounded.requireType(types::floating);
  }
  for (const SDVariable& variable : variables_) {
    const auto own =
        std::ranges::find_if(bounds, [&](const Bounds& each) { return each.variable.isSame(variable); });
    if (own == bounds.end()) {
      const std::size_t parts =
          variable.shape().elementCount() * (types::complex.has(variable.dataType()) ? 2 : 1);
      lower_.insert(lower_.end(), parts, -unlimited);
      upper_.insert(upper_.end(), parts, unlimited);
      continue;
    }
    const Vector lower = limitsOf(own->lower, variable, unlimited);
    const Vector upper = limitsOf(own->upper, variable, -unlimited);
    for (std::size_t i = 0; i < lower.size(); ++i) {
      const bool hasRoom = lower[i] <= upper[i] && lower[i] < unlimited && upper[i] > -unlimited;
      if (!hasRoom) fail("no value of {} lies from {} to {}", Input(variable), lower[i], upper[i]);
    }
    lower_.insert(lower_.end(), lower.begin(), lower.end());
    upper_.insert(upper_.end(), upper.begin(), upper.end());
  }
}

double Unknowns::epsilon() const {
  double coarsest = 0;
  for (const Variable* variable : members_) coarsest = std::max(coarsest, epsilonOf(variable->type.dataType));
  return coarsest;
}

Vector Unknowns::place() const {
  Vector all;
  all.reserve(size());
  for (const Variable* variable : members_) append(all, variable->value);
  return all;
}

void Unknowns::write(const Vector& place) const {
  const double* next = place.data();
  for (const Variable* variable : members_) next = fillFrom(next, toChange(*variable));
}

Vector Unknowns::moveTo(Vector place) const {
  for (std::size_t i = 0; i < place.size(); ++i) place[i] = std::clamp(place[i], lower_[i], upper_[i]);
  write(place);
  return this->place();
}

std::string elementName(const std::string& variable, const Shape& shape, std::int64_t element) {
  return shape.rank() == 0 ? variable : fmt::format("{}{}", variable, indexOf(element, shape));
}

std::vector<std::string> Unknowns::names() const {
  std::vector<std::string> all;
  for (const Variable* variable : members_) {
    for (std::int64_t element = 0; element < variable->type.shape.elementCount(); ++element)
      all.push_back(elementName(variable->name, variable->type.shape, element));
  }
  return all;
}

Arrays Unknowns::byVariable(const Vector& numbers) const {
  Arrays arrays;
  const double* next = numbers.data();
  for (const Variable* variable : members_)
    next = fillFrom(next,
                    arrays[variable->name] = NDArray::zeros(variable->type.shape, variable->type.dataType));
  return arrays;
}

}  // namespace dodiff::detail
