// The vars of a fit as one vector of doubles, with two numbers for a complex element.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dodiff/solvers/fitting.hpp"

#include "autodiff/graph.hpp"
#include "linalg/errors/error_context.hpp"

namespace dodiff::detail {

using Vector = std::vector<double>;

double dot(const Vector& a, const Vector& b);
double normOf(const Vector& x);  // no square overflows
double largestOf(const Vector& x);
bool isFinite(const Vector& x);
void addMultiple(Vector& to, double factor, const Vector& x);

/// Appends an array's real numbers.
void append(Vector& to, const NDArray& array);

/// Writes the numbers from `from` on into an array, and returns the next.
const double* fillFrom(const double* from, const NDArray& array);

/// Such as "w[0, 2]".
std::string elementName(const std::string& variable, const Shape& shape, std::int64_t element);

/// What `evaluate` returns, or nothing where the graph fails, as on a matrix that is not positive definite.
template <class Evaluate>
auto ifDefined(const Evaluate& evaluate) -> std::optional<decltype(evaluate())> {
  try {
    return evaluate();
  } catch (const Error& error) {
    rethrowIfOutOfRoom(error);
    return std::nullopt;
  }
}

class Unknowns {
 public:
  Unknowns(SDVariables variables, const std::vector<Bounds>& bounds);

  const SDVariables& variables() const { return variables_; }
  std::size_t size() const { return lower_.size(); }

  /// That of the coarsest type among them.
  double epsilon() const;

  /// The vars' values.
  Vector place() const;

  /// Sets the vars, even beyond their bounds.
  void write(const Vector& place) const;

  /// Sets the vars to the nearest point within the bounds, and returns that as they hold it.
  Vector moveTo(Vector place) const;

  /// Whether an element lies on a bound, beyond which this change would take it.
  bool isBlocked(std::size_t i, const Vector& place, double change) const {
    return (change <= 0 && place[i] <= lower_[i]) || (change >= 0 && place[i] >= upper_[i]);
  }

  /// Of each element.
  std::vector<std::string> names() const;

  /// A number for each element, as an array for each var.
  Arrays byVariable(const Vector& numbers) const;

 private:
  SDVariables variables_;
  std::vector<const Variable*> members_;
  Vector lower_, upper_;
};

/// Puts the vars back at a place when it ends, however that is. The place may change meanwhile.
class RestoredPlace {
 public:
  RestoredPlace(const Unknowns& unknowns, const Vector& place) : unknowns_(unknowns), place_(place) {}
  RestoredPlace(const RestoredPlace&) = delete;
  RestoredPlace& operator=(const RestoredPlace&) = delete;
  ~RestoredPlace() { unknowns_.write(place_); }

 private:
  const Unknowns& unknowns_;
  const Vector& place_;
};

}  // namespace dodiff::detail
