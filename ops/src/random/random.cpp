#include "dodiff/ops/random.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "autodiff/dependence.hpp"
#include "autodiff/prepared_op.hpp"
#include "autodiff/run_context.hpp"
#include "linalg/array/strides.hpp"
#include "linalg/elementwise/random_bits.hpp"
#include "linalg/simd/math.hpp"
#include "linalg/threads/tasks.hpp"
#include "random/drawing.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// An op whose result is like its first argument, and is drawn by its second, a key.
template <class Op>
class RandomOp : public PreparedOp<Op> {
 public:
  using PreparedOp<Op>::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const final {
    const Input x(*this, inputs, 0);
    const Input key(*this, inputs, 1, "key");
    x.requireType(types::floating);
    key.requireType(TypeSet::of(DataType::Int64));
    key.requireRank(0);
    static_cast<const Op&>(*this).check(inputs);
    return {x.type()};
  }

 protected:
  /// Calls `use(buffers, words, begin, count)` for each run of up to `perBlock` elements.
  template <class Use>
  auto inBlocks(const KernelRequest& request, std::int64_t perBlock, const Use& use) const {
    const std::int64_t count = request.outputs[0].shape.elementCount();
    const Tasks tasks(ceilDivide(count, perBlock), grainFor(8 * RandomBits::blockSize));
    return [=, seed = graphOf(this->arg()).options().seed, stream = stream_](const Buffers& buffers) {
      const RandomBits bits(seed, stream, *buffers.input<std::uint64_t>(1));
      tasks.run([&](std::int64_t block, std::int64_t end) {
        for (; block < end; ++block)
          use(buffers, bits.block(block), block * perBlock, std::min(perBlock, count - block * perBlock));
      });
    };
  }

 private:
  std::int64_t stream_ = this->template attribute<std::int64_t>("stream");
};

template <class T>
using Fractions = std::array<T, RandomBits::blockSize * sizeof(std::uint32_t) / sizeof(T)>;

/// From 0 up to 1, with as many random bits as T has digits.
template <class T>
Fractions<T> fractionsOf(const RandomBits::Block& words) {
  Fractions<T> fractions;
  for (std::size_t i = 0; i < fractions.size(); ++i) {
    if constexpr (sizeof(T) == sizeof(std::uint32_t)) {
      fractions[i] = static_cast<T>(static_cast<std::int32_t>(words[i] >> 8U)) * 0x1p-24F;
    } else {
      fractions[i] = words[2 * i] * 0x1p-32 + (words[2 * i + 1] >> 11U) * 0x1p-53;
    }
  }
  return fractions;
}

/// `Op::distribute` makes its own draws of uniform ones.
template <class Op>
class Distribution : public RandomOp<Op> {
 public:
  static constexpr int arity = 2;
  using RandomOp<Op>::RandomOp;

 private:
  OpTraits plannerTraits() const final { return {.shapeOnly = ArgSet::only(0)}; }

  Kernel prepareKernel(const KernelRequest& request) const final {
    return dispatch<types::floating>(request.outputs[0].dataType, [&]<class T>() {
      const auto use = [this](const Buffers& buffers, const RandomBits::Block& words, std::int64_t begin,
                              std::int64_t count) {
        Fractions<T> values = fractionsOf<T>(words);
        static_cast<const Op&>(*this).template distribute<T>(values);
        std::copy_n(values.begin(), count, buffers.output<T>() + begin);
      };
      return Kernel{this->inBlocks(request, std::tuple_size_v<Fractions<T>>, use)};
    });
  }
};

class RandomUniform final : public Distribution<RandomUniform> {
 public:
  static constexpr std::string_view name = "random_uniform";
  using Distribution::Distribution;

  void check(InputTypes inputs) const {
    if (!isFiniteIn(inputs[0].dataType, low_) || !isFiniteIn(inputs[0].dataType, high_) || low_ > high_)
      fail("low and high must be finite in {} and in order, but are {} and {}", inputs[0].dataType, low_,
           high_);
  }

  template <class T>
  void distribute(Fractions<T>& values) const {
    const auto low = static_cast<T>(low_);
    const auto high = static_cast<T>(high_);
    const T largest = std::nextafter(high, low);
    for (T& value : values) value = std::clamp((1 - value) * low + value * high, low, largest);
  }

 private:
  double low_ = attribute<double>("low");
  double high_ = attribute<double>("high");
};

class RandomNormal final : public Distribution<RandomNormal> {
 public:
  static constexpr std::string_view name = "random_normal";
  using Distribution::Distribution;

  void check(InputTypes inputs) const { requireNormal(inputs[0].dataType, {mean_, stddev_}); }

