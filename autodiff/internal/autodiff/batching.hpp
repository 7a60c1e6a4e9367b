// What an op's batching rule works with. Under vmap, a variable that differs from entry to entry is batched:
// it has one more axis, in front. A rule gives the op's outputs, all batched, from its arguments, of which at
// least one is. For sum(x, axis 1), that is
//
//   SDVariables batched(const Batching& batching) const override { return batching.stackedAlike("axes"); }
//
// which adds sum(xs, axis 2). Ranks and axes here are those of one entry, unless they say otherwise.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dodiff/autodiff/differential_function.hpp"

#include "autodiff/rule_ops.hpp"

namespace dodiff::detail {

/// What stands for a variable of vmap's function.
struct Image {
  /// Batched. `entries` is a `like` of one axis, as long as the batch.
  SDVariable stacked(const SDVariable& entries) const;

  /// A `like` in the type and shape of one entry.
  SDVariable entryLike() const;

  SDVariable variable;
  bool isBatched = false;
};

/// The same axes of a batched variable. Negative ones count from the end, and so stay as they are.
Axes behindBatch(const Axes& axes);

/// For a function that treats each column of a matrix alone: its result on each of the batched `matrices`,
/// from one call on all their columns.
SDVariable sideBySide(const SDVariable& matrices,
                      const std::function<SDVariable(const SDVariable&)>& ofColumns);

class Batching {
 public:
  Batching(const DifferentialFunction& op, std::vector<Image> arguments, SDVariable entries)
      : op_(op), arguments_(std::move(arguments)), entries_(std::move(entries)) {}

  /// Of the entries; unknownSize if that is open.
  std::int64_t count() const { return entries_.shape()[0]; }

  const SDVariable& operator[](std::size_t argument) const { return arguments_[argument].variable; }
  bool isBatched(std::size_t argument) const { return arguments_[argument].isBatched; }
  int rank(std::size_t argument) const { return op_.arg(static_cast<int>(argument)).shape().rank(); }
  SDVariable entryLike(std::size_t argument) const { return arguments_[argument].entryLike(); }

  /// The argument, batched: if it is not, it is repeated for each entry.
  SDVariable stacked(std::size_t argument) const { return arguments_[argument].stacked(entries_); }
  SDVariable repeated(const SDVariable& x) const { return Image{x}.stacked(entries_); }

  /// If the argument is batched, with new axes after the batch's, so that it broadcasts against entries of
  /// `rank`.
  SDVariable raisedTo(int rank, std::size_t argument) const;

  /// For an argument that lies along the `listed` axes of `large`, by ND4J's rule: the same with just those
  /// axes, and the axes of the batched `large` that it then lies along. Nothing if that depends on open
  /// sizes.
  std::optional<std::pair<Image, Axes>> lyingAlong(const Axes& listed, std::size_t small,
                                                   std::size_t large) const;

  /// Adds the same op on other arguments, with some of its attributes changed.
  SDVariables again(const SDVariables& arguments, const Attributes& changes = {}) const;

  // Whole rules.

  /// For an op to which a leading axis is like any other. `axes` names its attribute that holds an axis or a
  /// list.
  SDVariables stackedAlike(const std::string& axes = {}) const;

  /// For an op whose arguments broadcast by NumPy's rules.
  SDVariables broadcasting() const;

  /// For an op of one output whose first axis is a batch already. `shared` is an argument that has no such
  /// axis, and is not batched.
  SDVariables inLargerBatch(std::optional<std::size_t> shared = {}) const;

 private:
  const DifferentialFunction& op_;
  std::vector<Image> arguments_;
  SDVariable entries_;
};

}  // namespace dodiff::detail
