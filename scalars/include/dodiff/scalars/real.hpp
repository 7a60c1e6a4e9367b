// A number type for code that is templated on its scalar, such as `template <class T> T f(const T* x)`.
// Calling that with Reals adds its arithmetic to a graph.
#pragma once

#include <concepts>
#include <iosfwd>
#include <iterator>
#include <limits>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>
#include <vector>

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// Argument-dependent lookup finds what is here. So `dodiff::sin` stays one function, which can be passed as
/// one.
namespace real_math {

/// A Float64 scalar: a plain number, or a variable of rank 0. Arithmetic on numbers alone gives a number.
class Real {
 public:
  Real(double number = 0) : number_(number) {}
  explicit Real(const SDVariable& scalar, std::source_location location = std::source_location::current());

  /// Nothing for a variable, and an empty handle for a number.
  std::optional<double> number() const;
  const SDVariable& variable() const { return variable_; }

  /// `if (x)` and `double(x)` do not compile, and the remark is here for the compiler's message to show.
  template <class NoValueYet>
    requires std::is_arithmetic_v<NoValueYet>
  explicit operator NoValueYet() const = delete;  // a Real has no value yet: use where, or fromReal and eval

 private:
  double number_ = 0;
  SDVariable variable_;
};

/// A Real, with the caller's line for errors and reports. Callers need not name it.
class RealArgument : public Real {
 public:
  RealArgument(const Real& real, std::source_location location = std::source_location::current())
      : Real(real), location_(location) {}
  RealArgument(double number, std::source_location location = std::source_location::current())
      : Real(number), location_(location) {}

  const std::source_location& location() const { return location_; }

 private:
  std::source_location location_;
};

/// What comparing Reals gives: a plain truth, or a Bool variable of rank 0.
class Condition {
 public:
  template <std::same_as<bool> Bool>
  Condition(Bool truth) : truth_(truth) {}
  explicit Condition(const SDVariable& scalar,
                     std::source_location location = std::source_location::current());

  /// As Real's.
  std::optional<bool> truth() const;
  const SDVariable& variable() const { return variable_; }

  /// A graph must hold both sides of a branch, so `if (x < y)` and `x < y ? a : b` do not compile.
  template <std::same_as<bool> UseWhere>
  operator UseWhere() const = delete;  // a comparison of Reals is no bool: use where(condition, a, b)