  /// Box and Muller's transform.
  template <class T>
  void distribute(Fractions<T>& values) const {
    const std::int64_t half = std::ssize(values) / 2;
    for (T* first = values.data(); first < values.data() + half; first += lanes<T>) {
      const Batch<T> radius = static_cast<T>(stddev_) * xsimd::sqrt(T{-2} * simd::log(T{1} - load(first)));
      const auto [sine, cosine] = xsimd::sincos(2 * std::numbers::pi_v<T> * load(first + half));
      (static_cast<T>(mean_) + radius * sine).store_unaligned(first);
      (static_cast<T>(mean_) + radius * cosine).store_unaligned(first + half);
    }
  }

 private:
  double mean_ = attribute<double>("mean");
  double stddev_ = attribute<double>("stddev");
};

/// Its third argument is the training flag. It is its own gradient, which draws the mask again.
class Dropout final : public RandomOp<Dropout> {
 public:
  static constexpr std::string_view name = "dropout";
  static constexpr int arity = 3;
  using RandomOp::RandomOp;

  void check(InputTypes inputs) const {
    const Input training(*this, inputs, 2, "training");
    training.requireType(types::boolean);
    training.requireRank(0);
    requireDropoutRate(rate_);
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {addNode<Dropout>({gradientAt(gradients, 0), arg(1), arg(2)}, attributes()), {}, {}};
  }

 private:
  Kernel prepareKernel(const KernelRequest& request) const override {
    const NDArray* training = request.constants[2];
    if (rate_ == 0 || (training != nullptr && !training->item<bool>())) return Kernel::view();
    return dispatch<types::floating>(request.outputs[0].dataType, [&]<class T>() {
      const auto use = [rate = rate_](const Buffers& buffers, const RandomBits::Block& words,
                                      std::int64_t begin, std::int64_t count) {
        const double dropped = *buffers.input<bool>(2) ? rate : 0;
        const auto scale = static_cast<T>(1 / (1 - dropped));
        const T* x = buffers.input<T>(0) + begin;
        T* y = buffers.output<T>() + begin;
        for (std::int64_t i = 0; i < count; ++i) {
          const T kept = x[i] * scale;
          y[i] = isDropped(words[i], dropped) ? 0 : kept;
        }
      };
      return Kernel{.run = inBlocks(request, RandomBits::blockSize, use),
                    .inPlace = {ArgSet::only(0)},
                    .dependence = &Dependence::elementByElement};
    });
  }

  double rate_ = attribute<double>("rate");
};

template <class Op>
SDVariable draw(SDVariables arguments, Attributes attributes) {
  Graph& graph = graphOf(arguments.front());
  arguments.insert(arguments.begin() + 1, drawKey(graph));
  attributes["stream"] = newStream(graph);
  return addNode<Op>(arguments, attributes);
}

}  // namespace

std::int64_t newStream(Graph& graph) {
  RunContext context = graph.runContext();
  const std::int64_t stream = context.streams++;
  graph.setRunContext(context);
  return stream;
}

bool isFiniteIn(DataType type, double number) {
  return type == DataType::Float32 ? std::abs(number) <= std::numeric_limits<float>::max()
                                   : std::isfinite(number);
}

void requireNormal(DataType type, const NormalAttrs& attrs) {
  if (!isFiniteIn(type, attrs.mean) || !isFiniteIn(type, attrs.stddev) || attrs.stddev < 0)
    fail("mean and stddev must be finite, and stddev at least 0, but are {} and {}", attrs.mean,
         attrs.stddev);
}

void requireDropoutRate(double rate) {
  if (std::isnan(rate) || rate < 0 || rate > 1) fail("the rate must be from 0 to 1, not {}", rate);
}

SDVariable dropoutBy(const SDVariable& x, const SDVariable& key, const SDVariable& training, double rate,
                     std::int64_t stream) {
  return addNode<Dropout>({x, key, training}, {{"rate", rate}, {"stream", stream}});
}

void registerRandom(OpRegistry& registry) { registerOps<RandomUniform, RandomNormal, Dropout>(registry); }

}  // namespace detail

using namespace detail;

SDVariable randomUniform(const Argument& like, const UniformAttrs& attrs) {
  return build("randomUniform", like,
               [&] { return draw<RandomUniform>({like}, {{"low", attrs.low}, {"high", attrs.high}}); });
}

SDVariable randomNormal(const Argument& like, const NormalAttrs& attrs) {
  return build("randomNormal", like,
               [&] { return draw<RandomNormal>({like}, {{"mean", attrs.mean}, {"stddev", attrs.stddev}}); });
}

SDVariable dropout(const Argument& x, double rate) {
  return build("dropout", x, [&] { return draw<Dropout>({x, trainingFlag(graphOf(x))}, {{"rate", rate}}); });
}

}  // namespace dodiff
