#include "ops/size_formula.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "linalg/array/shape_rules.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

using Operands = const double*;

constexpr auto operations = std::to_array<SizeOperation>({
    {"+", 2, [](Operands x) { return x[0] + x[1]; }},
    {"-", 2, [](Operands x) { return x[0] - x[1]; }},
    {"*", 2, [](Operands x) { return x[0] * x[1]; }},
    {"/", 2, [](Operands x) { return x[0] / x[1]; }},
    {"min", 2, [](Operands x) { return std::min(x[0], x[1]); }},
    {"max", 2, [](Operands x) { return std::max(x[0], x[1]); }},
    {"==", 2, [](Operands x) { return x[0] == x[1] ? 1.0 : 0.0; }},
    {"<", 2, [](Operands x) { return x[0] < x[1] ? 1.0 : 0.0; }},
    {"where", 3, [](Operands x) { return x[0] != 0 ? x[1] : x[2]; }},
    {"floor", 1, [](Operands x) { return std::floor(x[0]); }},
    {"trunc", 1, [](Operands x) { return std::trunc(x[0]); }},
    {"sqrt", 1, [](Operands x) { return std::sqrt(x[0]); }},
    {"single", 1, [](Operands x) { return static_cast<double>(static_cast<float>(x[0])); }},
});

template <class T>
std::optional<T> numberIn(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

SizeFormula::value_type termOf(std::string_view word) {
  if (const auto number = numberIn<double>(word)) return *number;
  if (const std::size_t colon = word.find(':'); colon != std::string_view::npos) {
    const auto argument = numberIn<std::size_t>(word.substr(0, colon));
    const auto axis = numberIn<int>(word.substr(colon + 1));
    if (argument && axis) return ArgumentSize{*argument, *axis};
  }
  return &sizeOperation(word);
}

/// Numbers, of which some are not known yet.
class Stack {
 public:
  void push(double value, bool known = true) {
    values_.push_back(value);
    known_.push_back(known);
  }

  void apply(const SizeOperation& operation) {
    if (values_.size() < operation.arity) fail("its formula has too few operands for {}", operation.name);
    const std::size_t first = values_.size() - operation.arity;
    const double result = operation.apply(&values_[first]);
    const bool known = std::find(known_.begin() + first, known_.end(), false) == known_.end();
    values_.resize(first);
    known_.resize(first);
    push(result, known);
  }

  Shape shape() const {
    std::vector<std::int64_t> sizes(values_.size(), unknownSize);
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      if (!known_[axis]) continue;
      const double size = values_[axis];
      if (size != std::floor(size) || size < 0 || size > 0x1p53)
        fail("the size of axis {} comes to {}, but must be a whole number from 0 to 2^53", axis, size);
      sizes[axis] = static_cast<std::int64_t>(size);
    }
    return {sizes, {}};
  }

 private:
  std::vector<double> values_;
  std::vector<bool> known_;
};

}  // namespace

const SizeOperation& sizeOperation(std::string_view name) {
  const auto* found = std::ranges::find(operations, name, &SizeOperation::name);
  if (found == operations.end()) fail("a formula of sizes cannot have {:?}", name);
  return *found;
}

SizeFormula parseSizeFormula(std::string_view text) {
  SizeFormula formula;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find(' ', begin), text.size());
    formula.push_back(termOf(text.substr(begin, end - begin)));
  }
  return formula;
}

std::string toText(const SizeFormula& formula) {
  std::string text;
  for (const auto& term : formula) {
    if (!text.empty()) text += ' ';
    if (const auto* number = std::get_if<double>(&term)) {
      text += fmt::to_string(*number);
    } else if (const auto* size = std::get_if<ArgumentSize>(&term)) {
      text += fmt::format("{}:{}", size->argument, size->axis);
    } else {
      text += std::get<const SizeOperation*>(term)->name;
    }
  }
  return text;
}

Shape shapeBy(const SizeFormula& formula, std::span<const TensorType> arguments) {
  Stack stack;
  for (const auto& term : formula) {
    if (const auto* number = std::get_if<double>(&term)) {
      stack.push(*number);
    } else if (const auto* of = std::get_if<ArgumentSize>(&term)) {
      if (of->argument >= arguments.size()) fail("its formula reads an argument that it does not have");
      const std::int64_t size = arguments[of->argument].shape[of->axis];
      stack.push(static_cast<double>(size), size != unknownSize);
    } else {
      stack.apply(*std::get<const SizeOperation*>(term));
    }
  }
  return stack.shape();
}

}  // namespace dodiff::detail
