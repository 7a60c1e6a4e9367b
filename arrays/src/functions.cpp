#include "dodiff/arrays/functions.hpp"

#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/shape.hpp"

#include "array_call.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {

using namespace detail;

namespace {

using Location = std::source_location;

NDArray ofOne(const CallSite& site, SDVariable (*function)(const Argument&), const NDArray& a) {
  return callOnArrays(site, {&a, 1}, {}, [&](const SDVariables& x) { return function(x[0]); });
}

NDArray overAxes(const CallSite& site,
                 SDVariable (*function)(const Argument&, const Axes&, const ReduceAttrs&), const NDArray& a,
                 const Axes& axes, const ReduceAttrs& attrs) {
  std::vector<int> settings(axes.begin(), axes.end());
  settings.push_back(attrs.keepDims ? 1 : 0);
  return callOnArrays(site, {&a, 1}, settings,
                      [&](const SDVariables& x) { return function(x[0], axes, attrs); });
}

NDArray overAxis(const CallSite& site, SDVariable (*function)(const Argument&, int, const ReduceAttrs&),
                 const NDArray& a, int axis, const ReduceAttrs& attrs) {
  return callOnArrays(site, {&a, 1}, std::array{axis, attrs.keepDims ? 1 : 0},
                      [&](const SDVariables& x) { return function(x[0], axis, attrs); });
}

}  // namespace

NDArray transpose(const ArrayArgument& a) { return ofOne({"transpose", a.location()}, transpose, a); }

NDArray permute(const ArrayArgument& a, const Axes& order) {
  return callOnArrays({"permute", a.location()}, {static_cast<const NDArray*>(&a), 1},
                      {order.begin(), order.end()},
                      [&](const SDVariables& x) { return permute(x[0], order); });
}

NDArray matmul(const NDArray& a, const NDArray& b, Location location) {
  return callOnArrays({"matmul", location}, std::array{a, b}, {},
                      [](const SDVariables& x) { return matmul(x[0], x[1]); });
}

NDArray concat(const std::vector<NDArray>& parts, int axis, Location location) {
  const CallSite site{"concat", location};
  if (parts.empty()) located(site, [] { fail("it needs at least one array"); });
  return callOnArrays(site, parts, {&axis, 1}, [&](const SDVariables& x) { return concat(x, axis); });
}

NDArray sum(const ArrayArgument& a) { return ofOne({"sum", a.location()}, sum, a); }
NDArray sum(const ArrayArgument& a, const Axes& axes, const ReduceAttrs& attrs) {
  return overAxes({"sum", a.location()}, sum, a, axes, attrs);
}

NDArray mean(const ArrayArgument& a) { return ofOne({"mean", a.location()}, mean, a); }
NDArray mean(const ArrayArgument& a, const Axes& axes, const ReduceAttrs& attrs) {
  return overAxes({"mean", a.location()}, mean, a, axes, attrs);
}

NDArray max(const ArrayArgument& a) { return ofOne({"max", a.location()}, max, a); }
NDArray max(const ArrayArgument& a, const Axes& axes, const ReduceAttrs& attrs) {
  return overAxes({"max", a.location()}, max, a, axes, attrs);
}

NDArray min(const ArrayArgument& a) { return ofOne({"min", a.location()}, min, a); }
NDArray min(const ArrayArgument& a, const Axes& axes, const ReduceAttrs& attrs) {
  return overAxes({"min", a.location()}, min, a, axes, attrs);
}

NDArray argmax(const ArrayArgument& a) { return ofOne({"argmax", a.location()}, argmax, a); }
NDArray argmax(const ArrayArgument& a, int axis, const ReduceAttrs& attrs) {
  return overAxis({"argmax", a.location()}, argmax, a, axis, attrs);
}

NDArray argmin(const ArrayArgument& a) { return ofOne({"argmin", a.location()}, argmin, a); }
NDArray argmin(const ArrayArgument& a, int axis, const ReduceAttrs& attrs) {
  return overAxis({"argmin", a.location()}, argmin, a, axis, attrs);
}

}  // namespace dodiff
