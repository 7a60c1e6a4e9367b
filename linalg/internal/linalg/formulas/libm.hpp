// The C library's functions, for kernels. One that is not here can be a NamedFunction beside its op.
#pragma once

#include <cmath>
#include <complex>

#include "linalg/formulas/number.hpp"

namespace dodiff::detail::libm {

inline constexpr NamedFunction acos{"acos", [](auto x) { return std::acos(x); }};
inline constexpr NamedFunction acosh{"acosh", [](auto x) { return std::acosh(x); }};
inline constexpr NamedFunction asin{"asin", [](auto x) { return std::asin(x); }};
inline constexpr NamedFunction asinh{"asinh", [](auto x) { return std::asinh(x); }};
inline constexpr NamedFunction atan{"atan", [](auto x) { return std::atan(x); }};
inline constexpr NamedFunction atanh{"atanh", [](auto x) { return std::atanh(x); }};
inline constexpr NamedFunction cos{"cos", [](auto x) { return std::cos(x); }};
inline constexpr NamedFunction cosh{"cosh", [](auto x) { return std::cosh(x); }};
inline constexpr NamedFunction erfc{"erfc", [](auto x) { return std::erfc(x); }};
inline constexpr NamedFunction exp{"exp", [](auto x) { return std::exp(x); }};
inline constexpr NamedFunction log{"log", [](auto x) { return std::log(x); }};
inline constexpr NamedFunction log1p{"log1p", [](auto x) { return std::log1p(x); }};
inline constexpr NamedFunction sin{"sin", [](auto x) { return std::sin(x); }};
inline constexpr NamedFunction sinh{"sinh", [](auto x) { return std::sinh(x); }};
inline constexpr NamedFunction tan{"tan", [](auto x) { return std::tan(x); }};
inline constexpr NamedFunction tanh{"tanh", [](auto x) { return std::tanh(x); }};

inline constexpr NamedFunction atan2{"atan2", [](auto a, auto b) { return std::atan2(a, b); }};
inline constexpr NamedFunction fmod{"fmod", [](auto a, auto b) { return std::fmod(a, b); }};
inline constexpr NamedFunction hypot{"hypot", [](auto a, auto b) { return std::hypot(a, b); }};
inline constexpr NamedFunction pow{"pow", [](auto a, auto b) { return std::pow(a, b); }};

}  // namespace dodiff::detail::libm
