#include "import/imported_node.hpp"

#include <algorithm>

#include "autodiff/attributes.hpp"
#include "import/importer.hpp"
#include "io/listing.hpp"

namespace dodiff::detail::interchange {
namespace {

/// What x is another name for, or x.
Variable& originalOf(SDVariable x) {
  while (x.creator() != nullptr && x.creator()->opName() == "identity") x = x.creator()->arg();
  return Access::variable(x);
}

}  // namespace

ImportedNode::ImportedNode(Importer& importer, const NodeData& data, SDVariables inputs)
    : importer_(importer), data_(data), inputs_(std::move(inputs)), read_(inputs_.size()) {}

SameDiff& ImportedNode::sameDiff() const { return importer_.sameDiff(); }

SDVariable ImportedNode::input(int index) const {
  if (!hasInput(index)) fail("input {} is missing", index);
  read_[index] = true;
  return inputs_[index];
}

SDVariables ImportedNode::inputsFrom(int first) const {
  SDVariables some;
  for (int index = first; index < inputCount(); ++index) some.push_back(input(index));
  return some;
}

void ImportedNode::requireAllRead() const {
  for (int index = 0; index < inputCount(); ++index) {
    if (hasInput(index) && !read_[index]) fail("input {} is not supported", index);
  }
}

SDVariable ImportedNode::setting(int index) const {
  if (!hasInput(index)) return {};
  if (Variable& original = originalOf(input(index)); original.kind == VariableType::Variable)
    original.kind = VariableType::Constant;
  return input(index);
}

SDVariable ImportedNode::runningStatistic(int index) const {
  Variable& original = originalOf(input(index));
  if (importer_.isInBody() || !isWritable(original)) return setting(index);
  if (importer_.readersOf(original.name) == 1 && importer_.readersOf(data_.inputs[index]) == 1) {
    original.kind = VariableType::State;
    return Access::handle(original);
  }
  // Exporters store equal arrays once, but these will not stay equal.
  SDVariable copy = sameDiff().state(fmt::format("statistic{}", index), original.value);
  if (input(index).creator() != nullptr) importer_.giveName(copy, data_.inputs[index]);
  return copy;
}

Known ImportedNode::known(int index) const {
  if (const auto value = importer_.knownValues().find(input(index), Need::Required)) return *value;
  const Names missing = importer_.knownValues().missingInputs(input(index));
  fail("input {} decides a shape or an attribute, but {}", index,
       missing.empty()
           ? "is known only as the graph runs"
           : fmt::format("depends on the values of {}; give those with the import", listing(missing)));
}

NDArray ImportedNode::constantInput(int index) const {
  const Known value = known(index);
  if (const auto* array = std::get_if<NDArray>(&value)) return array->dup();
  fail("input {} must be a constant, but depends on a size left open; give the shapes of the inputs", index);
}

Sizes ImportedNode::sizes(int index) const {
  constexpr std::int64_t mostElements = 1 << 16;
  if (input(index).shape().elementCount() > mostElements)
    fail("input {} has too many elements for sizes", index);
  return elementsOf(known(index));
}

Size ImportedNode::size(int index) const {
  const Sizes all = sizes(index);
  if (all.size() != 1) fail("input {} must have one element, not {}", index, all.size());
  return all[0];
}

Integers ImportedNode::constantIntegers(int index) const {
  return constantInput(index).castTo(DataType::Int64).toVector<std::int64_t>();
}

std::int64_t ImportedNode::constantInteger(int index) const {
  return constantInput(index).castTo(DataType::Int64).item<std::int64_t>();
}

Integers ImportedNode::integersFrom(const std::string& attribute, int index) const {
  return hasInput(index) && !has(attribute) ? constantIntegers(index) : integers(attribute);
}

std::optional<double> ImportedNode::knownNumber(In x) const {
  if (x.shape().elementCount() != 1) return {};
  const auto value = importer_.knownValues().find(x, Need::Helpful);
  return value ? elementsOf(*value).at(0).number() : std::nullopt;
}

std::optional<Size> ImportedNode::knownSize(int index) const {
  if (input(index).shape().elementCount() != 1) return {};
  const auto value = importer_.knownValues().find(input(index), Need::Required);
  return value ? std::optional(elementsOf(*value).at(0)) : std::nullopt;
}

template <class T>
T ImportedNode::attribute(const std::string& name, const std::optional<T>& fallback,
                          std::string_view kind) const {
  const auto found = data_.attributes.find(name);
  if (found == data_.attributes.end()) {
    if (!fallback) fail("attribute \"{}\" is missing", name);
    return *fallback;
  }
  if (const T* value = std::get_if<T>(&found->second)) return *value;
  // In TensorFlow an empty list has no type.
  if (const auto* list = std::get_if<Integers>(&found->second); list != nullptr && list->empty() && fallback)
    return *fallback;
  fail("attribute \"{}\" must be {}", name, kind);
}

std::int64_t ImportedNode::integer(const std::string& name, std::optional<std::int64_t> fallback) const {
  return attribute(name, fallback, "an integer");
}

double ImportedNode::number(const std::string& name, std::optional<double> fallback) const {
  const auto found = data_.attributes.find(name);
  const bool isWhole = found != data_.attributes.end() && std::holds_alternative<std::int64_t>(found->second);
  return isWhole ? static_cast<double>(integer(name)) : attribute(name, fallback, "a number");
}

std::string ImportedNode::text(const std::string& name, std::optional<std::string> fallback) const {
  return attribute(name, fallback, "text");
}

NDArray ImportedNode::array(const std::string& name) const {
  return attribute<NDArray>(name, {}, "an array");
}

Integers ImportedNode::integers(const std::string& name) const {
  return attribute<Integers>(name, Integers(), "a list of integers");
}

std::vector<double> ImportedNode::numbers(const std::string& name) const {
  return attribute<std::vector<double>>(name, std::vector<double>(), "a list of numbers");
}

Names ImportedNode::texts(const std::string& name) const {
  return attribute<Names>(name, Names(), "a list of texts");
}

int ImportedNode::axis(const std::string& name, std::optional<std::int64_t> fallback) const {
  return toInt(integer(name, fallback));
}

bool ImportedNode::flag(const std::string& name, bool fallback) const {
  return integer(name, fallback ? 1 : 0) != 0;
}

std::string_view ImportedNode::choice(const std::string& name,
                                      std::initializer_list<std::string_view> choices) const {
  const std::string given = text(name, std::string(*choices.begin()));
  const auto* found = std::ranges::find(choices, given);
  if (found == choices.end())
    fail("attribute \"{}\" is {:?}, but only {} are supported", name, given, listing(choices));
  return *found;
}

const GraphData& ImportedNode::body(const std::string& name) const {
  return *attribute<Body>(name, {}, "a graph");
}

SDVariables ImportedNode::call(const std::string& name, const SDVariables& arguments) const {
  if (const std::size_t count = body(name).inputs.size(); count != arguments.size())
    fail("its {} takes {} inputs, but must take {}", name, count, arguments.size());
  return importer_.callBody(body(name), arguments);
}

}  // namespace dodiff::detail::interchange
