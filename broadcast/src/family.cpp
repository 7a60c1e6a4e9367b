#include "dodiff/broadcast/family.hpp"

#include <algorithm>

#include "autodiff/built_in_op.hpp"
#include "autodiff/define_elementwise.hpp"
#include "broadcast/registry.hpp"
#include "broadcast_kind.hpp"
#include "ops/element_functions.hpp"

namespace dodiff {
namespace detail {
namespace {

struct Second {
  static constexpr std::string_view name = "second";
  static constexpr TypeSet types = types::all;
  template <class T>
  static T kernel(T, T b) {
    return b;
  }
  static SDVariables doDiff(In g, In, In, In) { return {{}, g}; }
};

/// Whether |a| < |b|, also for the most negative integer, which has no opposite.
template <class T>
Truth<T> isNearer(T a, T b) {
  if constexpr (IntegerNumber<T> && std::is_signed_v<Plain<T>>) {
    return select(a > 0, -a, a) > select(b > 0, -b, b);
  } else {
    return number::abs(a) < number::abs(b);
  }
}

struct Nearer {
  static constexpr std::string_view name = "nearer";
  static constexpr TypeSet types = types::real;
  template <class T>
  static T kernel(T a, T b) {
    return select(isNearer(a, b) || number::isNaN(a), a, b);
  }
  static SDVariables doDiff(In g, In a, In b, In y) { return selectionRule(g, a, b, y); }
};

struct Farther {
  static constexpr std::string_view name = "farther";
  static constexpr TypeSet types = types::real;
  template <class T>
  static T kernel(T a, T b) {
    return select(isNearer(b, a) || number::isNaN(a), a, b);
  }
  static SDVariables doDiff(In g, In a, In b, In y) { return selectionRule(g, a, b, y); }
};

template <class Op>
std::unique_ptr<DifferentialFunction> make(const SDVariables& arguments, const Attributes& attributes) {
  return std::make_unique<Op>(arguments[0], arguments[1], attribute<Axes>(attributes, "dimension"));
}

template <OpType Type, int Number>
std::pair<OpType, int> keyOf(const BroadcastOp<Type, Number>* /*op*/) {
  return {Type, Number};
}

template <class Op>
BroadcastKind kind(std::string_view opName, const ElementFunction& function, bool reversed = false) {
  const auto [type, number] = keyOf(static_cast<const Op*>(nullptr));
  return {{std::string(opName), type, number, make<Op>}, {function, reversed}};
}

const std::vector<BroadcastKind>& family() {
  static const std::vector<BroadcastKind> kinds = {
      kind<BroadcastAddOp>("broadcastadd", functions::add),
      kind<BroadcastSubOp>("broadcastsub", functions::subtract),
      kind<BroadcastMulOp>("broadcastmul", functions::multiply),
      kind<BroadcastDivOp>("broadcastdiv", functions::divide),
      kind<BroadcastRDivOp>("broadcastrdiv", functions::divide, true),
      kind<BroadcastRSubOp>("broadcastrsub", functions::subtract, true),
      kind<BroadcastCopyOp>("broadcastcopy", elementFunction<Second>),
      kind<BroadcastMin>("broadcast_min", functions::minimum),
      kind<BroadcastMax>("broadcast_max", functions::maximum),
      kind<BroadcastAMin>("broadcast_amin", elementFunction<Nearer>),
      kind<BroadcastAMax>("broadcast_amax", elementFunction<Farther>),
      kind<BroadcastEqualTo>("broadcast_equalto", functions::equal),
      kind<BroadcastGreaterThan>("broadcast_greaterthan", functions::greater),
      kind<BroadcastLessThan>("broadcast_lessthan", functions::less),
      kind<BroadcastGreaterThanOrEqual>("broadcast_greaterthanorequal", functions::greaterEqual),
      kind<BroadcastNotEqual>("broadcast_notequal", functions::notEqual),
      kind<BroadcastLessThanOrEqual>("broadcast_lessthanorequal", functions::lessEqual),
  };
  return kinds;
}

template <class Op>
SDVariable apply(std::string_view function, const Argument& x, const SDVariable& y, const Axes& dimension) {
  return build(function, x, [&] { return addNode(std::make_unique<Op>(x, y, dimension)); });
}

}  // namespace

const BroadcastKind& broadcastKind(OpType type, int number) {
  const auto found = std::ranges::find_if(family(), [&](const BroadcastKind& each) {
    return each.definition.opType == type && each.definition.opNum == number;
  });
  if (found == family().end()) fail("no broadcast op of that type has the number {}", number);
  return *found;
}

void registerBroadcastFamily(OpRegistry& registry) {
  for (const BroadcastKind& each : family()) registerOp(registry, each.definition, 2);
}

}  // namespace detail

SDVariable broadcastAdd(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastAddOp>("broadcastAdd", x, y, dimension);
}

SDVariable broadcastSub(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastSubOp>("broadcastSub", x, y, dimension);
}

SDVariable broadcastMul(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastMulOp>("broadcastMul", x, y, dimension);
}

SDVariable broadcastDiv(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastDivOp>("broadcastDiv", x, y, dimension);
}

SDVariable broadcastRDiv(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastRDivOp>("broadcastRDiv", x, y, dimension);
}

SDVariable broadcastRSub(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastRSubOp>("broadcastRSub", x, y, dimension);
}

SDVariable broadcastCopy(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastCopyOp>("broadcastCopy", x, y, dimension);
}

SDVariable broadcastMin(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastMin>("broadcastMin", x, y, dimension);
}

SDVariable broadcastMax(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastMax>("broadcastMax", x, y, dimension);
}

SDVariable broadcastAMin(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastAMin>("broadcastAMin", x, y, dimension);
}

SDVariable broadcastAMax(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastAMax>("broadcastAMax", x, y, dimension);
}

SDVariable broadcastEqualTo(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastEqualTo>("broadcastEqualTo", x, y, dimension);
}

SDVariable broadcastGreaterThan(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastGreaterThan>("broadcastGreaterThan", x, y, dimension);
}

SDVariable broadcastLessThan(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastLessThan>("broadcastLessThan", x, y, dimension);
}

SDVariable broadcastGreaterThanOrEqual(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastGreaterThanOrEqual>("broadcastGreaterThanOrEqual", x, y, dimension);
}

SDVariable broadcastNotEqual(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastNotEqual>("broadcastNotEqual", x, y, dimension);
}

SDVariable broadcastLessThanOrEqual(const Argument& x, const SDVariable& y, const Axes& dimension) {
  return detail::apply<BroadcastLessThanOrEqual>("broadcastLessThanOrEqual", x, y, dimension);
}

}  // namespace dodiff
