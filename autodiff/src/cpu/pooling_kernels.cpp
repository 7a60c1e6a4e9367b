#include "cpu/array_kernels.hpp"
#include "cpu/long_windows.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/simd/simd.hpp"
#include "linalg/threads/tasks.hpp"

namespace dodiff::detail {
namespace {

/// A register's worth of the channels of one window, cut to what lies inside the image, which is never
/// nothing. With a `Side`, it is a square of that side and fills its registers, so its loops are unrolled.
template <class T, int Side>
struct Patch {
  /// Calls `visit(offset in x)` for each tap, in order.
  template <class Visit>
  [[gnu::always_inline]] void forEachTap(const Visit& visit) const {
    for (std::int64_t y = 0; y < (Side != 0 ? Side : height); ++y) {
      for (std::int64_t x = 0; x < (Side != 0 ? Side : width); ++x)
        visit(first + y * rowStep + x * columnStep);
    }
  }

  Batch<T> read(const T* from) const { return loadUpTo(from, Side != 0 ? lanes<T> : channels); }

  void write(const Batch<T>& batch, T* to) const { storeUpTo(batch, to, Side != 0 ? lanes<T> : channels); }

  /// `label(offset)` of the first NaN or else the first maximum.
  template <class Label>
  [[gnu::always_inline]] Batch<T> atMaximum(const T* x, const Label& label) const {
    Batch<T> largest = read(x + first);
    Batch<T> chosen = label(first);
    forEachTap([&](std::int64_t offset) {
      const Batch<T> value = read(x + offset);
      const auto stays = (value <= largest) | xsimd::isnan(largest);
      largest = xsimd::select(stays, largest, value);
      chosen = xsimd::select(stays, chosen, label(offset));
    });
    return chosen;
  }

