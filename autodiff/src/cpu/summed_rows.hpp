#pragma once

#include <algorithm>
#include <cstdint>

#include "autodiff/program/row_slots.hpp"
#include "linalg/reduce/sum_run.hpp"
#include "linalg/simd/simd.hpp"

namespace dodiff::detail {

/// Rows in single precision, to which updates are added in any order. A row that gets many goes on in double
/// precision, until `close` writes it back.
template <class T>
class SummedRows {
 public:
  SummedRows(std::int64_t length, std::int64_t width, std::int64_t updates)
      : slots_(length, updates), width_(width), mostBusy_(std::min(length, updates / termsPerAccumulator)) {}

  std::size_t scratchBytes() const {
    Workspace counted;
    SummedRows(*this).layOut(counted);
    return counted.bytes();
  }

  void open(T* block, void* scratch) {
    Workspace space(scratch);
    layOut(space);
    rows_ = block;
    slots_.clear();
    std::fill_n(hits_, slots_.count(), 0);
  }

  void take(std::int64_t index, const T* update) {
    T* row = rows_ + index * width_;
    const std::int64_t slot = slots_.slotOf(index);
    if (hits_[slot] < termsPerAccumulator) {
      addTo(row, update);
      if (++hits_[slot] < termsPerAccumulator) return;
      std::copy_n(row, width_, totals_ + busyCount_ * width_);
      places_[slot] = busyCount_;
      busy_[busyCount_++] = index;
    } else {
      Total<T>* total = totals_ + places_[slot] * width_;
      for (std::int64_t j = 0; j < width_; ++j) total[j] += update[j];
    }
  }

  void close() const {
    for (std::int64_t i = 0; i < busyCount_; ++i) {
      std::transform(totals_ + i * width_, totals_ + (i + 1) * width_, rows_ + busy_[i] * width_,
                     [](Total<T> total) { return static_cast<T>(total); });
    }
  }

 private:
  /// Rows are often short, and for those the compiler's own vector loop is mostly checks.
  void addTo(T* row, const T* update) const {
    if (width_ == 1) {
      *row += *update;
      return;
    }
    auto* sums = reinterpret_cast<float*>(row);
    const auto* terms = reinterpret_cast<const float*>(update);
    std::int64_t left = isComplex<T> ? 2 * width_ : width_;
    for (; left >= lanes<float>; left -= lanes<float>, sums += lanes<float>, terms += lanes<float>)
      (load(sums) + load(terms)).store_unaligned(sums);
    if (left > 0) storePartial(loadPartial(sums, left) + loadPartial(terms, left), sums, left);
  }

  void layOut(Workspace& space) {
    slots_.layOut(space);
    hits_ = space.take<std::int16_t>(slots_.count());
    places_ = space.take<std::int64_t>(slots_.count());
    busy_ = space.take<std::int64_t>(mostBusy_);
    totals_ = space.take<Total<T>>(mostBusy_ * width_);
  }

  RowSlots slots_;
  std::int64_t width_, mostBusy_;
  std::int64_t busyCount_ = 0;
  T* rows_ = nullptr;
  std::int16_t* hits_ = nullptr;    // by slot
  std::int64_t* places_ = nullptr;  // by slot: where a busy one is in the next two
  std::int64_t* busy_ = nullptr;
  Total<T>* totals_ = nullptr;
};

}  // namespace dodiff::detail
