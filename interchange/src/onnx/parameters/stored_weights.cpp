#include "onnx/parameters/stored_weights.hpp"

#include <algorithm>
#include <cstring>

#include "linalg/array/type_set.hpp"

namespace dodiff::detail::interchange {
namespace {

const char* elementOf(const NDArray& array, std::int64_t place) {
  return static_cast<const char*>(rawData(array)) + place * sizeOf(array.dataType());
}

/// Where the transpose of a matrix has one of its elements.
std::int64_t mirrorOf(std::int64_t place, const Shape& shape) {
  return place % shape[1] * shape[0] + place / shape[1];
}

bool isTranspose(const NDArray& from, const NDArray& to) {
  const Shape& shape = from.shape();
  if (shape.rank() != 2 || to.shape() != Shape{shape[1], shape[0]}) return false;
  for (std::int64_t i = 0; i < from.elementCount(); ++i) {
    if (std::memcmp(elementOf(from, i), elementOf(to, mirrorOf(i, shape)), sizeOf(from.dataType())) != 0)
      return false;
  }
  return true;
}

}  // namespace

Relation relationOf(const NDArray& from, const NDArray& to) {
  if (from.dataType() != to.dataType() || from.elementCount() != to.elementCount()) return Relation::None;
  const bool isAlike = std::memcmp(rawData(from), rawData(to), byteCount(from)) == 0;
  if (isAlike && from.shape() == to.shape()) return Relation::Same;
  if (isTranspose(from, to)) return Relation::Transposed;
  return isAlike ? Relation::Reshaped : Relation::None;
}

bool isUniform(const NDArray& array) {
  return std::memcmp(elementOf(array, 0), elementOf(array, 1), byteCount(array) - sizeOf(array.dataType())) ==
         0;
}

NDArray withoutRepeats(const NDArray& array, bool wasExpanded) {
  Integers sizes = array.shape().toVector();
  const int axes = isUniform(array) ? static_cast<int>(wasExpanded) : array.shape().rank();
  std::int64_t count = array.elementCount();
  for (int axis = 0; axis < std::min(axes, array.shape().rank() - 1); ++axis) {
    const std::int64_t part = count / sizes[axis];
    if (std::memcmp(elementOf(array, 0), elementOf(array, part), (count - part) * sizeOf(array.dataType())) !=
        0)
      break;
    count = part;
    sizes[axis] = 1;
  }
  return array.reshape({-1}).rows(0, count).reshape(sizes);
}

bool isStatistic(const NodeData& node, std::size_t input) {
  return node.opType == "BatchNormalization" && input >= 3;
}

StoredWeights::StoredWeights(GraphData& graph, ArrayBudget& budget, std::optional<bool> tie)
    : graph_(graph), budget_(budget), tie_(tie) {
  for (std::size_t i = 0; i < graph.stored.size(); ++i) {
    const Stored& stored = graph.stored[i];
    const auto* array = std::get_if<NDArray>(&stored.value);
    taken_.insert(stored.name);
    if (array != nullptr && types::floating.has(array->dataType()) && array->elementCount() != 0)
      places_.emplace(stored.name, i);
  }
  for (const Declared& input : graph.inputs) taken_.insert(input.name);
  for (const NodeData& node : graph.nodes) taken_.insert(node.outputs.begin(), node.outputs.end());
}

NDArray StoredWeights::arrayOf(const std::string& name) const {
  return std::get<NDArray>(graph_.stored[places_.at(name)].value);
}

std::string StoredWeights::freeName(const std::string& stem) {
  std::string name = stem;
  while (!taken_.insert(name).second) name = fmt::format("{}#{}", stem, ++suffixes_[stem]);
  return name;
}

void StoredWeights::add(const std::string& name, const NDArray& array) {
  taken_.insert(name);
  places_.emplace(name, graph_.stored.size());
  graph_.stored.push_back({name, array});
}

void StoredWeights::store(const std::string& name, const NDArray& array, Relation relation) {
  const Shape& shape = array.shape();
  const bool turns = relation == Relation::Transposed;
  const NDArray copy = budget_.allocate(turns ? Shape{shape[1], shape[0]} : shape, array.dataType());
  const std::size_t size = sizeOf(array.dataType());
  auto* to = static_cast<char*>(writableData(copy));
  if (!turns) std::memcpy(to, rawData(array), byteCount(array));
  for (std::int64_t i = 0; turns && i < array.elementCount(); ++i)
    std::memcpy(to + mirrorOf(i, shape) * size, elementOf(array, i), size);
  add(name, copy);
}

void StoredWeights::storeZeros(const std::string& name, const Shape& shape, DataType type) {
  const NDArray zeros = budget_.allocate(shape, type);
  std::memset(writableData(zeros), 0, byteCount(zeros));
  add(name, zeros);
}

std::string StoredWeights::copyOf(const std::string& name) {
  std::string copy = freeName(name);
  store(copy, arrayOf(name));
  return copy;
}

void StoredWeights::keepConstant(const std::string& name) { at(name).trained = false; }

void StoredWeights::addView(const std::string& name, const std::string& from, const Shape& shape,
                            Relation relation) {
  constexpr int version = 4;  // in which Reshape has its shape as an attribute
  NodeData node{.opType = "Identity", .inputs = {from}, .outputs = {name}, .name = name, .version = version};
  if (relation == Relation::Transposed) node.opType = "Transpose";
  if (relation == Relation::Reshaped) {
    node.opType = "Reshape";
    node.attributes["shape"] = shape.toVector();
  }
  if (relation == Relation::Repeated) {
    node.opType = "Expand";
    node.inputs.push_back(freeName(name + "/shape"));
    graph_.stored.push_back({node.inputs.back(), NDArray::of({shape.rank()}, shape.toVector())});
  }
  graph_.nodes.push_back(std::move(node));
}

std::string StoredWeights::viewOf(const std::string& name, const NDArray& wanted, Relation relation) {
  if (relation == Relation::Same) return name;
  std::string view = freeName(name + "/view");
  addView(view, name, wanted.shape(), relation);
  return view;
}

void StoredWeights::tie(const std::string& first, const std::string& second) {
  if (tied_.insert(second).second)
    addView(second, first, arrayOf(second).shape(), relationOf(arrayOf(first), arrayOf(second)));
}

void StoredWeights::doubt(const std::string& first, const std::string& second) {
  if (tie_.value_or(false)) tie(first, second);
  if (tie_) return;
  at(first).doubt = at(second).doubt = fmt::format(
      "the weights {:?} and {:?} are equal, and the model's file does not tell whether they were one "
      "parameter "
      "or two. To train them, import it with tieEqualWeights set to true, or to false",
      first, second);
}

void StoredWeights::doubtFolded(const std::string& source, const std::string& folded) {
  if (!tie_.value_or(true)) return;
  at(source).doubt = at(folded).doubt = fmt::format(
      "the exporter computed the weight {:?} from {:?}, and the model's file does not tell how. To train "
      "them as "
      "one, export the model with optimize=False. To train them apart, import it with tieEqualWeights set to "
      "false",
      folded, source);
}

void StoredWeights::finish() {
  std::erase_if(graph_.stored, [&](const Stored& stored) { return tied_.contains(stored.name); });
}

}  // namespace dodiff::detail::interchange
