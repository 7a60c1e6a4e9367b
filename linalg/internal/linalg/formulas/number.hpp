// What a kernel may use beside the operators. Each function takes plain numbers and Recorded ones alike, so
// that one template gives both a kernel's loop and its formula.
#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "linalg/formulas/recorded.hpp"

namespace dodiff::detail {

template <class Number>
struct PlainType {
  using Type = Number;
};
template <class T>
struct PlainType<Recorded<T>> {
  using Type = T;
};

/// The C++ type that a number stands for.
template <class Number>
using Plain = typename PlainType<Number>::Type;

// A kernel asks these what its type is. The standard concepts would say no to every Recorded one.
template <class Number>
concept IntegerNumber = std::integral<Plain<Number>>;
template <class Number>
concept ComplexNumber = isStdComplex<Plain<Number>>;
template <class Number>
concept RecordedNumber = std::same_as<Number, Recorded<Plain<Number>>>;

/// What comparing two numbers gives.
template <class Number>
using Truth = std::conditional_t<RecordedNumber<Number>, Recorded<bool>, bool>;

/// A choice that is too costly to compute in vain is given as a lambda.
template <class Choice>
[[gnu::always_inline]] inline auto forced(const Choice& choice) {
  if constexpr (std::invocable<Choice>) {
    return choice();
  } else {
    return choice;
  }
}

/// `condition ? ifTrue : ifFalse`, but a formula computes both sides, even a lambda. So neither may fail:
/// guard a division as `quotient(a, select(b == 0, T{1}, b))`.
template <std::same_as<bool> Condition, class A, class B>
[[gnu::always_inline]] inline auto select(Condition condition, A ifTrue, B ifFalse) {
  return condition ? forced(ifTrue) : forced(ifFalse);
}

template <class A, class B>
auto select(Recorded<bool> condition, A ifTrue, B ifFalse) {
  const auto first = forced(ifTrue);
  const auto second = forced(ifFalse);
  using Result = std::common_type_t<decltype(first), decltype(second)>;
  static_assert(RecordedNumber<Result>, "give one side of select the kernel's type, as in T{1}");
  return Result::of(Formula::Operation::Select, condition, Result(first), Result(second));
}

/// A function that a formula calls by name, such as `NamedFunction{"tan", [](auto x) { return std::tan(x);
/// }}`.
template <class Function>
struct NamedFunction {
  template <class... Ts>
  auto operator()(Ts... arguments) const {
    return function(arguments...);
  }

  template <class... Ts>
  auto operator()(Recorded<Ts>... arguments) const {
    using Result = std::invoke_result_t<Function, Ts...>;
    const auto address = +[](Ts... values) { return Function()(values...); };
    return Recorded<Result>::call({name, reinterpret_cast<FunctionAddress>(address)}, arguments...);
  }

