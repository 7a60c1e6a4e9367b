#include "interpreter.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>

#include <dlfcn.h>

namespace dodiff::test {
namespace {

using detail::Formula;
using detail::FunctionAddress;
using enum Formula::Operation;

template <class T>
constexpr bool isComplex = !std::is_arithmetic_v<T>;

[[noreturn]] void illFormed(const std::string& why) { throw std::logic_error("the formula " + why); }

template <class T>
std::uint64_t bitsOf(T value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class To, class From>
To convertedTo(From value) {
  if constexpr (std::same_as<To, bool>) {
    return value != From(0);
  } else if constexpr (isComplex<From> && isComplex<To>) {
    return To(value.real(), value.imag());
  } else if constexpr (isComplex<From>) {
    return convertedTo<To>(value.real());
  } else if constexpr (std::integral<To> && std::floating_point<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    return static_cast<To>(std::fmin(std::fmax(std::truncl(value), Limits::min()), Limits::max()));
  } else {
    return To(value);
  }
}

/// C's function of that name for the type, from the C library itself.
template <class T>
FunctionAddress standardFunction(std::string_view name) {
  static std::map<std::string_view, FunctionAddress> known;
  if (!known.contains(name)) {
    const bool isSingle = sizeof(T) == (isComplex<T> ? 8 : 4);
    const std::string full = (isComplex<T> ? "c" : "") + std::string(name) + (isSingle ? "f" : "");
    known[name] = reinterpret_cast<FunctionAddress>(dlsym(RTLD_DEFAULT, full.c_str()));
    if (known[name] == nullptr) illFormed("calls " + full + ", which C does not have");
  }
  return known[name];
}

template <class T>
Number called(const Formula::Instruction& call, const std::vector<T>& x, Callees callees) {
  const auto [name, own] = call.callee;
  const FunctionAddress address =
      callees == Callees::ByAddress || name.starts_with("dodiff_") ? own : standardFunction<T>(name);
  if (x.size() == 2) return reinterpret_cast<T (*)(T, T)>(address)(x[0], x[1]);
  if (call.type == dataTypeOf<T>()) return reinterpret_cast<T (*)(T)>(address)(x[0]);
  return reinterpret_cast<decltype(std::abs(T())) (*)(T)>(address)(x[0]);
}

template <std::integral T>
Number onIntegers(Formula::Operation operation, T a, T b) {
  if (operation == ShiftLeft) return static_cast<T>(bitsOf(a) << b);
  if (operation == ShiftRight) return static_cast<T>(bitsOf(a) >> b);
  if (operation != Divide && operation != Remainder) illFormed("has an operation that integers do not");
  if (b == 0) throw std::domain_error("division by 0");
  __extension__ const __int128 wide = a;
  return static_cast<T>(operation == Divide ? wide / b : wide % b);
}

template <std::floating_point T>
Number onFloats(Formula::Operation operation, const std::vector<T>& x) {
  switch (operation) {
    case Divide:
      return x.at(0) / x.at(1);
    case MultiplyAdd:
      return std::fma(x.at(0), x.at(1), x.at(2));
    case Sqrt:
      return std::sqrt(x.at(0));
    case Floor:
      return std::floor(x.at(0));
    case Ceil:
      return std::ceil(x.at(0));
    case Round:
      return std::rint(x.at(0));
    case Complex:
      return std::complex<T>(x.at(0), x.at(1));
    default:
      illFormed("has an operation that floats do not");
  }
}

template <class T>
Number onReals(const Formula::Instruction& instruction, const std::vector<T>& x) {
  const auto withBits = [&](std::uint64_t bits) { return numberAt(&bits, instruction.type); };
  switch (instruction.operation) {
    case Less:
      return x.at(0) < x.at(1);
    case LessEqual:
      return x.at(0) <= x.at(1);
    case And:
      return withBits(bitsOf<T>(x.at(0)) & bitsOf<T>(x.at(1)));
    case Or:
      return withBits(bitsOf<T>(x.at(0)) | bitsOf<T>(x.at(1)));
    case Xor:
      return withBits(bitsOf<T>(x.at(0)) ^ bitsOf<T>(x.at(1)));
    case Reinterpret:
      if (sizeOf(instruction.type) != sizeof(T)) illFormed("reinterprets as a type of another size");
      return withBits(bitsOf<T>(x.at(0)));
    default:
      if constexpr (std::integral<T>) {
        return onIntegers<T>(instruction.operation, x.at(0), x.at(1));
      } else {
        return onFloats(instruction.operation, x);
      }
  }
}

template <class T>
Number onComplex(Formula::Operation operation, const std::vector<T>& x) {
  if (operation == Divide) return x.at(0) / x.at(1);
  if (operation == RealPart) return x.at(0).real();
  if (operation == ImaginaryPart) return x.at(0).imag();
  illFormed("has an operation that complex numbers do not");
}

template <class T>
Number arithmetic(Formula::Operation operation, const std::vector<T>& x) {
  if constexpr (std::same_as<T, bool>) {
    illFormed("does arithmetic on truth values");
  } else {
    if (operation == Negate) return static_cast<T>(-x.at(0));
    const T a = x.at(0);
    const T b = x.at(1);
    return static_cast<T>(operation == Add ? a + b : operation == Subtract ? a - b : a * b);
  }
}

template <class T>
Number resultOf(const Formula::Instruction& instruction, const std::vector<T>& x, Callees callees) {
  switch (instruction.operation) {
    case Add:
    case Subtract:
    case Multiply:
    case Negate:
      return arithmetic(instruction.operation, x);
    case Equal:
      return x.at(0) == x.at(1);
    case NotEqual:
      return x.at(0) != x.at(1);
    case Convert:
      return std::visit([&]<class To>(To) -> Number { return convertedTo<To, T>(x.at(0)); },
                        numberAt(std::array<std::uint64_t, 2>().data(), instruction.type));
    case Call:
      if constexpr (std::integral<T>) {
        illFormed("calls a function of integers");
      } else {
        return called(instruction, x, callees);
      }
    default:
      if constexpr (isComplex<T>) {
        return onComplex(instruction.operation, x);
      } else {
        return onReals(instruction, x);
      }
  }
}

}  // namespace

Number numberAt(const void* address, DataType type) {
  return [&]<std::size_t... Types>(std::index_sequence<Types...>) {
    Number number;
    ((static_cast<std::size_t>(type) == Types
          ? std::memcpy(static_cast<void*>(&number.emplace<Types>()), address, sizeOf(type))
          : nullptr),
     ...);
    return number;
  }(std::make_index_sequence<std::variant_size_v<Number>>());
}

Number interpret(const Formula& formula, const std::vector<Number>& inputs, Callees callees) {
  std::vector<Number> values;
  values.reserve(formula.instructions.size());
  for (const Formula::Instruction& instruction : formula.instructions) {
    const auto operand = [&](std::size_t i) { return values.at(instruction.operands.at(i)); };
    const auto compute = [&]<class T>(T) {
      std::vector<T> operands;
      for (const std::size_t place : instruction.operands) operands.push_back(std::get<T>(values.at(place)));
      return resultOf(instruction, operands, callees);
    };
    values.push_back(instruction.operation == Input      ? inputs.at(instruction.bits)
                     : instruction.operation == Constant ? numberAt(&instruction.bits, instruction.type)
                     : instruction.operation == Select   ? operand(std::get<bool>(operand(0)) ? 1 : 2)
                                                         : std::visit(compute, operand(0)));
    if (values.back().index() != static_cast<std::size_t>(instruction.type)) illFormed("gives a wrong type");
  }
  return values.at(formula.result);
}

}  // namespace dodiff::test
