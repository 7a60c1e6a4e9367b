// The reductions other than sums: extremes, products and norms.

#include <algorithm>
#include <array>
#include <cmath>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "autodiff/rule_ops.hpp"
#include "autodiff/shared_kernels.hpp"
#include "linalg/simd/simd.hpp"
#include "math/times_sign.hpp"
#include "ops/element_functions.hpp"
#include "reduce/reduction.hpp"
#include "reduce/small_rows.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// `Op` turns each element into a `term`, `combine`s terms from its `identity` on, and `finish`es the total.
template <class Op>
class Reducer : public PreparedOp<Op> {
 public:
  using PreparedOp<Op>::PreparedOp;

  OpType opType() const final { return Op::type; }
  int opNum() const final { return Op::number; }

  Types calculateOutputTypes(InputTypes inputs) const final {
    const Input x(*this, inputs, 0);
    x.requireType(Op::types);
    return {{x.dataType, reduction_.shapeOf(x)}};
  }

  template <class T>
  static T term(T x) {
    return x;
  }
  template <class T>
  static T finish(T total) {
    return total;
  }

  template <class T, class Term>
  static Term reduceRun(const T* x, std::int64_t count, Term total) {
    std::array<Term, 16> partials;  // independent, so that the loop vectorises
    partials.fill(Op::template identity<Term>());
    const bool any = count >= std::ssize(partials);
    for (; count >= std::ssize(partials); count -= partials.size(), x += partials.size()) {
      for (std::size_t i = 0; i < partials.size(); ++i)
        partials[i] = Op::combine(partials[i], Op::term(x[i]));
    }
    for (std::size_t i = 0; any && i < partials.size(); ++i) total = Op::combine(total, partials[i]);
    for (std::int64_t i = 0; i < count; ++i) total = Op::combine(total, Op::term(x[i]));
    return total;
  }

 protected:
  const Reduction& reduction() const { return reduction_; }

  /// Something of the result's shape, repeated to the argument's.
  SDVariable spreadBack(const SDVariable& reduced) const {
    return spread(reduced, this->arg(), reduction_.alignment(this->arg().shape().rank()));
  }

 private:
  SDVariables batched(const Batching& batching) const final { return batching.stackedAlike("axes"); }

  /// Short rows are reduced side by side, a column at a time.
  template <class T>
  static void reduceRows(std::int64_t rows, std::int64_t width, void* out, const void* in) {
    using Term = decltype(Op::term(T{}));
    const T* x = static_cast<const T*>(in);
    T* results = static_cast<T*>(out);
    std::array<Term, 16> totals;
    for (; width < 2 * std::ssize(totals) && rows >= std::ssize(totals);
         rows -= totals.size(), x += totals.size() * width) {
      totals.fill(Op::template identity<Term>());
      for (std::int64_t column = 0; column < width; ++column) {
        for (std::size_t i = 0; i < totals.size(); ++i)
          totals[i] = Op::combine(totals[i], Op::term(x[i * width + column]));
      }
      for (const Term total : totals) *results++ = static_cast<T>(Op::finish(total));
    }
    for (; rows > 0; --rows, x += width)
      *results++ = static_cast<T>(Op::finish(Op::reduceRun(x, width, Op::template identity<Term>())));
  }

  Kernel prepareKernel(const KernelRequest& request) const final {
    const auto& [dataType, shape] = request.inputs[0];
    const SumSpec spec{dataType, shape, request.outputs[0].shape, reduction_.alignment(shape.rank())};
    if constexpr (Op::ofRows != RowFunction::Product) {  // which is kept in a wider type
      if (spec.isSmall() && types::floating.has(dataType))
        return reducingKernel(smallRows<Op>(Op::ofRows, dataType), spec);
    }
    if (const std::int64_t width = reducedRowWidth(spec); width != 0 && types::floating.has(dataType)) {
      const RowLoop loop = dispatch<types::floating>(dataType, []<class T>() { return &reduceRows<T>; });
      return rowKernel({Op::ofRows, loop, approximationCost / 2}, request, width, true);
    }
    const Runs runs = spec.runs();
    const std::int64_t count = request.outputs[0].shape.elementCount();
    Kernel kernel = dispatch<Op::types>(dataType, [&]<class T>() {
      using Term = decltype(Op::term(T{}));
      const auto run = [runs, count](const Buffers& buffers) {
        auto* totals = static_cast<Term*>(buffers.scratch);
        std::fill_n(totals, count, Op::template identity<Term>());
        forEachPosition(runs.outer, [&](const Odometer& at) {
          const T* x = buffers.input<T>(0) + at.offset(0);
          Term* total = totals + at.offset(1);
          if (runs.run.strides[1] == 0) {
            *total = Op::reduceRun(x, runs.run.size, *total);
          } else {
            for (std::int64_t i = 0; i < runs.run.size; ++i) total[i] = Op::combine(total[i], Op::term(x[i]));
          }
        });
        for (std::int64_t i = 0; i < count; ++i)
          buffers.output<T>()[i] = static_cast<T>(Op::finish(totals[i]));
      };
      return Kernel{.run = run, .scratchBytes = count * sizeof(Term)};
    });
    kernel.inC = [spec] { return reductionInC(spec, Op::ofRows); };
    return kernel;
  }

