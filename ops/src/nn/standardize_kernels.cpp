#include "nn/standardize_kernels.hpp"

#include <algorithm>
#include <limits>

#include "linalg/array/type_set.hpp"
#include "linalg/array/workspace.hpp"
#include "linalg/elementwise/element_code.hpp"
#include "linalg/threads/tasks.hpp"
#include "linalg/tiles/tile_spec.hpp"
#include "nn/moments.hpp"
#include "ops/element_functions.hpp"

namespace dodiff::detail {
namespace {

/// A tile program holds a whole row in each of its registers.
constexpr std::int64_t longestTiledRow = 4096;

template <class T, bool Centred>
Moments momentsOfRow(const T* x, std::int64_t width, double scale = 1) {
  Moments moments = Moments::startingAt(x[0], Centred, scale);
  const auto takePass = [&] {
    Differences pass;
    moments.addRun(x, width, pass);
    moments.finishPass(pass, width, Centred);
  };
  takePass();
  if constexpr (std::same_as<T, double>) {
    moments.shiftToMean();
    if (Centred) takePass();
    if (scale == 1 && moments.betterScale() != 1)
      return momentsOfRow<T, Centred>(x, width, moments.betterScale());
  }
  return moments;
}

/// Each element's distance from the mean, in standard deviations; zeros for a row that does not vary.
template <class T, bool Centred>
void scoresOfRows(std::int64_t rows, std::int64_t width, void* out, const void* in) {
  const T* x = static_cast<const T*>(in);
  for (T* scores = static_cast<T*>(out); rows > 0; --rows, x += width, scores += width) {
    const Moments moments = momentsOfRow<T, Centred>(x, width);
    const double factor = moments.variance == 0 ? 0 : 1 / std::sqrt(moments.variance);
    for (std::int64_t i = 0; i < width; ++i) scores[i] = static_cast<T>(moments.centred(x[i]) * factor);
  }
}

template <class T, bool Centred>
void deviationsOfRows(std::int64_t rows, std::int64_t width, void* out, const void* in) {
  for (std::int64_t row = 0; row < rows; ++row) {
    const Moments moments = momentsOfRow<T, Centred>(static_cast<const T*>(in) + row * width, width);
    static_cast<T*>(out)[row] = static_cast<T>(std::sqrt(moments.variance) / moments.scale);
  }
}

/// 1, or else the deviation, over the root of deviation^2 + epsilon.
template <bool OfDeviation>
struct OverSpread {
  template <class T>
  static T kernel(T deviation, T epsilon) {
    const auto wide = number::converted<double>(deviation);
    const auto spread = rootOfSquarePlus(wide, number::converted<double>(epsilon));
    return number::converted<Plain<T>>((OfDeviation ? wide : 1.0) / spread);
  }
};

/// The first two outputs for contiguous rows, in a form that fuses with the ops around it. A loop over rows
/// has one input, so epsilon comes in afterwards, as a factor that damps the scores.
template <class T, bool Centred>
Kernel tiledKernel(std::int64_t rows, std::int64_t width, const ArgSet& unused) {
  using enum RowFunction;
  constexpr DataType type = dataTypeOf<T>();
  TileSpec spec{rows * width, width};
  const std::size_t x = spec.add({TileSpec::Read{0, Walk::straight(spec.count)}, type});
  const std::size_t epsilon = spec.add({TileSpec::Read{1, {{rows}, {0, {0}}}}, type, {}, true});
  const std::size_t scores = spec.add(
      {TileSpec::MapRows{Centred ? Scores : UncentredScores, scoresOfRows<T, Centred>, 4}, type, {x}});
  const std::size_t deviation =
      spec.add({TileSpec::MapRows{Centred ? Deviation : RootMeanSquare, deviationsOfRows<T, Centred>, 2},
                type,
                {x},
                true});
  const auto byRow = [&](const ElementCode& code) {
    return spec.add({TileSpec::Map{code}, type, {deviation, epsilon}, true});
  };
  const std::size_t damping =
      spec.add({TileSpec::Spread{}, type, {byRow(elementCode<OverSpread<true>, T>())}});
  const std::size_t y = spec.add({TileSpec::Map{functions::multiply.code(type)}, type, {scores, damping}});
  if (!unused.has(0)) spec.writes.push_back({y, 0});
  if (!unused.has(1)) spec.writes.push_back({byRow(elementCode<OverSpread<false>, T>()), 1});
  spec.prune();
  return {.skipsUnusedOutputs = true, .tiles = std::make_shared<TileSpec>(std::move(spec))};
}

/// All the outputs, for any grouping. The lines of a block are cut into chunks, which the threads share.
///
/// Long runs are taken one at a time. Short ones are taken as columns: a few lines side by side make a stripe
/// that is wide enough for SIMD, in which each column has a copy of its group's numbers.
template <class T>
class ChunkedKernel {
 public:
  ChunkedKernel(const Grouping& grouping, bool centred)
      : grouping_(grouping),
        centred_(centred),
        width_(grouping.groups * grouping.run),
        byColumns_(grouping.run < longRun),
        stripe_(byColumns_ ? width_ * std::min(grouping.lines, ceilDivide(leastStripe, width_)) : 0),
        chunkLines_(std::max(grainFor(4 * width_), byColumns_ ? 32 * stripe_ / width_ : 1)),
        chunks_(ceilDivide(grouping.lines, chunkLines_)),
        tasks_(grouping.blocks * chunks_, grainFor(4 * width_ * std::min(grouping.lines, chunkLines_))) {}

