#include "native/scalar_builder.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "linalg/array/mix_bits.hpp"

namespace dodiff::detail {
namespace {

using enum ScalarInstruction::Operation;

constexpr TypeSet nativeNumbers = types::floating | types::index;

template <class T>
std::uint64_t toBits(T value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
T fromBits(std::uint64_t bits) {
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

std::uint64_t signBit(DataType type) { return std::uint64_t{1} << (8 * sizeOf(type) - 1); }

/// Nothing for an operation that is left to the processor.
std::optional<std::uint64_t> folded(ScalarInstruction::Operation operation, DataType type, std::uint64_t a,
                                    std::uint64_t b) {
  if (operation == And) return a & b;
  if (operation == Or) return a | b;
  if (operation == Xor) return a ^ b;
  if (operation != Add && operation != Subtract && operation != Multiply) return std::nullopt;
  return dispatch<nativeNumbers>(type, [&]<class T>() {
    const T x = fromBits<T>(a);
    const T y = fromBits<T>(b);
    return toBits<T>(operation == Add ? x + y : operation == Subtract ? x - y : x * y);
  });
}

bool holds(ScalarInstruction::Operation comparison, DataType type, std::uint64_t a, std::uint64_t b) {
  return dispatch<nativeNumbers>(type, [&]<class T>() {
    const T x = fromBits<T>(a);
    const T y = fromBits<T>(b);
    return comparison == Equal      ? x == y
           : comparison == NotEqual ? x != y
           : comparison == Less     ? x < y
                                    : x <= y;
  });
}

bool commutes(ScalarInstruction::Operation operation) {
  return operation == Add || operation == Multiply || operation == And || operation == Or || operation == Xor;
}

}  // namespace

std::size_t ScalarBuilder::PlaceHash::operator()(const Place& place) const {
  return mixBits(place.index * 8 + static_cast<std::uint64_t>(place.base)) + place.offset;
}

ScalarId ScalarBuilder::append(const ScalarInstruction& instruction) {
  code_.push_back(instruction);
  isSumWithZero_.push_back(false);
  return code_.size() - 1;
}

ScalarId ScalarBuilder::merged(const ScalarInstruction& instruction) {
  const auto [a, b, c] = instruction.operands;
  const std::uint64_t kind = static_cast<std::uint64_t>(instruction.operation) + (std::uint64_t{c} << 8U);
  const std::uint64_t hash = mixBits(mixBits((std::uint64_t{a} << 32U) + b + instruction.bits) + kind);
  const ScalarId id =
      known_.findOrAdd(hash, code_.size(), [&](ScalarId other) { return code_[other] == instruction; });
  return id == code_.size() ? append(instruction) : id;
}

ScalarId ScalarBuilder::constant(DataType type, std::uint64_t bits) {
  return merged({Constant, type, {noScalar, noScalar, noScalar}, bits});
}

ScalarId ScalarBuilder::constantAt(DataType type, const void* address) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, address, sizeOf(type));
  return type == DataType::Bool ? truth(bits != 0) : constant(type, bits);
}

ScalarId ScalarBuilder::number(DataType type, double value) {
  if (type == DataType::Bool) return truth(value != 0);
  return constant(type,
                  dispatch<nativeNumbers>(type, [&]<class T>() { return toBits(static_cast<T>(value)); }));
}

/// A sum is -0 only if both its terms are.
bool ScalarBuilder::isNeverMinusZero(DataType type, ScalarId id) const {
  return bitsOf(id) ? bitsOf(id) != signBit(type) : isSumWithZero_[id] && code_[id].type == type;
}

/// The result if the constant b leaves a as it is, or if constants decide it. Else noScalar.
ScalarId ScalarBuilder::decidedByConstant(Operation operation, DataType type, ScalarId a, ScalarId b) {
  const std::uint64_t bits = code_[b].bits;
  if (const auto both = bitsOf(a) ? folded(operation, type, code_[a].bits, bits) : std::nullopt)
    return constant(type, *both);
  const bool isFloat = types::floating.has(type);
  switch (operation) {
    case Add:
      return (bits == 0 && (!isFloat || isNeverMinusZero(type, a))) || (isFloat && bits == signBit(type))
                 ? a
                 : noScalar;
    case Multiply:
      if (type == DataType::Int64 && bits > 1 && std::has_single_bit(bits))
        return merged({ShiftLeft, type, {a, integer(std::countr_zero(bits)), noScalar}});
      [[fallthrough]];
    case Divide:
      return b == number(type, 1) ? a : noScalar;
    case And:
      return bits == 0 ? b : bits == UINT64_MAX ? a : noScalar;
    case Or:
      return bits == 0 ? a : bits == UINT64_MAX ? b : noScalar;
    case Subtract:
    case Xor:
      return bits == 0 ? a : noScalar;
    default:
      return noScalar;
  }
}

ScalarId ScalarBuilder::compute(Operation operation, DataType type, ScalarId a, ScalarId b, ScalarId c) {
  if (operation >= Equal && operation <= Less) return compare(operation, type, a, b);
  if (operation == Select) return select(type, a, b, c);
  if (operation == MultiplyAdd) {
    const ScalarId one = number(type, 1);
    if (a == one || b == one) return compute(Add, type, a == one ? b : a, c);
  } else if (b != noScalar) {
    // A constant goes last, and else the later value.
    if (commutes(operation) && std::pair(bitsOf(a).has_value(), a) > std::pair(bitsOf(b).has_value(), b))
      std::swap(a, b);
    if (const ScalarId same = bitsOf(b) ? decidedByConstant(operation, type, a, b) : noScalar;
        same != noScalar)
      return same;
  }
  const ScalarId result = merged({operation, type, {a, b, c}});
  if (operation == Add && types::floating.has(type))
    isSumWithZero_[result] = isNeverMinusZero(type, a) || isNeverMinusZero(type, b);
  return result;
}

ScalarId ScalarBuilder::compare(Operation operation, DataType type, ScalarId a, ScalarId b) {
  if (!types::floating.has(type)) {
    if (operation == NotEqual) return negation(compare(Equal, type, a, b));
    if (operation == LessEqual) return negation(compare(Less, type, b, a));
  }
  if (type == DataType::Bool)
    return operation == Equal ? negation(compute(Xor, type, a, b)) : compute(And, type, negation(a), b);
  if (bitsOf(a) && bitsOf(b)) return truth(holds(operation, type, code_[a].bits, code_[b].bits));
  return merged({operation, type, {a, b, noScalar}});
}

/// One instruction for `x == 0 ? 0 : value`, if the value is x or a multiple of it: adding 0 turns -0 into 0.
/// Else noScalar. The chain rule has this form wherever a slope is constant.
ScalarId ScalarBuilder::withPlainZero(DataType type, ScalarId x, ScalarId value) {
  if (!types::floating.has(type)) return noScalar;
  if (value == x) return compute(Add, type, x, number(type, 0));
  const ScalarInstruction product = code_[value];
  const ScalarId factor = product.operands[1];
  if (product.operation != Multiply || product.type != type || product.operands[0] != x || !bitsOf(factor))
    return noScalar;
  const std::uint64_t size = code_[factor].bits & ~signBit(type);
  const bool isOrdinary = size != 0 && size < bitsOf(number(type, std::numeric_limits<double>::infinity()));
  return isOrdinary ? merged({MultiplyAdd, type, {x, factor, number(type, 0)}}) : noScalar;
}

ScalarId ScalarBuilder::select(DataType type, ScalarId condition, ScalarId ifTrue, ScalarId ifFalse) {
  if (bitsOf(condition) || ifTrue == ifFalse) return bitsOf(condition) == 0 ? ifFalse : ifTrue;
  const ScalarInstruction test = code_[condition];
  if (test.operation == Less && test.type == type && types::floating.has(type)) {
    const auto [less, greater, unused] = test.operands;
    if (less == ifTrue && greater == ifFalse) return merged({Min, type, {ifTrue, ifFalse, noScalar}});
    if (less == ifFalse && greater == ifTrue) return merged({Max, type, {ifTrue, ifFalse, noScalar}});
  }
  if (bitsOf(ifTrue) == 0 && test.operation == Equal && test.type == type && bitsOf(test.operands[1]) == 0) {
    if (const ScalarId same = withPlainZero(type, test.operands[0], ifFalse); same != noScalar) return same;
  }
  if (bitsOf(ifTrue) == 0) return merged({AndNot, type, {condition, ifFalse, noScalar}});
  if (bitsOf(ifFalse) == 0) return merged({And, type, {condition, ifTrue, noScalar}});
  return merged({Select, type, {condition, ifTrue, ifFalse}});
}

ScalarId ScalarBuilder::convert(ScalarId value, DataType from, DataType to) {
  if (from == to) return value;
  if (from == DataType::Bool) return select(to, value, number(to, 1), number(to, 0));
  if (to == DataType::Bool) return compare(NotEqual, from, value, number(from, 0));
  if (from == DataType::Int32 && bitsOf(value)) return number(to, fromBits<std::int32_t>(code_[value].bits));
  const ScalarId result =
      merged({Convert, to, {value, noScalar, noScalar}, static_cast<std::uint64_t>(from)});
  if (!types::floating.has(from) || types::floating.has(to)) return result;
  const ScalarId isTooLarge = compare(LessEqual, from, number(from, static_cast<double>(signBit(to))), value);
  return select(to, isTooLarge, constant(to, signBit(to) - 1),
                select(to, compare(Equal, from, value, value), result, number(to, 0)));
}

ScalarId ScalarBuilder::call(DataType type, std::uint64_t address,
                             const ScalarInstruction::Operands& operands) {
  const auto [a, b, condition] = operands;
  if (b == noScalar || !bitsOf(a)) return merged({Call, type, operands, address});

  // Powers of one constant mostly have one exponent, as the decays of an updater's many step counts do.
  const ScalarId isWanted = condition == noScalar ? truth(true) : condition;
  const auto [last, isFirst] = lastCalls_.try_emplace({address, a}, LastCall{b, noScalar, isWanted});
  if (isFirst) return last->second.result = merged({Call, type, operands, address});
  const auto [argument, result, isMade] = last->second;
  const DataType bits = type == DataType::Float32 ? DataType::Int32 : DataType::Int64;
  const ScalarId isKnown = compute(And, DataType::Bool, isMade, compare(Equal, bits, b, argument));
  const ScalarId anew =
      merged({Call, type, {a, b, compute(And, DataType::Bool, isWanted, negation(isKnown))}, address});
  last->second = {b, select(type, isKnown, result, anew), compute(Or, DataType::Bool, isWanted, isKnown)};
  return last->second.result;
}

ScalarId ScalarBuilder::load(DataType type, const Place& place, ScalarId furtherBytes) {
  if (furtherBytes != noScalar) return append(ScalarInstruction::access(Load, type, place, furtherBytes));
  const auto [known, isNew] = memory_.try_emplace(place);
  if (isNew) known->second = append(ScalarInstruction::access(Load, type, place, noScalar));
  return known->second;
}

void ScalarBuilder::store(DataType type, const Place& place, ScalarId value, ScalarId furtherBytes) {
  append(ScalarInstruction::access(Store, type, place, value, furtherBytes));
  if (furtherBytes == noScalar) memory_[place] = value;
}

void ScalarBuilder::require(ScalarId condition, std::uint64_t failure, ScalarId reported) {
  if (bitsOf(condition) != UINT64_MAX)
    append({Require, DataType::Bool, {condition, reported, noScalar}, failure});
}

void ScalarBuilder::leaveUnless(ScalarId condition, Exit exit) {
  if (bitsOf(condition) != UINT64_MAX)
    append({Leave, DataType::Bool, {condition, noScalar, noScalar}, static_cast<std::uint64_t>(exit)});
}

ScalarCode ScalarBuilder::take() { return std::exchange(*this, {}).code_; }

}  // namespace dodiff::detail
