// Real and Condition, their operators, and the way to and from variables.

#include "dodiff/scalars/real.hpp"

#include <functional>
#include <ostream>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/checks.hpp"
#include "lifting.hpp"

namespace dodiff {

using namespace detail;

namespace real_math {
namespace {

template <class Function>
auto plainly(double a, double b) {
  return Function()(a, b);
}

using Operator = SDVariable (*)(const Operand&, const Operand&);

Real arithmetic(std::string_view name, double (*plain)(double, double), Operator graph, Arg a, Arg b) {
  return lifted<Real>(name, plain, graph, a, b);
}

Condition comparison(std::string_view name, bool (*plain)(double, double), Operator graph, Arg a, Arg b) {
  return lifted<Condition>(name, plain, graph, a, b);
}

SDVariable checkedScalar(const CallSite& site, In scalar, DataType type) {
  located(site, [&] {
    const Input given(scalar);
    given.requireType(TypeSet::of(type));
    given.requireRank(0);
  });
  return scalar;
}

}  // namespace

Real::Real(const SDVariable& scalar, std::source_location location)
    : variable_(checkedScalar({"Real", location}, scalar, DataType::Float64)) {}

std::optional<double> Real::number() const {
  return variable_.empty() ? std::optional(number_) : std::nullopt;
}

Condition::Condition(const SDVariable& scalar, std::source_location location)
    : variable_(checkedScalar({"Condition", location}, scalar, DataType::Bool)) {}

std::optional<bool> Condition::truth() const {
  return variable_.empty() ? std::optional(truth_) : std::nullopt;
}

Real operator+(Arg a, Arg b) {
  return arithmetic("operator+", plainly<std::plus<>>, dodiff::operator+, a, b);
}
Real operator-(Arg a, Arg b) {
  return arithmetic("operator-", plainly<std::minus<>>, dodiff::operator-, a, b);
}
Real operator*(Arg a, Arg b) {
  return arithmetic("operator*", plainly<std::multiplies<>>, dodiff::operator*, a, b);
}
Real operator/(Arg a, Arg b) {
  return arithmetic("operator/", plainly<std::divides<>>, dodiff::operator/, a, b);
}
Real operator+(Arg x) { return x; }
Real operator-(Arg x) {
  return lifted<Real>("operator-", +[](double y) { return -y; }, dodiff::operator-, x);
}

Real& operator+=(Real& a, Arg b) { return a = a + b; }
Real& operator-=(Real& a, Arg b) { return a = a - b; }
Real& operator*=(Real& a, Arg b) { return a = a * b; }
Real& operator/=(Real& a, Arg b) { return a = a / b; }

Condition operator==(Arg a, Arg b) {
  return comparison("operator==", plainly<std::equal_to<>>, dodiff::operator==, a, b);
}
Condition operator!=(Arg a, Arg b) {
  return comparison("operator!=", plainly<std::not_equal_to<>>, dodiff::operator!=, a, b);
}
Condition operator<(Arg a, Arg b) {
  return comparison("operator<", plainly<std::less<>>, dodiff::operator<, a, b);
}
Condition operator<=(Arg a, Arg b) {
  return comparison("operator<=", plainly<std::less_equal<>>, dodiff::operator<=, a, b);
}
Condition operator>(Arg a, Arg b) {
  return comparison("operator>", plainly<std::greater<>>, dodiff::operator>, a, b);
}
Condition operator>=(Arg a, Arg b) {
  return comparison("operator>=", plainly<std::greater_equal<>>, dodiff::operator>=, a, b);
}

Condition operator&&(const Condition& a, const Condition& b) {
  if (const auto truth = a.truth()) return *truth ? b : a;
  if (const auto truth = b.truth()) return *truth ? a : b;
  return Condition(logicalAnd({a.variable(), {}}, b.variable()));
}

Condition operator||(const Condition& a, const Condition& b) {
  if (const auto truth = a.truth()) return *truth ? a : b;
  if (const auto truth = b.truth()) return *truth ? b : a;
  return Condition(logicalOr({a.variable(), {}}, b.variable()));
}

Condition operator!(const Condition& x) {
  if (const auto truth = x.truth()) return !*truth;
  return Condition(logicalNot({x.variable(), {}}));
}

Real where(const Condition& condition, Arg ifTrue, Arg ifFalse) {
  if (const auto truth = condition.truth()) return *truth ? ifTrue : ifFalse;
  return Real(build("where", {condition.variable(), ifTrue.location()}, [&] {
    SameDiff& sd = condition.variable().sameDiff();
    const SDVariable first = fromReal(sd, ifTrue);
    return dodiff::where(condition.variable(), first, fromReal(sd, ifFalse));
  }));
}

std::ostream& operator<<(std::ostream& stream, const Real& real) {
  const auto number = real.number();
  return number ? stream << *number : stream << real.variable();
}

}  // namespace real_math

std::vector<Real> toReals(const Argument& x) {
  return build("toReals", x, [&] {
    const Input given(x);
    given.requireType(TypeSet::of(DataType::Float64));
    if (!isKnown(given.shape))
      fail("{} has shape {}, so the number of its elements is not known; use vmap or scan", given,
           given.shape);
    const SDVariables elements = unstack(mergeAxes(x, 0, given.shape.rank()));
    return std::vector<Real>(elements.begin(), elements.end());
  });
}

SDVariable fromReal(SameDiff& sd, const Real& real, std::source_location location) {
  Graph& graph = Access::graph(sd);
  return build({"fromReal", location}, graph, [&] {
    const auto number = real.number();
    return number ? scalarIn(graph, DataType::Float64, *number)
                  : Access::handle(graph.member(real.variable()));
  });
}

SDVariable fromReals(SameDiff& sd, const std::vector<Real>& reals, std::source_location location) {
  return build({"fromReals", location}, Access::graph(sd), [&] {
    SDVariables scalars;
    for (const Real& real : reals) scalars.push_back(fromReal(sd, real));
    return scalars.empty() ? sd.constant(NDArray::zeros({0}, DataType::Float64)) : stackAlong(scalars);
  });
}

}  // namespace dodiff
