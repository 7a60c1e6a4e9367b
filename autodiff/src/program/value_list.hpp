#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <vector>

namespace dodiff::detail {

using ValueId = std::size_t;

/// An instruction's inputs or outputs. Most have so few that they need no allocation, which in a graph of
/// scalars would be much of the time that planning takes.
class ValueList {
 public:
  ValueList() = default;
  ValueList(std::initializer_list<ValueId> ids) { append(ids); }
  ValueList(const ValueList& other) { append(other); }
  ValueList(ValueList&& other) noexcept { swap(other); }
  ValueList& operator=(ValueList other) noexcept {
    swap(other);
    return *this;
  }
  ~ValueList() = default;

  std::size_t size() const { return many_ ? many_->size() : fewCount_; }
  bool empty() const { return size() == 0; }

  ValueId* begin() { return many_ ? many_->data() : few_.data(); }
  const ValueId* begin() const { return many_ ? many_->data() : few_.data(); }
  ValueId* end() { return begin() + size(); }
  const ValueId* end() const { return begin() + size(); }

  ValueId& operator[](std::size_t index) { return begin()[index]; }
  ValueId operator[](std::size_t index) const { return begin()[index]; }
  ValueId back() const { return end()[-1]; }

  void add(ValueId id) {
    if (!many_ && fewCount_ == few_.size()) many_ = std::make_unique<std::vector<ValueId>>(few_.begin(), few_.end());
    if (many_) return many_->push_back(id);
    few_[fewCount_++] = id;
  }

 private:
  template <class Ids>
  void append(const Ids& ids) {
    for (const ValueId id : ids) add(id);
  }

  void swap(ValueList& other) noexcept {
    std::swap(few_, other.few_);
    std::swap(fewCount_, other.fewCount_);
    std::swap(many_, other.many_);
  }

  std::array<ValueId, 2> few_ = {};
  std::size_t fewCount_ = 0;
  std::unique_ptr<std::vector<ValueId>> many_;
};

}  // namespace dodiff::detail