  std::string_view name;
  Function function;
};

template <class Function>
NamedFunction(std::string_view, Function) -> NamedFunction<Function>;

[[noreturn]] void failOnZeroDivisor(std::int64_t dividend);

namespace number {

/// `plain()` of plain numbers, and else an instruction that gives the same.
template <class Function, class... Ts>
[[gnu::always_inline]] inline auto instruction(Formula::Operation /*operation*/, const Function& plain,
                                               Ts... operands) {
  return plain(operands...);
}

template <class Function, class... Ts>
auto instruction(Formula::Operation operation, const Function& /*plain*/, Recorded<Ts>... operands) {
  return Recorded<std::invoke_result_t<Function, Ts...>>::of(operation, operands...);
}

template <class T>
T floor(T x) {
  return instruction(Formula::Operation::Floor, [](auto y) { return std::floor(y); }, x);
}

template <class T>
T ceil(T x) {
  return instruction(Formula::Operation::Ceil, [](auto y) { return std::ceil(y); }, x);
}

template <class T>
T roundToEven(T x) {
  return instruction(Formula::Operation::Round, [](auto y) { return std::nearbyint(y); }, x);
}

template <class T>
T sqrt(T x) {
  const auto root = [](auto y) { return std::sqrt(y); };
  if constexpr (ComplexNumber<T>) {
    return NamedFunction{"sqrt", root}(x);
  } else {
    return instruction(Formula::Operation::Sqrt, root, x);
  }
}

/// a / b. The processor would trap on an integer 0, and where the quotient wraps.
template <class T>
T quotient(T a, T b) {
  if constexpr (std::integral<T>) {
    if (b == 0) failOnZeroDivisor(a);
    if (std::cmp_equal(b, -1)) return -a;
  }
  return a / b;
}

/// a % b, with the same care.
template <IntegerNumber T>
T remainder(T a, T b) {
  const auto rest = [](Plain<T> x, Plain<T> y) -> Plain<T> {
    if (y == 0) failOnZeroDivisor(x);
    return std::cmp_equal(y, -1) ? 0 : x % y;
  };
  return instruction(Formula::Operation::Remainder, rest, a, b);
}

/// By a count from 0 to less than the width. Both shift zeros in, whatever the sign.
template <IntegerNumber T>
T shiftedLeft(T x, T count) {
  using Bits = std::make_unsigned_t<Plain<T>>;
  const auto shift = [](Plain<T> y, Plain<T> n) { return static_cast<Plain<T>>(static_cast<Bits>(y) << n); };
  return instruction(Formula::Operation::ShiftLeft, shift, x, count);
}

template <IntegerNumber T>
T shiftedRight(T x, T count) {
  using Bits = std::make_unsigned_t<Plain<T>>;
  const auto shift = [](Plain<T> y, Plain<T> n) { return static_cast<Plain<T>>(static_cast<Bits>(y) >> n); };
  return instruction(Formula::Operation::ShiftRight, shift, x, count);
}

/// A float's size with another's sign.
template <class T>
T copySign(T size, T sign) {
  if constexpr (RecordedNumber<T>) {
    const T signBit = -Plain<T>{0};
    return size ^ ((size ^ sign) & signBit);
  } else {
    return std::copysign(size, sign);
  }
}

template <class T>
auto abs(T x) {
  if constexpr (IntegerNumber<T>) {
    return static_cast<T>(select(x > 0, x, -x));
  } else if constexpr (ComplexNumber<T> || !RecordedNumber<T>) {
    return NamedFunction{"abs", [](auto y) { return std::abs(y); }}(x);
  } else {
    using Bits = std::conditional_t<sizeof(Plain<T>) == 4, std::int32_t, std::int64_t>;
    return x & std::bit_cast<Plain<T>>(std::numeric_limits<Bits>::max());
  }
}

template <class T>
auto realPart(T z) {
  return instruction(Formula::Operation::RealPart, [](auto y) { return y.real(); }, z);
}

template <class T>
auto imaginaryPart(T z) {
  return instruction(Formula::Operation::ImaginaryPart, [](auto y) { return y.imag(); }, z);
}

template <class T>
auto complex(T real, T imaginary) {
  return instruction(
      Formula::Operation::Complex, [](auto x, auto y) { return std::complex(x, y); }, real, imaginary);
}

/// a * b. With AVX-512, GCC 12 would pair the parts of a complex product and fuse them, whatever it is told,
/// so that z times its conjugate would not be real.
template <class T>
T product(T a, T b) {
  if constexpr (isStdComplex<T>) {
    const T whole = a * b;
    auto real = whole.real();
    asm("" : "+g"(real));
    return {real, whole.imag()};
  } else {
    return a * b;
  }
}

/// A real number stays as it is.
template <class T>
T conjugate(T x) {
  if constexpr (ComplexNumber<T>) {
    return complex(realPart(x), -imaginaryPart(x));
  } else {
    return x;
  }
}

/// Of a complex number, whether either part is.
template <class T>
Truth<T> isNaN(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

template <class T>
Truth<T> isInfinite(T x) {
  if constexpr (ComplexNumber<T>) {
    return isInfinite(realPart(x)) || isInfinite(imaginaryPart(x));
  } else {
    return number::abs(x) > std::numeric_limits<Plain<T>>::max();
  }
}

/// Of a complex number, whether both parts are.
template <class T>
Truth<T> isFinite(T x) {
  if constexpr (ComplexNumber<T>) {
    return isFinite(realPart(x)) && isFinite(imaginaryPart(x));
  } else {
    return number::abs(x) <= std::numeric_limits<Plain<T>>::max();
  }
}

/// Floats are truncated toward zero and saturate, with NaN as 0. Integers wrap. A complex number gives its
/// real part, but is true unless both parts are 0.
template <class To, class From>
auto converted(From value) {
  if constexpr (std::same_as<To, Plain<From>>) {
    return value;
  } else if constexpr (RecordedNumber<From>) {
    return Recorded<To>::of(Formula::Operation::Convert, value);
  } else if constexpr (std::same_as<To, bool>) {
    return value != From{};
  } else if constexpr (ComplexNumber<From> && !ComplexNumber<To>) {
    return converted<To>(value.real());
  } else if constexpr (std::floating_point<From> && std::integral<To>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return std::isnan(value) ? To{} : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace number
}  // namespace dodiff::detail
