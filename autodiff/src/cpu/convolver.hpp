#pragma once

#include <memory>

#include "autodiff/program/window_steps.hpp"
#include "linalg/product/indexed_product.hpp"

namespace dodiff::detail {

/// A convolution or one of its gradients, in its step's own type. Threaded, and free of allocation.
class Convolver {
 public:
  explicit Convolver(const ConvolutionStep& step);

  std::size_t scratchBytes() const;
  void operator()(void* out, Factors inputs, void* scratch) const;

  /// As an IndexedProduct's, for a step that goes by pixels.
  Strips strips() const;
  Factors prepare(Factors inputs, void* scratch) const;
  void multiplyStrip(std::int64_t strip, void* out, const Factors& prepared) const;

 private:
  struct Parts;

  const void* framed(const void* images, void* scratch) const;

  std::shared_ptr<const Parts> parts_;
};

}  // namespace dodiff::detail
