// For an op that has dropout inside it.
#pragma once

#include "dodiff/ops/random.hpp"

#include "autodiff/graph.hpp"

namespace dodiff::detail {

/// The number by which a new random op's draws differ from all others'.
std::int64_t newStream(Graph& graph);

bool isFiniteIn(DataType type, double number);
void requireNormal(DataType type, const NormalAttrs& attrs);
void requireDropoutRate(double rate);

/// Dropout with the draws of any other that has this key and this stream.
SDVariable dropoutBy(const SDVariable& x, const SDVariable& key, const SDVariable& training, double rate,
                     std::int64_t stream);

}  // namespace dodiff::detail
