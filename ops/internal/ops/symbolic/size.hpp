// Arithmetic on sizes, some of which are known only when the graph is planned. The namespace `symbolic` holds
// this and what is composed with it, for the ops and for the interchange library alike.
#pragma once

#include <optional>

#include "dodiff/autodiff/same_diff.hpp"
#include "dodiff/ops/math.hpp"

#include "autodiff/build.hpp"
#include "ops/size_formula.hpp"

namespace dodiff::detail::symbolic {

/// A number, or a formula of the sizes of variables. What can be computed at once is.
class Size {
 public:
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Size(Number number) : terms_{static_cast<double>(number)} {}
  Size(In x, int axis);

  /// One of size_formula's operations. Throws if the formula grows too long.
  static Size apply(std::string_view operation, std::initializer_list<Size> operands);

  std::optional<double> number() const;
  /// The same, held within the type's range.
  std::optional<std::int64_t> integer() const;
  bool is(double value) const { return number() == value; }
  /// Whether the two are written alike.
  bool isSame(const Size& other) const { return terms_ == other.terms_; }
  bool mayBeNegative() const;

  /// A variable to serve as a `like`, in this shape.
  friend SDVariable likeSizes(SameDiff& sd, const std::vector<Size>& sizes);

 private:
  struct AxisOf {
    SDVariable variable;
    int axis;
    bool operator==(const AxisOf& other) const {
      return variable.isSame(other.variable) && axis == other.axis;
    }
  };

  std::vector<std::variant<double, AxisOf, const SizeOperation*>> terms_;
};

using Sizes = std::vector<Size>;

// Those below would else hide them.
using dodiff::operator+;
using dodiff::operator-;
using dodiff::operator*;
using dodiff::operator/;

Size operator+(const Size& a, const Size& b);
Size operator-(const Size& a, const Size& b);
Size operator*(const Size& a, const Size& b);
Size operator/(const Size& a, const Size& b);
Size equals(const Size& a, const Size& b);
Size choose(const Size& condition, const Size& ifTrue, const Size& ifFalse);
inline Size isBelow(const Size& a, const Size& b) { return Size::apply("<", {a, b}); }
inline Size least(const Size& a, const Size& b) { return Size::apply("min", {a, b}); }
inline Size most(const Size& a, const Size& b) { return Size::apply("max", {a, b}); }
inline Size roundedDown(const Size& a) { return Size::apply("floor", {a}); }
inline Size roundedUp(const Size& a) { return 0 - roundedDown(0 - a); }
/// The padding at both ends together that gives ceil(length / stride) windows.
Size samePadding(const Size& length, const Size& extent, int stride);
Size productOf(const Sizes& sizes);

/// Those of x's axes from `begin` up to `end`.
Sizes sizesOf(In x, int begin = 0, int end = Shape::maxRank);
Sizes joined(Sizes first, const Sizes& second);

SDVariable likeSizes(SameDiff& sd, const Sizes& sizes);
/// One size may be -1, to be inferred.
SDVariable reshapeTo(In x, Sizes sizes);
SDVariable broadcastToSizes(In x, const Sizes& sizes);
/// 0, 1, 2 and so on as Int64, along `axis` of an array of rank `rank` whose other sizes are 1.
SDVariable countTo(SameDiff& sd, const Size& count, int axis = 0, int rank = 1);
/// A whole size as a scalar variable.
SDVariable valueOf(SameDiff& sd, const Size& size, DataType type = DataType::Int64);

}  // namespace dodiff::detail::symbolic
