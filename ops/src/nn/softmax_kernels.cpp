#include "nn/softmax_kernels.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "linalg/array/type_set.hpp"
#include "linalg/simd/math.hpp"
#include "reduce/small_rows.hpp"

namespace dodiff::detail {
namespace {

/// Rows go through exp together, so that short ones fill the registers too.
constexpr std::int64_t mostRowsAtOnce = 64;

template <class T>
using Register = typename Batch<T>::register_type;

/// A NaN may be passed over: it still makes the row's sum NaN.
template <class T>
Register<T> larger(const Register<T>& a, const Register<T>& b) {
  return a > b ? a : b;
}

template <class T, int Distance = lanes<T> / 2>
T largestLane(const Register<T>& x) {
  if constexpr (Distance == 0) {
    return x[0];
  } else {
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      return largestLane<T, Distance / 2>(larger<T>(x, __builtin_shufflevector(x, x, (I ^ Distance)...)));
    }(std::make_integer_sequence<int, lanes<T>>());
  }
}

/// What to subtract from a row: its largest element, or 0 if it is all -inf.
template <class T>
T shiftOf(const T* x, std::int64_t width) {
  T largest = x[0];
  if (width < lanes<T>) {
    for (std::int64_t i = 1; i < width; ++i) largest = largest > x[i] ? largest : x[i];
  } else {
    Register<T> each = load(x + width - lanes<T>);
    for (std::int64_t i = 0; i + lanes<T> < width; i += lanes<T>) each = larger<T>(each, load(x + i));
    largest = largestLane<T>(each);
  }
  return largest == -std::numeric_limits<T>::infinity() ? 0 : largest;
}

template <class T, class Function>
[[gnu::always_inline]] inline void transformRow(const T* in, std::int64_t width, T* out,
                                                const Function& function) {
  if (width < lanes<T>) return storePartial(function(loadPartial(in, width)), out, width);
  const Batch<T> last = function(load(in + width - lanes<T>));  // first, since `out` may be `in`
  for (std::int64_t i = 0; i + lanes<T> < width; i += lanes<T>)
    function(load(in + i)).store_unaligned(out + i);
  last.store_unaligned(out + width - lanes<T>);
}

template <class T, bool Logarithm>
void normalizeGroup(const T* in, std::int64_t rows, std::int64_t width, T* out) {
  static const RowLoop sumRows = rowSums(dataTypeOf<T>(), false);
  std::array<T, mostRowsAtOnce> shifts;
  std::array<T, mostRowsAtOnce> sums;
  for (std::int64_t row = 0; row < rows; ++row) {
    const T shift = shifts[row] = shiftOf(in + row * width, width);
    transformRow(in + row * width, width, out + row * width, [&](const Batch<T>& x) { return x - shift; });
  }
  transformBatches(out, rows * width, out, [](const Batch<T>& x) { return simd::expOfNonPositive(x); });
  sumRows(rows, width, sums.data(), out);

  if constexpr (Logarithm) {
    // The largest term is 1. Left out, it cannot swallow the others before log1p sees them.
    std::array<T, mostRowsAtOnce> others;
    for (std::int64_t i = 0; i < rows * width; ++i) out[i] = out[i] == 1 ? 0 : out[i];
    sumRows(rows, width, others.data(), out);
    for (std::int64_t row = 0; row < rows; ++row) sums[row] = sums[row] < 2 ? others[row] : sums[row] - 1;
    transformBatches(sums.data(), rows, sums.data(), [](const Batch<T>& x) { return simd::log1p(x); });
  }
  for (std::int64_t row = 0; row < rows; ++row, in += width, out += width) {
    const T shift = shifts[row];
    const T sum = Logarithm || sums[row] != 0 ? sums[row] : 1;
    transformRow(Logarithm ? in : out, width, out,
                 [&](const Batch<T>& x) { return Logarithm ? (x - shift) - sum : x / sum; });
  }
}

template <class T, bool Logarithm>
void normalizeRows(std::int64_t rows, std::int64_t width, void* out, const void* in) {
  const std::int64_t group = std::clamp<std::int64_t>(2048 / width, 1, mostRowsAtOnce);
  for (std::int64_t row = 0; row < rows; row += group) {
    normalizeGroup<T, Logarithm>(static_cast<const T*>(in) + row * width, std::min(group, rows - row), width,
                                 static_cast<T*>(out) + row * width);
  }
}

/// The same steps, an element at a time.
template <bool Logarithm>
struct SmallSoftmax {
  static constexpr std::int64_t mostElements = 8;

  template <class V, class T = Plain<V>>
  static std::size_t ofRow(std::span<V> row) {
    const V zero(T{0});
    const V one(T{1});
    V shift = row[0];
    for (const V& x : row.subspan(1)) shift = select(shift > x, shift, x);
    shift = select(shift == V(-std::numeric_limits<T>::infinity()), zero, shift);
    V sum = zero;
    V others = zero;
    for (V& x : row) {
      const V term = simd::expOfNonPositive(x - shift);
      sum = sum + term;
      others = others + select(term == one, zero, term);
      x = Logarithm ? x - shift : term;
    }
    const V total =
        Logarithm ? simd::log1p(select(sum < V(T{2}), others, sum - one)) : select(sum == zero, one, sum);
    for (V& x : row) x = Logarithm ? x - total : x / total;
    return row.size();
  }
};

template <bool Logarithm>
TileSpec::MapRows rowsOf(DataType type, std::int64_t elements) {
  constexpr RowFunction function = Logarithm ? RowFunction::LogSoftmax : RowFunction::Softmax;
  if (elements <= SmallSoftmax<Logarithm>::mostElements)
    return smallRows<SmallSoftmax<Logarithm>>(function, type);
  return {function, dispatch<types::floating>(type, []<class T>() { return &normalizeRows<T, Logarithm>; }),
          2 * approximationCost};
}

}  // namespace

TileSpec::MapRows softmaxOfRows(DataType type, bool logarithm, std::int64_t elements) {
  return logarithm ? rowsOf<true>(type, elements) : rowsOf<false>(type, elements);
}

}  // namespace dodiff::detail
