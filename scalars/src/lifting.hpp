// A function of Reals is two: one for numbers alone, and one that adds nodes.
#pragma once

#include <algorithm>
#include <array>

#include "dodiff/scalars/real.hpp"

#include "autodiff/build.hpp"

namespace dodiff::detail {

/// The variable, or the number as a constant in the graph of `beside`, which is Float64.
inline SDVariable variableOf(const Real& real, In beside) {
  const auto number = real.number();
  return number ? scalarLike(beside, *number) : real.variable();
}

/// The first of them that is a variable; null if all are numbers.
inline const SDVariable* firstVariableOf(std::initializer_list<const Real*> reals) {
  const auto* found = std::ranges::find_if(reals, [](const Real* each) { return !each->number(); });
  return found == reals.end() ? nullptr : &(*found)->variable();
}

template <class Result, class Plain>
Result lifted(std::string_view name, Plain (*plain)(double), SDVariable (*graph)(const Argument&),
              real_math::Arg x) {
  if (const auto number = x.number()) return plain(*number);
  const Argument argument(x.variable(), x.location());
  return Result(build(name, argument, [&] { return graph(argument); }));
}

template <class Result, class Plain>
Result lifted(std::string_view name, Plain (*plain)(double, double),
              SDVariable (*graph)(const Operand&, const Operand&), real_math::Arg a, real_math::Arg b) {
  const SDVariable* anchor = firstVariableOf({&a, &b});
  if (anchor == nullptr) return plain(a.number().value_or(0), b.number().value_or(0));
  return Result(build(name, {*anchor, b.location()}, [&] {
    const SDVariable first = variableOf(a, *anchor);
    return graph(first, variableOf(b, *anchor));
  }));
}

}  // namespace dodiff::detail
