#include "dodiff/train/layers.hpp"

#include <algorithm>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/broadcast/bias_add.hpp"
#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"
#include "layers/known_size.hpp"
#include "linalg/errors/settings.hpp"
#include "ops/class_numbers.hpp"
#include "ops/shape_ops.hpp"

namespace dodiff::layers {

using namespace detail;

namespace {

/// Makes a layer's variables, or finds those that it shares.
class Parameters {
 public:
  Parameters(const SDVariable& x, const std::string& name, bool reuse, DataType type)
      : sd_(x.sameDiff()), scope_(sd_.withNameScope(name)), reuse_(reuse), type_(type) {}

  /// In the type of x.
  Parameters(const SDVariable& x, const std::string& name, bool reuse)
      : Parameters(x, name, reuse, x.dataType()) {
    Input(x).requireType(types::floating);
  }

  SDVariable var(const std::string& name, const Shape& shape, const Initializer& initializer) const {
    const SDVariable shared = find(name, shape);
    return shared.empty() ? initializedVar(sd_, name, shape, initializer, type_) : shared;
  }

  SDVariable state(const std::string& name, const Shape& shape, double value) const {
    const SDVariable shared = find(name, shape);
    return shared.empty() ? sd_.state(name, initializers::constant(value)(shape, type_, 0)) : shared;
  }

  SDVariable gain(const Shape& shape) const { return var("gain", shape, initializers::constant(1)); }
  SDVariable bias(const Shape& shape, const std::string& name = "bias") const {
    return var(name, shape, initializers::constant(0));
  }

 private:
  SDVariable find(const std::string& name, const Shape& shape) const {
    const std::string whole = Access::graph(sd_).scoped(name);
    if (!reuse_) {
      if (sd_.hasVariable(whole))
        fail("\"{}\" exists; name the layer otherwise, or set reuse to share it", whole);
      return {};
    }
    SDVariable shared = sd_.getVariable(whole);
    if (shared.dataType() != type_ || shared.shape() != shape) {
      fail("\"{}\" is {} {}, but this layer needs {} {}", whole, shared.dataType(), shared.shape(), type_,
           shape);
    }
    return shared;
  }

