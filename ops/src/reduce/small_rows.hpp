// Functions of a few short rows, which scalar code can unroll. As an elementwise op's kernel does, one
// template gives both the precompiled loop and the formulas:
//
//   struct Largest {
//     template <class V>
//     static std::size_t ofRow(std::span<V> row);  // puts its results first, and returns how many they are
//   };
#pragma once

#include <span>

#include "autodiff/shared_kernels.hpp"
#include "linalg/simd/float.hpp"

namespace dodiff::detail {

template <class Function, class T>
void loopOverSmallRows(std::int64_t rows, std::int64_t width, void* out, const void* in) {
  const T* elements = static_cast<const T*>(in);
  T* results = static_cast<T*>(out);
  std::array<Batch<T>, fewTerms> row;  // the approximations take nothing but whole registers
  for (; rows > 0; --rows, elements += width) {
    std::copy_n(elements, width, row.begin());
    const std::size_t count = Function::ofRow(std::span(row.data(), width));
    for (std::size_t i = 0; i < count; ++i) *results++ = row[i].data[0];
  }
}

template <class Function, class T>
std::vector<Formula> formulasOfRow(std::int64_t width) {
  const Recorder recorder;
  std::vector<Recorded<T>> row;
  while (std::ssize(row) < width) row.push_back(Recorded<T>::input());
  std::vector<Formula> formulas(Function::ofRow(std::span(row)));
  for (std::size_t i = 0; i < formulas.size(); ++i) formulas[i] = recorder.formulaFor(row[i].place());
  return formulas;
}

/// For a floating type, and no more than fewTerms elements in all.
template <class Function>
TileSpec::MapRows smallRows(RowFunction function, DataType type) {
  return dispatch<types::floating>(type, [&]<class T>() {
    return TileSpec::MapRows{function, loopOverSmallRows<Function, T>, 1, formulasOfRow<Function, T>};
  });
}

}  // namespace dodiff::detail
