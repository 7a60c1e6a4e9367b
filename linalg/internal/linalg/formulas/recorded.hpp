// Tracing by operator overloading: a kernel that runs on Recorded numbers writes down its own formula.
#pragma once

#include <complex>
#include <concepts>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <tuple>
#include <type_traits>

#include "linalg/formulas/formula.hpp"

namespace dodiff::detail {

/// Collects the instructions of this thread's Recorded numbers, for as long as it lives.
class Recorder {
 public:
  Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  // Each of these returns the place of the instruction, or of an earlier one that is the same.
  static std::size_t input(DataType type);
  static std::size_t constant(DataType type, std::uint64_t bits);
  static std::size_t add(Formula::Operation operation, DataType type,
                         std::initializer_list<std::size_t> operands, const Formula::Callee& callee = {});

  [[noreturn]] static void refuseConstant();

  Formula formulaFor(std::size_t result) const;

 private:
  static std::size_t placeOf(const Formula::Instruction& instruction);

  std::vector<Formula::Instruction> instructions_;
};

template <class T>
inline constexpr bool isStdComplex = false;
template <class T>
inline constexpr bool isStdComplex<std::complex<T>> = true;

/// Stands for a T whose value is not known. It has no truth value, so a kernel that branches on its argument
/// does not compile: see `select` in number.hpp.
template <class T>
class Recorded {
  using enum Formula::Operation;

  /// The bits of a float are unsigned, and a formula holds them in the integer of their size.
  static constexpr bool isBits = std::same_as<T, std::uint32_t> || std::same_as<T, std::uint64_t>;
  static constexpr DataType type = dataTypeOf<
      std::conditional_t<isBits, std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>, T>>();

 public:
  Recorded() : Recorded(0) {}

  /// A float of another type must be converted openly, since C++ would compute in the wider of the two.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  explicit(std::floating_point<Number> && !std::same_as<Number, T>) Recorded(Number number)
      : place_(constant(number)) {}

  std::size_t place() const { return place_; }

  static Recorded input() { return Recorded(Place{Recorder::input(type)}); }

  template <class... Operands>
  static Recorded call(const Formula::Callee& callee, Recorded<Operands>... operands) {
    return Recorded(Place{Recorder::add(Call, type, {operands.place()...}, callee)});
  }

  /// The T that any other instruction gives.
  template <class... Operands>
  static Recorded of(Formula::Operation operation, Recorded<Operands>... operands) {
    return Recorded(Place{Recorder::add(operation, type, {operands.place()...})});
  }

  Recorded operator-() const { return of(Negate, *this); }
  friend Recorded operator+(Recorded a, Recorded b) { return of(Add, a, b); }
  friend Recorded operator-(Recorded a, Recorded b) { return of(Subtract, a, b); }
  friend Recorded operator*(Recorded a, Recorded b) { return of(Multiply, a, b); }
  friend Recorded operator/(Recorded a, Recorded b)
    requires(!isBits)
  {
    return of(Divide, a, b);
  }

  friend auto operator==(Recorded a, Recorded b) { return compared(Equal, a, b); }
  friend auto operator!=(Recorded a, Recorded b) { return compared(NotEqual, a, b); }
  friend auto operator<(Recorded a, Recorded b) { return compared(Less, a, b); }
  friend auto operator<=(Recorded a, Recorded b) { return compared(LessEqual, a, b); }
  friend auto operator>(Recorded a, Recorded b) { return compared(Less, b, a); }
  friend auto operator>=(Recorded a, Recorded b) { return compared(LessEqual, b, a); }

  friend Recorded operator&(Recorded a, Recorded b) { return of(And, a, b); }
  friend Recorded operator|(Recorded a, Recorded b) { return of(Or, a, b); }
  friend Recorded operator^(Recorded a, Recorded b) { return of(Xor, a, b); }
  friend Recorded operator<<(Recorded a, Recorded b)
    requires isBits
  {
    return of(ShiftLeft, a, b);
  }
  friend Recorded operator>>(Recorded a, Recorded b)
    requires isBits
  {
    return of(ShiftRight, a, b);
  }

 private:
  struct Place {
    std::size_t index;
  };

  explicit Recorded(Place place) : place_(place.index) {}

  static Recorded<bool> compared(Formula::Operation operation, Recorded a, Recorded b) {
    static_assert(!isBits, "a formula would compare these as signed");
    return Recorded<bool>::of(operation, a, b);
  }

  template <class Number>
  static std::size_t constant(Number number) {
    if constexpr (isStdComplex<T>) {
      using Part = Recorded<typename T::value_type>;
      return of(Complex, Part(number), Part(0)).place();
    } else {
      const auto value = static_cast<T>(number);
      if (std::integral<T> && static_cast<long double>(value) != static_cast<long double>(number))
        Recorder::refuseConstant();
      std::uint64_t bits = 0;
      std::memcpy(&bits, &value, sizeof value);
      return Recorder::constant(type, bits);
    }
  }

  std::size_t place_;
};

inline Recorded<bool> operator&&(Recorded<bool> a, Recorded<bool> b) { return a & b; }
inline Recorded<bool> operator||(Recorded<bool> a, Recorded<bool> b) { return a | b; }
inline Recorded<bool> operator!(Recorded<bool> x) { return x ^ true; }

template <class Result, class... Inputs>
Formula formulaOf(Recorded<Result> (*kernel)(Recorded<Inputs>...)) {
  const Recorder recorder;
  // Braces, so that the inputs are made in order.
  const std::tuple inputs{Recorded<Inputs>::input()...};
  return recorder.formulaFor(std::apply(kernel, inputs).place());
}

}  // namespace dodiff::detail

/// The limits of any other class are all 0.
template <class T>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): the standard allows this for a type of our own
struct std::numeric_limits<dodiff::detail::Recorded<T>> : std::numeric_limits<T> {};
