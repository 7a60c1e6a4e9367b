// The checks that ops share, with messages that name the variables.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "dodiff/autodiff/differential_function.hpp"

#include "linalg/array/shape_rules.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

inline bool mayEqual(const TensorType& a, const TensorType& b) {
  return a.dataType == b.dataType && mayEqual(a.shape, b.shape);
}

/// An op's argument in calculateOutputTypes, where its shape may be better known than the graph's.
/// It formats as its role and name, such as `bias "fc1/b"`.
struct Input {
  Input(const DifferentialFunction& op, std::span<const TensorType> inputs, int index,
        std::string_view role = {});
  explicit Input(const SDVariable& handle, std::string_view role = {});

  TensorType type() const { return {dataType, shape}; }

  void requireType(TypeSet accepted) const;
  /// And of the same graph, so that no part of a call is built in another.
  void requireSameTypeAs(const Input& other) const;
  void requireShape(const Shape& wanted) const;
  void requireRank(int rank) const;
  void requireRankAtLeast(int rank) const;

  /// As normalizeAxis and normalizeAxes.
  int axis(int given) const;
  Axes axes(const Axes& given) const;

  DataType dataType{};
  Shape shape;

 private:
  friend std::string toText(const Input& input);

  SDVariable variable_;
  std::string_view role_;
};

std::string toText(const Input& input);

/// The values of a constant of an integer type and of rank 0 or 1.
std::vector<std::int64_t> constantIntegers(const SDVariable& variable, std::string_view role);

}  // namespace dodiff::detail

template <>
struct fmt::formatter<dodiff::detail::Input> : dodiff::detail::TextFormatter<dodiff::detail::Input> {};
