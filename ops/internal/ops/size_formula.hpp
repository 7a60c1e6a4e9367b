// Sizes that are computed from other sizes when a graph is planned.
#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// A step of arithmetic. It works in double precision, since a size may be scaled and then rounded.
struct SizeOperation {
  std::string_view name;  // saved files hold it
  std::size_t arity;
  double (*apply)(const double* operands);
};

/// Throws if there is none.
const SizeOperation& sizeOperation(std::string_view name);

/// The size of an axis of one of an op's arguments.
struct ArgumentSize {
  std::size_t argument;
  int axis;
};

/// In postfix order. It leaves a size for each axis: "0:0 0:1 * 64" is [a * b, 64] for an argument of [a, b].
using SizeFormula = std::vector<std::variant<double, ArgumentSize, const SizeOperation*>>;

SizeFormula parseSizeFormula(std::string_view text);
std::string toText(const SizeFormula& formula);

/// What depends on an unknown size is unknown. Throws on a result that is no size.
Shape shapeBy(const SizeFormula& formula, std::span<const TensorType> arguments);

/// A variable to serve as a `like`, in that shape.
SDVariable computedSizes(const SDVariables& arguments, const SizeFormula& formula);

}  // namespace dodiff::detail
