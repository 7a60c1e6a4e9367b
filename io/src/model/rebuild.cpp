#include <set>

#include "dodiff/io/built_in_ops.hpp"

#include "autodiff/graph.hpp"
#include "io/listing.hpp"
#include "io/saved_model.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/errors/error_context.hpp"
#include "model/attribute_json.hpp"
#include "model/migration.hpp"

namespace dodiff::detail {
namespace {

const std::string& textIn(const Json& json) { return json.get_ref<const std::string&>(); }

TensorType typeIn(const Json& json) {
  return {dataTypeNamed(textIn(json.at("type"))), Shape(integersIn(json.at("shape")), {})};
}

std::int64_t countIn(const Json& json) {
  const std::int64_t count = integerIn(json);
  if (count < 0 || count > INT64_MAX / 4) fail("it is damaged: {} stands for a count", count);
  return count;
}

std::string nameIn(const Json& json) {
  if (textIn(json).empty()) fail("a name is empty");
  return textIn(json);
}

/// So that one message lists them all.
void requireOwnOps(std::string_view lines, const OpRegistry& ownOps) {
  std::set<std::string> missing;
  while (!lines.empty()) {
    const std::string_view line = takeUntil(lines, "\n");
    if (line.find("\"ownOp\"") == std::string_view::npos) continue;
    const Json json = parseJson(line);
    if (json.contains("ownOp") && ownOps.find(textIn(json["ownOp"])) == nullptr)
      missing.insert(textIn(json["ownOp"]));
  }
  if (!missing.empty())
    fail("it has ops that are not built in, and not in the registry given to load: {}", listing(missing));
}

class Builder {
 public:
  Builder(Graph& graph, const Arrays& arrays, const OpRegistry& ownOps)
      : graph_(graph), arrays_(arrays), ownOps_(ownOps) {}

  void addLeaf(const Json& line) {
    const std::string& kind = textIn(line.at("leaf"));
    const std::string name = nameIn(line.at("name"));
    const TensorType type = typeIn(line);
    if (kind == "parameter") {
      graph_.addParameter(type, name);
    } else if (kind == "placeHolder") {
      graph_.addLeaf(VariableType::PlaceHolder, name, type, {});
    } else if (kind == "constant") {
      addConstant(line, name, type);
    } else if (kind == "state" || kind == "var" || kind == "frozen") {
      const VariableType stored = kind == "state" ? VariableType::State : VariableType::Variable;
      Variable& leaf = Access::variable(graph_.addLeaf(stored, name, type, arrayNamed(name, type)));
      leaf.frozen = kind == "frozen";
      leaf.purpose = line.value("purpose", "");
    } else {
      fail("there is no leaf of kind {}", shown(kind));
    }
  }

  void addNode(const Json& line) {
    const bool isOwn = line.contains("ownOp");
    const std::string& opName = textIn(line.at(isOwn ? "ownOp" : "op"));
    const OpDefinition* definition = (isOwn ? ownOps_ : builtInOps()).find(opName);
    if (definition == nullptr) fail("this release of dodiff has no op {}; a later one may", shown(opName));
    SDVariables arguments;
    for (const std::int64_t place : integersIn(line.at("args")))
      arguments.push_back(Access::handle(at(place)));
    Attributes attributes;
    const Json given = line.value("attributes", Json::object());
    for (const auto& [name, value] : given.get_ref<const Json::object_t&>())
      attributes[name] = attributeIn(value);
    std::vector<std::string> names;
    for (const Json& name : line.at("names")) names.push_back(nameIn(name));
    if (names.empty()) fail("an op has no output");

    const std::size_t count = graph_.variables().size();
    std::unique_ptr<DifferentialFunction> op = definition->factory(arguments, attributes);
    if (!op || graph_.variables().size() != count)
      fail("the factory of {} must return an op, and add nothing to the graph", shown(opName));
    Node& node = graph_.addNode(std::move(op), names);
    if (isOwn) requireTypes(node, line.at("types"));
    if (line.contains("origin")) origins_.emplace_back(&node, integerIn(line["origin"]));
  }

