// The kernel of a running sum or product. Each line is a chain in which every step waits for the last, so
// several lines go side by side, in the lanes of SIMD registers.
#pragma once

#include <algorithm>
#include <array>

#include "autodiff/kernel.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/reduce/summation.hpp"
#include "linalg/threads/tasks.hpp"

namespace dodiff::detail {

/// `Op` is as for Running, in cumulative.cpp.
template <class Op, class T>
class RunningLines {
 public:
  RunningLines(const AxisSplit& x, bool reverse)
      : x_(x),
        first_(reverse ? (x.length - 1) * x.inner : 0),
        step_(reverse ? -x.inner : x.inner),
        width_(x.inner < fewLines ? fewLines : std::min(x.inner, mostLines)),
        tasks_(x.inner < fewLines ? ceilDivide(x.outer * x.inner, width_)
                                  : x.outer * ceilDivide(x.inner, width_),
               grainFor(width_ * x.length)) {}

  void operator()(const Buffers& buffers) const {
    const Arrays arrays{buffers.input<T>(0), buffers.input<T>(Op::arity - 1), buffers.output<T>()};
    tasks_.run([&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t group = begin; group < end; ++group)
        x_.inner < fewLines ? runApart(group, arrays) : runNeighbours(group, arrays);
    });
  }

 private:
  static constexpr std::int64_t fewLines = 8, mostLines = 256;

  struct Arrays {
    const T* __restrict a;
    const T* __restrict b;
    T* __restrict out;
  };

  static Total<T> next(Total<T> running, T a, T b) { return Op::template next<Total<T>>(running, a, b); }

  /// Lines that lie next to each other in memory.
  void runNeighbours(std::int64_t group, const Arrays arrays) const {
    const std::int64_t groups = ceilDivide(x_.inner, width_);
    const std::int64_t column = group % groups * width_;
    const std::int64_t count = std::min(width_, x_.inner - column);
    std::array<Total<T>, mostLines> running;
    std::fill_n(running.begin(), count, Op::start);
    std::int64_t at = group / groups * x_.length * x_.inner + first_ + column;
    for (std::int64_t i = 0; i < x_.length; ++i, at += step_) {
      for (std::int64_t j = 0; j < count; ++j) {
        running[j] = next(running[j], arrays.a[at + j], arrays.b[at + j]);
        arrays.out[at + j] = static_cast<T>(running[j]);
      }
    }
  }

  void runApart(std::int64_t group, const Arrays& arrays) const {
    const std::int64_t end = std::min((group + 1) * fewLines, x_.outer * x_.inner);
    if (end % fewLines == 0) return runLines<fewLines>(group * fewLines, arrays);
    for (std::int64_t line = group * fewLines; line < end; ++line) runLines<1>(line, arrays);
  }

  template <int Count>
  void runLines(std::int64_t firstLine, const Arrays arrays) const {
    std::array<std::int64_t, Count> starts;
    for (int j = 0; j < Count; ++j)
      starts[j] = (firstLine + j) / x_.inner * x_.length * x_.inner + (firstLine + j) % x_.inner + first_;
    std::array<Total<T>, Count> running;
    running.fill(Op::start);
    for (std::int64_t i = 0, at = 0; i < x_.length; ++i, at += step_) {
      for (int j = 0; j < Count; ++j)
        running[j] = next(running[j], arrays.a[starts[j] + at], arrays.b[starts[j] + at]);
      for (int j = 0; j < Count; ++j) arrays.out[starts[j] + at] = static_cast<T>(running[j]);
    }
  }

  AxisSplit x_;
  std::int64_t first_, step_;  // along a line, in elements
  std::int64_t width_;         // of a group of lines
  Tasks tasks_;
};

}  // namespace dodiff::detail