 private:
  bool truth_ = false;
  SDVariable variable_;
};

using Arg = const RealArgument&;

Real operator+(Arg a, Arg b);
Real operator-(Arg a, Arg b);
Real operator*(Arg a, Arg b);
Real operator/(Arg a, Arg b);
Real operator+(Arg x);
Real operator-(Arg x);
Real& operator+=(Real& a, Arg b);
Real& operator-=(Real& a, Arg b);
Real& operator*=(Real& a, Arg b);
Real& operator/=(Real& a, Arg b);
inline Real& operator++(Real& x) { return x += 1; }
inline Real& operator--(Real& x) { return x -= 1; }
inline Real operator++(Real& x, int) { return std::exchange(x, x + 1); }
inline Real operator--(Real& x, int) { return std::exchange(x, x - 1); }

Condition operator==(Arg a, Arg b);
Condition operator!=(Arg a, Arg b);
Condition operator<(Arg a, Arg b);
Condition operator<=(Arg a, Arg b);
Condition operator>(Arg a, Arg b);
Condition operator>=(Arg a, Arg b);

/// Both sides are always computed.
Condition operator&&(const Condition& a, const Condition& b);
Condition operator||(const Condition& a, const Condition& b);
Condition operator!(const Condition& x);
inline Condition operator&&(std::same_as<bool> auto a, const Condition& b) { return Condition(a) && b; }
inline Condition operator&&(const Condition& a, std::same_as<bool> auto b) { return a && Condition(b); }
inline Condition operator||(std::same_as<bool> auto a, const Condition& b) { return Condition(a) || b; }
inline Condition operator||(const Condition& a, std::same_as<bool> auto b) { return a || Condition(b); }

/// The side that is not chosen cannot spoil a derivative, even where it is NaN or infinite.
Real where(const Condition& condition, Arg ifTrue, Arg ifFalse);

// The functions of <cmath>, with its conventions: round takes a half away from 0, fmod has the sign of a, and
// fmax passes over a NaN.

Real abs(Arg x);
Real fabs(Arg x);
Real ceil(Arg x);
Real floor(Arg x);
Real trunc(Arg x);
Real round(Arg x);
Real nearbyint(Arg x);
Real rint(Arg x);
Real sqrt(Arg x);
Real cbrt(Arg x);
Real exp(Arg x);
Real exp2(Arg x);
Real expm1(Arg x);
Real log(Arg x);
Real log2(Arg x);
Real log10(Arg x);
Real log1p(Arg x);
Real sin(Arg x);
Real cos(Arg x);
Real tan(Arg x);
Real asin(Arg x);
Real acos(Arg x);
Real atan(Arg x);
Real sinh(Arg x);
Real cosh(Arg x);
Real tanh(Arg x);
Real asinh(Arg x);
Real acosh(Arg x);
Real atanh(Arg x);
Real erf(Arg x);
Real erfc(Arg x);
Real lgamma(Arg x);
Real tgamma(Arg x);
Real pow(Arg a, Arg b);
Real hypot(Arg a, Arg b);
Real atan2(Arg a, Arg b);
Real fmod(Arg a, Arg b);
Real remainder(Arg a, Arg b);
Real copysign(Arg a, Arg b);
Real fmax(Arg a, Arg b);
Real fmin(Arg a, Arg b);
Real fdim(Arg a, Arg b);
Real hypot(Arg a, Arg b, Arg c);
Real fma(Arg a, Arg b, Arg c);
Real lerp(Arg a, Arg b, Arg t);
Real ldexp(Arg x, int exponent);
Real scalbn(Arg x, int exponent);
Real modf(Arg x, Real* whole);
Condition isfinite(Arg x);
Condition isinf(Arg x);
Condition isnan(Arg x);
Condition signbit(Arg x);

/// For `using std::max; max(a, b)`. NaN goes through from either side, and a tie shares the derivative.
Real max(const Real& a, const Real& b, std::source_location location = std::source_location::current());
Real min(const Real& a, const Real& b, std::source_location location = std::source_location::current());
inline Real clamp(const Real& x, const Real& low, const Real& high) {
  return where(x < low, low, where(high < x, high, x));
}

/// The number, or the variable's name, type and shape.
std::ostream& operator<<(std::ostream& stream, const Real& real);

}  // namespace real_math

using real_math::Real;
using real_math::where;

/// The elements of a Float64 variable, whose shape must be known, in row-major order.
std::vector<Real> toReals(const Argument& x);

/// A Float64 variable of rank 1, or of rank 0.
SDVariable fromReals(SameDiff& sd, const std::vector<Real>& reals,
                     std::source_location location = std::source_location::current());
template <class Reals>  // such as a plain array
  requires requires(const Reals& reals) { std::vector<Real>(std::begin(reals), std::end(reals)); }
SDVariable fromReals(SameDiff& sd, const Reals& reals,
                     std::source_location location = std::source_location::current()) {
  return fromReals(sd, std::vector<Real>(std::begin(reals), std::end(reals)), location);
}
SDVariable fromReal(SameDiff& sd, const Real& real,
                    std::source_location location = std::source_location::current());

/// The same choice for a number type whose comparisons are plain, such as double or a Jet. After
/// `using dodiff::where;`, one template serves them and Real. So two integers give a double, as they give a
/// Real.
template <std::same_as<bool> Bool, class A, class B>
auto where(Bool condition, const A& ifTrue, const B& ifFalse) {
  if constexpr (std::integral<A> && std::integral<B>) {
    return condition ? static_cast<double>(ifTrue) : static_cast<double>(ifFalse);
  } else if constexpr (std::is_arithmetic_v<A> == std::is_arithmetic_v<B>) {
    return condition ? ifTrue : ifFalse;
  } else {
    using Number = std::conditional_t<std::is_arithmetic_v<A>, B, A>;
    return condition ? Number(ifTrue) : Number(ifFalse);
  }
}

}  // namespace dodiff

/// Those of double, so that `std::numeric_limits<T>::epsilon()` is not 0.
template <>
struct std::numeric_limits<dodiff::Real> : std::numeric_limits<double> {};
