#include "attention/head.hpp"

#include <algorithm>

#include "linalg/elementwise/random_bits.hpp"
#include "walk/matrix_copy.hpp"

namespace dodiff::detail {
namespace {

/// A matrix's rows become the columns of a block.
template <class T>
void transposeInto(const Matrix<T>& from, std::int64_t rows, std::int64_t columns, T* block) {
  copyMatrix(sizeof(T), reinterpret_cast<const std::byte*>(from.data),
             {columns, {from.columnStride, blockQueries}}, {rows, {from.rowStride, 1}},
             reinterpret_cast<std::byte*>(block));
}

/// How many elements equal the first number, and how many the second.
template <class E>
std::pair<int, int> countsIn(const Matrix<E>& matrix, std::int64_t rows, std::int64_t columns, E first,
                             E second) {
  int firsts = 0;
  int seconds = 0;
  for (std::int64_t i = 0; i < rows; ++i) {
    const E* row = matrix.at(i, 0);
    for (std::int64_t j = 0; j < columns; ++j) {
      firsts += row[j] == first;
      seconds += row[j] == second;
    }
  }
  return {firsts, seconds};
}

}  // namespace

template <class T>
Head<T>::Head(const AttentionSpec& spec, const void* const* inputs, std::int64_t index)
    : spec_(spec), inputs_(inputs), index_(index) {
  for (const AttentionSpec::Input input : AttentionSpec::strided) {
    const Strides& strides = spec.windows[input].strides;
    if (strides.empty()) continue;
    const auto matrixOf = [&]<class E>(Matrix<E>& matrix) {
      matrix = {static_cast<const E*>(inputs[input]) + spec.startOf(input, index), strides.end()[-2],
                strides.back()};
    };
    input == Mask&& spec.maskType == DataType::Bool ? matrixOf(allowed_) : matrixOf(matrices_[input]);
  }
}

template <class T>
void Head<T>::toColumns(const Matrix<T>& rows, Span queries, std::int64_t width, T factor, T* to) {
  transposeInto(rows.from(queries.first, 0), queries.count, width, to);
  for (T* row = to; row < to + width * blockQueries; row += blockQueries) {
    for (std::int64_t i = 0; i < queries.count; i += lanes<T>)
      (loadUpTo(row + i, queries.count - i) * factor).store_unaligned(row + i);
  }
}

template <class T>
void Head<T>::toRows(const T* columns, std::int64_t queries, std::int64_t width, T* to) {
  copyMatrix(sizeof(T), reinterpret_cast<const std::byte*>(columns), {queries, {1, width}},
             {width, {blockQueries, 1}}, reinterpret_cast<std::byte*>(to));
}

template <class T>
bool Head<T>::copyFinite(AttentionSpec::Input input, Span keys, std::int64_t width, T* to) const {
  const Batch<T> zero(T{0});
  auto allFinite = zero == zero;
  for (std::int64_t key = keys.first; key < keys.first + keys.count; ++key) {
    for (std::int64_t j = 0; j < width; j += lanes<T>, to += lanes<T>) {
      const Batch<T> x = loadUpTo(matrices_[input].at(key, 0) + j, width - j);
      const auto isFinite = x * zero == zero;
      allFinite = allFinite & isFinite;
      xsimd::select(isFinite, x, zero).store_unaligned(to);
    }
  }
  return xsimd::all(allFinite);
}

template <class T>
T Head<T>::biasAt(std::int64_t query, std::int64_t key) const {
  if (spec_.maskType != DataType::Bool) return *matrices_[Mask].at(query, key);
  return *allowed_.at(query, key) != 0 ? 0 : hidden<T>;
}

template <class T>
Head<T>::Cover Head<T>::coverOf(Span keys, Span queries) const {
  if (!spec_.maskType) return Cover::None;
  const Strides& strides = spec_.windows[Mask].strides;
  const std::int64_t rows = strides.end()[-2] == 0 ? 1 : queries.count;
  const std::int64_t columns = strides.back() == 0 ? 1 : keys.count;
  const auto [shown, covered] =
      spec_.maskType == DataType::Bool
          ? countsIn<std::uint8_t>(allowed_.from(queries.first, keys.first), rows, columns, 1, 0)
          : countsIn<T>(matrices_[Mask].from(queries.first, keys.first), rows, columns, 0, hidden<T>);
  return shown == rows * columns ? Cover::None : covered == rows * columns ? Cover::All : Cover::Some;
}

template <class T>
void Head<T>::addMask(Span keys, Span queries, T* scores, T* spare) const {
  const bool isByKey = spec_.windows[Mask].strides.end()[-2] == 0;
  if (!isByKey && spec_.maskType == DataType::Bool) {
    std::array<std::uint8_t, blockQueries * blockQueries> flags{};
    for (std::int64_t key = 0; key < keys.count; key += blockQueries) {
      const std::int64_t count = std::min(blockQueries, keys.count - key);
      transposeInto(allowed_.from(queries.first, keys.first + key), queries.count, count, flags.data());
      T* rows = scores + key * blockQueries;
      for (std::int64_t i = 0; i < count * blockQueries; ++i) rows[i] = flags[i] != 0 ? rows[i] : hidden<T>;
    }
    return;
  }
  if (!isByKey)
    transposeInto(matrices_[Mask].from(queries.first, keys.first), queries.count, keys.count, spare);
  for (std::int64_t key = 0; key < keys.count; ++key, scores += blockQueries, spare += blockQueries) {
    const Batch<T> ofKey(biasAt(queries.first, keys.first + key));
    for (std::int64_t i = 0; i < queries.count; i += lanes<T>) {
      const Batch<T> bias = isByKey ? ofKey : loadUpTo(spare + i, queries.count - i);
      xsimd::select(bias == Batch<T>(hidden<T>), bias, load(scores + i) + bias).store_unaligned(scores + i);
    }
  }
}

template <class T>
bool Head<T>::score(Span keys, Span queries, const T* columns, T* scores, T* spare) const {
  const Cover cover = coverOf(keys, queries);
  if (cover == Cover::All) return false;
  multiplyRows<T>({matrices_[Key].from(keys.first, 0), scores, blockQueries}, keys.count,
                  {{columns, blockQueries, spec_.width, inRegisters<T>(queries.count), false}});
  if (cover == Cover::Some) addMask(keys, queries, scores, spare);
  const std::int64_t seenByAll = queries.first + spec_.reach + 1 - keys.first;
  const Batch<T> never(hidden<T>);
  for (std::int64_t key = std::max<std::int64_t>(0, seenByAll); key < keys.count; ++key) {
    const std::int64_t blind = key + 1 - seenByAll;
    for (std::int64_t i = 0; i < blind; i += lanes<T>)
      storeUpTo(never, scores + key * blockQueries + i, blind - i);
  }
  return true;
}

template <class T>
bool Head<T>::drawFactors(Span keys, Span queries, T* factors) const {
  if (!spec_.dropout || !*static_cast<const bool*>(inputs_[Training])) return false;
  const auto [rate, seed, stream] = *spec_.dropout;
  const RandomBits bits(seed, stream, *static_cast<const std::uint64_t*>(inputs_[DrawKey]));
  const auto scale = static_cast<T>(1 / (1 - rate));
  RandomBits::Block words{};
  std::int64_t drawn = -1;
  for (std::int64_t i = 0; i < queries.count; ++i) {
    const std::int64_t first = (index_ * spec_.queries + queries.first + i) * spec_.keys + keys.first;
    for (std::int64_t place = first; place < first + keys.count; ++place) {
      if (place / RandomBits::blockSize != drawn) words = bits.block(drawn = place / RandomBits::blockSize);
      factors[(place - first) * blockQueries + i] =
          isDropped(words[place % RandomBits::blockSize], rate) ? 0 : scale;
    }
  }
  return true;
}

template class Head<float>;
template class Head<double>;

}  // namespace dodiff::detail
