// From a GraphDef to its nodes. Output 0 of a node has the node's name, and output 1 is "name:1".
#include <algorithm>
#include <charconv>
#include <set>

#include "import/importer.hpp"
#include "tensorflow/graph_def.hpp"

namespace dodiff {
namespace detail::interchange {
namespace {

struct Output {
  std::string node;
  int index = 0;

  std::string name() const { return index == 0 ? node : fmt::format("{}:{}", node, index); }
};

Output outputNamed(std::string_view name) {
  constexpr int mostOutputs = 1 << 16;
  const std::size_t colon = name.rfind(':');
  Output output{std::string(name.substr(0, colon))};
  if (colon == std::string_view::npos) return output;
  const auto [end, error] = std::from_chars(name.begin() + colon + 1, name.end(), output.index);
  if (error != std::errc() || end != name.end() || output.index < 0 || output.index >= mostOutputs)
    fail("{:?} names no output of a node", name);
  return output;
}

/// Within a function, "node:output:2" counts within one of the op's outputs, which may be a list.
std::string inGraphForm(const std::string& name) {
  const std::size_t first = name.find(':');
  const std::size_t last = name.rfind(':');
  if (first == last) return name;
  const std::string role = name.substr(first + 1, last - first - 1);
  Output output = outputNamed(name.substr(0, first) + name.substr(last));
  if (listed(role, "indices output_min min_output batch_mean")) output.index += 1;
  if (listed(role, "output_max max_output batch_variance")) output.index += 2;
  if (role.starts_with("reserve_space")) output.index += 3;
  return output.name();
}

/// Those that repeat the types or the number of a node's inputs, or only choose a kernel.
bool isImplied(const std::string& attribute) {
  return (attribute.starts_with('T') && attribute != "Truncate") ||
         listed(attribute, "N U SrcT Index index_type use_cudnn_on_gpu grad_a grad_b grad_x grad_y");
}

NodeData nodeOf(const graph_def::Node& node, ArrayBudget& budget) {
  NodeData data{.opType = node.op(), .outputs = {node.name()}, .name = node.name()};
  if (node.name().empty() || node.name().find(':') != std::string::npos)
    fail("a node cannot be named {:?}", node.name());
  for (const std::string& input : node.input()) {
    if (input.starts_with('^')) {
      data.after.push_back(input.substr(1));
    } else {
      data.inputs.push_back(outputNamed(inGraphForm(input)).name());
    }
  }
  for (const auto& attribute : node.attr()) {
    if (attribute.key().starts_with('_')) continue;  // TensorFlow's own notes
    data.attributes[attribute.key()] = during([&] { return fmt::format("node {:?}", node.name()); },
                                              [&] { return attributeOf(attribute.value(), budget); });
    if (isImplied(attribute.key())) data.implied.push_back(attribute.key());
  }
  return data;
}

template <class T>
const T* find(const NodeData& node, const std::string& attribute) {
  const auto found = node.attributes.find(attribute);
  return found == node.attributes.end() ? nullptr : std::get_if<T>(&found->second);
}

/// Up to version 21 of the format, a shape with no axes also stood for one that is not known.
Declared inputOf(const NodeData& node, int producer) {
  Declared input{node.name};
  if (const auto* type = find<std::int64_t>(node, "dtype")) input.type = tensorFlowType(*type);
  if (const auto* unsupported = find<Unsupported>(node, "dtype")) input.type = *unsupported;
  const auto* sizes = find<Integers>(node, "shape");
  if (sizes != nullptr && (producer > 21 || !sizes->empty())) input.shape = Shape(*sizes, {});
  return input;
}

/// A frozen graph does not tell weights from other constants, but a scalar is seldom one.
Stored storedOf(const NodeData& node) {
  if (const auto* array = find<NDArray>(node, "value")) return {node.name, *array, array->shape().rank() > 0};
  if (const auto* unsupported = find<Unsupported>(node, "value")) return {node.name, *unsupported};
  fail("its constant {:?} has no value", node.name);
}

/// Keras writes a batch norm out in arithmetic, whose names tell where the running statistics come in.
void keepStatistics(GraphData& graph) {
  std::map<std::string_view, const NodeData*> byName;
  for (const NodeData& node : graph.nodes) byName[node.name] = &node;
  std::set<std::string_view> statistics;
  for (const NodeData& node : graph.nodes) {
    if (!node.name.ends_with("batchnorm/add") && !node.name.ends_with("batchnorm/mul_2")) continue;
    for (const NodeData* reader = &node; reader != nullptr && !reader->inputs.empty();) {
      const auto source = byName.find(reader->inputs[0]);
      const bool isNew = statistics.insert(reader->inputs[0]).second;
      const bool passesOn = source != byName.end() && listed(source->second->opType, "Identity Reshape Cast");
      reader = isNew && passesOn ? source->second : nullptr;
    }
  }
  for (Stored& stored : graph.stored) stored.trained = stored.trained && !statistics.contains(stored.name);
}

/// How many outputs a node has, if it gives them to the model's user. Else those that are read tell.
std::int64_t shownOutputsOf(const NodeData& node) {
  if (listed(node.opType, "QuantizedMaxPool QuantizeV2")) return 3;
  if (node.opType == "TopKV2") return 2;
  if (node.function) return std::ssize(node.function->outputs);
  for (const char* count : {"num_split", "num"}) {
    if (const auto* given = find<std::int64_t>(node, count))
      return std::clamp<std::int64_t>(*given, 1, 1 << 16);
  }
  return 1;
}

/// By default the model's outputs are those of the nodes that nothing reads.
void addOutputs(GraphData& graph, const Names& chosen) {
  std::map<std::string, int> counts;
  const auto note = [&](const std::string& name) {
    const Output output = outputNamed(name);
    counts[output.node] = std::max(counts[output.node], output.index + 1);
    return output.name();
  };
  for (const std::string& name : chosen) graph.outputs.push_back({note(name)});
  for (const NodeData& node : graph.nodes) std::ranges::for_each(namesRead(node), note);
  for (NodeData& node : graph.nodes) {
    const bool isShown = chosen.empty() && !counts.contains(node.name) && node.opType != "NoOp";
    for (int index = 1; index < (isShown ? shownOutputsOf(node) : counts[node.name]); ++index)
      node.outputs.push_back(Output{node.name, index}.name());
    for (const std::string& output : isShown ? node.outputs : Names()) graph.outputs.push_back({output});
  }
}

class Reader {
 public:
  Reader(const graph_def::Graph& model, std::int64_t maxBytes)
      : producer_(model.versions().producer()), budget_(maxBytes) {
    for (const graph_def::Function& function : model.library().function())
      functions_.emplace(function.signature().name(), &function);
  }

