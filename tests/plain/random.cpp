// The random ops. Which counter gives which element is the library's own choice. It is restated here, so a
// change to what a seed draws fails this test.

#include <cmath>
#include <numbers>

#include "plain/generators.hpp"
#include "plain/references.hpp"

namespace dodiff::test::plain {
namespace {

constexpr std::int64_t countersOfBlock = 64;
constexpr std::int64_t wordsOfBlock = 4 * countersOfBlock;

/// The random words of one node in one run.
class Stream {
 public:
  /// One call of Philox makes a key and half a counter from the seed, the node's number and the run's key.
  explicit Stream(const Call& call) : isSingle_(call.type == DataType::Float32) {
    const std::uint64_t stream = call.integer("stream");
    const std::uint64_t key = call.inputs[1][0].whole();
    own_ = philox({lowHalf(stream), highHalf(stream), lowHalf(key), highHalf(key)}, lowHalf(call.seed),
                  highHalf(call.seed));
  }

  /// A block holds the first word of each of its counters, then the second of each, and so on.
  std::uint64_t word(std::int64_t place) const {
    const std::uint64_t counter = place / wordsOfBlock * countersOfBlock + place % countersOfBlock;
    const Words words = philox({lowHalf(counter), highHalf(counter), own_[0], own_[1]}, own_[2], own_[3]);
    return words[place % wordsOfBlock / countersOfBlock];
  }

  /// From 0 up to 1: the first 24 bits of one word, or the first 53 of two.
  Real fraction(std::int64_t place) const {
    if (isSingle_) return std::ldexp(static_cast<Real>(word(place) >> 8U), -24);
    return std::ldexp(static_cast<Real>((word(2 * place) << 32U | word(2 * place + 1)) >> 11U), -53);
  }

  std::int64_t fractionsOfBlock() const { return isSingle_ ? wordsOfBlock : wordsOfBlock / 2; }

 private:
  bool isSingle_;
  Words own_ = {};
};

Tensors uniform(const Call& call) {
  const Stream stream(call);
  const Real low = call.number("low");
  const Real high = call.number("high");
  Tensor y(call.inputs[0].sizes);
  for (std::int64_t i = 0; i < y.count(); ++i) {
    const Real above = stream.fraction(i) * (high - low);
    y[i] = {low + above, std::abs(low) + above};
  }
  return {y};
}

/// Box and Muller's transform. The first half of a block gives the radii and takes the sines. The second half
/// gives the angles and takes the cosines.
Tensors normal(const Call& call) {
  const Stream stream(call);
  const Real mean = call.number("mean");
  const Real stddev = call.number("stddev");
  const std::int64_t half = stream.fractionsOfBlock() / 2;
  Tensor y(call.inputs[0].sizes);
  for (std::int64_t i = 0; i < y.count(); ++i) {
    const bool isSine = i % (2 * half) < half;
    const std::int64_t first = isSine ? i : i - half;
    const Real radius = stddev * std::sqrt(-2 * std::log(1 - stream.fraction(first)));
    const Real angle = 2 * std::numbers::pi_v<Real> * stream.fraction(first + half);
    y[i] = {mean + radius * (isSine ? std::sin(angle) : std::cos(angle)),
            std::abs(mean) + radius * (1 + angle)};
  }
  return {y};
}

/// An element is dropped if the first 31 bits of its word are below the first 31 bits of the rate.
Tensors dropout(const Call& call) {
  Tensor y = call.inputs[0];
  if (call.inputs[2][0].whole() == 0) return {y};
  const Stream stream(call);
  const Real rate = call.number("rate");
  const auto threshold = static_cast<std::uint64_t>(std::ldexp(rate, 31));
  for (std::int64_t i = 0; i < y.count(); ++i)
    y[i] = stream.word(i) >> 1U < threshold ? Element() : rounded(y[i].real() / (1 - rate));
  return {y};
}

Tensors deriveKey(const Call& call) {
  Tensor key = call.inputs[0];
  key[0].value = static_cast<std::int64_t>(splitMix(key[0].whole(), call.integer("salt")));
  return {key};
}

}  // namespace

References randomReferences() {
  return {
      {"derive_key", {deriveKey}},
      {"dropout", {dropout}},
      {"random_normal", {normal}},
      {"random_uniform", {uniform}},
  };
}

}  // namespace dodiff::test::plain
