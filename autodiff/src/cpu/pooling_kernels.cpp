#include "cpu/array_kernels.hpp"
#include "cpu/long_windows.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/simd/simd.hpp"
#include "linalg/threads/tasks.hpp"

namespace dodiff::detail {
namespace {

/// A register's worth of the channels of one window, cut to what lies inside the image, which is never
/// nothing.
template <class T>
struct Patch {
  /// Calls `visit(offset in x)` for each tap, in order.
  template <class Visit>
  void forEachTap(const Visit& visit) const {
    for (std::int64_t y = 0; y < height; ++y) {
      for (std::int64_t x = 0; x < width; ++x) visit(first + y * rowStep + x * columnStep);
    }
  }

  Batch<T> read(const T* from) const { return loadUpTo(from, channels); }

  void write(const Batch<T>& batch, T* to) const { storeUpTo(batch, to, channels); }

  /// `label(offset)` of the first NaN or else the first maximum.
  template <class Label>
  Batch<T> atMaximum(const T* x, const Label& label) const {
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
template <class T, class Visit>
void forEachPatch(const PoolingStep& pooling, std::int64_t begin, std::int64_t end, const Visit& visit) {
  const auto [kind, type, images, rows, columns, channels, countPadding] = pooling;
  const std::int64_t rowSize = columns.length * channels;
  for (std::int64_t line = begin; line < end; ++line) {
    const auto [top, bottom] = rows.tapsInside(line % rows.count);
    const std::int64_t corner =
        (line / rows.count * rows.length + rows.place(line % rows.count, top)) * rowSize;
    for (std::int64_t column = 0; column < columns.count; ++column) {
      const auto [left, right] = columns.tapsInside(column);
      const std::int64_t cells = countPadding ? rows.size * columns.size : (bottom - top) * (right - left);
      for (std::int64_t channel = 0; channel < channels; channel += lanes<T>) {
        visit(Patch<T>{corner + columns.place(column, left) * channels + channel, bottom - top, right - left,
                       rows.dilation * rowSize, columns.dilation * channels,
                       std::min(lanes<T>, channels - channel),
                       (line * columns.count + column) * channels + channel, static_cast<T>(cells)});
      }
    }
  }
}

/// A kernel that writes y, by `visit(patch, buffers)`.
template <class Visit>
Kernel gathering(const PoolingStep& pooling, const Visit& visit) {
  const Tasks tasks(pooling.images * pooling.rows.count,
                    grainFor(2 * pooling.columns.length * pooling.channels));
  return dispatch<types::floating>(pooling.type, [&]<class T>() {
    return Kernel{[=](const Buffers& buffers) {
      tasks.run([&](std::int64_t begin, std::int64_t end) {
        forEachPatch<T>(pooling, begin, end, [&](const Patch<T>& patch) { visit(patch, buffers); });
      });
    }};
  });
}

/// A kernel that adds into x. Windows may overlap, so one task has all of an image.
template <class Visit>
Kernel scattering(const PoolingStep& pooling, const Visit& visit) {
  const std::int64_t imageSize = pooling.rows.length * pooling.columns.length * pooling.channels;
  const Tasks tasks(pooling.images, grainFor(2 * imageSize));
  return dispatch<types::floating>(pooling.type, [&]<class T>() {
    return Kernel{[=](const Buffers& buffers) {
      tasks.run([&](std::int64_t image, std::int64_t end) {
        for (; image < end; ++image) {
          std::fill_n(buffers.output<T>() + image * imageSize, imageSize, T{0});
          forEachPatch<T>(pooling, image * pooling.rows.count, (image + 1) * pooling.rows.count,
                          [&](const Patch<T>& patch) { visit(patch, buffers); });
        }
      });
    }};
  });
}

Kernel pickAtMaximaKernel(const PoolingStep& pooling) {
  return gathering(pooling, []<class T>(const Patch<T>& patch, const Buffers& buffers) {
    const auto value = [&, values = buffers.input<T>(0)](std::int64_t offset) {
      return patch.read(values + offset);
    };
    patch.write(patch.atMaximum(buffers.input<T>(1), value), buffers.output<T>() + patch.result);
  });
}

Kernel addAtMaximaKernel(const PoolingStep& pooling) {
  return scattering(pooling, []<class T>(const Patch<T>& patch, const Buffers& buffers) {
    const T* x = buffers.input<T>(1);
    const Batch<T> largest = patch.atMaximum(x, [&](std::int64_t offset) { return patch.read(x + offset); });
    Batch<T> unplaced = patch.read(buffers.input<T>(0) + patch.result);
    patch.forEachTap([&, out = buffers.output<T>(), zero = Batch<T>(T{0})](std::int64_t offset) {
      const Batch<T> value = patch.read(x + offset);
      const auto wins = (value == largest) | xsimd::isnan(value);
      patch.write(patch.read(out + offset) + xsimd::select(wins, unplaced, zero), out + offset);
      unplaced = xsimd::select(wins, zero, unplaced);
    });
  });
}

Kernel averageKernel(const PoolingStep& pooling) {
  return gathering(pooling, []<class T>(const Patch<T>& patch, const Buffers& buffers) {
    // Kahan's sum, since a window may be a whole image.
    Batch<T> total(T{0});
    Batch<T> lost(T{0});
    patch.forEachTap([&](std::int64_t offset) {
      const Batch<T> term = patch.read(buffers.input<T>(0) + offset) - lost;
      const Batch<T> next = total + term;
      lost = xsimd::select(xsimd::isfinite(next), (next - total) - term, Batch<T>(T{0}));
      total = next;
    });
    patch.write(total / patch.divisor, buffers.output<T>() + patch.result);
  });
}

Kernel spreadAverageKernel(const PoolingStep& pooling) {
  return scattering(pooling, []<class T>(const Patch<T>& patch, const Buffers& buffers) {
    const Batch<T> share = patch.read(buffers.input<T>(0) + patch.result) / patch.divisor;
    patch.forEachTap([&, out = buffers.output<T>()](std::int64_t offset) {
      patch.write(patch.read(out + offset) + share, out + offset);
    });
  });
}

}  // namespace

Kernel hostCallOf(const PoolingStep& pooling) {
  using enum PoolingStep::Kind;
  const auto& [kind, type, images, rows, columns, channels, countPadding] = pooling;
  if (kind == PickAtMaxima) return pickAtMaximaKernel(pooling);
  if (kind == Average) return averageKernel(pooling);
  const auto kernel = kind == AddAtMaxima ? addAtMaximaKernel : spreadAverageKernel;
  constexpr std::int64_t mostTerms = 256;
  if (type != DataType::Float32 || rows.mostOverlap() * columns.mostOverlap() <= mostTerms)
    return kernel(pooling);

  PoolingStep wide = pooling;
  wide.type = DataType::Float64;
  const std::int64_t x = images * rows.length * columns.length * channels;
  return widened(kernel(wide),
                 {images * rows.count * columns.count * channels, kind == AddAtMaxima ? x : 0, x});
}

}  // namespace dodiff::detail
