// The large constants that a graph's plans have folded, and the arrays that they keep, so that the next plan
// shares them.
#pragma once

#include <unordered_map>

#include "program/steps.hpp"

namespace dodiff::detail {

inline constexpr std::size_t largeConstantBytes = 64 << 10;

/// It keeps no array alive. A key is a hash of how a value is computed.
class FoldedConstants final : public GraphCache {
 public:
  static FoldedConstants& of(Graph& graph);

  /// A large constant goes by which array it is, since constants never change.
  std::uint64_t keyOf(const NDArray& array);

  std::optional<NDArray> find(std::uint64_t key, const TensorType& type) const;
  void add(std::uint64_t key, const NDArray& array);

  /// The one that a plan holds under this key, or else a new one.
  std::shared_ptr<KeptArray> kept(std::uint64_t key, const TensorType& type);

  void clear() noexcept override {}  // no key is ever used again for something else

 private:
  struct Leaf {
    std::weak_ptr<void> memory;
    std::uint64_t number;
  };

  void sweep();

  std::unordered_map<const void*, Leaf> leaves_;
  std::unordered_map<std::uint64_t, std::weak_ptr<void>> arrays_;
  std::uint64_t leafCount_ = 0;
  std::size_t nextSweep_ = 0;
};

/// Extends a key by a number, or by a type and shape.
std::uint64_t keyWith(std::uint64_t key, std::uint64_t number);
std::uint64_t keyWith(std::uint64_t key, const TensorType& type);

}  // namespace dodiff::detail
