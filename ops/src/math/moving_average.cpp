#include "ops/moving_average.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "dodiff/ops/math.hpp"

#include "autodiff/define_elementwise.hpp"
#include "autodiff/rule_ops.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

struct MovingAverage {
  static constexpr std::string_view name = "moving_average";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T average, T value, T share) {
    const T next = (1 - share) * average + share * value;
    return std::abs(next) < std::numeric_limits<T>::min() ? 0 : next;
  }
  static SDVariables doDiff(In g, In average, In value, In share, In) {
    return {chain(g, 1 - share), chain(g, share), chain(g, value - average)};
  }
};

template <class T>
struct Squares {
  static constexpr bool isSingle = std::same_as<T, float>;
  using Bits = std::conditional_t<isSingle, std::int32_t, std::int64_t>;

  static constexpr int scale = isSingle ? 65 : 513;  // the power of two by which a root is scaled down
  static constexpr auto grow = static_cast<T>(isSingle ? 0x1p65 : 0x1p513);
  static constexpr auto largestRoot = static_cast<T>(isSingle ? 0x1p62 : 0x1p510);

  /// 1 / grow to the power -1, 0 or 1. Given a choice between constants, compilers would compute both
  /// products, of which the unused one is subnormal, and slow.
  static T shrunk(Bits times) {
    return std::bit_cast<T>(std::bit_cast<Bits>(T{1}) -
                            times * (Bits{scale} << (std::numeric_limits<T>::digits - 1)));
  }

  /// kept * squares + share * x^2.
  static T mix(T squares, T kept, T x, T share) {
    const Bits wasLarge = squares < 0;
    const Bits isLarge =
        wasLarge | Bits{squares > largestRoot * largestRoot} | Bits{std::abs(x) > largestRoot};
    const T old = std::abs(squares) * shrunk(isLarge - wasLarge) * shrunk(isLarge - wasLarge);
    const T term = x * shrunk(isLarge);
    const T next = kept * old + share * (term * term);
    const Bits staysLarge = isLarge & Bits{next >= T{0x1p-4}};
    const T size = next * shrunk(staysLarge - isLarge) * shrunk(staysLarge - isLarge);
    return staysLarge != 0 ? -size : size;
  }
};

/// The rules hold for squares as they are, and give NaN for scaled ones.
SDVariable unlessScaled(In g, In squares) {
  return chain(g, where(squares < 0, std::numeric_limits<double>::quiet_NaN(), scalarLike(g, 1)));
}

struct AverageSquares {
  static constexpr std::string_view name = "average_squares";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T squares, T x, T share) {
    const T next = Squares<T>::mix(squares, 1 - share, x, share);
    return std::abs(next) < std::numeric_limits<T>::min() ? 0 : next;
  }
  static SDVariables doDiff(In upstream, In squares, In x, In share, In y) {
    const SDVariable g = unlessScaled(upstream, minimum(squares, y));
    return {chain(g, 1 - share), chain(g, 2 * share * x), chain(g, square(x) - squares)};
  }
};

struct AddSquare {
  static constexpr std::string_view name = "add_square";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T squares, T x) {
    return Squares<T>::mix(squares, 1, x, 1);
  }
  static SDVariables doDiff(In upstream, In, In x, In y) {
    const SDVariable g = unlessScaled(upstream, y);
    return {g, chain(g, x + x)};
  }
};

struct OverRoot {
  static constexpr std::string_view name = "over_root";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T x, T squares, T epsilon) {
    const T down = Squares<T>::shrunk(squares < 0);
    return x * down / (std::sqrt(std::abs(squares)) + epsilon * down);
  }
  static SDVariables doDiff(In upstream, In, In squares, In epsilon, In y) {
    const SDVariable root = sqrt(squares);
    const SDVariables slopes = quotientRule(upstream, root + epsilon, y);
    return {slopes[0], chainOver(slopes[1], root + root), slopes[1]};
  }
};

}  // namespace

SDVariable movingAverage(const SDVariable& average, const SDVariable& value, double share) {
  return applyElementwise<MovingAverage>("movingAverage", Operand(average), Operand(value), Operand(share));
}

SDVariable averageSquares(In squares, In x, double share) {
  return applyElementwise<AverageSquares>("averageSquares", Operand(squares), Operand(x), Operand(share));
}

SDVariable addSquare(In squares, In x) {
  return applyElementwise<AddSquare>("addSquare", Operand(squares), Operand(x));
}

SDVariable overRoot(In x, In squares, const Operand& epsilon) {
  return applyElementwise<OverRoot>("overRoot", Operand(x), Operand(squares), epsilon);
}

SDVariable rootOfSquares(In squares, double epsilon) {
  const double grow = squares.dataType() == DataType::Float32 ? Squares<float>::grow : Squares<double>::grow;
  return where(squares < 0, sqrt(-squares) * grow, sqrt(squares + epsilon));
}

SDVariable largerSquares(In a, In b) {
  const SDVariable lower = minimum(a, b);
  return where(lower < 0, lower, maximum(a, b));
}

void registerMovingAverage(OpRegistry& registry) {
  registerElementwise<MovingAverage, AverageSquares, AddSquare, OverRoot>(registry);
}

}  // namespace dodiff::detail
