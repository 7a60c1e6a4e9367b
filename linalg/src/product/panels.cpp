#include "product/panels.hpp"

namespace dodiff::detail {
namespace {

template <int Rows, class T>
[[gnu::noinline]] void multiplyAcross(const StridedOperands<T>& given, const Panels<T>& panels,
                                      std::int64_t row, std::int64_t ahead) {
  constexpr std::int64_t width = Panel<T>::mostWidth;
  StridedOperands<T> operands{given.a.from(row, 0), given.result(row), given.cPitch};
  Panel<T> panel = panels.all;
  panel.ahead = ahead;
  if constexpr (Rows <= kernelRows) {
    for (; panel.width >= width; panel.width -= width, panel.b += panels.step, operands.c += width)
      multiplyBlock<Rows, kernelRegisters>(
          operands, 0, Panel<T>{panel.b, panel.bPitch, panel.depth, width, panel.adds, ahead});
  }
  if (panel.width > 0)
    multiplyNarrowBlock<Rows, Rows <= kernelRows ? kernelRegisters : narrowRegisters>(operands, 0, panel);
}

}  // namespace

template <class T>
void multiplyRows(const StridedOperands<T>& operands, std::int64_t rows, const Panels<T>& panels) {
  static constexpr std::array byRows = {multiplyAcross<1, T>, multiplyAcross<2, T>, multiplyAcross<3, T>,
                                        multiplyAcross<4, T>, multiplyAcross<5, T>, multiplyAcross<6, T>};
  for (std::int64_t row = 0, block = 0; row < rows; ++block) {
    const std::int64_t now = rowsAtOnce(rows - row, panels.all);
    (now == narrowRows ? multiplyAcross<narrowRows, T> : byRows[now - 1])(operands, panels, row,
                                                                          panels.all.aheadOf(block));
    row += now;
  }
}

template void multiplyRows(const StridedOperands<float>& operands, std::int64_t rows,
                           const Panels<float>& panels);
template void multiplyRows(const StridedOperands<double>& operands, std::int64_t rows,
                           const Panels<double>& panels);

}  // namespace dodiff::detail