  void finish(const Json& first) {
    RunContext context{.streams = integerIn(first.at("streams"))};
    const auto handlesAt = [&](const Json& places) {
      SDVariables handles;
      for (const std::int64_t place : integersIn(places)) handles.push_back(Access::handle(at(place)));
      return handles;
    };
    graph_.setLosses(handlesAt(first.at("losses")));
    graph_.setOutputs(handlesAt(first.value("outputs", Json::array())));
    if (first.contains("training"))
      context.training = &scalarAt(first["training"], VariableType::Constant, DataType::Bool);
    if (first.contains("runs")) context.runs = &scalarAt(first["runs"], VariableType::State, DataType::Int64);
    graph_.setRunContext(context);
    if (first.contains("fitted"))
      graph_.setFitted({countIn(first["fitted"].at("epochs")), countIn(first["fitted"].at("steps"))});

    // An origin may come after its node. Each link of a chain is an order of derivative.
    constexpr int longestChain = 100;
    for (const auto& [node, place] : origins_) node->origin = at(place).creator;
    for (const auto& [node, place] : origins_) {
      int length = 0;
      for (const Node* link = node; link != nullptr; link = link->origin) {
        if (++length > longestChain)
          fail("its graph is damaged: the origins of {} do not end", shown(node->outputs[0]->name));
      }
    }
  }

 private:
  static void requireTypes(const Node& node, const Json& types) {
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const TensorType saved = typeIn(types.at(i));
      const TensorType& made = node.outputs[i]->type;
      if (made != saved) {
        fail("op {} now makes {} {}, but made {} {} when it was saved", shown(node.op->opName()),
             made.dataType, made.shape, saved.dataType, saved.shape);
      }
    }
  }

  const Variable& at(std::int64_t place) const {
    if (place < 0 || place >= std::ssize(graph_.variables())) fail("no variable has the place {}", place);
    return *graph_.variables()[place];
  }

  const Variable& scalarAt(const Json& place, VariableType kind, DataType type) const {
    const Variable& variable = at(integerIn(place));
    if (variable.kind != kind || variable.type != TensorType{type, {}})
      fail("its graph is damaged: {} is no scalar of type {}", shown(variable.name), type);
    return variable;
  }

  const NDArray& arrayNamed(const std::string& name, const TensorType& type) const {
    const auto found = arrays_.find(name);
    if (found == arrays_.end() || TensorType{found->second.dataType(), found->second.shape()} != type)
      fail("there is no array {} of type {} {}", shown(name), type.dataType, type.shape);
    return found->second;
  }

  void addConstant(const Json& line, const std::string& name, const TensorType& type) {
    if (!line.contains("number")) {
      graph_.addLeaf(VariableType::Constant, name, type, arrayNamed(constantKey(name), type));
      return;
    }
    const Attribute given = attributeIn(line["number"]);
    const Scalar number =
        std::holds_alternative<double>(given) ? Scalar(std::get<double>(given)) : integerIn(line["number"]);
    Access::variable(
        graph_.addLeaf(VariableType::Constant, name, {type.dataType, {}}, number.toArray(type.dataType)))
        .number = number;
  }

  Graph& graph_;
  const Arrays& arrays_;
  const OpRegistry& ownOps_;
  std::vector<std::pair<Node*, std::int64_t>> origins_;
};

}  // namespace

SameDiff rebuild(const SavedModel& model, const OpRegistry& ownOps) {
  return readingJson("its graph", [&] {
    const std::optional<std::string> migrated = withTrainingGates(model.graph);
    std::string_view lines = migrated ? *migrated : model.graph;
    requireOwnOps(lines, ownOps);
    const Json first = parseJson(takeUntil(lines, "\n"));
    const Json& seed = first.at("seed");
    if (!seed.is_number_unsigned()) fail("it is damaged: {:.60} stands for its seed", seed.dump());
    SameDiff sd({.seed = seed.get<std::uint64_t>()});
    Builder builder(Access::graph(sd), model.arrays, ownOps);
    for (std::size_t number = 2; !lines.empty(); ++number) {
      during([&] { return fmt::format("line {} of its graph", number); },
             [&] {
               const Json line = parseJson(takeUntil(lines, "\n"));
               line.contains("leaf") ? builder.addLeaf(line) : builder.addNode(line);
             });
    }
    builder.finish(first);
    return sd;
  });
}

}  // namespace dodiff::detail
