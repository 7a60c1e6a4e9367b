// From an ONNX file to its nodes.
#include <algorithm>
#include <set>

#include <google/protobuf/unknown_field_set.h>

#include "import/importer.hpp"
#include "onnx/tensor_reader.hpp"
#include "onnx/types.hpp"

namespace dodiff {
namespace detail::interchange {
namespace {

constexpr std::int64_t newestOpset = 29;

template <class T>
using List = google::protobuf::RepeatedPtrField<T>;

std::string qualified(const std::string& domain, const std::string& name) {
  return domain.empty() || domain == "ai.onnx" ? name : domain + '.' + name;
}

template <class Variant, class... Alternatives>
Variant widened(const std::variant<Alternatives...>& narrow) {
  return std::visit([](const auto& value) { return Variant(value); }, narrow);
}

Declared declaredBy(const onnx::ValueInfoProto& info) {
  Declared declared{info.name()};
  const onnx::TypeProto& type = info.type();
  if (type.has_sequence_type()) declared.type = Unsupported{"a sequence type"};
  if (type.has_optional_type()) declared.type = Unsupported{"an optional type"};
  if (type.has_map_type()) declared.type = Unsupported{"a map type"};
  if (type.has_sparse_tensor_type()) declared.type = Unsupported{"a sparse type"};
  if (!type.has_tensor_type()) return declared;
  declared.type = widened<decltype(declared.type)>(fromOnnxType(type.tensor_type().elem_type()));
  if (!type.tensor_type().has_shape()) return declared;
  Integers sizes;
  for (const auto& size : type.tensor_type().shape().dim())
    sizes.push_back(size.has_dim_value() ? std::max(size.dim_value(), unknownSize) : unknownSize);
  declared.shape = during([&] { return fmt::format("{:?}", info.name()); }, [&] { return Shape(sizes, {}); });
  return declared;
}

/// Older headers do not know the field that holds these.
std::vector<onnx::AttributeProto> defaultsOf(const onnx::FunctionProto& function) {
  constexpr int field = 11;
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(function.SerializeAsString());
  std::vector<onnx::AttributeProto> defaults;
  for (int i = 0; i < fields.field_count(); ++i) {
    if (fields.field(i).number() != field) continue;
    if (fields.field(i).type() != google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED ||
        !defaults.emplace_back().ParseFromString(fields.field(i).length_delimited()))
      fail("its function {:?} is damaged", function.name());
  }
  return defaults;
}

void requireShallow(int depth) {
  if (depth > maxNesting) fail("its bodies and functions are nested more than {} deep", maxNesting);
}

void requireShallow(const List<onnx::NodeProto>& nodes, int depth) {
  requireShallow(depth);
  for (const onnx::NodeProto& node : nodes) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) requireShallow(attribute.g().node(), depth + 1);
    }
  }
}

class Reader {
 public:
  Reader(const onnx::ModelProto& model, const std::filesystem::path& path, std::int64_t maxBytes)
      : tensors_(path, maxBytes) {
    for (const onnx::FunctionProto& function : model.functions()) {
      const std::string name = qualified(function.domain(), function.name());
      if (!functions_.emplace(name, Function{&function, defaultsOf(function)}).second)
        fail("it has two functions named {:?}, and overloads are not supported", name);
    }
  }

  /// Where nodes are read: in the model, or in a call of one of its functions.
  struct Context {
    const List<onnx::OperatorSetIdProto>& opsets;
    const AttributesData& arguments;
    int depth;
  };

