#include "dodiff/train/initializers.hpp"

#include <algorithm>
#include <cmath>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/errors/settings.hpp"
#include "seeds.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// How many inputs an output has, and how many outputs an input. A vector is a square matrix's diagonal.
struct Fans {
  explicit Fans(const Shape& shape) {
    if (shape.rank() == 0 || shape.elementCount() == 0) return;
    const auto count = static_cast<double>(shape.elementCount());
    in = shape.rank() == 1 ? count : count / static_cast<double>(shape[-1]);
    out = shape.rank() == 1 ? count : count / static_cast<double>(shape[-2]);
  }

  double in = 1, out = 1;
};

void requireFloating(DataType type) {
  if (!types::floating.has(type)) fail("the initializer draws Float32 or Float64, not {}", type);
}

enum class Law { Uniform, Normal };

template <class Variance>
Initializer scaled(Law law, Variance variance) {
  return [=](const Shape& shape, DataType type, std::uint64_t seed) {
    requireFloating(type);
    const double stddev = std::sqrt(variance(Fans(shape)));
    const double limit = std::sqrt(3.0) * stddev;
    return law == Law::Normal ? NDArray::normal(shape, stddev, seed, type)
                              : NDArray::uniform(shape, -limit, limit, seed, type);
  };
}

Initializer xavier(Law law, double gain) {
  requireNonNegative("gain", gain);
  return scaled(law, [=](const Fans& fans) { return gain * gain * 2 / (fans.in + fans.out); });
}

Initializer he(Law law) {
  return scaled(law, [](const Fans& fans) { return 2 / fans.in; });
}

}  // namespace

Initializer initializers::xavierUniform(double gain) { return xavier(Law::Uniform, gain); }
Initializer initializers::xavierNormal(double gain) { return xavier(Law::Normal, gain); }
Initializer initializers::heUniform() { return he(Law::Uniform); }
Initializer initializers::heNormal() { return he(Law::Normal); }

Initializer initializers::orthogonal(double gain) {
  requireNonNegative("gain", gain);
  return [=](const Shape& shape, DataType type, std::uint64_t seed) {
    requireFloating(type);
    if (shape.rank() < 2) fail("an orthogonal initializer needs two axes or more, not shape {}", shape);
    if (shape.elementCount() <= 0) return NDArray::zeros(shape, type);
    const std::int64_t columns = shape[-1];
    const std::int64_t rows = shape.elementCount() / columns;
    SameDiff sd;
    const auto [q, r] = qr(sd.constant(
        NDArray::normal({std::max(rows, columns), std::min(rows, columns)}, 1, seed, DataType::Float64)));
    // With r's signs taken out, all such matrices are equally likely.
    const SDVariable tall = q * where(diagonal(r) < 0, -gain, gain * onesLike(diagonal(r)));
    return (rows >= columns ? tall : transpose(tall)).eval().reshape(shape).castTo(type);
  };
}

Initializer initializers::normal(double stddev) {
  requireNonNegative("stddev", stddev);
  return [=](const Shape& shape, DataType type, std::uint64_t seed) {
    return NDArray::normal(shape, stddev, seed, type);
  };
}

Initializer initializers::uniform(double low, double high) {
  requireFinite("low", low);
  requireNonNegative("high - low", high - low);
  return [=](const Shape& shape, DataType type, std::uint64_t seed) {
    requireFloating(type);
    return NDArray::uniform(shape, low, high, seed, type);
  };
}

Initializer initializers::constant(double value) {
  return [=](const Shape& shape, DataType type, std::uint64_t /*seed*/) {
    return NDArray::full(shape, value, type);
  };
}

Initializer initializers::stacked(const Initializer& each, int axes) {
  if (!each) fail("stacked: the initializer is empty");
  requireAtLeast("stacked: axes", axes, 0);
  return [=](const Shape& shape, DataType type, std::uint64_t seed) {
    if (shape.rank() < axes) fail("shape {} has no {} axes for a stack", shape, axes);
    NDArray all = allocateArray(shape, type);
    const Shape one = subShape(shape, axes, shape.rank());
    const std::size_t bytes = byteCount(one, type);
    for (std::size_t i = 0; i * bytes < byteCount(all); ++i) {
      const NDArray value = each(one, type, derivedSeed(seed, "stacked", i));
      if (value.shape() != one || value.dataType() != type)
        fail("the initializer of a stack made {} {}, not {} {}", value.dataType(), value.shape(), type, one);
      copyBytes(rawData(value), bytes, static_cast<std::byte*>(writableData(all)) + i * bytes);
    }
    return all;
  };
}

SDVariable initializedVar(SameDiff& sd, const std::string& name, const Shape& shape,
                          const Initializer& initializer, DataType type, std::source_location location) {
  Graph& graph = Access::graph(sd);
  return build({"initializedVar", location}, graph, [&] {
    const std::string whole = graph.scoped(name);
    if (!initializer) fail("the initializer of \"{}\" is empty", whole);
    if (!isKnown(shape)) fail("\"{}\" would have shape {}, but a var's sizes must be known", whole, shape);
    const NDArray value = initializer(shape, type, derivedSeed(graph.options().seed, whole));
    if (value.shape() != shape || value.dataType() != type) {
      fail("the initializer of \"{}\" made {} {}, not {} {}", whole, value.dataType(), value.shape(), type,
           shape);
    }
    const bool isOurs = ArrayAccess::owner(value).use_count() == 1;  // so a large table is not copied
    return graph.addLeaf(VariableType::Variable, whole, {type, shape}, isOurs ? value : value.dup());
  });
}

}  // namespace dodiff
