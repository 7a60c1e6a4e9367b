#include "ops/symbolic/size.hpp"

#include <algorithm>
#include <numeric>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/shape.hpp"

#include "linalg/array/shape_rules.hpp"
#include "linalg/errors/fail.hpp"
#include "ops/shape_ops.hpp"

namespace dodiff::detail::symbolic {

Size::Size(In x, int axis) : Size(x.shape()[axis]) {
  if (is(unknownSize)) terms_ = {AxisOf{x, normalizeAxis(axis, x.shape().rank())}};
}

Size Size::apply(std::string_view operation, std::initializer_list<Size> operands) {
  constexpr std::size_t mostTerms = 4096;
  const SizeOperation& step = sizeOperation(operation);
  std::vector<double> numbers;
  Size result = 0;
  result.terms_.clear();
  for (const Size& operand : operands) {
    if (const auto number = operand.number()) numbers.push_back(*number);
    result.terms_.insert(result.terms_.end(), operand.terms_.begin(), operand.terms_.end());
  }
  if (numbers.size() == step.arity) return step.apply(numbers.data());
  if (result.terms_.size() > mostTerms)
    fail("a size takes more than {} steps to compute; give the shapes of the inputs", mostTerms);
  result.terms_.emplace_back(&step);
  return result;
}

std::optional<double> Size::number() const {
  const auto* number = std::get_if<double>(terms_.data());
  return number != nullptr && terms_.size() == 1 ? std::optional(*number) : std::nullopt;
}

std::optional<std::int64_t> Size::integer() const {
  const auto known = number();
  if (!known) return {};
  return NDArray::scalar(*known).castTo(DataType::Int64).item<std::int64_t>();
}

bool Size::mayBeNegative() const {
  return std::ranges::any_of(terms_, [](const auto& term) {
    if (const auto* number = std::get_if<double>(&term)) return *number < 0;
    const auto* operation = std::get_if<const SizeOperation*>(&term);
    return operation != nullptr && (*operation)->name == "-";
  });
}

Size operator+(const Size& a, const Size& b) {
  if (a.is(0)) return b;
  return b.is(0) ? a : Size::apply("+", {a, b});
}

Size operator-(const Size& a, const Size& b) {
  if (a.isSame(b)) return 0;
  return b.is(0) ? a : Size::apply("-", {a, b});
}

Size operator*(const Size& a, const Size& b) {
  if (a.is(1)) return b;
  return b.is(1) ? a : Size::apply("*", {a, b});
}

Size operator/(const Size& a, const Size& b) { return b.is(1) ? a : Size::apply("/", {a, b}); }

Size equals(const Size& a, const Size& b) {
  const auto isApart = [](const Size& x, const Size& y) {
    return x.number().value_or(0) < 0 && !y.mayBeNegative();
  };
  if (isApart(a, b) || isApart(b, a)) return 0;
  return a.isSame(b) ? 1 : Size::apply("==", {a, b});
}

Size choose(const Size& condition, const Size& ifTrue, const Size& ifFalse) {
  if (condition.number()) return condition.is(0) ? ifFalse : ifTrue;
  return ifTrue.isSame(ifFalse) ? ifTrue : Size::apply("where", {condition, ifTrue, ifFalse});
}

Size samePadding(const Size& length, const Size& extent, int stride) {
  const Size spanned = stride == 1 ? length : roundedUp(length / stride) * stride;
  return most(spanned - length + (extent - stride), 0);
}

Size productOf(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size(1), std::multiplies());
}

Sizes sizesOf(In x, int begin, int end) {
  Sizes sizes;
  for (int axis = begin; axis < std::min(end, x.shape().rank()); ++axis) sizes.emplace_back(x, axis);
  return sizes;
}

Sizes joined(Sizes first, const Sizes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

SDVariable likeSizes(SameDiff& sd, const Sizes& sizes) {
  SDVariables arguments;
  SizeFormula formula;
  for (const Size& size : sizes) {
    for (const auto& term : size.terms_) {
      if (const auto* of = std::get_if<Size::AxisOf>(&term)) {
        auto found = std::ranges::find_if(arguments, [&](In x) { return x.isSame(of->variable); });
        if (found == arguments.end()) found = arguments.insert(found, of->variable);
        formula.emplace_back(ArgumentSize{static_cast<std::size_t>(found - arguments.begin()), of->axis});
      } else if (const auto* number = std::get_if<double>(&term)) {
        formula.emplace_back(*number);
      } else {
        formula.emplace_back(std::get<const SizeOperation*>(term));
      }
    }
  }
  if (arguments.empty()) arguments.push_back(sd.constant(NDArray::scalar(false)));
  return computedSizes(arguments, formula);
}

SDVariable reshapeTo(In x, Sizes sizes) {
  std::vector<std::int64_t> known;
  for (const Size& size : sizes) {
    if (const auto integer = size.integer()) known.push_back(*integer);
  }
  if (known.size() == sizes.size()) return reshape(x, known);
  if (std::ranges::count(known, -1) > 1) fail("only one size of a shape may be -1");

  const auto open = std::ranges::find_if(sizes, [](const Size& size) { return size.is(-1); });
  if (open != sizes.end()) {
    // What the two shapes share is cancelled, so that the size may yet be known.
    Sizes factors = sizesOf(x);
    Sizes divisors;
    for (const Size& size : sizes) {
      const auto same =
          std::ranges::find_if(factors, [&](const Size& factor) { return factor.isSame(size); });
      if (same != factors.end()) {
        factors.erase(same);
      } else if (!size.is(-1)) {
        divisors.push_back(size);
      }
    }
    *open = productOf(factors) / productOf(divisors);
  }
  return reshapeLike(x, likeSizes(x.sameDiff(), sizes));
}

SDVariable broadcastToSizes(In x, const Sizes& sizes) {
  return broadcastTo(x, likeSizes(x.sameDiff(), sizes));
}

SDVariable countTo(SameDiff& sd, const Size& count, int axis, int rank) {
  const SDVariable places = iota(likeSizes(sd, {count}), 0);
  Sizes sizes(rank, 1);
  sizes.at(axis) = count;
  return rank == 1 ? places : reshapeTo(places, sizes);
}

SDVariable valueOf(SameDiff& sd, const Size& size, DataType type) {
  if (const auto number = size.number()) return sd.constant(NDArray::scalar(*number).castTo(type));
  const auto part = [&](const Size& value) { return squeeze(shapeOf(likeSizes(sd, {value})), 0); };
  return cast(size.mayBeNegative() ? part(most(size, 0)) - part(most(0 - size, 0)) : part(size), type);
}

}  // namespace dodiff::detail::symbolic