  std::size_t scratchBytes() const {
    Workspace counted;
    scratchIn(counted);
    return counted.bytes();
  }

  void operator()(const Buffers& buffers) const {
    Workspace space(buffers.scratch);
    const Scratch scratch = scratchIn(space);
    const T* x = buffers.input<T>(0);
    const std::span all(scratch.moments, groupCount());
    std::ranges::fill(all, Moments());
    measure(x, scratch);
    if (std::same_as<T, double> &&
        std::ranges::any_of(all, [](auto& each) { return each.betterScale() != 1; })) {
      for (Moments& each : all) each.scale = each.betterScale();
      measure(x, scratch);
    }
    const double epsilon = *buffers.input<T>(1);
    for (std::int64_t i = 0; i < groupCount(); ++i) {
      const auto [scale, shift, rest, variance] = all[i];
      const double deviation = std::sqrt(variance);
      const double spread = rootOfSquarePlus(deviation / scale, epsilon);
      scratch.factors[i] = 1 / (scale == 1 ? spread : std::hypot(deviation, std::sqrt(epsilon) * scale));
      buffers.output<T>(1)[i] = static_cast<T>(1 / spread);
      buffers.output<T>(2)[i] = static_cast<T>((shift + rest) / scale);
      buffers.output<T>(3)[i] = static_cast<T>(variance / scale / scale);
    }
    forEachChunk(scratch, [&](const Chunk& chunk) {
      write(x + chunk.offset, chunk, scratch, buffers.output<T>() + chunk.offset);
    });
  }

 private:
  static constexpr std::int64_t longRun = 64;
  static constexpr std::int64_t leastStripe = 128;
  static constexpr std::int64_t rowsOfStripe = 4;

  struct Scratch {
    Moments* moments;     // by block and group
    double* factors;      // likewise
    Differences* passes;  // by block, chunk and group
    double* stripes;      // by task
  };

  struct Chunk {
    std::int64_t index, firstGroup;
    std::int64_t offset, count;  // of its elements
    double* stripe;
  };

  std::int64_t groupCount() const { return grouping_.blocks * grouping_.groups; }

  Scratch scratchIn(Workspace& space) const {
    return {space.take<Moments>(groupCount()), space.take<double>(groupCount()),
            space.take<Differences>(groupCount() * chunks_),
            space.take<double>(tasks_.count() * rowsOfStripe * stripe_)};
  }

  template <class Visit>
  void forEachChunk(const Scratch& scratch, const Visit& visit) const {
    tasks_.run([&](std::int64_t index, std::int64_t end) {
      double* stripe = scratch.stripes + tasks_.indexOf(index) * rowsOfStripe * stripe_;
      for (; index < end; ++index) {
        const std::int64_t block = index / chunks_;
        const std::int64_t line = index % chunks_ * chunkLines_;
        visit(Chunk{index, block * grouping_.groups, (block * grouping_.lines + line) * width_,
                    std::min(chunkLines_, grouping_.lines - line) * width_, stripe});
      }
    });
  }

  /// Calls `visit(offset, group)` for each run, or with a step of 1 for each element, of so many elements.
  template <class Visit>
  void forEachPlace(std::int64_t count, std::int64_t step, const Visit& visit) const {
    for (std::int64_t offset = 0; offset < count;) {
      for (std::int64_t group = 0; group < grouping_.groups; ++group) {
        for (const std::int64_t end = offset + grouping_.run; offset < end; offset += step)
          visit(offset, group);
      }
    }
  }

  /// Finds the moments, at the scales that they have.
  void measure(const T* x, const Scratch& scratch) const {
    const std::int64_t groups = grouping_.groups;
    for (std::int64_t i = 0; i < groupCount(); ++i) {
      const T first = x[i / groups * grouping_.lines * width_ + i % groups * grouping_.run];
      scratch.moments[i] = Moments::startingAt(first, centred_, scratch.moments[i].scale);
    }
    for (int left = std::same_as<T, double> && centred_ ? 2 : 1; left > 0; --left) {
      forEachChunk(scratch, [&](const Chunk& chunk) { add(x + chunk.offset, chunk, scratch); });
      for (std::int64_t i = 0; i < groupCount(); ++i) {
        Differences pass;
        const Differences* part = scratch.passes + i / groups * chunks_ * groups + i % groups;
        for (std::int64_t chunk = 0; chunk < chunks_; ++chunk, part += groups)
          pass = {pass.sum + part->sum, pass.squares + part->squares};
        scratch.moments[i].finishPass(pass, grouping_.lines * grouping_.run, centred_);
        if (left > 1) scratch.moments[i].shiftToMean();
      }
    }
  }

