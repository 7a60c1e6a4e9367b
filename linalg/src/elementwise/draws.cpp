// Arrays of random numbers. A seed's numbers are those of one Mersenne Twister, in order, so one thread draws
// the next block of bits while the others make numbers of the last.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <random>

#include "linalg/array/array_access.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/errors/fail.hpp"
#include "linalg/simd/log.hpp"
#include "linalg/simd/trig.hpp"
#include "linalg/threads/tasks.hpp"

namespace dodiff {
namespace detail {
namespace {

using Words = std::span<const std::uint64_t>;

/// Calls `take` with runs of the engine's words, each of even length but the last, and where each starts.
void drawWords(std::int64_t count, std::uint64_t seed, const std::function<void(Words, std::int64_t)>& take) {
  constexpr std::int64_t run = 4096, runs = 15, block = runs * run;
  std::mt19937_64 engine(seed);
  std::vector<std::uint64_t> drawn(std::min(count, block));
  std::ranges::generate(drawn, std::ref(engine));
  std::vector<std::uint64_t> next;
  const Tasks tasks = count < block ? Tasks::serial(runs + 1) : Tasks(runs + 1, 1);
  for (std::int64_t first = 0; first < count; first += block, drawn.swap(next)) {
    next.resize(std::clamp<std::int64_t>(count - first - block, 0, block));
    tasks.run([&](std::int64_t begin, std::int64_t end) {
      if (begin == 0) std::ranges::generate(next, std::ref(engine));
      for (std::int64_t at = std::max<std::int64_t>(begin - 1, 0) * run;
           at < std::min((end - 1) * run, std::ssize(drawn)); at += run)
        take(Words(drawn).subspan(at, std::min(run, std::ssize(drawn) - at)), first + at);
    });
  }
}

double aboveZero(std::uint64_t word) {
  return static_cast<double>(static_cast<std::int64_t>(word >> 11U) + 1) * 0x1p-53;
}

/// By Box and Muller's method, since std::normal_distribution differs between standard libraries.
double normalOf(const std::uint64_t* pair) {
  return std::sqrt(-2 * std::log(aboveZero(pair[0]))) * std::cos(2 * std::numbers::pi * aboveZero(pair[1]));
}

void makeNormal(Words words, double stddev, double* out) {
  for (std::size_t i = 0; i < words.size() / 2; ++i) out[i] = stddev * normalOf(&words[2 * i]);
}

/// The same numbers, rounded. The SIMD functions differ from libm's in their last digits, which matters only
/// where a number lies next to half-way between two floats. Those few are left to libm.
void makeNormal(Words words, double stddev, float* out) {
  constexpr std::int64_t most = 256;
  const double error = stddev * 0x1p-44;  // over ten times what there can be
  std::array<double, most> radii;
  std::array<double, most> cosines;
  for (std::int64_t count = 0; !words.empty(); words = words.subspan(2 * count), out += count) {
    count = std::min(most, std::ssize(words) / 2);
    for (std::int64_t i = 0; i < count; ++i) {
      radii[i] = aboveZero(words[2 * i]);
      cosines[i] = 2 * std::numbers::pi * aboveZero(words[2 * i + 1]);
    }
    transformBatches(radii.data(), count, radii.data(),
                     [](const auto& x) { return xsimd::sqrt(-2.0 * simd::log(x)); });
    transformBatches(cosines.data(), count, cosines.data(), [](const auto& x) { return simd::cos(x); });
    const auto rounded = [&](std::int64_t i, double off) {
      return static_cast<float>(stddev * (radii[i] * cosines[i]) + off);
    };
    const auto isInDoubt = [&](std::int64_t i) { return rounded(i, -error) != rounded(i, error); };
    int doubts = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      out[i] = static_cast<float>(stddev * (radii[i] * cosines[i]));
      doubts += isInDoubt(i) ? 1 : 0;
    }
    for (std::int64_t i = 0; doubts != 0 && i < count; ++i) {
      if (isInDoubt(i)) out[i] = static_cast<float>(stddev * normalOf(&words[2 * i]));
    }
  }
}

}  // namespace
}  // namespace detail

NDArray NDArray::uniform(const Shape& shape, double low, double high, std::uint64_t seed, DataType type) {
  using namespace detail;
  if (!types::floating.has(type)) fail("uniform: the type must be {}, not {}", toText(types::floating), type);
  return dispatch<types::floating>(type, [&]<class T>() {
    const auto fits = [](double bound) { return std::abs(bound) <= std::numeric_limits<T>::max(); };
    if (!fits(low) || !fits(high) || low > high)
      fail("uniform: low and high must be finite in {} and in order, but are {} and {}", type, low, high);
    const T largest = std::nextafter(static_cast<T>(high), static_cast<T>(low));
    NDArray array = allocateArray(shape, type);
    drawWords(array.elementCount(), seed,
              [=, out = array.values<T>().data()](Words words, std::int64_t first) {
                std::ranges::transform(words, out + first, [=](std::uint64_t word) {
                  return std::min(static_cast<T>(std::lerp(low, high, aboveZero(word) - 0x1p-53)), largest);
                });
              });
    return array;
  });
}

NDArray NDArray::normal(const Shape& shape, double stddev, std::uint64_t seed, DataType type) {
  using namespace detail;
  if (!std::isfinite(stddev) || stddev < 0)
    fail("normal: stddev must be finite and at least 0, not {}", stddev);
  NDArray array = allocateArray(shape, type);
  dispatch<types::differentiable>(type, [&]<class T>() {
    using Real = decltype(std::abs(T()));
    auto* out = static_cast<Real*>(writableData(array));
    drawWords(2 * static_cast<std::int64_t>(byteCount(array) / sizeof(Real)), seed,
              [=](Words words, std::int64_t first) { makeNormal(words, stddev, out + first / 2); });
  });
  return array;
}

}  // namespace dodiff
