// Resize, with its many ways to say where the new elements lie.
#include "autodiff/attributes.hpp"
#include "onnx/ops/families.hpp"
#include "ops/symbolic/images.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

struct ResizedAxis {
  int axis;
  Size length;
  std::optional<Size> scale = {};  // if not the ratio of the lengths
  double begin = 0, end = 1;       // of the region of interest
};

std::string_view transformOf(N n) {
  if (n.version() < 11) return "asymmetric";
  return n.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                   "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

/// Where in x each element of the result lies.
SDVariable sourcesOf(N n, const ResizedAxis& to) {
  SameDiff& sd = n.sameDiff();
  const SDVariable i = cast(countTo(sd, to.length), DataType::Float64);
  const SDVariable from = valueOf(sd, Size(n[0], to.axis), DataType::Float64);
  const SDVariable whole = valueOf(sd, to.length, DataType::Float64);
  const SDVariable exact = to.scale ? from * fractionOf(sd, *to.scale) : whole;
  const std::string_view transform = transformOf(n);
  // A scale such as 0.2 is a little off in Float32. Rounding to that type keeps 1 / 0.2 from falling short
  // of 5.
  const auto unscaled = [&](In place) {
    const SDVariable source = place * from / exact;
    const bool isRounded = to.scale && n.text("mode", "nearest") == "nearest";
    return isRounded ? cast(cast(source, DataType::Float32), DataType::Float64) : source;
  };
  if (transform == "asymmetric") return unscaled(i);
  if (transform == "tf_half_pixel_for_nn") return unscaled(i + 0.5);
  if (transform == "align_corners") return where(whole == 1, 0, i * (from - 1) / (whole - 1));
  if (transform == "tf_crop_and_resize") {
    const SDVariable span = (to.end - to.begin) * (from - 1);
    return to.begin * (from - 1) + where(whole == 1, span / 2, i * span / (whole - 1));
  }
  const SDVariable centred = unscaled(i + 0.5) - 0.5;
  if (transform == "pytorch_half_pixel") return where(whole == 1, 0, centred);
  return transform == "half_pixel" ? centred : centred + from / 2 * (1 - whole / exact);
}

SDVariable nearestTo(N n, const ResizedAxis& to, In sources) {
  const std::string_view early = to.scale.value_or(1).number().value_or(1) < 1 ? "ceil" : "floor";
  const std::string_view mode =
      n.version() < 11
          ? early
          : n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (mode == "floor") return floor(sources);
  if (mode == "ceil") return ceil(sources);
  return mode == "round_prefer_floor" ? ceil(sources - 0.5) : floor(sources + 0.5);
}

Resampling resamplingOf(N n, const ResizedAxis& to, const Blend& blend) {
  Resampling how{.blend = blend, .excludesOutside = n.flag("exclude_outside")};
  if (n.flag("antialias"))
    how.stretch = to.scale ? Stretch{1, *to.scale} : Stretch{Size(n[0], to.axis), most(to.length, 1)};
  return how;
}

bool isGiven(N n, int index) { return n.hasInput(index) && n[index].shape().elementCount() != 0; }

std::vector<ResizedAxis> axesByScales(N n, const Axes& axes, const Sizes& scales) {
  std::vector<ResizedAxis> all;
  for (int i = 0; i < axes.size(); ++i) {
    if (scales[i].number().value_or(1) <= 0) fail("its scales must be positive");
    const Size length(n[0], axes[i]);
    all.push_back({axes[i],
                   scales[i].is(1) ? length : roundedDown(Size::apply("single", {length * scales[i]})),
                   scales[i]});
  }
  return all;
}

std::vector<ResizedAxis> axesBySizes(N n, const Axes& axes, const Sizes& sizes) {
  const std::string_view policy =
      n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::optional<Size> scale;
  for (int i = 0; policy != "stretch" && i < axes.size(); ++i) {
    const Size own = sizes[i] / Size(n[0], axes[i]);
    scale = (policy == "not_larger" ? least : most)(scale.value_or(own), own);
  }
  std::vector<ResizedAxis> all;
  for (int i = 0; i < axes.size(); ++i)
    all.push_back({axes[i], scale ? roundedDown(*scale * Size(n[0], axes[i]) + 0.5) : sizes[i], scale});
  return all;
}

std::vector<ResizedAxis> resizedAxes(N n) {
  const int rank = rankOf(n[0]);
  const Axes axes = normalizeAxes(n.has("axes") ? toInts(n.integers("axes")) : axesBetween(0, rank), rank);
  const int scales = n.version() < 11 ? 1 : 2;
  const bool byScales = n.has("scales") || isGiven(n, scales);
  if (byScales == isGiven(n, 3)) fail("it needs either scales or sizes");
  const std::vector<double> listed = n.numbers("scales");
  const Sizes given = n.has("scales") ? Sizes(listed.begin(), listed.end()) : n.sizes(byScales ? scales : 3);
  if (std::ssize(given) != axes.size())
    fail("it has {} scales or sizes for {} axes", given.size(), axes.size());
  std::vector<ResizedAxis> all = (byScales ? axesByScales : axesBySizes)(n, axes, given);

  n.setting(1);  // a region of interest that has no effect is still not trained
  if (transformOf(n) != "tf_crop_and_resize") return all;
  const std::vector<double> region = n.constantInput(1).castTo(DataType::Float64).toVector<double>();
  if (region.size() != 2 * all.size()) fail("its roi has {} values for {} axes", region.size(), all.size());
  for (std::size_t i = 0; i < all.size(); ++i)
    std::tie(all[i].begin, all[i].end) = std::pair(region[i], region[all.size() + i]);
  return all;
}

SDVariable resized(N n) {
  const std::string_view mode = n.choice("mode", {"nearest", "linear", "cubic"});
  const Blend blend{mode == "cubic" ? std::optional(n.number("cubic_coeff_a", -0.75)) : std::nullopt};
  const bool widens = mode != "nearest" && !types::floating.has(n[0].dataType());
  SDVariable x = widens ? cast(n[0], DataType::Float64) : n[0];
  SDVariable outside;
  for (const ResizedAxis& to : resizedAxes(n)) {
    const Size length(n[0], to.axis);
    if (to.length.isSame(length) && to.scale.value_or(1).is(1) && to.begin == 0 && to.end == 1) continue;
    const SDVariable sources = sourcesOf(n, to);
    x = mode == "nearest" ? takenAt(x, to.axis, nearestTo(n, to, sources))
                          : resampled(x, to.axis, sources, resamplingOf(n, to, blend));
    if (transformOf(n) != "tf_crop_and_resize") continue;
    const SDVariable last = valueOf(n.sameDiff(), length, DataType::Float64) - 1;
    const SDVariable beyond = alongAxis(logicalOr(sources<0, sources> last), to.axis, rankOf(x));
    outside = outside.empty() ? beyond : logicalOr(outside, beyond);
  }
  if (!outside.empty())
    x = where(outside, valueOf(n.sameDiff(), n.number("extrapolation_value", 0), x.dataType()), x);
  return widens ? cast(round(x), n[0].dataType()) : x;
}

}  // namespace

Table onnxResampling() {
  return {
      {"Resize", resized,
       "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
       "keep_aspect_ratio_policy mode nearest_mode"},
      {"Upsample", resized, "mode scales"},
  };
}

}  // namespace dodiff::detail::interchange
