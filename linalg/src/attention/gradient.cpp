// With weights P and the upstream gradient G, the scores' gradient is S' = P (G V^T - mean), where a query's
// mean is its row of G times its row of y. Then Q' = scale S' K, K' = scale S'^T Q, and V' = P^T G.

#include <algorithm>
#include <bit>

#include "attention/head.hpp"
#include "linalg/simd/exp.hpp"

namespace dodiff::detail {
namespace {

template <class T>
std::int64_t blockSizeOf(const AttentionSpec& spec) {
  return (2 * spec.width + spec.valueWidth + 3 + inRegisters<T>(spec.width) +
          inRegisters<T>(spec.valueWidth)) *
         blockQueries;
}

/// Rows times a factor, padded to whole registers.
template <class T>
void padRows(const Matrix<T>& from, Span rows, std::int64_t width, T factor, T* to) {
  for (std::int64_t row = rows.first; row < rows.first + rows.count; ++row) {
    for (std::int64_t j = 0; j < width; j += lanes<T>, to += lanes<T>)
      (loadUpTo(from.at(row, 0) + j, width - j) * factor).store_unaligned(to);
  }
}

}  // namespace

template <class T>
GradientTile<T>::GradientTile(const AttentionSpec& spec, std::int64_t tileQueries, Carver<T>& memory)
    : blocks_(memory.take(tileQueries / blockQueries * blockSizeOf<T>(spec))),
      scores_(memory.take(Head<T>::blockKeys(spec) * blockQueries)),
      slopes_(memory.take(Head<T>::blockKeys(spec) * blockQueries)),
      spare_(memory.take(Head<T>::blockKeys(spec) * blockQueries)),
      keys_(memory.take(Head<T>::blockKeys(spec) * inRegisters<T>(spec.width))),
      results_(memory.take(spec.valueWidth * blockQueries)) {}

template <class T>
GradientTile<T>::Block GradientTile<T>::blockAt(const AttentionSpec& spec, std::int64_t block) const {
  T* next = blocks_ + block * blockSizeOf<T>(spec);
  const auto take = [&](std::int64_t rows) { return std::exchange(next, next + rows * blockQueries); };
  return {take(spec.width),
          take(spec.valueWidth),
          take(spec.width),
          take(1),
          take(1),
          take(1),
          take(inRegisters<T>(spec.width)),
          next};
}

template <class T>
void GradientTile<T>::start(const Head<T>& head, const Block& block, Span queries,
                            const Arrays& arrays) const {
  const AttentionSpec& spec = head.spec();
  const auto scale = static_cast<T>(spec.scale);
  Head<T>::toColumns(head[AttentionSpec::Query], queries, spec.width, scale, block.queries);
  Head<T>::toColumns(head[AttentionSpec::Upstream], queries, spec.valueWidth, 1, block.upstream);
  padRows(head[AttentionSpec::Query], queries, spec.width, scale, block.queryRows);
  padRows(head[AttentionSpec::Upstream], queries, spec.valueWidth, T{1}, block.upstreamRows);
  std::fill(block.totals, block.queryRows, T{0});
  for (std::int64_t i = 0; i < queries.count; ++i) {
    const std::int64_t query = queries.first + i;
    block.shifts[i] = static_cast<T>(std::bit_cast<double>(arrays.statistics[2 * query]));
    block.inverses[i] = 1 / static_cast<T>(std::bit_cast<double>(arrays.statistics[2 * query + 1]));
  }
  // In the order of the product G V^T, so that the two cancel exactly where one key has all the weight.
  Head<T>::toColumns({arrays.y, spec.valueWidth, 1}, queries, spec.valueWidth, 1, results_);
  for (std::int64_t i = 0; i < queries.count; i += lanes<T>) {
    Batch<T> mean(T{0});
    for (std::int64_t at = i; at < spec.valueWidth * blockQueries; at += blockQueries)
      mean = multiplyAdd(load(results_ + at), load(block.upstream + at), mean);
    mean.store_unaligned(block.means + i);
  }
}

/// The scores become the weights after dropout, and the gradients of those become the scores'.
template <class T>
void GradientTile<T>::throughSoftmax(const Block& block, Span keys, Span queries, bool drops) const {
  T* const scores = scores_;
  T* const slopes = slopes_;
  const Batch<T> zero(T{0});
  for (std::int64_t i = 0; i < queries.count; i += lanes<T>) {
    const Batch<T> shift = load(block.shifts + i);
    const Batch<T> inverse = load(block.inverses + i);
    const Batch<T> mean = load(block.means + i);
    for (std::int64_t at = i; at < keys.count * blockQueries; at += blockQueries) {
      const Batch<T> score = load(scores + at);
      const auto isHidden = score == Batch<T>(hidden<T>);
      const Batch<T> weight = xsimd::select(isHidden, zero, simd::expOfNonPositive(score - shift) * inverse);
      const Batch<T> slope = drops ? load(slopes + at) * load(spare_ + at) : load(slopes + at);
      xsimd::select(isHidden, zero, weight * (slope - mean)).store_unaligned(slopes + at);
      (drops ? weight * load(spare_ + at) : weight).store_unaligned(scores + at);
    }
  }
}

template <class T>
void GradientTile<T>::operator()(const Head<T>& head, Span tile, const Arrays& arrays) const {
  const AttentionSpec& spec = head.spec();
  const auto forEachBlock = [&](const auto& visit) {
    for (std::int64_t first = 0; first < tile.count; first += blockQueries)
      visit(blockAt(spec, first / blockQueries),
            Span{tile.first + first, std::min(blockQueries, tile.count - first)});
  };
  forEachBlock([&](const Block& block, Span queries) { start(head, block, queries, arrays); });

  const std::int64_t step = Head<T>::blockKeys(spec);
  for (std::int64_t first = 0, end = head.keysFor(tile); first < end; first += step) {
    bool hasKeys = false;
    forEachBlock([&](const Block& block, Span queries) {
      const Span keys{first, std::min(step, head.keysFor(queries) - first)};
      if (keys.count <= 0 || !head.score(keys, queries, block.queries, scores_, spare_)) return;
      // A key that is not finite has a score that is hidden, or else NaN.
      if (!std::exchange(hasKeys, true))
        head.copyFinite(AttentionSpec::Key, {first, std::min(step, end - first)}, spec.width, keys_);
      const std::int64_t columns = inRegisters<T>(queries.count);
      multiplyRows<T>({head[AttentionSpec::Value].from(first, 0), slopes_, blockQueries}, keys.count,
                      {{block.upstream, blockQueries, spec.valueWidth, columns, false}});
      throughSoftmax(block, keys, queries, head.drawFactors(keys, queries, spare_));
      const auto addToKeys = [&](const T* left, const T* right, std::int64_t width, T* totals) {
        multiplyRows<T>({{left, blockQueries, 1}, totals + first * width, width}, keys.count,
                        {{right, inRegisters<T>(width), queries.count, width, true}});
      };
      addToKeys(scores_, block.upstreamRows, spec.valueWidth, arrays.ofValues);
      addToKeys(slopes_, block.queryRows, spec.width, arrays.ofKeys);
      multiplyRows<T>({{keys_, 1, inRegisters<T>(spec.width)}, block.totals, blockQueries}, spec.width,
                      {{slopes_, blockQueries, keys.count, columns, true}});
    });
  }

  forEachBlock([&](const Block& block, Span queries) {
    for (T* total = block.totals; total < block.shifts; ++total) *total *= static_cast<T>(spec.scale);
    Head<T>::toRows(block.totals, queries.count, spec.width, arrays.ofQueries + queries.first * spec.width);
  });
}

template class GradientTile<float>;
template class GradientTile<double>;

}  // namespace dodiff::detail
