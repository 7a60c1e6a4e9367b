#include "passes/folded_constants.hpp"

#include "autodiff/fingerprint.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff::detail {

std::uint64_t keyWith(std::uint64_t key, std::uint64_t number) {
  return hashed(key, {reinterpret_cast<const char*>(&number), sizeof number});
}

std::uint64_t keyWith(std::uint64_t key, const TensorType& type) {
  for (const std::int64_t size : type.shape) key = keyWith(key, size);
  return hashed(key, toString(type.dataType));
}

FoldedConstants& FoldedConstants::of(Graph& graph) {
  if (!graph.folded()) graph.folded() = std::make_unique<FoldedConstants>();
  return static_cast<FoldedConstants&>(*graph.folded());
}

std::uint64_t FoldedConstants::keyOf(const NDArray& array) {
  if (byteCount(array) < largeConstantBytes)
    return hashed(0, {static_cast<const char*>(rawData(array)), byteCount(array)});
  sweep();
  Leaf& leaf = leaves_[rawData(array)];
  if (leaf.memory.expired()) leaf = {ArrayAccess::owner(array), ++leafCount_};
  return keyWith(1, leaf.number);
}

std::optional<NDArray> FoldedConstants::find(std::uint64_t key, const TensorType& type) const {
  const auto found = arrays_.find(key);
  const std::shared_ptr<void> memory = found == arrays_.end() ? nullptr : found->second.lock();
  return memory ? std::optional(ArrayAccess::make(type.shape, type.dataType, memory, true)) : std::nullopt;
}

void FoldedConstants::add(std::uint64_t key, const NDArray& array) {
  sweep();
  arrays_[key] = ArrayAccess::owner(array);
}

std::shared_ptr<KeptArray> FoldedConstants::kept(std::uint64_t key, const TensorType& type) {
  sweep();
  std::weak_ptr<void>& known = arrays_[key];
  if (const std::shared_ptr<void> held = known.lock()) return std::static_pointer_cast<KeptArray>(held);
  const std::shared_ptr<KeptArray> made(new KeptArray{allocateArray(type.shape, type.dataType)});
  known = made;
  return made;
}

void FoldedConstants::sweep() {
  if (leaves_.size() + arrays_.size() < nextSweep_) return;
  std::erase_if(leaves_, [](const auto& each) { return each.second.memory.expired(); });
  std::erase_if(arrays_, [](const auto& each) { return each.second.expired(); });
  nextSweep_ = 2 * (leaves_.size() + arrays_.size()) + 1;
}

}  // namespace dodiff::detail
