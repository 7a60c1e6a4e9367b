// Judging all of a subject's derivatives at one point.
#pragma once

#include <optional>

#include "checker/subject.hpp"

namespace dodiff::detail {

/// A variable of up to so many numbers is always checked element by element, and one of up to so many if that
/// is cheap.
inline constexpr std::size_t fewElements = 100;
inline constexpr std::size_t manyElements = 5000;

/// One entry of the Jacobian, or a row's slope along a random direction.
struct Entry {
  std::size_t row;
  std::optional<std::size_t> input;  // none along a direction
  double symbolic;
  Judgement judgement;
  bool isTooSmall = false;  // it is right as far as can be seen, and is nothing beside others
};

/// All the rows' entries for one input, or one direction.
struct Column {
  /// The worst of the entries' verdicts.
  Verdict verdict() const;

  /// The entry that best shows the verdict.
  const Entry& telling() const;

  std::size_t segment;
  std::vector<Entry> entries;
};

/// Hands on each column. With `looksElsewhere`, an entry that is too small for its digits to be seen at the
/// origin is also tried at a few other points, and is right if it is right at one of them.
/// Returns false if some inputs were neither moved alone nor along a direction that had a verdict.
bool survey(const Subject& subject, const Origin& origin, bool looksElsewhere, std::mt19937_64& random,
            const std::function<void(const Column&)>& take);

}  // namespace dodiff::detail