  GraphData read(const onnx::GraphProto& graph, const Context& context) {
    GraphData data;
    std::set<std::string_view> stored;
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      data.stored.push_back({tensor.name(), tensors_.read(tensor)});
      stored.insert(tensor.name());
    }
    for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer())
      data.stored.push_back({tensor.values().name(), Unsupported{"a sparse array"}});
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (input.name().empty()) fail("one of its inputs has no name");
      if (!stored.contains(input.name())) data.inputs.push_back(declaredBy(input));
    }
    for (const onnx::ValueInfoProto& output : graph.output()) data.outputs.push_back({output.name()});
    data.nodes = read(graph.node(), context);
    return data;
  }

 private:
  struct Function {
    const onnx::FunctionProto* proto;
    std::vector<onnx::AttributeProto> defaults;
    bool isOpen = false;
  };

  std::vector<NodeData> read(const List<onnx::NodeProto>& nodes, const Context& context) {
    constexpr std::int64_t mostNodes = 1'000'000;
    requireShallow(context.depth);
    nodesRead_ += nodes.size();
    if (nodesRead_ > mostNodes) fail("it comes to more than {} nodes", mostNodes);
    std::vector<NodeData> all;
    for (const onnx::NodeProto& node : nodes) all.push_back(read(node, context));
    return all;
  }

  NodeData read(const onnx::NodeProto& node, const Context& context) {
    NodeData data{qualified(node.domain(), node.op_type()),
                  {node.input().begin(), node.input().end()},
                  {node.output().begin(), node.output().end()}};
    data.name = node.name();
    for (const std::string& output : data.outputs) {
      if (data.name.empty()) data.name = output;
    }
    data.version = versionOf(node.domain(), context);
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.name() == "consumed_inputs") continue;  // a hint about memory, in the first opsets
      if (attribute.ref_attr_name().empty()) {
        data.attributes[attribute.name()] = read(attribute, context);
      } else if (const auto given = context.arguments.find(attribute.ref_attr_name());
                 given != context.arguments.end()) {
        data.attributes[attribute.name()] = given->second;
      }
    }
    if (const auto function = functions_.find(data.opType); function != functions_.end())
      data.function = instanceOf(function->second, data.attributes, context);
    return data;
  }

  static int versionOf(const std::string& domain, const Context& context) {
    const std::string prefix = qualified(domain, "");
    const auto opset = std::ranges::find(context.opsets, prefix,
                                         [](const auto& each) { return qualified(each.domain(), ""); });
    if (opset == context.opsets.end()) {
      if (prefix.empty()) fail("it names no version of ONNX's operators, so it may be cut short");
      return 1;
    }
    if (prefix.empty() && (opset->version() < 1 || opset->version() > newestOpset))
      fail("it uses opset {}, but only those from 1 to {} are known", opset->version(), newestOpset);
    return static_cast<int>(opset->version());
  }

  Body instanceOf(Function& function, AttributesData arguments, const Context& outer) {
    const onnx::FunctionProto& proto = *function.proto;
    if (std::exchange(function.isOpen, true))
      fail("its function {:?} calls itself, in a cycle", proto.name());
    for (const onnx::AttributeProto& fallback : function.defaults)
      arguments.emplace(fallback.name(), read(fallback, outer));
    GraphData body;
    for (const std::string& input : proto.input()) body.inputs.push_back({input});
    for (const std::string& output : proto.output()) body.outputs.push_back({output});
    body.nodes = read(proto.node(), {proto.opset_import().empty() ? outer.opsets : proto.opset_import(),
                                     arguments, outer.depth + 1});
    function.isOpen = false;
    return std::make_shared<GraphData>(std::move(body));
  }

  AttributeData read(const onnx::AttributeProto& attribute, const Context& context) {
    using Kind = onnx::AttributeProto;
    switch (attribute.type()) {
      case Kind::INT:
        return attribute.i();
      case Kind::FLOAT:
        return static_cast<double>(attribute.f());
      case Kind::STRING:
        return attribute.s();
      case Kind::INTS:
        return Integers(attribute.ints().begin(), attribute.ints().end());
      case Kind::FLOATS:
        return std::vector<double>(attribute.floats().begin(), attribute.floats().end());
      case Kind::STRINGS:
        return Names(attribute.strings().begin(), attribute.strings().end());
      case Kind::TENSOR:
        return widened<AttributeData>(tensors_.read(attribute.t()));
      case Kind::GRAPH:
        return std::make_shared<const GraphData>(
            read(attribute.g(), {context.opsets, context.arguments, context.depth + 1}));
      default:
        return Unsupported{"the kind " + Kind::AttributeType_Name(attribute.type())};
    }
  }

  TensorReader tensors_;
  std::map<std::string, Function> functions_;
  std::int64_t nodesRead_ = 0;
};

GraphData readOnnx(const std::filesystem::path& path, const ImportOptions& options) {
  onnx::ModelProto model;
  if (!model.ParseFromString(messageIn(path))) {
    requireShallow(model.graph().node(), 0);  // the parser has a limit of its own
    fail("it is cut short or damaged, or is not an ONNX model");
  }
  if (!model.has_graph()) fail("it has no graph: it is cut short, or is not an ONNX model");
  if (model.opset_import().empty()) fail("it names no version of ONNX's operators, so it may be cut short");
  GraphData data = Reader(model, path, options.maxBytes).read(model.graph(), {model.opset_import(), {}, 0});

  // An input with a stored value is an input again once it is given one.
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    if (options.inputs.contains(input.name()) &&
        std::erase_if(data.stored, [&](const Stored& stored) { return stored.name == input.name(); }) != 0)
      data.inputs.push_back(declaredBy(input));
  }
  if (!options.outputs.empty()) data.outputs.clear();
  for (const std::string& output : options.outputs) data.outputs.push_back({output});
  return data;
}

}  // namespace
}  // namespace detail::interchange

SameDiff importOnnx(const std::filesystem::path& path, const ImportOptions& options) {
  using namespace detail::interchange;
  return detail::withFile("importOnnx", path,
                          [&] { return Importer::import(readOnnx(path, options), onnxTables(), options); });
}

}  // namespace dodiff
