#include "tensorflow/graph_def.hpp"

#include <algorithm>

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/stubs/common.h>
#include <google/protobuf/text_format.h>

#include "linalg/array/type_set.hpp"

namespace dodiff::detail::interchange {
namespace {

using namespace graph_def;

const auto& knownTypes() {
  static const std::map<std::int64_t, DataType> known = {
      {DT_FLOAT, DataType::Float32},       {DT_DOUBLE, DataType::Float64},       {DT_INT32, DataType::Int32},
      {DT_INT64, DataType::Int64},         {DT_UINT8, DataType::UInt8},          {DT_QUINT8, DataType::UInt8},
      {DT_INT8, DataType::Int8},           {DT_QINT8, DataType::Int8},           {DT_BOOL, DataType::Bool},
      {DT_COMPLEX64, DataType::Complex64}, {DT_COMPLEX128, DataType::Complex128}};
  return known;
}

Unsupported unsupportedType(int number) {
  return {"the type " + (Type_IsValid(number) ? std::string(Type_Name(number)) : std::to_string(number))};
}

class FirstMistake final : public google::protobuf::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int /*column*/, absl::string_view message) override { note(line, message); }
  void RecordWarning(int line, int /*column*/, absl::string_view message) override { note(line, message); }
#else
  void AddError(int line, int /*column*/, const std::string& message) override { note(line, message); }
  void AddWarning(int line, int /*column*/, const std::string& message) override { note(line, message); }
#endif

  std::string text;

 private:
  /// An unknown field is a warning, and is expected only within the messages that are not read whole.
  void note(int line, const auto& given) {
    const std::string_view message(given.data(), given.size());
    for (const std::string name : {"Unread", "Function", "Library", "Versions"}) {
      if (message.starts_with("Message type \"dodiff.graph_def." + name)) return;
    }
    if (text.empty()) text = fmt::format("line {}: {}", line + 1, message);
  }
};

Graph parseText(std::string_view content) {
  constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";
  if (content.starts_with(byteOrderMark)) content.remove_prefix(byteOrderMark.size());
  FirstMistake mistake;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&mistake);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(100);
  Graph graph;
  if (!parser.ParseFromString(std::string(content), &graph) || !mistake.text.empty())
    fail("it is cut short, or is not a GraphDef in text: {}", mistake.text.substr(0, 300));
  return graph;
}

Integers sizesIn(const graph_def::Sizes& shape) {
  Integers sizes;
  for (const auto& axis : shape.dim()) sizes.push_back(axis.size());
  return sizes;
}

/// A list that is too short repeats its last element, and an empty one is zeros.
template <class T, class List>
void fill(const NDArray& array, const List& list) {
  const int parts = types::complex.has(array.dataType()) ? 2 : 1;
  const std::span values(static_cast<T*>(writableData(array)), byteCount(array) / sizeof(T));
  if (list.size() > std::ssize(values) || list.size() % parts != 0)
    fail("its array of shape {} has {} values", array.shape(), list.size());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (i < list.size()) {
      values[i] = static_cast<T>(list[static_cast<int>(i)]);
    } else {
      values[i] = list.empty() ? T{} : values[i - parts];
    }
  }
}

AttributeData arrayOf(const Tensor& tensor, ArrayBudget& budget) {
  if (!knownTypes().contains(tensor.dtype())) return unsupportedType(tensor.dtype());
  const DataType type = knownTypes().at(tensor.dtype());
  const Shape shape(sizesIn(tensor.tensor_shape()), {});
  if (shape.elementCount() < 0) fail("its array has a negative size");
  const std::string& content = tensor.tensor_content();
  if (!content.empty()) requireBytes(content.size(), shape, type);
  NDArray array = budget.allocate(shape, type);
  if (!content.empty()) {
    copyBytes(content.data(), content.size(), writableData(array));
    normalizeBools(array);
  } else if (realTypeOf(type) == DataType::Float32) {
    fill<float>(array, type == DataType::Float32 ? tensor.float_val() : tensor.scomplex_val());
  } else if (realTypeOf(type) == DataType::Float64) {
    fill<double>(array, type == DataType::Float64 ? tensor.double_val() : tensor.dcomplex_val());
  } else if (type == DataType::Int64) {
    fill<std::int64_t>(array, tensor.int64_val());
  } else if (type == DataType::Bool) {
    fill<bool>(array, tensor.bool_val());
  } else {
    (type == DataType::Int32 ? fill<std::int32_t, decltype(tensor.int_val())>
                             : fill<std::uint8_t, decltype(tensor.int_val())>)(array, tensor.int_val());
  }
  return array;
}

AttributeData listOf(const Value::List& list) {
  if (list.shape_size() + list.tensor_size() + list.func_size() > 0)
    return Unsupported{"a list of shapes, arrays or functions"};
  if (list.s_size() > 0) return Names(list.s().begin(), list.s().end());
  if (list.f_size() > 0) return std::vector<double>(list.f().begin(), list.f().end());
  if (list.b_size() > 0) return Integers(list.b().begin(), list.b().end());
  if (list.type_size() > 0) return Integers(list.type().begin(), list.type().end());
  return Integers(list.i().begin(), list.i().end());
}

}  // namespace

DataType tensorFlowType(std::int64_t number) {
  if (!knownTypes().contains(number))
    fail("{} is not supported", unsupportedType(static_cast<int>(number)).what);
  return knownTypes().at(number);
}

Graph parseGraphDef(const std::string& content) {
  // The tags of a binary one are control characters.
  const auto isControl = [](char c) { return static_cast<unsigned char>(c) < ' ' && (c < '\t' || c > '\r'); };
  Graph graph;
  if (std::ranges::none_of(content, isControl)) {
    graph = parseText(content);
  } else if (!graph.ParseFromString(content)) {
    fail("it is cut short or damaged, or is not a GraphDef");
  }
  if (graph.node().empty())
    fail("it has no nodes, so it is not a GraphDef; a SavedModel must be frozen first");
  return graph;
}

AttributeData attributeOf(const Value& value, ArrayBudget& budget) {
  switch (value.kind_case()) {
    case Value::kS:
      return value.s();
    case Value::kI:
      return value.i();
    case Value::kF:
      return static_cast<double>(value.f());
    case Value::kB:
      return std::int64_t{value.b() ? 1 : 0};
    case Value::kType:
      return knownTypes().contains(value.type()) ? AttributeData(std::int64_t{value.type()})
                                                 : unsupportedType(value.type());
    case Value::kShape:
      return value.shape().unknown_rank() ? AttributeData(Unsupported{"an unknown rank"})
                                          : sizesIn(value.shape());
    case Value::kTensor:
      return arrayOf(value.tensor(), budget);
    case Value::kList:
      return listOf(value.list());
    default:
      return Unsupported{"a function"};
  }
}

}  // namespace dodiff::detail::interchange
