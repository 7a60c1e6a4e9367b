// Attention and its gradient, a block of scores at a time, so that memory grows with the tokens and not with
// their square.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "dodiff/linalg/data_type.hpp"

#include "linalg/threads/tasks.hpp"
#include "linalg/walk/walk.hpp"

namespace dodiff::detail {

/// For each head, y = softmax(scale query key^T + mask) value. A key is hidden from a query where its score
/// is -inf, and then neither it nor its value counts, whatever they hold.
///
/// The outputs are y and the statistics, which are each query's largest score and its sum of exponentials (0
/// and 1 if it sees no key), as the bits of Float64 numbers in Int64, so that they have no derivative. The
/// gradient reads those. Its outputs are the gradients of the query, the key and the value, for each head,
/// and so not yet summed where those broadcast.
struct AttentionSpec {
  /// The places of the inputs. Only the gradient has the last three.
  enum Input : std::uint8_t { Query, Key, Value, Mask, DrawKey, Training, Upstream, Result, Statistics };

  /// The inputs that are read through windows.
  static constexpr std::array strided = {Query, Key, Value, Mask, Upstream};

  struct Dropout {
    double rate;
    std::uint64_t seed, stream;
  };

  /// Of a strided input as it is read: the heads' axes, then rows and columns.
  Shape shapeOf(Input input) const;

  /// Where a head's matrix starts in a strided input.
  std::int64_t startOf(Input input, std::int64_t head) const;

  /// The same step, reading the input straight from what a walk would have copied it from, if it can.
  bool readThrough(Input input, const Walk& walk);

  DataType type;  // floating
  bool isGradient;
  Shape heads;
  std::int64_t queries, keys, width, valueWidth;
  double scale;
  std::int64_t reach;                     // query i sees no key past i + reach
  std::optional<DataType> maskType = {};  // Bool, for which false is -inf; or `type`
  std::optional<Dropout> dropout = {};    // which draws as the op does on the array of all the weights
  bool needsStatistics = true;

  /// By input. A row is contiguous, but that of a mask may be one element repeated.
  std::array<Window, Upstream + 1> windows = {};
};

/// Threaded, and free of allocation.
class Attention {
 public:
  struct Arrays {
    const void* const* inputs;
    void* const* outputs;
    void* scratch;
  };

  explicit Attention(AttentionSpec spec);

  std::size_t scratchBytes() const;
  void operator()(const Arrays& arrays) const;

 private:
  template <class T>
  void run(const Arrays& arrays) const;

  AttentionSpec spec_;
  std::int64_t tileQueries_;  // which go through the keys together
  std::int64_t tiles_;        // of each head
  std::int64_t parts_;        // into which each head's tiles are shared out
  std::size_t threadBytes_;
  Tasks tasks_;
};

}  // namespace dodiff::detail
