// Whole parts and remainders.

#include "dodiff/ops/math.hpp"

#include "autodiff/define_elementwise.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

struct Floor {
  static constexpr std::string_view name = "floor";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return number::floor(x);
  }
};

struct Ceil {
  static constexpr std::string_view name = "ceil";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return number::ceil(x);
  }
};

struct Round {
  static constexpr std::string_view name = "round";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return number::roundToEven(x);
  }
};

struct Mod {
  static constexpr std::string_view name = "mod";
  static constexpr TypeSet types = types::real;
  static constexpr TypeSet failingTypes = types::integer;
  template <class T>
  static T kernel(T a, T b) {
    const auto withSignOfB = [&](T rest) { return select((rest > 0) != (b > 0), rest + b, rest); };
    if constexpr (IntegerNumber<T>) {
      const T rest = number::remainder(a, b);
      return select(rest == 0, rest, withSignOfB(rest));
    } else {
      const T rest = libm::fmod(a, b);
      return select(rest == 0, number::copySign(rest, b), withSignOfB(rest));
    }
  }
  static SDVariables doDiff(In g, In a, In b, In y) { return {g, -chain(g, round((a - y) / b))}; }
};

}  // namespace

void registerRounding(OpRegistry& registry) { registerElementwise<Floor, Ceil, Round, Mod>(registry); }

}  // namespace detail

using namespace detail;

SDVariable floor(const Argument& x) { return applyElementwise<Floor>("floor", x); }
SDVariable ceil(const Argument& x) { return applyElementwise<Ceil>("ceil", x); }
SDVariable round(const Argument& x) { return applyElementwise<Round>("round", x); }
SDVariable mod(const Operand& a, const Operand& b) { return applyElementwise<Mod>("mod", a, b); }

}  // namespace dodiff