  GraphData read(const google::protobuf::RepeatedPtrField<graph_def::Node>& nodes, const Names& outputs,
                 int depth) {
    nodesRead_ += nodes.size();
    requireWithinLimits(depth, nodesRead_);
    GraphData graph;
    for (const graph_def::Node& each : nodes) {
      NodeData node = nodeOf(each, budget_);
      if (listed(node.opType, "PartitionedCall StatefulPartitionedCall"))
        node.function = calledBy(each, depth);
      if (node.opType == "Placeholder" && depth == 0) {
        graph.inputs.push_back(inputOf(node, producer_));
      } else if (node.opType == "Const") {
        graph.stored.push_back(storedOf(node));
      } else {
        graph.nodes.push_back(std::move(node));
      }
    }
    keepStatistics(graph);
    addOutputs(graph, outputs);
    return graph;
  }

 private:
  Body calledBy(const graph_def::Node& call, int depth) {
    const auto attribute = std::ranges::find(call.attr(), "f", &graph_def::Node::Attribute::key);
    const auto found =
        attribute == call.attr().end() ? functions_.end() : functions_.find(attribute->value().func().name());
    if (found == functions_.end()) fail("its node {:?} calls a function that the file lacks", call.name());
    const graph_def::Function& function = *found->second;
    std::map<std::string, std::string> results;
    for (const auto& result : function.ret()) results[result.key()] = inGraphForm(result.value());
    Names outputs;
    for (const auto& output : function.signature().output_arg()) outputs.push_back(results[output.name()]);
    GraphData body = read(function.node_def(), outputs, depth + 1);
    for (const auto& input : function.signature().input_arg()) body.inputs.push_back({input.name()});
    return std::make_shared<GraphData>(std::move(body));
  }

  int producer_;
  ArrayBudget budget_;
  std::map<std::string, const graph_def::Function*> functions_;
  std::int64_t nodesRead_ = 0;
};

GraphData readTensorFlow(const std::filesystem::path& path, const ImportOptions& options) {
  const graph_def::Graph model = parseGraphDef(messageIn(path));
  return Reader(model, options.maxBytes).read(model.node(), options.outputs, 0);
}

/// TensorFlow's users know an input "x" as "x:0" too.
template <class Map>
Map byNodeName(const Map& given) {
  Map renamed;
  for (const auto& [name, value] : given) renamed.emplace(outputNamed(name).name(), value);
  return renamed;
}

}  // namespace
}  // namespace detail::interchange

SameDiff importTensorFlow(const std::filesystem::path& path, const ImportOptions& options) {
  using namespace detail::interchange;
  return detail::withFile("importTensorFlow", path, [&] {
    ImportOptions plain = options;
    plain.inputs = byNodeName(options.inputs);
    plain.shapes = byNodeName(options.shapes);
    return Importer::import(readTensorFlow(path, plain), tensorFlowTables(), plain);
  });
}

}  // namespace dodiff
