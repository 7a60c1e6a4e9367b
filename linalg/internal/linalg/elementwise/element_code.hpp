// Making the loop and the formula of an elementwise function from its kernel.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "linalg/elementwise/element_map.hpp"
#include "linalg/simd/float.hpp"

namespace dodiff::detail {

/// Compilers vectorise loops over bytes, but not over bools.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

/// An input of a loop, a block at a time. A repeated input stays on one block of copies, so that one loop
/// serves every pattern of repetition.
template <class T, std::int64_t BlockSize>
class BlockCursor {
 public:
  BlockCursor(const void* input, bool repeated)
      : block_(static_cast<const T*>(input)), step_(repeated ? 0 : BlockSize) {
    if (repeated) {
      copies_.fill(*block_);
      block_ = copies_.data();
    }
  }
  BlockCursor(const BlockCursor&) = delete;
  BlockCursor& operator=(const BlockCursor&) = delete;
  ~BlockCursor() = default;

  const T* block() const { return block_; }
  void next() { block_ += step_; }

 private:
  const T* block_;
  std::int64_t step_;
  std::array<T, BlockSize> copies_;
};

template <auto Kernel, class Signature = std::decay_t<decltype(Kernel)>>
struct ElementLoops;

/// A kernel on single values, which the compiler vectorises. It must be exact or correctly rounded, or
/// else stay scalar (a call into libm), for a result not to depend on where its element lies.
template <auto Kernel, class Result, class... Inputs>
struct ElementLoops<Kernel, Result (*)(Inputs...)> {
  using Element = Result;
  static constexpr std::size_t arity = sizeof...(Inputs);
  static constexpr int cost = 1;
  static constexpr bool takesOne = true;

  static void loop(std::int64_t count, void* out, const void* const* inputs, unsigned repeated) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      auto* results = static_cast<Stored<Result>*>(out);
      if (count == 1) {
        *results = Kernel(*static_cast<const Stored<Inputs>*>(inputs[I])...);
      } else {
        blocks(count, results, {inputs[I], (repeated >> I & 1U) != 0}...);
      }
    }(std::index_sequence_for<Inputs...>());
  }

 private:
  static constexpr std::int64_t blockSize = std::max<std::int64_t>(32, lanes<std::uint8_t>);

  static void blocks(std::int64_t count, Stored<Result>* out, BlockCursor<Stored<Inputs>, blockSize>... at) {
    for (; count >= blockSize; count -= blockSize, out += blockSize, (at.next(), ...)) {
      apply(blockSize, out, at.block()...);
    }
    apply(count, out, at.block()...);
  }

  [[gnu::always_inline]] static void apply(std::int64_t count, Stored<Result>* out,
                                           const Stored<Inputs>*... inputs) {
    // `out` is an input exactly or not at all, so iterations are independent.
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
    for (std::int64_t i = 0; i < count; ++i) out[i] = Kernel(inputs[i]...);
  }
};

/// A kernel on SIMD registers, for approximated functions. It takes the same loop everywhere: xtensor
/// would send the unaligned ends of a run through libm, so that results changed with a buffer's address.
template <auto Kernel, class T>
struct ElementLoops<Kernel, Batch<T> (*)(Batch<T>)> {
  using Element = T;
  static constexpr std::size_t arity = 1;
  static constexpr int cost = approximationCost;
  static constexpr bool takesOne = false;

  static void loop(std::int64_t count, void* out, const void* const* inputs, unsigned repeated) {
    auto* results = static_cast<T*>(out);
    transformBatches(static_cast<const T*>(inputs[0]), repeated != 0 ? 1 : count, results,
                     [](const Batch<T>& x) { return Kernel(x); });
    if (repeated != 0) std::fill_n(results + 1, count - 1, results[0]);
  }
};

/// `Function::kernel` on T's, or on registers of them if it takes only Lanes.
template <class Function, class T>
inline constexpr auto kernelFor = [] {
  if constexpr (requires { &Function::template kernel<T>; }) {
    return &Function::template kernel<T>;
  } else {
    return &Function::template kernel<Batch<T>>;
  }
}();

template <class Function, class T>
ElementCode elementCode() {
  using Loops = ElementLoops<kernelFor<Function, T>>;
  return {.result = dataTypeOf<typename Loops::Element>(),
          .formula = [] { return formulaOf(&Function::template kernel<Recorded<T>>); },
          .loop = Loops::loop,
          .single = Loops::takesOne ? reinterpret_cast<FunctionAddress>(kernelFor<Function, T>) : nullptr,
          .cost = Loops::cost};
}

}  // namespace dodiff::detail
