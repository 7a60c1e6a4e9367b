#include "linalg/reduce/summation.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "linalg/array/array_access.hpp"
#include "linalg/reduce/sum_run.hpp"

namespace dodiff::detail {
namespace {

/// The widest group: its accumulators and totals stay in L1.
constexpr std::int64_t groupBytes = 4096;

/// With fewer groups than this, their terms are cut into chunks, for the threads to have enough to share.
constexpr std::int64_t enoughItems = 16;

/// Adding a term costs a quarter of an elementwise op, which also stores.
constexpr std::int64_t termsPerOperation = 4;

/// Stack memory that, unlike an array of std::complex, costs nothing to declare.
template <class T, std::int64_t Count>
union Unset {
  Unset() {}  // NOLINT(modernize-use-equals-default): a defaulted one would be deleted
  alignas(bufferAlignment) std::array<T, Count> values;
};

template <class T>
constexpr std::int64_t maxWidth = groupBytes / sizeof(T);

constexpr std::int64_t shortRow = 16;
constexpr std::int64_t joinedRows = 16;

/// Adds `count` rows to the totals.
template <class T, class NextRow>
void addEach(NextRow nextRow, std::int64_t count, std::int64_t width, Total<T>* totals) {
  Unset<T, maxWidth<T>> block;
  T* __restrict sums = block.values.data();
  std::int64_t row = 0;
  while (row < count) {
    std::fill_n(sums, width, T{});
    // Four rows at a time: a quarter of the accumulators' loads and stores, and of their roundings.
    const std::int64_t blockEnd = std::min(count, row + 4 * termsPerAccumulator);
    for (; row + 4 <= blockEnd; row += 4) {
      const std::array rows = {nextRow(), nextRow(), nextRow(), nextRow()};
      for (std::int64_t i = 0; i < width; ++i)
        sums[i] += (rows[0][i] + rows[1][i]) + (rows[2][i] + rows[3][i]);
    }
    for (; row < blockEnd; ++row) {
      const T* terms = nextRow();
      for (std::int64_t i = 0; i < width; ++i) sums[i] += terms[i];
    }
    for (std::int64_t i = 0; i < width; ++i) totals[i] += sums[i];
  }
}

}  // namespace

Summation::Summation(const SumSpec& spec)
    : sum_(dispatch<types::numeric>(
          spec.type, [&]<class T>() { return spec.isSmall() ? &Summation::sumFew<T> : &Summation::sum<T>; })),
      outputCount_(spec.output.elementCount()),
      divisor_(spec.divisor()) {
  if (spec.input.elementCount() == 0) return;
  if (spec.isSmall()) {
    const Walk targets = spec.targets();
    for (std::int64_t i = 0; i < targets.count(); ++i) targets_.push_back(targets.placeOf(i));
    return;
  }
  const Runs runs = spec.runs();
  run_ = runs.run;
  for (const Dimension& dimension : runs.outer)
    (dimension.strides[1] == 0 ? summed_ : groups_).push_back(dimension);
  terms_ = positionCount(summed_);
  if (keepsRun()) {
    width_ = std::min(run_.size, groupBytes / static_cast<std::int64_t>(sizeOf(spec.type)));
    groups_.push_back(inBlocksOf(run_, width_));
  } else {
    terms_ *= run_.size;
  }

  const std::int64_t groupCount = positionCount(groups_);
  const std::int64_t leastTerms = std::max(grainFor(width_) * termsPerOperation, termsPerAccumulator);
  const std::int64_t wanted = std::min(ceilDivide(enoughItems, groupCount), terms_ / leastTerms);
  chunks_ = std::max<std::int64_t>(1, wanted);
  if (chunks_ > 1) scratchBytes_ = groupCount * chunks_ * width_ * sizeof(std::complex<double>);
  tasks_ = Tasks(groupCount * chunks_, grainFor(terms_ * width_ / chunks_ / termsPerOperation));
}

std::int64_t Summation::widthAt(const Odometer& group) const {
  return keepsRun() ? std::min(width_, run_.size - group.index(groups_.size() - 1) * width_) : 1;
}

template <class T>
void Summation::sumFew(void* out, const void* in, void* /*scratch*/) const {
  Unset<Total<T>, fewTerms> totals;
  std::fill_n(totals.values.data(), outputCount_, Total<T>{});
  const T* terms = static_cast<const T*>(in);
  for (const std::uint8_t target : targets_) totals.values[target] += *terms++;
  for (std::int64_t i = 0; i < outputCount_; ++i)
    static_cast<T*>(out)[i] = fromTotal<T>(totals.values[i], divisor_);
}

template <class T>
Total<T> Summation::addElements(const T* in, std::int64_t begin, std::int64_t end) const {
  if (summed_.empty()) return sumRun(in + begin, end - begin);
  Total<T> total{};
  Odometer at(summed_, begin / run_.size);
  for (std::int64_t skipped = begin % run_.size; begin < end; skipped = 0, at.next()) {
    const std::int64_t count = std::min(run_.size - skipped, end - begin);
    total += sumRun(in + at.offset(0) + skipped, count);
    begin += count;
  }
  return total;
}

template <class T>
void Summation::addRows(const T* in, std::int64_t width, std::int64_t begin, std::int64_t end,
                        Total<T>* totals) const {
  std::fill_n(totals, width, Total<T>{});
  if (width < shortRow && summed_.size() == 1 && summed_[0].strides[0] == width) {
    // Short rows that lie end to end are added many at a time, as long ones.
    const std::int64_t length = joinedRows * width;
    const std::int64_t count = (end - begin) / joinedRows;
    Unset<Total<T>, joinedRows * shortRow> joined;
    std::fill_n(joined.values.data(), length, Total<T>{});
    addEach<T>([next = in + begin * width, length]() mutable { return std::exchange(next, next + length); },
               count, length, joined.values.data());
    for (std::int64_t row = 0; row < joinedRows; ++row) {
      for (std::int64_t i = 0; i < width; ++i) totals[i] += joined.values[row * width + i];
    }
    begin += count * joinedRows;
  }
  Odometer at(summed_, begin);
  const auto nextRow = [&] {
    const T* row = in + at.offset(0);
    at.next();
    return row;
  };
  addEach<T>(nextRow, end - begin, width, totals);
}

template <class T>
void Summation::sum(void* out, const void* in, void* scratch) const {
  auto* results = static_cast<T*>(out);
  if (terms_ == 0) {
    std::fill_n(results, outputCount_, fromTotal<T>({}, divisor_));
    return;
  }
  const auto store = [&](const Odometer& group, const Total<T>* totals) {
    for (std::int64_t i = 0, width = widthAt(group); i < width; ++i) {
      results[group.offset(1) + i * run_.strides[1]] = fromTotal<T>(totals[i], divisor_);
    }
  };
  const auto add = [&](const Odometer& group, std::int64_t begin, std::int64_t end, Total<T>* totals) {
    const T* first = static_cast<const T*>(in) + group.offset(0);
    if (keepsRun()) {
      addRows(first, widthAt(group), begin, end, totals);
    } else {
      *totals = addElements(first, begin, end);
    }
  };

  if (chunks_ == 1) {
    tasks_.run([&](std::int64_t begin, std::int64_t end) {
      Unset<Total<T>, maxWidth<T>> totals;
      for (Odometer group(groups_, begin); begin < end; ++begin, group.next()) {
        add(group, 0, terms_, totals.values.data());
        store(group, totals.values.data());
      }
    });
    return;
  }

  auto* partials = static_cast<Total<T>*>(scratch);
  tasks_.run([&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t item = begin; item < end; ++item) {
      const std::int64_t chunk = item % chunks_;
      add(Odometer(groups_, item / chunks_), terms_ * chunk / chunks_, terms_ * (chunk + 1) / chunks_,
          partials + item * width_);
    }
  });
  forEachPosition(groups_, [&](const Odometer& group) {
    for (std::int64_t chunk = 1, width = widthAt(group); chunk < chunks_; ++chunk) {
      for (std::int64_t i = 0; i < width; ++i) partials[i] += partials[chunk * width_ + i];
    }
    store(group, partials);
    partials += chunks_ * width_;
  });
}

}  // namespace dodiff::detail
