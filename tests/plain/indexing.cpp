// Slices, joins, gathers, scatters and labels: the ops that move elements by their places.

#include <algorithm>
#include <cmath>

#include "plain/references.hpp"

namespace dodiff::test::plain {
namespace {

/// Which elements of a whole array make up a part: `offsets` has an entry for each element of the part.
struct Selection {
  List sizes, offsets;
};

/// Every combination of the places that are listed for each axis.
Selection gridOf(const std::vector<List>& places, const List& whole) {
  Selection grid;
  for (const List& along : places) grid.sizes.push_back(std::ssize(along));
  List source(whole.size());
  forEachIndex(grid.sizes, [&](const List& index, std::int64_t) {
    for (std::size_t axis = 0; axis < whole.size(); ++axis) source[axis] = places[axis][index[axis]];
    grid.offsets.push_back(offsetOf(source, whole));
  });
  return grid;
}

/// Python's range(size)[begin:end:step].
List rangeOf(std::int64_t size, std::int64_t begin, std::int64_t end, std::int64_t step = 1) {
  begin = fromStart(begin, size);
  end = fromStart(end, size);
  List places;
  if (step > 0) {
    for (std::int64_t i = std::max<std::int64_t>(begin, 0); i < end && i < size; i += step)
      places.push_back(i);
  } else {
    for (std::int64_t i = std::min(begin, size - 1); i > end && i >= 0; i += step) places.push_back(i);
  }
  return places;
}

std::vector<List> allPlaces(const List& whole) {
  std::vector<List> places;
  for (const std::int64_t size : whole) places.push_back(rangeOf(size, 0, size));
  return places;
}

Selection sliceOf(const Call& call, const List& whole) {
  std::vector<List> places = allPlaces(whole);
  const List steps = call.list("steps");
  for (std::size_t axis = 0; axis < steps.size(); ++axis)
    places[axis] = rangeOf(whole[axis], call.list("begins")[axis], call.list("ends")[axis], steps[axis]);
  return gridOf(places, whole);
}

Selection bandOf(const List& whole, std::int64_t axis, std::int64_t begin, std::int64_t length) {
  std::vector<List> places = allPlaces(whole);
  places[axis] = rangeOf(whole[axis], begin, begin + length);
  return gridOf(places, whole);
}

/// For a gather or a scatter, whose first two arguments are x and the indices.
Selection indexedOf(const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& indices = call.inputs[1];
  const std::int64_t axis = call.axisOf(x);
  std::vector<List> places = allPlaces(x.sizes);
  places[axis].clear();
  for (const Element& index : indices.elements)
    places[axis].push_back(fromStart(index.whole(), x.sizes[axis]));
  Selection indexed = gridOf(places, x.sizes);
  List& sizes = indexed.sizes;
  sizes.insert(sizes.erase(sizes.begin() + axis), indices.sizes.begin(), indices.sizes.end());
  return indexed;
}

/// For an op whose second argument is the labels, and whose third has a row for each of them.
Selection labeledOf(const Call& call) {
  const Tensor& labels = call.inputs[1];
  Selection labeled{labels.sizes, {}};
  for (std::int64_t row = 0; row < labels.count(); ++row)
    labeled.offsets.push_back(
        offsetOf({row, labels[row].whole()}, {labels.count(), call.inputs[2].sizes.back()}));
  return labeled;
}

Tensor taken(const Tensor& whole, const Selection& selection) {
  Tensor part(selection.sizes);
  for (std::int64_t i = 0, count = part.count(); i < count; ++i) part[i] = whole[selection.offsets[i]];
  return part;
}

/// Of several writes to one element, the last wins.
Tensor placed(Tensor whole, const Selection& selection, const Tensor& part) {
  for (std::int64_t i = 0, count = part.count(); i < count; ++i) whole[selection.offsets.at(i)] = part[i];
  return whole;
}

Tensors stridedSlice(const Call& call) {
  return {taken(call.inputs[0], sliceOf(call, call.inputs[0].sizes))};
}

Tensors unslice(const Call& call) {
  const List& whole = call.inputs[1].sizes;
  return {placed(Tensor(whole), sliceOf(call, whole), call.inputs[0])};
}

Tensors concat(const Call& call) {
  const std::int64_t axis = call.axisOf(call.inputs[0]);
  List sizes = call.inputs[0].sizes;
  sizes[axis] = 0;
  for (const Tensor& part : call.inputs) sizes[axis] += part.sizes[axis];
  Tensor whole(sizes);
  std::int64_t begin = 0;
  for (const Tensor& part : call.inputs) {
    whole = placed(std::move(whole), bandOf(sizes, axis, begin, part.sizes[axis]), part);
    begin += part.sizes[axis];
  }
  return {whole};
}

/// The lengths are those of the further arguments, or else an attribute, in which -1 stands for the rest.
Tensors split(const Call& call) {
  const Tensor& whole = call.inputs[0];
  const std::int64_t axis = call.axisOf(whole);
  List lengths = call.attributes.contains("sizes") ? call.list("sizes") : List();
  for (std::size_t i = 1; i < call.inputs.size(); ++i) lengths.push_back(call.inputs[i].sizes[axis]);
  std::int64_t rest = whole.sizes[axis];
  for (const std::int64_t length : lengths) rest -= length == -1 ? 0 : length;
  Tensors parts;
  for (std::int64_t begin = 0; const std::int64_t length : lengths) {
    parts.push_back(taken(whole, bandOf(whole.sizes, axis, begin, length == -1 ? rest : length)));
    begin += parts.back().sizes[axis];
  }
  return parts;
}

Tensors gather(const Call& call) { return {taken(call.inputs[0], indexedOf(call))}; }
Tensors scatterUpdate(const Call& call) { return {placed(call.inputs[0], indexedOf(call), call.inputs[2])}; }

Tensors scatterAdd(const Call& call) {
  Tensor y = call.inputs[0];
  const List offsets = indexedOf(call).offsets;
  for (std::int64_t i = 0; i < std::ssize(offsets); ++i) y[offsets[i]].add(call.inputs[2][i].value);
  return {y};
}

template <int Sign>
Tensors scatterExtreme(const Call& call) {
  Tensor y = call.inputs[0];
  const List offsets = indexedOf(call).offsets;
  for (std::int64_t i = 0; i < std::ssize(offsets); ++i) {
    const Element& update = call.inputs[2][i];
    if (Sign * update.real() > Sign * y[offsets[i]].real() || std::isnan(update.real()))
      y[offsets[i]] = update;
  }
  return {y};
}

/// Each index takes the place of one coordinate of its own position.
Tensors elementOffsets(const Call& call) {
  const Tensor& indices = call.inputs[0];
  const Tensor& x = call.inputs[1];
  const std::int64_t axis = call.axisOf(x);
  Tensor offsets(indices.sizes);
  forEachIndex(indices.sizes, [&](List index, std::int64_t i) {
    index[axis] = fromStart(indices[i].whole(), x.sizes[axis]);
    offsets[i].value = offsetOf(index, x.sizes);
  });
  return {offsets};
}

/// Each row of the indices is a position on the first axes of x.
Tensors mergedIndices(const Call& call) {
  const Tensor& indices = call.inputs[0];
  const std::int64_t depth = indices.sizes.back();
  const List sizes(call.inputs[1].sizes.begin(), call.inputs[1].sizes.begin() + depth);
  Tensor merged(List(indices.sizes.begin(), indices.sizes.end() - 1));
  for (std::int64_t row = 0; row < merged.count(); ++row) {
    List index;
    for (std::int64_t axis = 0; axis < depth; ++axis)
      index.push_back(fromStart(indices[row * depth + axis].whole(), sizes[axis]));
    merged[row].value = offsetOf(index, sizes);
  }
  return {merged};
}

Tensors lastPlaces(const Call& call) {
  const Tensor& indices = call.inputs[0];
  const std::int64_t length = call.inputs[1].sizes[call.axisOf(call.inputs[1])];
  const std::int64_t count = indices.sizes.back();
  Tensor places(indices.sizes);
  for (std::int64_t i = 0; i < indices.count(); ++i) {
    std::int64_t last = count - 1;
    while (fromStart(indices[i - i % count + last].whole(), length) != fromStart(indices[i].whole(), length))
      --last;
    places[i].value = last;
  }
  return {places};
}

Tensors pickLabeled(const Call& call) { return {taken(call.inputs[0], labeledOf(call))}; }

Tensors placeLabeled(const Call& call) {
  return {placed(Tensor(call.inputs[2].sizes), labeledOf(call), call.inputs[0])};
}

/// A label that is out of range becomes 0. Unless it is excused, the op throws instead.
Tensors classNumbers(const Call& call) {
  Tensor labels = call.inputs[0];
  for (Element& label : labels.elements) {
    if (label.whole() < 0 || label.whole() >= call.inputs[1].sizes.back()) label = {};
  }
  return {labels};
}

}  // namespace

References indexingReferences() {
  return {
      {"class_numbers", {classNumbers}},
      {"concat", {concat}},
      {"element_offsets", {elementOffsets}},
      {"gather", {gather}},
      {"last_places", {lastPlaces}},
      {"merged_indices", {mergedIndices}},
      {"pick_labeled", {pickLabeled}},
      {"place_labeled", {placeLabeled}},
      {"scatter_add", {scatterAdd}},
      {"scatter_max", {scatterExtreme<1>}},
      {"scatter_min", {scatterExtreme<-1>}},
      {"scatter_update", {scatterUpdate}},
      {"split", {split}},
      {"strided_slice", {stridedSlice}},
      {"unslice", {unslice}},
  };
}

}  // namespace dodiff::test::plain
