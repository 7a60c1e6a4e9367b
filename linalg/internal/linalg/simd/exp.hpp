// The exponential on SIMD registers. xsimd's own overflows early and flushes subnormal results.
#pragma once

#include <numbers>

#include "linalg/simd/coefficients.hpp"
#include "linalg/simd/float.hpp"

namespace dodiff::detail::simd {

/// Beyond plus or minus this, exp is infinite or 0.
template <class T>
inline constexpr T expLimit = FloatLayout<T>::single ? 110 : 750;

/// Beyond minus this, expm1 rounds to -1.
template <class T>
inline constexpr T expm1Limit = FloatLayout<T>::single ? 20 : 40;

/// Times 2^lift, even e^-expLimit is a normal number.
inline constexpr int lift = 64;

template <class T>
inline constexpr T liftedOne = 0x1p64;

/// e^x as 2^k (1 + excess). The lowest bits of `exponent` are k + Offset, with the type's bias.
template <class V, int Offset = 0, class T = Plain<V>>
struct ExpParts {
  using Layout = FloatLayout<T>;

  [[gnu::always_inline]] explicit ExpParts(const V& x) {
    chooseExponent(x);
    setExcess(multiplyAdd(k, V(-Layout::ln2Low), multiplyAdd(k, V(-Layout::ln2High), x)));
  }

  /// For x = large + small, a sum that would lose too much if it were rounded.
  [[gnu::always_inline]] ExpParts(const V& large, const V& small) {
    chooseExponent(large + small);
    setExcess(multiplyAdd(k, V(-Layout::ln2High), large) + multiplyAdd(k, V(-Layout::ln2Low), small));
  }

  /// 2^(k + Offset), which must be a normal number.
  [[gnu::always_inline]] V scale() const { return fromExponent<V>(exponent); }

  /// 2^Offset e^x.
  [[gnu::always_inline]] V value() const { return multiplyAdd(scale(), excess, scale()); }

  V k;
  BitsOf<V> exponent;
  V excess;

 private:
  [[gnu::always_inline]] void chooseExponent(const V& x) {
    const V rounder(Layout::rounder + (Layout::exponentBias + Offset));
    const V rounded = multiplyAdd(x, V(std::numbers::log2e_v<T>), rounder);
    k = rounded - rounder;
    exponent = bitsOf(rounded);
  }

  [[gnu::always_inline]] void setExcess(const V& r) {
    excess = multiplyAdd(polynomial(r, Coefficients<T>::exp), r * r, r);
  }
};

/// `factor`, but 0 where e^x is. A product that underflows takes Intel's processors a hundred cycles, and a
/// mask makes half of a softmax's terms such.
template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V unlessVanishing(const V& x, const V& factor) {
  return select(x < V(-expLimit<T>), V(T{0}), factor);
}

template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V exp(const V& x) {
  // 2^k in two factors, since it may itself overflow or be subnormal. Each takes one of the two biases.
  const ExpParts<V, FloatLayout<T>::exponentBias> parts(atMost(atLeast(x, -expLimit<T>), expLimit<T>));
  const BitsOf<V> half = parts.exponent >> 1;
  const V first = fromExponent<V>(half);
  return multiplyAdd(first, parts.excess, first) * unlessVanishing(x, fromExponent<V>(parts.exponent - half));
}

/// 2^lift e^x, for x <= 0 or NaN. It is never 0, but is so small at -inf that dividing by 2^lift gives 0.
template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V liftedExp(const V& x) {
  return ExpParts<V, lift>(atLeast(x, -expLimit<T>)).value();
}

/// The same as exp, in fewer steps, for x <= 0 (-inf too) or NaN.
template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V expOfNonPositive(const V& x) {
  return unlessVanishing(x, liftedExp(x)) * (1 / liftedOne<T>);
}

template <class V, class T = Plain<V>>
[[gnu::always_inline]] inline V expm1(const V& x) {
  using Layout = FloatLayout<T>;
  const ExpParts<V> parts(atMost(atLeast(x, -expm1Limit<T>), expLimit<T>));
  // Where 2^k overflows, the last factor makes up for one doubling. With more than one, e^x overflows too.
  const V k = atMost(parts.k, Layout::exponentBias);
  const V scale = fromExponent<V>(bitsOf(k + (Layout::rounder + Layout::exponentBias)));
  const V result = multiplyAdd(scale, parts.excess, scale - T{1}) * (parts.k - k + T{1});
  return result | signOf(x);  // for -0
}

}  // namespace dodiff::detail::simd
