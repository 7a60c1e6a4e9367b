#include "autodiff/batching.hpp"

#include <algorithm>

#include "autodiff/attributes.hpp"
#include "autodiff/build.hpp"

namespace dodiff::detail {
namespace {

AxesOf axesAfterFirst(const SDVariable& x) { return {x, otherAxes(0, x.shape().rank())}; }

}  // namespace

SDVariable Image::stacked(const SDVariable& entries) const {
  if (isBatched) return variable;
  return spread(variable, likeAxes({{entries, 0}, {variable, otherAxes({}, variable.shape().rank())}}));
}

SDVariable Image::entryLike() const {
  return isBatched ? inType(likeAxes({axesAfterFirst(variable)}), variable.dataType()) : variable;
}

Axes behindBatch(const Axes& axes) {
  std::vector<int> moved;
  for (const int axis : axes) moved.push_back(axis < 0 ? axis : axis + 1);
  return moved;
}

SDVariable sideBySide(const SDVariable& matrices,
                      const std::function<SDVariable(const SDVariable&)>& ofColumns) {
  const SDVariable wide = ofColumns(mergeAxes(movedAxes(matrices, 0, 1, 1), 1, 2));
  return movedAxes(reshapeLike(wide, likeAxes({{wide, 0}, {matrices, {0, 2}}})), 1, 1, 0);
}

SDVariable Batching::raisedTo(int rank, std::size_t argument) const {
  SDVariable raised = arguments_[argument].variable;
  while (isBatched(argument) && raised.shape().rank() <= rank) raised = expandDims(raised, 1);
  return raised;
}

std::optional<std::pair<Image, Axes>> Batching::lyingAlong(const Axes& listed, std::size_t small,
                                                           std::size_t large) const {
  const Shape smallShape = op_.arg(static_cast<int>(small)).shape();
  const Shape largeShape = op_.arg(static_cast<int>(large)).shape();
  const Axes given = normalizeAxes(listed, largeShape.rank());
  const bool hasOneReading = smallShape.rank() == given.size() &&
                             (given.size() < largeShape.rank() || std::ranges::is_sorted(given));
  if (!hasOneReading && !(isKnown(smallShape) && isKnown(largeShape))) return std::nullopt;

  Image image = arguments_[small];
  std::vector<int> axes(image.isBatched ? 1 : 0);
  for (const int axis : align(smallShape, largeShape, listed).value_or(std::vector<int>())) {
    if (axis < 0) {
      image.variable = squeeze(image.variable, static_cast<int>(axes.size()));
    } else {
      axes.push_back(axis + 1);
    }
  }
  return std::pair<Image, Axes>(image, axes);
}

SDVariables Batching::again(const SDVariables& arguments, const Attributes& changes) const {
  Attributes attributes = changes;
  attributes.merge(op_.attributes());
  return addNode(Access::remade(op_, arguments, attributes)).creator()->outputVariables();
}

SDVariables Batching::stackedAlike(const std::string& axes) const {
  SDVariables arguments;
  for (const Image& argument : arguments_) arguments.push_back(argument.stacked(entries_));
  if (axes.empty()) return again(arguments);
  const Attributes own = op_.attributes();
  if (std::holds_alternative<std::int64_t>(own.at(axes)))
    return again(arguments, {{axes, behindBatch(attribute<int>(own, axes))[0]}});
  return again(arguments, {{axes, listAttribute(behindBatch(attribute<Axes>(own, axes)))}});
}

SDVariables Batching::broadcasting() const {
  int highest = 0;
  for (std::size_t i = 0; i < arguments_.size(); ++i) highest = std::max(highest, rank(i));
  SDVariables arguments;
  for (std::size_t i = 0; i < arguments_.size(); ++i) arguments.push_back(raisedTo(highest, i));
  return again(arguments);
}

SDVariables Batching::inLargerBatch(std::optional<std::size_t> shared) const {
  SDVariables arguments;
  for (std::size_t i = 0; i < arguments_.size(); ++i)
    arguments.push_back(i == shared ? arguments_[i].variable : mergeAxes(stacked(i), 0, 2));
  const SDVariable merged = again(arguments).front();
  return {reshapeLike(merged, likeAxes({{stacked(0), {0, 1}}, axesAfterFirst(merged)}))};
}

}  // namespace dodiff::detail
