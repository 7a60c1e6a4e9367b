// Sums over any set of axes.
//
// Short blocks of terms are added in the terms' own type and the blocks in double precision, so a Float32
// sum of same-sign terms is within 1e-5 at any length. Integers wrap.
#pragma once

#include <complex>
#include <cstddef>
#include <vector>

#include "dodiff/linalg/ndarray.hpp"

#include "linalg/array/strides.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/threads/tasks.hpp"
#include "linalg/walk/walk.hpp"

namespace dodiff::detail {

/// The type that long sums of T are kept in.
template <class T>
using Total =
    std::conditional_t<std::integral<T>, T, std::conditional_t<isComplex<T>, std::complex<double>, double>>;

/// The most elements that a small sum reads, and that a small product makes.
inline constexpr std::int64_t fewTerms = 36;

struct SumSpec {
  DataType type;  // any but Bool
  Shape input;
  Shape output;
  Alignment alignment;  // of the output within the input; the axes that it does not lie on are summed
  bool mean = false;    // divide by the number of terms; not for integers

  /// The input walked as array 0, and the output as array 1.
  Runs runs() const;
  double divisor() const;

  /// For each element of the input, its place in the output.
  Walk targets() const { return {input, {0, stridesOver(output, input, alignment)}}; }

  /// A small sum adds its terms one by one to a Total, in the order of the input. So scalar code can do the
  /// same, whatever the width of the kernels' registers.
  bool isSmall() const { return input.elementCount() != 0 && input.elementCount() <= fewTerms; }
};

/// The plain way: adds run after run with xtensor.
void sumRuns(const SumSpec& spec, const NDArray& in, NDArray& out);

/// The prepared way: threaded, and free of allocation.
class Summation {
 public:
  explicit Summation(const SumSpec& spec);

  std::size_t scratchBytes() const { return scratchBytes_; }
  void operator()(void* out, const void* in, void* scratch) const { (this->*sum_)(out, in, scratch); }

 private:
  template <class T>
  void sum(void* out, const void* in, void* scratch) const;
  template <class T>
  void sumFew(void* out, const void* in, void* scratch) const;
  template <class T>
  Total<T> addElements(const T* in, std::int64_t begin, std::int64_t end) const;
  template <class T>
  void addRows(const T* in, std::int64_t width, std::int64_t begin, std::int64_t end, Total<T>* totals) const;

  bool keepsRun() const { return run_.strides[1] != 0; }
  std::int64_t widthAt(const Odometer& group) const;

  void (Summation::*sum_)(void*, const void*, void*) const;
  std::int64_t outputCount_;
  double divisor_;
  std::vector<std::uint8_t> targets_;  // of a small sum

  // A group is one output if the run is summed, or up to `width_` neighbouring outputs if it is kept.
  // Its terms are elements or rows accordingly, and are cut into chunks if the groups are too few to share.
  Dimension run_;
  std::vector<Dimension> groups_;
  std::vector<Dimension> summed_;
  std::int64_t width_ = 1;
  std::int64_t terms_ = 0;
  std::int64_t chunks_ = 1;
  std::size_t scratchBytes_ = 0;
  Tasks tasks_;
};

}  // namespace dodiff::detail
