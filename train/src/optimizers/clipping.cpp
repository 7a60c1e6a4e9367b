#include "optimizers/clipping.hpp"

#include "dodiff/autodiff/control_flow.hpp"
#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/reduce.hpp"

#include "linalg/errors/settings.hpp"
#include "optimizers/update_rules.hpp"

namespace dodiff::detail {

void clipByValue(std::span<Slope> slopes, double limit) {
  requireNonNegative("clipValue", limit);
  const auto clipped = [&](const SDVariable& x) { return clip(x, -limit, limit); };
  for (Slope& slope : slopes) slope.change([&](const SDVariable& x) { return byParts(clipped, x); });
}

/// The squares are taken in Float64, where those of Float32 always fit. If those of Float64 do not, they are
/// taken again at a smaller scale.
void clipByNorm(std::span<Slope> slopes, double limit) {
  requireNonNegative("clipNorm", limit);
  bool mayOverflow = false;
  const auto addSquares = [&](SDVariable& squares, const Slope& slope, double scale) {
    const SDVariable own = slope.total([&](const SDVariable& x) {
      mayOverflow = mayOverflow || realTypeOf(x.dataType()) == DataType::Float64;
      const SDVariable size = cast(abs(x), DataType::Float64);
      return sum(square(scale == 1 ? size : size * scale));
    });
    squares = squares.empty() ? own : squares + own;
  };
  constexpr double pytorchsMargin = 1e-6;
  constexpr double smallScale = 0x1p-520;
  SDVariable squares;
  for (const Slope& slope : slopes) addSquares(squares, slope, 1);
  SDVariable share = limit / (sqrt(squares) + pytorchsMargin);
  if (mayOverflow) {
    // A branch would need both forms of a slope that has two, so those are taken outside it.
    SDVariable small;
    const auto addSmall = [&](bool withTwoForms) {
      for (const Slope& slope : slopes) {
        if (slope.takesRows.empty() != withTwoForms) addSquares(small, slope, smallScale);
      }
    };
    addSmall(true);
    const auto again = [&] {
      addSmall(false);
      return limit / sqrt(small) * smallScale;
    };
    share = cond(isInf(squares), again, [&] { return share; });
  }
  share = minimum(share, 1);
  for (Slope& slope : slopes)
    slope.change([&](const SDVariable& x) { return x * cast(share, x.dataType()); });
}

}  // namespace dodiff::detail
