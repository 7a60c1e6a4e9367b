// Attention, recurrent networks, and sequences of different lengths.
#pragma once

#include <cstdint>
#include <optional>

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// Which keys a query sees, and how they are weighted.
struct AttentionAttrs {
  /// Broadcasts to [..., queries, keys]. A Bool one is true where allowed, and any other is added to the
  /// scores.
  SDVariable mask = {};
  bool causal = false;               // query i sees the keys up to i
  std::optional<double> scale = {};  // by default 1 / sqrt(width)
  double dropout = 0;                // of the weights, in training

  /// A causal mask under which the last query sees the last key, as with a cache of earlier keys.
  bool causalFromEnd = false;

  /// The key and the value have fewer heads, on the axis before the keys, and each serves so many
  /// neighbouring heads of the query.
  bool groupedQueries = false;
};

/// softmax(scale * query key^T) value, for a query [..., queries, width], a key [..., keys, width] and a
/// value of shape [..., keys, any]. The leading axes, such as batch and head, broadcast. A query that sees no
/// key gives zeros. Neither it nor the gradient of those three stores the scores, so memory grows with the
/// queries and the keys, not their product.
SDVariable attention(const Argument& query, const SDVariable& key, const SDVariable& value,
                     const AttentionAttrs& attrs = {});

/// With the gates side by side in PyTorch's order: input, forget, cell and output for an LSTM; reset, update
/// and new for a GRU.
struct RecurrentWeights {
  SDVariable input;               // [features, gates * hidden]
  SDVariable recurrent;           // [hidden, gates * hidden]
  SDVariable bias = {};           // [gates * hidden]
  SDVariable recurrentBias = {};  // the same; a GRU's reset gate applies after it
};

/// Where a recurrence starts, and how it goes through x.
struct RecurrentAttrs {
  SDVariable initialHidden = {};  // [batch, hidden]; by default zeros
  SDVariable initialCell = {};    // for an LSTM
  SDVariable lengths = {};        // [batch], Int32 or Int64: later steps are not read, and give zeros
  bool reverse = false;           // from each sequence's last step to its first
  bool batchFirst = false;        // x and the outputs are [batch, steps, ...]
};

/// The results of a recurrent layer.
struct Recurrence {
  SDVariable outputs;  // [steps, batch, hidden], or with batchFirst [batch, steps, hidden]
  SDVariable hidden;   // after each sequence's own last step
  SDVariable cell;     // empty for a GRU
};

/// Over an x of [steps, batch, features].
Recurrence lstm(const Argument& x, const RecurrentWeights& weights, const RecurrentAttrs& attrs = {});
Recurrence gru(const Argument& x, const RecurrentWeights& weights, const RecurrentAttrs& attrs = {});

/// The simple recurrent unit (Lei and others, 2017), whose outputs are as wide as x. The weights are
/// [features, 3 * features], for the candidate, the forget gate and the reset gate, and the bias is
/// [2 * features], for those gates. Its one state is the cell, so `hidden` is empty.
Recurrence sru(const Argument& x, const SDVariable& weights, const SDVariable& bias,
               const RecurrentAttrs& attrs = {});

// In these, lengths are Int32 or Int64, and must be from 0 to the number of steps.

/// Whether each of so many steps lies within each length: Bool, in the lengths' shape and then the steps.
SDVariable sequenceMask(const Argument& lengths, std::int64_t steps);

/// The same for as many steps as an axis of x has, which may be open.
SDVariable sequenceMask(const Companion& lengths, const SDVariable& x, int stepAxis);

/// x with the first `lengths[i]` steps of its sequence i in reverse order, and the others as they are.
SDVariable reverseSequence(const Argument& x, const Companion& lengths, int stepAxis, int batchAxis);

}  // namespace dodiff
