// Pooling. Once the places of the maxima are given, each kind of pooling is linear, and it and
// its adjoint are each other's rule.

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/convolution.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/array_steps.hpp"
#include "autodiff/rule_ops.hpp"
#include "nn/windows.hpp"
#include "ops/symbolic/images.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

void requireShorter(const PadWidth& pads, std::int64_t extent) {
  if (const std::int64_t longer = std::max(pads.before, pads.after); longer >= extent)
    fail("a pad of {} must be shorter than the window, which spans {}", longer, extent);
}

/// Its arguments are the values to move, and the images x, which decide where a maximum lies, or the shape.
template <bool Maximum, bool Adjoint>
class Pool final : public PreparedOp<Pool<Maximum, Adjoint>> {
 public:
  static constexpr std::string_view name =
      Maximum ? (Adjoint ? "max_pool_gradient" : "max_pool") : (Adjoint ? "avg_pool_gradient" : "avg_pool");
  static constexpr int arity = 2;
  using PreparedOp<Pool>::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input values(*this, inputs, 0);
    const Input x(*this, inputs, 1);
    x.requireType(types::floating);
    x.requireRank(4);
    values.requireSameTypeAs(x);
    const Shape pooled = {x.shape[0], countAlong(0, x), countAlong(1, x), x.shape[3]};
    values.requireShape(Adjoint ? pooled : x.shape);
    return {{x.dataType, Adjoint ? x.shape : pooled}};
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {addNode<Pool<Maximum, !Adjoint>>({gradientAt(gradients, 0), this->arg(1)}, this->attributes()),
            {}};
  }

 private:
  SDVariables batched(const Batching& batching) const override { return batching.inLargerBatch(); }

  /// Throws if a window could hold nothing but padding.
  std::int64_t countAlong(int axis, const Input& x) const {
    const Windows windows = sliding_.fitting(axis, x, axis + 1, window_.at(axis));
    requireShorter(sliding_.pads.at(axis).value_or(PadWidth{0, 0}), windows.extent());
    const bool isPadded =
        windows.place(0, 0) < 0 || windows.place(windows.count - 1, windows.size - 1) >= windows.length;
    if (windows.count > 0 && isPadded && windows.length < windows.dilation)
      fail("{} has {} cells along an axis, so a window with dilation {} could hold only padding", x,
           windows.length, windows.dilation);
    return windows.count;
  }

  OpTraits plannerTraits() const override {
    return Maximum ? OpTraits{.flat = ArgSet::only(1), .givesImages = true}
                   : OpTraits{.shapeOnly = ArgSet::only(1), .givesImages = true};
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const auto& [type, shape] = request.inputs[1];
    using enum PoolingStep::Kind;
    constexpr auto kind =
        Maximum ? (Adjoint ? AddAtMaxima : PickAtMaxima) : (Adjoint ? SpreadAverage : Average);
    const Windows rows = sliding_.along(0, shape[1], window_[0]);
    const Windows columns = sliding_.along(1, shape[2], window_[1]);
    return {.step = stepOf(PoolingStep{kind, type, shape[0], rows, columns, shape[3], countPadding_})};
  }

  Sliding sliding_{this->attributes()};
  std::array<int, 2> window_ = perAxis("window", this->template attribute<std::vector<int>>("window"), 2);
  bool countPadding_ = this->template attribute<bool>("countPadding");
};

/// Lengthens the pads for ceil mode. If padding counts, only the caller's own does. So that is to be written
/// out, and this returns its widths for NHWC images.
std::vector<PadWidth> roundUp(Attributes& attributes, const std::array<int, 2>& window, bool countsPadding) {
  const Sliding sliding(attributes);
  std::vector<PadWidth> written(4, {0, 0});
  std::vector<std::int64_t> pads;
  for (const int axis : {0, 1}) {
    const PadWidth own = sliding.pads.at(axis).value_or(PadWidth{0, 0});
    const std::int64_t extent = sliding.along(axis, unknownSize, window.at(axis)).extent();
    requireShorter(own, extent);
    const PadWidth& apart = written[axis + 1] = countsPadding ? own : PadWidth{0, 0};
    pads.insert(pads.end(),
                {own.before - apart.before,
                 symbolic::roundedUpPad(own.after, sliding.strides.at(axis), extent) - apart.after});
  }
  attributes["pads"] = pads;
  attributes["countPadding"] = false;
  return countsPadding ? written : std::vector<PadWidth>();
}

template <bool Maximum>
SDVariable pool(std::string_view function, int rank, const Argument& x, const std::vector<int>& window,
                const PoolAttrs& attrs) {
  return build(function, x, [&] {
    Input(x).requireType(types::floating);
    const std::array<int, 2> sizes = perAxis("the window", window, rank);
    Attributes attributes = Sliding::attributesOf(rank, attrs.strides.empty() ? window : attrs.strides,
                                                  attrs.dilations, attrs.padding, attrs.pads);
    attributes.insert({{"window", listAttribute(sizes)}, {"countPadding", attrs.countPadding}});
    std::vector<PadWidth> written;
    if (attrs.ceilMode && attrs.padding != Padding::Same)
      written = roundUp(attributes, sizes, !Maximum && attrs.countPadding);
    if (written.empty())
      Sliding(attributes).requireFit(Input(x), attrs.dataFormat, subShape({sizes[0], sizes[1]}, 2 - rank, 2));
    return asImages(x, rank, attrs.dataFormat, [&](const SDVariable& given) {
      const SDVariable images = written.empty() ? given : pad(given, written);
      return addNode<Pool<Maximum, false>>({images, images}, attributes);
    });
  });
}

}  // namespace

void registerPooling(OpRegistry& registry) {
  registerOps<Pool<true, false>, Pool<true, true>, Pool<false, false>, Pool<false, true>>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable maxPool1d(const Argument& x, int window, const PoolAttrs& attrs) {
  return pool<true>("maxPool1d", 1, x, {window}, attrs);
}

SDVariable maxPool2d(const Argument& x, const std::vector<int>& window, const PoolAttrs& attrs) {
  return pool<true>("maxPool2d", 2, x, window, attrs);
}

SDVariable avgPool1d(const Argument& x, int window, const PoolAttrs& attrs) {
  return pool<false>("avgPool1d", 1, x, {window}, attrs);
}

SDVariable avgPool2d(const Argument& x, const std::vector<int>& window, const PoolAttrs& attrs) {
  return pool<false>("avgPool2d", 2, x, window, attrs);
}

}  // namespace dodiff
