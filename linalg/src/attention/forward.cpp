#include <algorithm>
#include <bit>
#include <cmath>

#include "attention/head.hpp"
#include "linalg/simd/exp.hpp"
#include "product/gemm.hpp"

namespace dodiff::detail {
namespace {

/// A NaN may be passed over: it still makes the sum NaN.
template <class T>
Batch<T> larger(const Batch<T>& a, const Batch<T>& b) {
  return typename Batch<T>::register_type(a.data > b.data ? a.data : b.data);
}

/// What to subtract from scores: the largest, or 0 if all are hidden.
template <class T>
Batch<T> shiftFor(const Batch<T>& largest) {
  return xsimd::select(largest == Batch<T>(hidden<T>), Batch<T>(T{0}), largest);
}

std::int64_t runningSize(const AttentionSpec& spec) {
  return (spec.width + spec.valueWidth + 2) * blockQueries;
}

}  // namespace

template <class T>
ForwardTile<T>::ForwardTile(const AttentionSpec& spec, std::int64_t tileQueries, Carver<T>& memory)
    : running_(memory.take(tileQueries / blockQueries * runningSize(spec))),
      scores_(memory.take(Head<T>::blockKeys(spec) * blockQueries)),
      spare_(memory.take(Head<T>::blockKeys(spec) * blockQueries)),
      values_(memory.take(Head<T>::blockKeys(spec) * inRegisters<T>(spec.valueWidth))) {}

template <class T>
ForwardTile<T>::Running ForwardTile<T>::runningOf(const AttentionSpec& spec, std::int64_t block) const {
  T* queries = running_ + block * runningSize(spec);
  T* largest = queries + (spec.width + spec.valueWidth) * blockQueries;
  return {queries, queries + spec.width * blockQueries, largest, largest + blockQueries};
}

/// Brings what has been added up so far to the largest scores, now that there are more.
template <class T>
void ForwardTile<T>::rescale(const Running& running, std::int64_t valueWidth, Span keys, Span queries) const {
  for (std::int64_t i = 0; i < queries.count; i += lanes<T>) {
    const Batch<T> before = load(running.largest + i);
    std::array<Batch<T>, 4> ways = {before, before, before, before};  // so that none waits for the last
    for (std::int64_t key = 0; key < keys.count; key += std::ssize(ways)) {
      for (int way = 0; way < std::ssize(ways); ++way)
        ways[way] = larger(load(scores_ + std::min(key + way, keys.count - 1) * blockQueries + i), ways[way]);
    }
    const Batch<T> largest = larger(larger(ways[0], ways[1]), larger(ways[2], ways[3]));
    largest.store_unaligned(running.largest + i);
    if (xsimd::all((largest == before) | (before == Batch<T>(hidden<T>)))) continue;
    const Batch<T> factor = simd::expOfNonPositive(before - shiftFor(largest));
    (load(running.sums + i) * factor).store_unaligned(running.sums + i);
    for (T* total = running.totals + i; total < running.totals + valueWidth * blockQueries;
         total += blockQueries)
      (load(total) * factor).store_unaligned(total);
  }
}

/// The product takes such values as 0, since they would else reach the queries that they are hidden from.
template <class T>
void ForwardTile<T>::addNonFinite(const Head<T>& head, const Running& running, Span keys,
                                  Span queries) const {
  for (std::int64_t key = 0; key < keys.count; ++key) {
    for (std::int64_t j = 0; j < head.spec().valueWidth; ++j) {
      const T value = *head[AttentionSpec::Value].at(keys.first + key, j);
      for (std::int64_t i = 0; !std::isfinite(value) && i < queries.count; ++i)
        running.totals[j * blockQueries + i] += scores_[key * blockQueries + i] == hidden<T> ? 0 : value;
    }
  }
}

/// Makes the scores weights, but for the division by their sums.
template <class T>
void ForwardTile<T>::weigh(const Running& running, Span keys, Span queries, bool drops) const {
  T* const scores = scores_;
  const std::int64_t end = keys.count * blockQueries;
  for (std::int64_t i = 0; i < queries.count; i += lanes<T>) {
    const Batch<T> shift = shiftFor(load(running.largest + i));
    Batch<T> sum(T{0});
    for (std::int64_t at = i; at < end; at += blockQueries) {
      const Batch<T> weight = simd::expOfNonPositive(load(scores + at) - shift);
      sum += weight;
      (drops ? weight * load(spare_ + at) : weight).store_unaligned(scores + at);
    }
    (load(running.sums + i) + sum).store_unaligned(running.sums + i);
  }
}

/// Divides the totals by the sums, and writes the statistics if they are wanted.
template <class T>
void ForwardTile<T>::finish(const Running& running, std::int64_t queries, std::int64_t* statistics) {
  for (std::int64_t i = 0; i < queries; ++i) {
    if (running.sums[i] == 0) running.sums[i] = 1;
    if (statistics == nullptr) continue;
    statistics[2 * i] =
        std::bit_cast<std::int64_t, double>(running.largest[i] == hidden<T> ? 0 : running.largest[i]);
    statistics[2 * i + 1] = std::bit_cast<std::int64_t, double>(running.sums[i]);
  }
  for (T* row = running.totals; row < running.largest; row += blockQueries) {
    for (std::int64_t i = 0; i < queries; i += lanes<T>)
      (load(row + i) / load(running.sums + i)).store_unaligned(row + i);
  }
}

template <class T>
void ForwardTile<T>::operator()(const Head<T>& head, Span tile, T* y, std::int64_t* statistics) const {
  const AttentionSpec& spec = head.spec();
  const auto forEachBlock = [&](const auto& visit) {
    for (std::int64_t first = 0; first < tile.count; first += blockQueries)
      visit(runningOf(spec, first / blockQueries),
            Span{tile.first + first, std::min(blockQueries, tile.count - first)});
  };

  forEachBlock([&](const Running& running, Span queries) {
    Head<T>::toColumns(head[AttentionSpec::Query], queries, spec.width, static_cast<T>(spec.scale),
                       running.queries);
    std::fill_n(running.totals, (spec.valueWidth + 2) * blockQueries, T{0});
    std::fill_n(running.largest, blockQueries, hidden<T>);
  });

  const std::int64_t step = Head<T>::blockKeys(spec);
  for (std::int64_t first = 0, end = head.keysFor(tile); first < end; first += step) {
    std::optional<bool> areFinite;
    forEachBlock([&](const Running& running, Span queries) {
      const Span keys{first, std::min(step, head.keysFor(queries) - first)};
      if (keys.count <= 0 || !head.score(keys, queries, running.queries, scores_, spare_)) return;
      if (!areFinite)
        areFinite = head.copyFinite(AttentionSpec::Value, {first, std::min(step, end - first)},
                                    spec.valueWidth, values_);
      rescale(running, spec.valueWidth, keys, queries);
      if (areFinite == false) addNonFinite(head, running, keys, queries);
      weigh(running, keys, queries, head.drawFactors(keys, queries, spare_));
      multiplyRows<T>({{values_, 1, inRegisters<T>(spec.valueWidth)}, running.totals, blockQueries},
                      spec.valueWidth,
                      {{scores_, blockQueries, keys.count, inRegisters<T>(queries.count), true}});
    });
  }

  forEachBlock([&](const Running& running, Span queries) {
    const std::int64_t done = queries.first - tile.first;
    finish(running, queries.count, spec.needsStatistics ? statistics + 2 * done : nullptr);
    Head<T>::toRows(running.totals, queries.count, spec.valueWidth, y + done * spec.valueWidth);
  });
}

template <class T>
ForwardRow<T>::ForwardRow(const AttentionSpec& spec, Carver<T>& memory)
    : query_(memory.take(spec.width)),
      scores_(memory.take(chunk)),
      weights_(memory.take(chunk)),
      part_(memory.take(spec.valueWidth)) {}

/// Turns the scores into weights, and gives their sum.
template <class T>
T ForwardRow<T>::weigh(std::int64_t count, T shift) const {
  std::fill(scores_ + count, scores_ + inRegisters<T>(count), hidden<T>);
  Batch<T> sums(T{0});
  for (std::int64_t key = 0; key < count; key += lanes<T>) {
    const Batch<T> weights = simd::expOfNonPositive(load(scores_ + key) - shift);
    weights.store_unaligned(weights_ + key);
    sums += weights;
  }
  return sumLanes(sums);
}

template <class T>
void ForwardRow<T>::operator()(const Head<T>& head, std::int64_t query, T* y) const {
  const AttentionSpec& spec = head.spec();
  const Matrix<T>& keys = head[AttentionSpec::Key];
  const Matrix<T>& values = head[AttentionSpec::Value];
  Gemm scoring{chunk, 1, spec.width, keys.rowStride, 1, 1, false, false};
  Gemm mixing{1, spec.valueWidth, chunk, chunk, values.rowStride, spec.valueWidth, false, false};
  const GemmFunction score = vectorGemm(spec.type, scoring);
  const GemmFunction mix = vectorGemm(spec.type, mixing);
  for (std::int64_t j = 0; j < spec.width; ++j)
    query_[j] = *head[AttentionSpec::Query].at(query, j) * static_cast<T>(spec.scale);

  std::fill_n(y, spec.valueWidth, T{0});
  T largest = hidden<T>;
  T sum = 0;
  for (std::int64_t first = 0, end = head.keysFor({query, 1}); first < end; first += chunk) {
    const auto isHidden = [&](std::int64_t key) {
      return spec.maskType && head.biasAt(query, first + key) == hidden<T>;
    };
    std::int64_t& count = scoring.rows = std::min(chunk, end - first);
    while (count > 0 && isHidden(count - 1)) --count;
    if (count == 0) continue;
    score(scoring, keys.at(first, 0), query_, scores_);
    const T before = largest;
    for (std::int64_t key = 0; key < count; ++key) {
      if (spec.maskType)
        scores_[key] = isHidden(key) ? hidden<T> : scores_[key] + head.biasAt(query, first + key);
      largest = std::max(largest, scores_[key]);
    }
    const Batch<T> shift = shiftFor(Batch<T>(largest));
    const T factor = simd::expOfNonPositive(before - shift).get(0);
    sum = sum * factor + weigh(count, shift.get(0));
    std::for_each(y, y + spec.valueWidth, [&](T& total) { total *= factor; });
    for (std::int64_t key = 0; key < count; key += mixing.depth + 1) {  // each run of keys that it sees
      mixing.depth = std::find(scores_ + key, scores_ + count, hidden<T>) - (scores_ + key);
      if (mixing.depth == 0) continue;
      mix(mixing, weights_ + key, values.at(first + key, 0), part_);
      for (std::int64_t j = 0; j < spec.valueWidth; ++j) y[j] += part_[j];
    }
  }
  for (std::int64_t j = 0; sum != 0 && j < spec.valueWidth; ++j) y[j] /= sum;
}

template class ForwardTile<float>;
template class ForwardTile<double>;
template class ForwardRow<float>;
template class ForwardRow<double>;

}  // namespace dodiff::detail