  Reduction reduction_ = Reduction::from(this->attributes());
};

template <bool Largest>
class Extreme final : public Reducer<Extreme<Largest>> {
 public:
  static constexpr std::string_view name = Largest ? "reduce_max" : "reduce_min";
  static constexpr RowFunction ofRows = Largest ? RowFunction::Max : RowFunction::Min;
  static constexpr OpType type = OpType::ReduceSame;
  static constexpr int number = Largest ? 1 : 2;
  static constexpr TypeSet types = types::real | types::boolean;
  using Reducer<Extreme>::Reducer;

  template <class T>
  static T identity() {
    return Largest ? lowestOf<T>() : highestOf<T>();
  }
  template <class T>
  static T combine(T a, T b) {
    const T other = std::isnan(a) ? a : b;
    return (Largest ? a > b : a < b) ? a : other;
  }

  template <class V>
  static std::size_t ofRow(std::span<V> row) {
    V& total = row[0];
    // xsimd 8's != is false for NaN.
    for (const V& x : row.subspan(1))
      total = select((Largest ? total > x : total < x) | !(total == total), total, x);
    return 1;
  }

  /// Compilers leave the plain loop scalar, for its NaNs. This one only notes that it has met one.
  template <class T>
  static T reduceRun(const T* x, std::int64_t count, T total) {
    if constexpr (std::floating_point<T>) {
      constexpr std::int64_t step = 2 * lanes<T>;
      const auto extreme = [](const Batch<T>& a, const Batch<T>& b) {
        return Largest ? xsimd::max(a, b) : xsimd::min(a, b);
      };
      Batch<T> first(identity<T>());
      Batch<T> second = first;
      auto isOrdered = first == second;
      const std::int64_t whole = count / step * step;
      for (std::int64_t i = 0; i < whole; i += step) {
        const Batch<T> a = load(x + i);
        const Batch<T> b = load(x + i + lanes<T>);
        first = extreme(first, a);
        second = extreme(second, b);
        isOrdered = isOrdered & !xsimd::isnan(a) & !xsimd::isnan(b);
      }
      if (whole != 0 && xsimd::all(isOrdered)) {
        std::array<T, lanes<T>> each;
        extreme(first, second).store_unaligned(each.data());
        for (const T lane : each) total = combine(total, lane);
        x += whole;
        count -= whole;
      }
    }
    return Reducer<Extreme>::reduceRun(x, count, total);
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable x = this->arg();
    const SDVariable result = this->spreadBack(this->outputVariable());
    const auto& [axes, keepDims] = this->reduction();
    const SDVariable ties = sum(whereAttained(1, x, result), axes, {keepDims});
    return {whereAttained(this->spreadBack(gradientAt(gradients, 0) / ties), x, result)};
  }
};

class Prod final : public Reducer<Prod> {
 public:
  static constexpr std::string_view name = "reduce_prod";
  static constexpr RowFunction ofRows = RowFunction::Product;
  static constexpr OpType type = OpType::ReduceSame;
  static constexpr int number = 3;
  static constexpr TypeSet types = types::numeric;
  using Reducer::Reducer;

  template <class T>
  static T identity() {
    return 1;
  }
  template <class T>
  static Total<T> term(T x) {
    return x;
  }
  template <class T>
  static T combine(T a, T b) {
    return a * b;
  }

  /// Each element's slope is the product of those before it and those after it. With no division, that is
  /// exact at zeros.
  SDVariables doDiff(const SDVariables& gradients) const override {
    const int rank = arg().shape().rank();
    const Axes kept = otherAxes(reduction().axes, rank);
    std::vector<int> order(kept.begin(), kept.end());
    for (const int axis : otherAxes(kept, rank)) order.push_back(axis);
    const SDVariable permuted = permute(arg(), order);
    const SDVariable rows = mergeAxes(permuted, kept.size(), rank - kept.size());
    const SDVariable others = chain(cumprod(rows, -1, {.exclusive = true}),
                                    cumprod(rows, -1, {.exclusive = true, .reverse = true}));
    return {chain(spreadBack(gradientAt(gradients, 0)),
                  conjIfComplex(spread(reshapeLike(others, permuted), arg(), order)))};
  }
};

template <int Power>
class Norm final : public Reducer<Norm<Power>> {
 public:
  static constexpr std::string_view name = Power == 1 ? "reduce_norm1" : "reduce_norm2";
  static constexpr RowFunction ofRows = Power == 1 ? RowFunction::Norm1 : RowFunction::Norm2;
  static constexpr OpType type = OpType::ReduceFloat;
  static constexpr int number = Power + 1;
  static constexpr TypeSet types = types::floating;
  using Reducer<Norm>::Reducer;

