#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <utility>
#include <vector>

namespace dodiff::detail {

/// What a node or an instruction reads or makes. Most have so few that they need no allocation, which in a
/// graph of scalars would be much of the time and the memory.
template <class T>
class ShortList {
 public:
  ShortList() = default;
  ShortList(std::initializer_list<T> items) { append(items); }
  ShortList(const ShortList& other) { append(other); }
  ShortList(ShortList&& other) noexcept { swap(other); }
  ShortList& operator=(ShortList other) noexcept {
    swap(other);
    return *this;
  }
  ~ShortList() = default;

  operator std::vector<T>() const { return {begin(), end()}; }

  std::size_t size() const { return many_ ? many_->size() : fewCount_; }
  bool empty() const { return size() == 0; }

  T* begin() { return many_ ? many_->data() : few_.data(); }
  const T* begin() const { return many_ ? many_->data() : few_.data(); }
  T* end() { return begin() + size(); }
  const T* end() const { return begin() + size(); }

  T& operator[](std::size_t index) { return begin()[index]; }
  T operator[](std::size_t index) const { return begin()[index]; }
  T front() const { return *begin(); }
  T back() const { return end()[-1]; }

  void add(T item) {
    if (!many_ && fewCount_ == few_.size())
      many_ = std::make_unique<std::vector<T>>(few_.begin(), few_.end());
    if (many_) return many_->push_back(item);
    few_[fewCount_++] = item;
  }

 private:
  template <class Items>
  void append(const Items& items) {
    for (const T item : items) add(item);
  }

  void swap(ShortList& other) noexcept {
    std::swap(few_, other.few_);
    std::swap(fewCount_, other.fewCount_);
    std::swap(many_, other.many_);
  }

  std::array<T, 2> few_ = {};
  std::size_t fewCount_ = 0;
  std::unique_ptr<std::vector<T>> many_;
};

}  // namespace dodiff::detail
