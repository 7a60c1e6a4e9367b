// The rules of ops that take or place some of the elements.
#include "export/rules.hpp"

namespace dodiff::detail::interchange {
namespace {

SDVariable zerosIn(In typed, const Sizes& sizes) { return broadcastToSizes(scalarLike(typed, 0), sizes); }

SDVariable slice(R r) {
  const auto steps = r.get<Integers>("steps");
  if (steps.empty()) return r[0];
  const std::vector<int> axes = axesBetween(0, static_cast<int>(steps.size()));
  const auto begins = r.get<Integers>("begins");
  SDVariable ends = r.integers(r.get<Integers>("ends"));
  for (const int axis : axes) {
    // Going backward, ONNX takes a begin before the array for its first element, where we take none.
    if (steps[axis] > 0 || begins[axis] >= -1) continue;
    const SDVariable misses =
        valueOf(r.sameDiff(), isBelow(Size(r[0], axis) + begins[axis], 0), DataType::Bool);
    ends = where(logicalAnd(misses, r.integers({axes.begin(), axes.end()}) == axis), 0, ends);
  }
  return r.as("Slice",
              {r[0], r.integers(begins), ends, r.integers({axes.begin(), axes.end()}), r.integers(steps)});
}

SDVariable unslice(R r) {
  std::vector<Slice> slices;
  for (const std::int64_t step : r.get<Integers>("steps"))
    slices.push_back(
        {r.get<Integers>("begins")[slices.size()], r.get<Integers>("ends")[slices.size()], step});
  const Sizes whole = sizesOf(r[1]);
  const SDVariable places = stridedSlice(placesIn(r.sameDiff(), whole), slices);
  return reshapeLike(scatterUpdate(zerosIn(r[0], {productOf(whole)}), places, r[0]), r[1]);
}

SDVariables parts(R r) {
  const int axis = r.get<int>("axis");
  Sizes sizes;
  if (r.has("sizes")) {
    Size rest(r[0], axis);
    for (const std::int64_t size : r.get<Integers>("sizes")) rest = rest - std::max<std::int64_t>(size, 0);
    for (const std::int64_t size : r.get<Integers>("sizes"))
      sizes.push_back(size == unknownSize ? rest : size);
  }
  for (int i = 1; i < std::ssize(r.op().args()); ++i) sizes.emplace_back(r[i], axis);
  SDVariables lengths;
  std::vector<TensorType> types;
  for (In part : r.op().outputVariables()) {
    lengths.push_back(shapeVector(likeSizes(r.sameDiff(), {sizes[types.size()]})));
    types.push_back({part.dataType(), part.shape()});
  }
  return onnxNodes("Split", {r[0], concat(lengths)}, {{"axis", std::int64_t{axis}}}, types);
}

/// Not ScatterND, which ONNX Runtime runs in parallel even where indices repeat.
SDVariable scattered(R r, const std::string& reduction) {
  const int axis = normalizeAxis(r.get<int>("axis"), rankOf(r[0]));
  const SDVariable updates = mergeAxes(r[2], axis, rankOf(r[1]));
  const SDVariable indices =
      alongAxis(as(mergeAxes(r[1], 0, rankOf(r[1])), DataType::Int64), axis, rankOf(r[0]));
  return r.asWide("ScatterElements", {r[0], broadcastTo(indices, updates), updates},
                  {{"axis", std::int64_t{axis}}, {"reduction", reduction}});
}

SDVariable fromZero(In indices, In length) { return where(indices < 0, indices + length, indices); }

SDVariable elementOffsets(R r) {
  SameDiff& sd = r.sameDiff();
  const int rank = rankOf(r[1]);
  SDVariable offsets = valueOf(sd, 0);
  for (int axis = 0; axis < rank; ++axis) {
    const SDVariable length = valueOf(sd, Size(r[1], axis));
    const bool isIndexed = axis == normalizeAxis(r.get<int>("axis"), rank);
    offsets = offsets * length + (isIndexed ? fromZero(as(r[0], DataType::Int64), length)
                                            : countTo(sd, Size(r[0], axis), axis, rank));
  }
  return offsets;
}

SDVariable mergedIndices(R r) {
  SDVariable merged = broadcastToSizes(valueOf(r.sameDiff(), 0), sizesOf(r[0], 0, rankOf(r[0]) - 1));
  int axis = 0;
  for (In column : unstack(as(r[0], DataType::Int64), -1)) {
    const SDVariable length = valueOf(r.sameDiff(), Size(r[1], axis++));
    merged = merged * length + fromZero(column, length);
  }
  return merged;
}

/// Each list has rows of its own in one array, where its places are written and read back.
SDVariable lastPlaces(R r) {
  SameDiff& sd = r.sameDiff();
  const int rank = rankOf(r[0]);
  const Size length(r[1], r.get<int>("axis"));
  const Size count(r[0], rank - 1);
  const Size lists = productOf(sizesOf(r[0], 0, rank - 1));
  const SDVariable own = fromZero(as(r[0], DataType::Int64), valueOf(sd, length));
  const SDVariable rows =
      reshapeLike(own, likeSizes(sd, {lists, count})) + countTo(sd, lists, 0, 2) * valueOf(sd, length);
  const SDVariable places = broadcastTo(countTo(sd, count, 1, 2), rows);
  return reshapeLike(gather(scatterUpdate(zerosIn(rows, {lists * length}), rows, places), rows), r[0]);
}

/// A bisection of all the values at once, which halves the stretch that is left until none is.
SDVariable searched(R r) {
  const bool isShared = rankOf(r[0]) == 1;
  const SDVariable values = r[1];
  const SDVariable length = sizeAt(r[0], -1);
  const SDVariable line = padded(r[0], -1, 0, 1);  // so that a search that has ended has something to read
  const auto isBefore = [](In a, In b) {
    return types::floating.has(a.dataType()) ? logicalOr(a < b, logicalAnd(isNaN(b), logicalNot(isNaN(a))))
                                             : a < b;
  };
  const auto halved = [&](const SDVariables& state) {
    const SDVariable middle = (state[0] + state[1]) / 2;
    const SDVariable found = isShared ? gather(line, middle) : gatherElements(line, middle, -1);
    const SDVariable isPast =
        r.get<bool>("right") ? isBefore(values, found) : logicalNot(isBefore(found, values));
    return SDVariables{where(isPast, state[0], minimum(middle + 1, state[1])),
                       where(isPast, middle, state[1]), state[2] / 2};
  };
  const SDVariable ends = broadcastTo(length, values);
  return whileLoop(
      {zerosLike(ends), ends, length}, [](const SDVariables& state) { return state[2] > 0; }, halved)[0];
}

SDVariable labelsOf(R r) { return expandDims(as(r[1], DataType::Int64), -1); }

SDVariable pickLabeled(R r) {
  const SDVariable labels = labelsOf(r);
  return squeeze(onnxNode("GatherElements", {r[0], labels}, {{"axis", std::int64_t{-1}}},
                          {r[0].dataType(), labels.shape()}),
                 -1);
}

SDVariable classNumbers(R r) {
  const SDVariable labels = as(r[0], DataType::Int64);
  const SDVariable isOutside = logicalOr(labels < 0, labels >= valueOf(r.sameDiff(), Size(r[1], -1)));
  return where(logicalAnd(r[2], isOutside), 0, r[0]);
}

SDVariables rowsAndColumns(R r) {
  return {gather(r[0], valueOf(r.sameDiff(), 0), 1), gather(r[0], valueOf(r.sameDiff(), 1), 1)};
}

SDVariable sparseProduct(R r) {
  const int across = r.get<bool>("adjointA") ? 1 : 0;
  const SDVariables indices = rowsAndColumns(r);
  const SDVariable b = r.get<bool>("adjointB") ? transpose(r[2]) : r[2];
  return scatterAdd(zerosIn(b, {r.get<Shape>("shape")[across], Size(b, 1)}), indices[across],
                    expandDims(r[1], 1) * gather(b, indices[1 - across]));
}

SDVariable sampledProduct(R r) {
  const SDVariables indices = rowsAndColumns(r);
  return sum(gather(r[1], indices[0]) * gather(r[2], indices[1]), 1);
}

}  // namespace

Rules indexingRules() {
  return {
      {"strided_slice", slice},
      {"unslice", unslice},
      {"concat", [](R r) { return r.as("Concat", r.op().args(), {{"axis", r.get<std::int64_t>("axis")}}); }},
      {"split", parts},
      {"gather", [](R r) { return r.as("Gather", {r[0], r[1]}, {{"axis", r.get<std::int64_t>("axis")}}); }},
      {"scatter_update", [](R r) { return scattered(r, "none"); }},
      {"scatter_add", [](R r) { return scattered(r, "add"); }},
      {"scatter_max", [](R r) { return scattered(r, "max"); }},
      {"scatter_min", [](R r) { return scattered(r, "min"); }},
      {"search_sorted", searched},
      {"element_offsets", elementOffsets},
      {"merged_indices", mergedIndices},
      {"last_places", lastPlaces},
      {"class_numbers", classNumbers},
      {"pick_labeled", pickLabeled},
      {"place_labeled",
       [](R r) {
         return where(labelsOf(r) == countTo(r.sameDiff(), Size(r[2], -1)), expandDims(r[0], -1), 0);
       }},
      {"sparse_tensor_dense_matmul", sparseProduct},
      {"sampled_dense_matmul", sampledProduct},
  };
}

}  // namespace dodiff::detail::interchange
