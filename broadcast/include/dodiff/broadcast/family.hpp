// The broadcast family, under ND4J's class names. BaseBroadcastOp says how y lines up with x.
#pragma once

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/broadcast/base_broadcast_op.hpp"

namespace dodiff {

/// x + y
class BroadcastAddOp : public detail::BroadcastOp<OpType::Broadcast, 0> {
  using BroadcastOp::BroadcastOp;
};

/// x - y
class BroadcastSubOp : public detail::BroadcastOp<OpType::Broadcast, 1> {
  using BroadcastOp::BroadcastOp;
};

/// x * y
class BroadcastMulOp : public detail::BroadcastOp<OpType::Broadcast, 2> {
  using BroadcastOp::BroadcastOp;
};

/// x / y
class BroadcastDivOp : public detail::BroadcastOp<OpType::Broadcast, 3> {
  using BroadcastOp::BroadcastOp;
};

/// y / x
class BroadcastRDivOp : public detail::BroadcastOp<OpType::Broadcast, 4> {
  using BroadcastOp::BroadcastOp;
};

/// y - x
class BroadcastRSubOp : public detail::BroadcastOp<OpType::Broadcast, 5> {
  using BroadcastOp::BroadcastOp;
};

/// y
class BroadcastCopyOp : public detail::BroadcastOp<OpType::Broadcast, 6> {
  using BroadcastOp::BroadcastOp;
};

/// minimum(x, y)
class BroadcastMin : public detail::BroadcastOp<OpType::Broadcast, 13> {
  using BroadcastOp::BroadcastOp;
};

/// maximum(x, y)
class BroadcastMax : public detail::BroadcastOp<OpType::Broadcast, 14> {
  using BroadcastOp::BroadcastOp;
};

/// the one nearer to 0, else y
class BroadcastAMin : public detail::BroadcastOp<OpType::Broadcast, 15> {
  using BroadcastOp::BroadcastOp;
};

/// the one farther from 0, else y
class BroadcastAMax : public detail::BroadcastOp<OpType::Broadcast, 16> {
  using BroadcastOp::BroadcastOp;
};

/// x == y
class BroadcastEqualTo : public detail::BroadcastOp<OpType::BroadcastBool, 0> {
  using BroadcastOp::BroadcastOp;
};

/// x > y
class BroadcastGreaterThan : public detail::BroadcastOp<OpType::BroadcastBool, 1> {
  using BroadcastOp::BroadcastOp;
};

/// x < y
class BroadcastLessThan : public detail::BroadcastOp<OpType::BroadcastBool, 2> {
  using BroadcastOp::BroadcastOp;
};

/// x >= y
class BroadcastGreaterThanOrEqual : public detail::BroadcastOp<OpType::BroadcastBool, 4> {
  using BroadcastOp::BroadcastOp;
};

/// x != y
class BroadcastNotEqual : public detail::BroadcastOp<OpType::BroadcastBool, 6> {
  using BroadcastOp::BroadcastOp;
};

/// x <= y
class BroadcastLessThanOrEqual : public detail::BroadcastOp<OpType::BroadcastBool, 11> {
  using BroadcastOp::BroadcastOp;
};

/// Each of these adds the op of its name.
SDVariable broadcastAdd(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastSub(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastMul(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastDiv(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastRDiv(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastRSub(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastCopy(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastMin(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastMax(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastAMin(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastAMax(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastEqualTo(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastGreaterThan(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastLessThan(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastGreaterThanOrEqual(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastNotEqual(const Argument& x, const SDVariable& y, const Axes& dimension);
SDVariable broadcastLessThanOrEqual(const Argument& x, const SDVariable& y, const Axes& dimension);

}  // namespace dodiff