  SameDiff& sd_;
  NameScope scope_;
  bool reuse_;
  DataType type_;
};

std::int64_t channelsOf(const SDVariable& x, DataFormat format) {
  return knownSize(x, format == DataFormat::NCHW ? 1 : -1);
}

Shape normalizedShape(const SDVariable& x, int firstAxis) {
  std::vector<std::int64_t> sizes;
  for (int axis = Input(x).axis(firstAxis); axis < x.shape().rank(); ++axis)
    sizes.push_back(knownSize(x, axis));
  return sizes;
}

SDVariable convolve(const SDVariable& x, const std::string& name, std::int64_t filters,
                    std::vector<std::int64_t> window, const ConvOptions& options) {
  const bool isLine = window.size() == 1;
  Input(x).requireRank(isLine ? 3 : 4);
  requireAtLeast("filters", filters, 1);
  requireAtLeast("groups", options.groups, 1);
  for (const std::int64_t size : window) requireAtLeast("the window", size, 1);
  const std::int64_t channels = channelsOf(x, options.dataFormat);
  if (channels % options.groups != 0) fail("{} channels do not make {} groups", channels, options.groups);

  const Parameters own(x, name, options.reuse);
  window.insert(window.end(), {channels / options.groups, filters});
  const SDVariable w = own.var("w", window, options.initializer);
  const ConvAttrs attrs{options.strides, options.dilations, options.padding,
                        options.pads,    options.groups,    options.dataFormat};
  const SDVariable y = isLine ? dodiff::conv1d(x, w, attrs) : dodiff::conv2d(x, w, attrs);
  return options.bias ? biasAdd(y, own.bias({filters}, "b"), {options.dataFormat}) : y;
}

RecurrentWeights matricesOf(const Parameters& own, const SDVariable& x, std::int64_t hidden, int gates,
                            const RecurrentOptions& options) {
  Input(x).requireRank(3);
  requireAtLeast("hidden", hidden, 1);
  const std::int64_t width = Shape{gates, hidden}.elementCount();
  return {own.var("input", {knownSize(x, -1), width}, options.initializer),
          own.var("recurrent", {hidden, width}, options.recurrentInitializer)};
}

RecurrentAttrs attrsOf(const RecurrentOptions& options) {
  return {options.initialHidden, options.initialCell, options.lengths, options.reverse, options.batchFirst};
}

/// A cell that starts by remembering passes gradients back from the first step on.
NDArray openForgetGate(const Shape& shape, DataType type, std::uint64_t /*seed*/) {
  NDArray bias = NDArray::zeros(shape);
  const std::int64_t hidden = shape[0] / 4;
  std::ranges::fill(bias.values<float>().subspan(hidden, hidden), 1.0F);
  return bias.castTo(type);
}

}  // namespace

SDVariable dense(const Argument& x, const std::string& name, std::int64_t units,
                 const DenseOptions& options) {
  return build("dense", x, [&] {
    requireAtLeast("units", units, 1);
    const Parameters own(x, name, options.reuse);
    const SDVariable y = matmul(x, own.var("w", {knownSize(x, -1), units}, options.initializer));
    return options.bias ? biasAdd(y, own.bias({units}, "b")) : y;
  });
}

SDVariable conv1d(const Argument& x, const std::string& name, std::int64_t filters, int window,
                  const ConvOptions& options) {
  return build("conv1d", x, [&] { return convolve(x, name, filters, {window}, options); });
}

SDVariable conv2d(const Argument& x, const std::string& name, std::int64_t filters,
                  const std::vector<int>& window, const ConvOptions& options) {
  return build("conv2d", x, [&] {
    if (window.empty() || window.size() > 2) fail("the window has one size or two, not {}", window.size());
    return convolve(x, name, filters, {window.front(), window.back()}, options);
  });
}

SDVariable embedding(const Argument& ids, const std::string& name, std::int64_t count, std::int64_t width,
                     const EmbeddingOptions& options) {
  return build("embedding", ids, [&] {
    Input(ids, "ids").requireType(types::integer);
    requireAtLeast("count", count, 1);
    requireAtLeast("width", width, 1);
    const Parameters own(ids, name, options.reuse, options.dataType);
    const SDVariable table = own.var("table", {count, width}, options.initializer);
    const SDVariable rows = classNumbers(ids, likeAxes({{table, 0}}));
    return gather(table, types::byte.has(ids.dataType()) ? cast(rows, DataType::Int32) : rows);
  });
}

SDVariable layerNorm(const Argument& x, const std::string& name, const LayerNormOptions& options) {
  return build("layerNorm", x, [&] {
    const Parameters own(x, name, options.reuse);
    const SDVariable gain = own.gain(normalizedShape(x, options.axis));
    return dodiff::layerNorm(x, gain, own.bias(gain.shape()), {options.epsilon, options.axis});
  });
}

SDVariable rmsNorm(const Argument& x, const std::string& name, const LayerNormOptions& options) {
  return build("rmsNorm", x, [&] {
    const Parameters own(x, name, options.reuse);
    return dodiff::rmsNorm(x, own.gain(normalizedShape(x, options.axis)), {options.epsilon, options.axis});
  });
}

SDVariable groupNorm(const Argument& x, const std::string& name, int groups,
                     const GroupNormOptions& options) {
  return build("groupNorm", x, [&] {
    const Parameters own(x, name, options.reuse);
    const SDVariable gain = own.gain({channelsOf(x, options.dataFormat)});
    return dodiff::groupNorm(x, groups, gain, own.bias(gain.shape()), {options.epsilon, options.dataFormat});
  });
}

SDVariable batchNorm(const Argument& x, const std::string& name, const BatchNormOptions& options) {
  return build("batchNorm", x, [&] {
    const Parameters own(x, name, options.reuse);
    const Shape shape{channelsOf(x, options.dataFormat)};
    const SDVariables parts = {own.gain(shape), own.bias(shape), own.state("mean", shape, 0),
                               own.state("variance", shape, 1)};
    return dodiff::batchNorm(x, parts[0], parts[1], parts[2], parts[3],
                             {options.epsilon, options.momentum, options.dataFormat, options.frozen});
  });
}

Recurrence lstm(const Argument& x, const std::string& name, std::int64_t hidden,
                const RecurrentOptions& options) {
  return build("lstm", x, [&] {
    const Parameters own(x, name, options.reuse);
    RecurrentWeights weights = matricesOf(own, x, hidden, 4, options);
    weights.bias = own.var("bias", {4 * hidden}, openForgetGate);
    return dodiff::lstm(x, weights, attrsOf(options));
  });
}

Recurrence gru(const Argument& x, const std::string& name, std::int64_t hidden,
               const RecurrentOptions& options) {
  return build("gru", x, [&] {
    const Parameters own(x, name, options.reuse);
    RecurrentWeights weights = matricesOf(own, x, hidden, 3, options);
    weights.bias = own.bias({3 * hidden});
    weights.recurrentBias = own.bias({3 * hidden}, "recurrent_bias");
    return dodiff::gru(x, weights, attrsOf(options));
  });
}

}  // namespace dodiff::layers