  std::int64_t first, height, width, rowStep, columnStep, channels;
  std::int64_t result;  // its offset in y
  T divisor;
};

/// Calls `visit(patch)` through y's rows from `begin` up to `end`, counted through all the images.
template <class T, int Side, class Visit>
[[gnu::flatten]] void forEachPatch(const PoolingStep& pooling, std::int64_t begin, std::int64_t end,
                                   const Visit& visit) {
  const auto [kind, type, images, rows, columns, channels, countPadding] = pooling;
  const std::int64_t rowSize = columns.length * channels;
  const std::int64_t rowStep = rows.dilation * rowSize;
  const std::int64_t columnStep = columns.dilation * channels;
  for (std::int64_t line = begin; line < end; ++line) {
    const auto [top, bottom] = rows.tapsInside(line % rows.count);
    const std::int64_t corner =
        (line / rows.count * rows.length + rows.place(line % rows.count, top)) * rowSize;
    for (std::int64_t column = 0; column < columns.count; ++column) {
      const std::int64_t result = (line * columns.count + column) * channels;
      std::int64_t channel = 0;
      if constexpr (Side != 0) {
        const std::int64_t place = columns.place(column, 0);
        const bool isWhole = bottom - top == Side && place >= 0 && place + columns.extent() <= columns.length;
        for (; isWhole && channel + lanes<T> <= channels; channel += lanes<T>)
          visit(Patch<T, Side>{corner + place * channels + channel, Side, Side, rowStep, columnStep, lanes<T>,
                               result + channel, Side * Side});
        if (channel == channels) continue;
      }
      const auto [left, right] = columns.tapsInside(column);
      const std::int64_t cells = countPadding ? rows.size * columns.size : (bottom - top) * (right - left);
      for (; channel < channels; channel += lanes<T>) {
        visit(Patch<T, 0>{corner + columns.place(column, left) * channels + channel, bottom - top,
                          right - left, rowStep, columnStep, std::min(lanes<T>, channels - channel),
                          result + channel, static_cast<T>(cells)});
      }
    }
  }
}

/// `make<T, Side>()`, with a Side for the usual maxima.
template <bool Unrolls, class Make>
auto inItsType(const PoolingStep& pooling, const Make& make) {
  if (pooling.type == DataType::Float64) return make.template operator()<double, 0>();
  if constexpr (Unrolls) {
    if (pooling.rows.size == 2 && pooling.columns.size == 2) return make.template operator()<float, 2>();
    if (pooling.rows.size == 3 && pooling.columns.size == 3) return make.template operator()<float, 3>();
  }
  return make.template operator()<float, 0>();
}

/// A kernel that writes y, by `visit(patch, first input, second input, y)`.
template <bool OfMaxima, class Visit>
Kernel gathering(const PoolingStep& pooling, const Visit& visit) {
  const Tasks tasks(pooling.images * pooling.rows.count,
                    grainFor(2 * pooling.columns.length * pooling.channels));
  return inItsType<OfMaxima>(pooling, [&]<class T, int Side>() {
    return Kernel{[=](const Buffers& buffers) {
      tasks.run([&](std::int64_t begin, std::int64_t end) {
        forEachPatch<T, Side>(pooling, begin, end,
                              [&, values = buffers.input<T>(0), x = buffers.input<T>(OfMaxima ? 1 : 0),
                               y = buffers.output<T>()](const auto& patch) { visit(patch, values, x, y); });
      });
    }};
  });
}

/// Where each cell lies in just one window, nothing need be cleared or added.
template <class T, int Side, bool OfMaxima>
void spreadOver(const PoolingStep& pooling, std::int64_t image, void* result, const Factors& inputs) {
  const auto isTiled = [](const Windows& axis) {
    return axis.dilation == 1 && axis.stride == axis.size && axis.place(axis.count, 0) >= axis.length;
  };
  const bool adds = !isTiled(pooling.rows) || !isTiled(pooling.columns);
  const std::int64_t imageSize = pooling.rows.length * pooling.columns.length * pooling.channels;
  const auto* values = static_cast<const T*>(inputs.a);
  const auto* x = static_cast<const T*>(inputs.b);
  auto* out = static_cast<T*>(result);
  if (adds) std::fill_n(out + image * imageSize, imageSize, T{0});
  forEachPatch<T, Side>(
      pooling, image * pooling.rows.count, (image + 1) * pooling.rows.count, [=](const auto& patch) {
        const Batch<T> zero(T{0});
        const auto add = [&](const Batch<T>& share, std::int64_t offset) {
          patch.write((adds ? patch.read(out + offset) : zero) + share, out + offset);
        };
        Batch<T> unplaced = patch.read(values + patch.result);
        if constexpr (OfMaxima) {
          const Batch<T> largest =
              patch.atMaximum(x, [&](std::int64_t offset) { return patch.read(x + offset); });
          patch.forEachTap([&](std::int64_t offset) {
            const Batch<T> value = patch.read(x + offset);
            const auto wins = (value == largest) | xsimd::isnan(value);
            add(xsimd::select(wins, unplaced, zero), offset);
            unplaced = xsimd::select(wins, zero, unplaced);
          });
        } else {
          patch.forEachTap(
              [&, share = unplaced / patch.divisor](std::int64_t offset) { add(share, offset); });
        }
      });
}

Kernel pickAtMaximaKernel(const PoolingStep& pooling) {
  return gathering<true>(pooling, []<class T>(const auto& patch, const T* values, const T* x, T* y) {
    patch.write(patch.atMaximum(x, [&](std::int64_t offset) { return patch.read(values + offset); }),
                y + patch.result);
  });
}

Kernel averageKernel(const PoolingStep& pooling) {
  return gathering<false>(pooling, []<class T>(const auto& patch, const T* x, const T*, T* y) {
    // Kahan's sum, since a window may be a whole image.
    Batch<T> total(T{0});
    Batch<T> lost(T{0});
    patch.forEachTap([&](std::int64_t offset) {
      const Batch<T> term = patch.read(x + offset) - lost;
      const Batch<T> next = total + term;
      lost = xsimd::select(xsimd::isfinite(next), (next - total) - term, Batch<T>(T{0}));
      total = next;
    });
    patch.write(total / patch.divisor, y + patch.result);
  });
}

}  // namespace

Strips PoolSpreader::strips() const {
  const std::int64_t pixels = pooling.rows.length * pooling.columns.length;
  return {pixels, 1, 2 * pixels * pooling.channels};
}

PoolSpreader spreaderOf(const PoolingStep& pooling) {
  return {pooling,
          pooling.kind == PoolingStep::Kind::AddAtMaxima
              ? inItsType<true>(pooling, []<class T, int Side>() { return &spreadOver<T, Side, true>; })
              : inItsType<false>(pooling, []<class T, int Side>() { return &spreadOver<T, Side, false>; })};
}

Kernel hostCallOf(const PoolingStep& pooling) {
  using enum PoolingStep::Kind;
  const auto& [kind, type, images, rows, columns, channels, countPadding] = pooling;
  if (kind == PickAtMaxima) return pickAtMaximaKernel(pooling);
  if (kind == Average) return averageKernel(pooling);
  if (!pooling.needsDoubles()) {
    const PoolSpreader spreader = spreaderOf(pooling);
    return {[spreader, tasks = Tasks(images, grainFor(spreader.strips().cost))](const Buffers& buffers) {
      tasks.run([&](std::int64_t image, std::int64_t end) {
        for (; image < end; ++image)
          spreader.multiplyStrip(image, buffers.outputs[0], {buffers.inputs[0], buffers.inputs[1]});
      });
    }};
  }
  PoolingStep wide = pooling;
  wide.type = DataType::Float64;
  const std::int64_t x = images * rows.length * columns.length * channels;
  return widened(hostCallOf(wide),
                 {images * rows.count * columns.count * channels, kind == AddAtMaxima ? x : 0, x});
}

}  // namespace dodiff::detail