  template <class T>
  static T identity() {
    return 0;
  }
  /// In a type whose range holds any square.
  template <class T>
  static auto term(T x) {
    const std::conditional_t<Power == 2 && std::same_as<T, double>, long double, double> wide = x;
    return Power == 1 ? std::abs(wide) : wide * wide;
  }
  template <class T>
  static T combine(T a, T b) {
    return a + b;
  }
  template <class T>
  static T finish(T total) {
    return Power == 1 ? total : std::sqrt(total);
  }

  /// Squares that would leave the type's range are scaled by a power of two.
  template <class V, class T = Plain<V>>
  static std::size_t ofRow(std::span<V> row) {
    V total = simd::magnitude(row[0]);
    for (const V& x : row.subspan(1)) total = total + simd::magnitude(x);
    if constexpr (Power == 2) {
      constexpr T limit = std::same_as<T, float> ? 0x1p40 : 0x1p400;
      constexpr T far = std::same_as<T, float> ? 0x1p90 : 0x1p600;
      const auto scaled = [&](T ifLarge, T ifSmall) {
        return select(total > V(limit), V(ifLarge), select(total < V(1 / limit), V(ifSmall), V(T{1})));
      };
      const V scale = scaled(1 / far, far);
      V squares(T{0});
      for (const V& x : row) squares = multiplyAdd(x * scale, x * scale, squares);
      if constexpr (RecordedNumber<V>) {
        total = number::sqrt(squares) * scaled(far, 1 / far);
      } else {
        total = xsimd::sqrt(squares) * scaled(far, 1 / far);
      }
    }
    row[0] = total;
    return 1;
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable x = this->arg();
    const SDVariable g = this->spreadBack(gradientAt(gradients, 0));
    if (Power == 1) return {timesSign(g, x)};
    return {chain(g, chainOver(x, this->spreadBack(this->outputVariable())))};
  }

 private:
  OpTraits plannerTraits() const override { return {.singularity = {.order = 2}}; }
};

template <class Op>
SDVariable reduced(std::string_view function, const Argument& x, const std::optional<Axes>& axes,
                   const ReduceAttrs& attrs = {}, TypeSet accepted = Op::types) {
  return build(function, x, [&] {
    Input(x).requireType(accepted);
    return addNode<Op>({x}, Reduction{axes ? *axes : allAxes(x), attrs.keepDims}.attributes());
  });
}

template <int Order>
SDVariable norm(std::string_view function, const Argument& x, const std::optional<Axes>& axes,
                const ReduceAttrs& attrs = {}) {
  return build(function, x, [&] {
    return reduced<Norm<Order>>(function, types::complex.has(x.dataType()) ? abs(x) : SDVariable(x), axes,
                                attrs);
  });
}

template <class... Ops>
void registerEach(OpRegistry& registry) {
  (registerOp(registry, {std::string(Ops::name), Ops::type, Ops::number, makeOp<Ops>}, 1), ...);
}

using Max = Extreme<true>;
using Min = Extreme<false>;

}  // namespace

void registerReducers(OpRegistry& registry) { registerEach<Max, Min, Prod, Norm<1>, Norm<2>>(registry); }

}  // namespace detail

using namespace detail;

SDVariable max(const Argument& x) { return reduced<Max>("max", x, std::nullopt); }
SDVariable max(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  return reduced<Max>("max", x, axes, attrs);
}

SDVariable min(const Argument& x) { return reduced<Min>("min", x, std::nullopt); }
SDVariable min(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  return reduced<Min>("min", x, axes, attrs);
}

SDVariable prod(const Argument& x) { return reduced<Prod>("prod", x, std::nullopt); }
SDVariable prod(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  return reduced<Prod>("prod", x, axes, attrs);
}

SDVariable norm1(const Argument& x) { return norm<1>("norm1", x, std::nullopt); }
SDVariable norm1(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  return norm<1>("norm1", x, axes, attrs);
}

SDVariable norm2(const Argument& x) { return norm<2>("norm2", x, std::nullopt); }
SDVariable norm2(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  return norm<2>("norm2", x, axes, attrs);
}

SDVariable reduceAny(const Argument& x) {
  return reduced<Max>("reduceAny", x, std::nullopt, {}, types::boolean);
}
SDVariable reduceAny(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  return reduced<Max>("reduceAny", x, axes, attrs, types::boolean);
}

SDVariable reduceAll(const Argument& x) {
  return reduced<Min>("reduceAll", x, std::nullopt, {}, types::boolean);
}
SDVariable reduceAll(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  return reduced<Min>("reduceAll", x, axes, attrs, types::boolean);
}

}  // namespace dodiff
