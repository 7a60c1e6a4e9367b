// Elementwise functions as scalar code.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <unordered_map>

#include "linalg/tiles/tile_spec.hpp"
#include "native/scalar_builder.hpp"

namespace dodiff::detail {

/// A formula, and what native code must know of it.
class Recipe {
 public:
  /// `cost` is as an ElementCode's.
  Recipe(Formula formula, int cost);

  /// Whether all its types are native.
  bool isNative() const { return isNative_; }

  /// The one size of its numbers if a vector loop can compute it, and else 0. It is 1 if all are truths.
  std::size_t laneBytes() const { return laneBytes_; }

  /// About how many instructions it takes.
  std::int64_t length() const { return length_; }

  /// Adds the check that an integer division needs. It is given whether the divisor is other than 0, and the
  /// dividend as an Int64.
  using DivisionCheck = std::function<void(ScalarId isSound, ScalarId dividend)>;

  ScalarId apply(ScalarBuilder& builder, std::span<const ScalarId> inputs,
                 const DivisionCheck& check = {}) const;

 private:
  Formula formula_;
  std::vector<bool> isLazy_;  // by instruction: a call that one Select alone reads, so that it may be skipped
  mutable std::vector<ScalarId> values_;  // room for `apply`
  bool isNative_ = true;
  std::size_t laneBytes_ = 1;
  std::int64_t length_ = 0;
};

/// Records each formula once.
class Recipes {
 public:
  const Recipe& operator[](const ElementCode& code);

  /// One for each result of a row. The rule must have formulas.
  const std::vector<Recipe>& ofRows(const TileSpec::MapRows& rule, std::int64_t width);

 private:
  std::unordered_map<Formula (*)(), Recipe> known_;
  std::map<std::pair<decltype(TileSpec::MapRows::formulas), std::int64_t>, std::vector<Recipe>> rows_;
};

}  // namespace dodiff::detail