  void add(const T* x, const Chunk& chunk, const Scratch& scratch) const {
    const Moments* moments = scratch.moments + chunk.firstGroup;
    Differences* passes = scratch.passes + chunk.index * grouping_.groups;
    std::fill_n(passes, grouping_.groups, Differences());
    if (!byColumns_) {
      return forEachPlace(chunk.count, grouping_.run, [&](std::int64_t offset, std::int64_t group) {
        moments[group].addRun(x + offset, grouping_.run, passes[group]);
      });
    }
    double* scales = chunk.stripe;
    double* shifts = scales + stripe_;
    double* sums = shifts + stripe_;
    double* squares = sums + stripe_;
    forEachPlace(stripe_, 1, [&](std::int64_t column, std::int64_t group) {
      scales[column] = moments[group].scale;
      shifts[column] = moments[group].shift;
    });
    std::fill_n(sums, 2 * stripe_, 0);
    for (std::int64_t left = chunk.count; left > 0; left -= stripe_, x += stripe_) {
      for (std::int64_t i = 0, end = std::min(left, stripe_); i < end; ++i) {
        const double difference = Moments::scaled(x[i], scales[i]) - shifts[i];
        sums[i] += difference;
        squares[i] += difference * difference;
      }
    }
    forEachPlace(stripe_, 1, [&](std::int64_t column, std::int64_t group) {
      passes[group] = {passes[group].sum + sums[column], passes[group].squares + squares[column]};
    });
  }

  void write(const T* x, const Chunk& chunk, const Scratch& scratch, T* y) const {
    const Moments* moments = scratch.moments + chunk.firstGroup;
    const double* byGroup = scratch.factors + chunk.firstGroup;
    if (!byColumns_) {
      return forEachPlace(chunk.count, grouping_.run, [&](std::int64_t offset, std::int64_t group) {
        const Moments own = moments[group];
        const double factor = byGroup[group];
        for (std::int64_t i = offset, end = offset + grouping_.run; i < end; ++i)
          y[i] = static_cast<T>(own.centred(x[i]) * factor);
      });
    }
    double* scales = chunk.stripe;
    double* shifts = scales + stripe_;
    double* rests = shifts + stripe_;
    double* factors = rests + stripe_;
    forEachPlace(stripe_, 1, [&](std::int64_t column, std::int64_t group) {
      scales[column] = moments[group].scale;
      shifts[column] = moments[group].shift;
      rests[column] = moments[group].rest;
      factors[column] = byGroup[group];
    });
    for (std::int64_t left = chunk.count; left > 0; left -= stripe_, x += stripe_, y += stripe_) {
      for (std::int64_t i = 0, end = std::min(left, stripe_); i < end; ++i)
        y[i] = static_cast<T>(Moments{scales[i], shifts[i], rests[i]}.centred(x[i]) * factors[i]);
    }
  }

  Grouping grouping_;
  bool centred_;
  std::int64_t width_;  // of a line
  bool byColumns_;
  std::int64_t stripe_;
  std::int64_t chunkLines_, chunks_;  // of each block
  Tasks tasks_;
};

/// The statistics of groups that have no elements.
template <class T>
Kernel emptyKernel(std::int64_t groups, bool centred) {
  return {[=](const Buffers& buffers) {
    constexpr T unknown = std::numeric_limits<T>::quiet_NaN();
    for (const int output : {1, 2, 3})
      std::fill_n(buffers.output<T>(output), groups, output == 2 && !centred ? 0 : unknown);
  }};
}

}  // namespace

Kernel standardizeKernel(const KernelRequest& request, Grouping grouping, bool centred) {
  return dispatch<types::floating>(request.inputs[0].dataType, [&]<class T>() -> Kernel {
    if (request.inputs[0].shape.elementCount() == 0)
      return emptyKernel<T>(request.outputs[1].shape.elementCount(), centred);
    if (grouping.lines == 1) {
      grouping = {.blocks = grouping.blocks * grouping.groups, .run = grouping.run};
      if (grouping.run <= longestTiledRow && request.unusedOutputs.has(2) && request.unusedOutputs.has(3))
        return (centred ? tiledKernel<T, true> : tiledKernel<T, false>)(grouping.blocks, grouping.run,
                                                                        request.unusedOutputs);
    }
    const ChunkedKernel<T> kernel(grouping, centred);
    return {.run = kernel, .scratchBytes = kernel.scratchBytes()};
  });
}

}  // namespace dodiff::detail
