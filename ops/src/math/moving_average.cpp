#include "ops/moving_average.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <span>

#include "dodiff/ops/math.hpp"

#include "autodiff/define_elementwise.hpp"
#include "autodiff/rule_ops.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

template <class T>
T unlessSubnormal(T x) {
  return select(number::abs(x) < std::numeric_limits<Plain<T>>::min(), 0, x);
}

struct MovingAverage {
  static constexpr std::string_view name = "moving_average";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T average, T value, T share) {
    return unlessSubnormal<T>((1 - share) * average + share * value);
  }
  static SDVariables doDiff(In g, In average, In value, In share, In) {
    return {chain(g, 1 - share), chain(g, share), chain(g, value - average)};
  }
};

template <class T>
struct Squares {
  static constexpr bool isSingle = std::same_as<T, float>;
  static constexpr auto grow = static_cast<T>(scaleOfRoots(dataTypeOf<T>()));
  static constexpr T shrink = 1 / grow;
  static constexpr auto largestRoot = static_cast<T>(isSingle ? 0x1p62 : 0x1p510);

  /// kept * squares + share * x^2.
  template <class Number>
  static Number mix(Number squares, Number kept, Number x, Number share) {
    const auto isLarge = squares < 0 || squares > largestRoot * largestRoot || number::abs(x) > largestRoot;
    // Ordinary numbers are not scaled in vain, since a product that underflows can take a hundred cycles.
    const Number down = select(isLarge, Number(shrink), Number(T{1}));
    const Number old = select(squares < 0, -squares, squares * down * down);
    const Number next = kept * old + share * ((x * down) * (x * down));
    return select(isLarge, select(next >= T{0x1p-4}, -next, next * grow * grow), next);
  }

  /// Whether all of a run of numbers are from 0 to `most`, if need be without their signs. As unsigned
  /// integers, their bits are in the order of their sizes, and then come NaN and the negative ones.
  static bool areWithin(const void* numbers, std::int64_t count, T most, bool heedsSign) {
    using Bits = std::conditional_t<isSingle, std::uint32_t, std::uint64_t>;
    const Bits mask = ~Bits{0} >> (heedsSign ? 0U : 1U);
    Bits largest = 0;
    for (const T x : std::span(static_cast<const T*>(numbers), count))
      largest = std::max(largest, std::bit_cast<Bits>(x) & mask);
    return largest <= std::bit_cast<Bits>(most);
  }
};

/// Scaling would take several times as long as the arithmetic, so a run of ordinary numbers takes the op's
/// `ordinary` kernel. Both give it the same bits.
template <class Op, class T>
void loopOfSquares(std::int64_t count, void* out, const void* const* inputs, unsigned repeated) {
  const auto isWithin = [&](unsigned input, T most, bool heedsSign) {
    return Squares<T>::areWithin(inputs[input], (repeated >> input & 1U) != 0 ? 1 : count, most, heedsSign);
  };
  constexpr T root = Squares<T>::largestRoot;
  const bool isOrdinary = isWithin(0, root * root, true) && isWithin(1, root, false);
  (isOrdinary ? ElementLoops<&Op::template ordinary<T>>::loop : ElementLoops<&Op::template kernel<T>>::loop)(
      count, out, inputs, repeated);
}

template <class Op>
constexpr ElementFunction onSquares = [] {
  ElementFunction function = elementFunction<Op>;
  function.code = [](DataType type) {
    ElementCode code = codeOf<Op>(type);
    code.loop = type == DataType::Float32 ? loopOfSquares<Op, float> : loopOfSquares<Op, double>;
    return code;
  };
  return function;
}();

/// The rules hold for squares as they are, and give NaN for scaled ones.
SDVariable unlessScaled(In g, In squares) {
  return chain(g, where(squares < 0, std::numeric_limits<double>::quiet_NaN(), scalarLike(g, 1)));
}

struct AverageSquares {
  static constexpr std::string_view name = "average_squares";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T ordinary(T squares, T x, T share) {
    return MovingAverage::kernel(squares, x * x, share);
  }
  template <class T>
  static T kernel(T squares, T x, T share) {
    return unlessSubnormal(Squares<Plain<T>>::mix(squares, 1 - share, x, share));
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
  static T ordinary(T squares, T x) {
    return squares + x * x;
  }
  template <class T>
  static T kernel(T squares, T x) {
    return Squares<Plain<T>>::mix(squares, T{1}, x, T{1});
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
  static T kernel(T squares, T x, T epsilon) {
    const T down = select(squares < 0, Squares<Plain<T>>::shrink, T{1});
    return x * down / (number::sqrt(number::abs(squares)) + epsilon * down);
  }
  static SDVariables doDiff(In upstream, In squares, In, In epsilon, In y) {
    const SDVariable root = sqrt(squares);
    const SDVariables slopes = quotientRule(upstream, root + epsilon, y);
    return {chainOver(slopes[1], root + root), slopes[0], slopes[1]};
  }
};

}  // namespace

SDVariable movingAverage(const SDVariable& average, const SDVariable& value, double share) {
  return applyElementwise<MovingAverage>("movingAverage", Operand(average), Operand(value), Operand(share));
}

SDVariable averageSquares(In squares, In x, double share) {
  return applyElementwise("averageSquares", onSquares<AverageSquares>, {squares, x, share});
}

SDVariable addSquare(In squares, In x) {
  return applyElementwise("addSquare", onSquares<AddSquare>, {squares, x});
}

SDVariable overRoot(In x, In squares, const Operand& epsilon) {
  return applyElementwise<OverRoot>("overRoot", Operand(squares), Operand(x), epsilon);
}

SDVariable rootOfSquares(In squares, double epsilon) {
  return where(squares < 0, sqrt(-squares) * scaleOfRoots(squares.dataType()), sqrt(squares + epsilon));
}

SDVariable largerSquares(In a, In b) {
  const SDVariable lower = minimum(a, b);
  return where(lower < 0, lower, maximum(a, b));
}

void registerMovingAverage(OpRegistry& registry) {
  registerElementwise<MovingAverage, OverRoot>(registry);
  registerElementwise(registry, onSquares<AverageSquares>);
  registerElementwise(registry, onSquares<AddSquare>);
}

}  // namespace dodiff::detail
