// Whole parts and remainders.

#include <cmath>
#include <utility>

#include "dodiff/ops/math.hpp"

#include "autodiff/define_elementwise.hpp"
#include "linalg/errors/fail.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

struct Floor {
  static constexpr std::string_view name = "floor";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return std::floor(x);
  }
};

struct Ceil {
  static constexpr std::string_view name = "ceil";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return std::ceil(x);
  }
};

struct Round {
  static constexpr std::string_view name = "round";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x) {
    return std::nearbyint(x);
  }
};

struct Mod {
  static constexpr std::string_view name = "mod";
  static constexpr TypeSet types = types::real;
  static constexpr TypeSet failingTypes = types::integer;
  template <class T>
  static T kernel(T a, T b) {
    T rest{};
    if constexpr (std::integral<T>) {
      if (b == 0) fail("{} is divided by the integer 0", a);
      if (!std::cmp_equal(b, -1)) rest = a % b;  // the processor traps where the quotient wraps
    } else {
      rest = std::fmod(a, b);
      if (rest == 0) return std::copysign(rest, b);
    }
    return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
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
