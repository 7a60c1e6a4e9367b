// What the kernels of attention share: one head's matrices, and the scores of a block of them.
//
// A block has a row for each key, and its queries lie along the registers. So a maximum or a sum over the
// keys never crosses lanes, and keys and values are a product's first factor, which needs no packing.
#pragma once

#include <limits>

#include "linalg/attention/attention.hpp"
#include "product/panels.hpp"

namespace dodiff::detail {

/// How many queries a block has at most, and the pitch of all that has a column for each.
inline constexpr std::int64_t blockQueries = 64;

template <class T>
inline constexpr T hidden = -std::numeric_limits<T>::infinity();

/// Some queries, or some keys.
struct Span {
  std::int64_t first, count;
};

template <class T>
constexpr std::int64_t inRegisters(std::int64_t count) {
  return ceilDivide(count, lanes<T>) * lanes<T>;
}

/// Hands out a thread's scratch memory. With none, it only counts.
template <class T>
class Carver {
 public:
  explicit Carver(std::byte* memory = nullptr) : memory_(reinterpret_cast<T*>(memory)) {}

  T* take(std::int64_t count) {
    used_ += inRegisters<T>(count);
    return memory_ == nullptr ? nullptr : memory_ + used_ - inRegisters<T>(count);
  }
  std::size_t bytes() const { return used_ * sizeof(T); }

 private:
  T* memory_;
  std::int64_t used_ = 0;
};

template <class T>
class Head {
 public:
  using enum AttentionSpec::Input;

  Head(const AttentionSpec& spec, const void* const* inputs, std::int64_t index);

  /// How many keys a block has at most. Random bits come 256 at a time.
  static std::int64_t blockKeys(const AttentionSpec& spec) { return spec.dropout ? 256 : 96; }

  const AttentionSpec& spec() const { return spec_; }
  const Matrix<T>& operator[](AttentionSpec::Input input) const { return matrices_[input]; }

  /// How many keys, from the first, are within the reach of any of these queries.
  std::int64_t keysFor(Span queries) const {
    return std::clamp<std::int64_t>(queries.first + queries.count + spec_.reach, 0, spec_.keys);
  }

  /// Some rows, times a factor, as the columns of a block. Zeros fill the last register.
  static void toColumns(const Matrix<T>& rows, Span queries, std::int64_t width, T factor, T* to);

  /// The way back, to contiguous rows.
  static void toRows(const T* columns, std::int64_t queries, std::int64_t width, T* to);

  /// Rows of an input, padded to whole registers, with 0 for what is not finite. Returns whether all was.
  bool copyFinite(AttentionSpec::Input input, Span keys, std::int64_t width, T* to) const;

  /// Fills a block from the scaled queries' columns, unless the mask hides all of it. `spare` is as large.
  bool score(Span keys, Span queries, const T* columns, T* scores, T* spare) const;

  /// What the mask adds to one score.
  T biasAt(std::int64_t query, std::int64_t key) const;

  /// Fills a block with what dropout multiplies the weights by, unless it does not act.
  bool drawFactors(Span keys, Span queries, T* factors) const;

 private:
  enum class Cover : std::uint8_t { None, Some, All };

  Cover coverOf(Span keys, Span queries) const;
  void addMask(Span keys, Span queries, T* scores, T* spare) const;

  const AttentionSpec& spec_;
  const void* const* inputs_;
  std::int64_t index_;
  std::array<Matrix<T>, Upstream + 1> matrices_{};
  Matrix<std::uint8_t> allowed_{};  // a Bool mask
};

// Each kernel takes its memory when it is made, and so says how much it needs.

/// A tile of queries goes through the keys with a running softmax, as in FlashAttention.
template <class T>
class ForwardTile {
 public:
  ForwardTile(const AttentionSpec& spec, std::int64_t tileQueries, Carver<T>& memory);

  /// `y` and `statistics` are those of the tile's first query.
  void operator()(const Head<T>& head, Span tile, T* y, std::int64_t* statistics) const;

 private:
  struct Running {
    T *queries, *totals, *largest, *sums;
  };

  Running runningOf(const AttentionSpec& spec, std::int64_t block) const;
  void rescale(const Running& running, std::int64_t valueWidth, Span keys, Span queries) const;
  void addNonFinite(const Head<T>& head, const Running& running, Span keys, Span queries) const;
  void weigh(const Running& running, Span keys, Span queries, bool drops) const;
  static void finish(const Running& running, std::int64_t queries, std::int64_t* statistics);

  T *running_, *scores_, *spare_, *values_;
};

/// For so few queries that a block's lanes would be idle, as when generating: one at a time, with no
/// statistics and no dropout.
template <class T>
class ForwardRow {
 public:
  ForwardRow(const AttentionSpec& spec, Carver<T>& memory);
  void operator()(const Head<T>& head, std::int64_t query, T* y) const;

 private:
  static constexpr std::int64_t chunk = 256;

  T weigh(std::int64_t count, T shift) const;

  T *query_, *scores_, *weights_, *part_;
};

/// Computes a tile's weights again, from the statistics.
template <class T>
class GradientTile {
 public:
  /// The head's own. Those of the keys and the values are added to.
  struct Arrays {
    const T* y;
    const std::int64_t* statistics;
    T *ofQueries, *ofKeys, *ofValues;
  };

  GradientTile(const AttentionSpec& spec, std::int64_t tileQueries, Carver<T>& memory);
  void operator()(const Head<T>& head, Span tile, const Arrays& arrays) const;

 private:
  struct Block {
    T *queries, *upstream, *totals;  // as columns
    T *shifts, *inverses, *means;    // `means` are those of the weights' gradients, under the weights
    T *queryRows, *upstreamRows;
  };

  Block blockAt(const AttentionSpec& spec, std::int64_t block) const;
  void start(const Head<T>& head, const Block& block, Span queries, const Arrays& arrays) const;
  void throughSoftmax(const Block& block, Span keys, Span queries, bool drops) const;

  T *blocks_, *scores_, *slopes_, *spare_, *keys_, *results_;
};

}  // namespace dodiff::detail
