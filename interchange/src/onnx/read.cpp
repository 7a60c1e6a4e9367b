// From an ONNX file to its nodes.
#include <algorithm>
#include <set>

#include "import/importer.hpp"
#include "onnx/newer_fields.hpp"
#include "onnx/parameters/parameters.hpp"
#include "onnx/sequences.hpp"
#include "onnx/tensor_reader.hpp"
#include "onnx/types.hpp"

namespace dodiff {
namespace detail::interchange {
namespace {

/// The newest that tests/interchange/check_node_tests.py covers.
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

/// The call that PyTorch's dynamo exporter made the node for, and on a second line the modules around that.
std::string fxNoteOf(const onnx::NodeProto& node) {
  const std::string call = metadataOf(node, "pkg.torch.onnx.fx_node");
  return call.empty() ? call : call + '\n' + metadataOf(node, "pkg.torch.onnx.name_scopes");
}

void requireShallow(const List<onnx::NodeProto>& nodes, int depth) {
  requireWithinLimits(depth);
  for (const onnx::NodeProto& node : nodes) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) requireShallow(attribute.g().node(), depth + 1);
    }
  }
}

class Reader {
 public:
  Reader(const onnx::ModelProto& model, const std::filesystem::path& path, ArrayBudget& budget)
      : tensors_(path, budget) {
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
      data.stored.push_back({tensor.name(), tensors_.read(tensor), tensor.doc_string() != frozenNote});
      stored.insert(tensor.name());
    }
    for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer())
      data.stored.push_back({tensor.values().name(), Unsupported{"a sparse array"}});
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (input.name().empty()) fail("one of its inputs has no name");
      if (!stored.contains(input.name())) data.inputs.push_back(declaredBy(input));
    }
    for (const onnx::ValueInfoProto& output : graph.output()) data.outputs.push_back({output.name()});
    if (context.depth == 0) noteHalves(graph);
    data.nodes = read(graph.node(), context);
    removeSequences(data);
    return data;
  }

 private:
  struct Function {
    const onnx::FunctionProto* proto;
    std::vector<onnx::AttributeProto> defaults;
    bool isOpen = false;
  };

  /// Once it is widened, nothing else tells CastLike that a value had 16 bits.
  void noteHalves(const onnx::GraphProto& graph) {
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      if (isHalf(tensor.data_type())) halves_[tensor.name()] = tensor.data_type();
    }
    for (const auto* values : {&graph.input(), &graph.value_info()}) {
      for (const onnx::ValueInfoProto& value : *values) {
        if (const int type = value.type().tensor_type().elem_type(); isHalf(type))
          halves_[value.name()] = type;
      }
    }
  }

  std::vector<NodeData> read(const List<onnx::NodeProto>& nodes, const Context& context) {
    nodesRead_ += nodes.size();
    requireWithinLimits(context.depth, nodesRead_);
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
    data.note = node.doc_string() == maybeTied ? node.doc_string() : fxNoteOf(node);
    if (data.opType == "CastLike" && context.depth == 0 && data.inputs.size() == 2 &&
        halves_.contains(data.inputs[1])) {
      data.opType = "Cast";
      data.attributes["to"] = halves_.at(data.inputs[1]);
      data.inputs.pop_back();
    }
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.name() == "consumed_inputs") continue;  // a hint about memory, in the first opsets
      if (attribute.name() == "auto_pad" && attribute.s().empty() && attribute.ref_attr_name().empty())
        continue;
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
        return Unsupported{"the kind " + std::string(Kind::AttributeType_Name(attribute.type()))};
    }
  }

  TensorReader tensors_;
  std::map<std::string, Function> functions_;
  std::map<std::string, std::int64_t> halves_;  // the types of the values that have 16 bits
  std::int64_t nodesRead_ = 0;
};

void restoreParameters(const onnx::ModelProto& model, StoredWeights weights) {
  DynamoNotes notes{metadataOf(model.graph(), "pkg.torch.export.ExportedProgram.graph_signature"), {}};
  const auto hasNote = [](const NodeData& node) { return !node.note.empty(); };
  if (model.producer_name() == "dodiff") {
    restoreDoubts(weights);
  } else if (!notes.signature.empty() && std::ranges::any_of(weights.graph().nodes, hasNote)) {
    for (const onnx::ValueInfoProto& value : model.graph().value_info()) {
      if (std::string list = metadataOf(value, "pkg.onnxscript.optimizer.folded_from"); !list.empty())
        notes.foldedFrom[value.name()] = std::move(list);
    }
    restoreFromDynamo(weights, notes);
  } else if (model.producer_name() == "pytorch") {
    restoreFromNames(weights);
  }
  weights.finish();
}

GraphData readOnnx(const std::filesystem::path& path, const ImportOptions& options) {
  onnx::ModelProto model;
  if (!model.ParseFromString(messageIn(path))) {
    requireShallow(model.graph().node(), 0);  // the parser has a limit of its own
    fail("it is cut short or damaged, or is not an ONNX model");
  }
  if (!model.has_graph()) fail("it has no graph: it is cut short, or is not an ONNX model");
  if (model.opset_import().empty()) fail("it names no version of ONNX's operators, so it may be cut short");
  ArrayBudget budget(options.maxBytes);
  GraphData data = Reader(model, path, budget).read(model.graph(), {model.opset_import(), {}, 0});

  // An input with a stored value is an input again once it is given one.
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    if (options.inputs.contains(input.name()) &&
        std::erase_if(data.stored, [&](const Stored& stored) { return stored.name == input.name(); }) != 0)
      data.inputs.push_back(declaredBy(input));
  }
  restoreParameters(model, {data, budget, options.tieEqualWeights});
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
