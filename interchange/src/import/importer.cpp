#include "import/importer.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/required.hpp"
#include "interchange/given_array.hpp"
#include "io/listing.hpp"

namespace dodiff::detail::interchange {
namespace {

/// Leaves a node for a problem that has been listed already.
struct Skipped : std::exception {};

/// Ends the import, however many bodies lie around.
struct TooManyNodes : Error {
  using Error::Error;
};

template <class Action>
class AtExit {
 public:
  explicit AtExit(Action action) : action_(action) {}
  AtExit(const AtExit&) = delete;
  AtExit& operator=(const AtExit&) = delete;
  ~AtExit() { action_(); }

 private:
  Action action_;
};

/// A mask of infinities is no weight.
bool isTrainable(const NDArray& array) {
  return types::floating.has(array.dataType()) && dispatch<types::floating>(array.dataType(), [&]<class T>() {
           return std::ranges::all_of(array.values<T>(), [](T value) { return std::isfinite(value); });
         });
}

}  // namespace

SameDiff Importer::import(const GraphData& model, const Tables& tables, const ImportOptions& options) {
  Importer importer(tables, options);
  importer.requireInputs(model);
  const Names outputs = namesOf(model.outputs);
  const std::vector<const NodeData*> nodes = nodesInOrder(model, outputs);
  if (outputs.empty()) fail("it has no outputs");
  importer.survey(nodes);
  for (const std::string& output : outputs) ++importer.readers_[output];

  importer.scopes_.emplace_back();
  const auto isNeeded = [&](const std::string& name) { return importer.readersOf(name) > 0; };
  for (const Declared& input : model.inputs) {
    if (isNeeded(input.name) || options.outputs.empty())
      importer.scopes_[0][input.name] = importer.placeHolderFor(input);
  }
  for (const Stored& stored : model.stored) {
    if (isNeeded(stored.name)) importer.scopes_[0][stored.name] = importer.leafFor(stored);
  }
  importer.addNodes(nodes);

  SDVariables results;
  for (const std::string& output : outputs) {
    if (!importer.scopes_[0].contains(output))
      fail("nothing in it is named {:?}, which is to be an output", output);
    if (const Value value = importer.lookUp(output)) results.push_back(*value);
  }
  importer.problems_.report("imported");
  importer.sd_.setOutputVariables(results);
  return std::move(importer.sd_);
}

int Importer::readersOf(const std::string& name) const {
  const auto found = readers_.find(name);
  return found == readers_.end() ? 0 : found->second;
}

const OpMapping* Importer::ownMapping(const NodeData& node) const {
  const auto found = std::ranges::find_if(
      options_.mappings, [&](const OpMapping& own) { return own.foreignName == node.opType && own.build; });
  return found == options_.mappings.end() ? nullptr : &*found;
}

/// What can be told without its inputs.
std::vector<std::string> Importer::faultsOf(const NodeData& node) const {
  const OpMapping* own = ownMapping(node);
  const Mapping* row = tables_.find(node.opType);
  if (own == nullptr) {
    if (node.function) return {};
    if (row == nullptr) return {"the operator is not supported"};
    if (!row->build) return {"the shape of its result depends on the values of an array"};
  }
  std::vector<std::string> faults;
  for (const auto& [name, value] : node.attributes) {
    const bool isHeeded = own != nullptr ? std::ranges::count(own->attributes, name) != 0 : heeds(*row, name);
    if (!isHeeded && std::ranges::count(node.implied, name) == 0) {
      faults.push_back(fmt::format("attribute \"{}\" is not supported", name));
    } else if (const auto* unsupported = std::get_if<Unsupported>(&value)) {
      faults.push_back(fmt::format("{}, in attribute \"{}\", is not supported", unsupported->what, name));
    } else if (const auto objection = own == nullptr ? objectionOf(*row, name, value) : std::nullopt) {
      faults.push_back(*objection);
    }
  }
  return faults;
}

void Importer::survey(const std::vector<const NodeData*>& nodes) {
  for (const NodeData* node : nodes) {
    for (const std::string& input : node->inputs) ++readers_[input];
    for (const std::string& earlier : node->after) readers_.try_emplace(earlier, 1);
    for (const std::string& fault : faultsOf(*node)) problems_.add(node->opType + ": " + fault, node->name);
    std::vector<const GraphData*> bodies = bodiesOf(*node);
    if (node->function && ownMapping(*node) == nullptr) bodies.push_back(node->function.get());
    for (const GraphData* body : bodies) {
      for (const Declared& output : body->outputs) ++readers_[output.name];
      survey(nodesInOrder(*body, namesOf(body->outputs)));
    }
  }
}

void Importer::requireInputs(const GraphData& model) const {
  const Names inputs = namesOf(model.inputs);
  const auto require = [&](const std::string& name) {
    if (std::ranges::count(inputs, name) == 0)
      fail("it has no input named {:?}; its inputs are {}", name, listing(inputs));
  };
  for (const auto& [name, shape] : options_.shapes) require(name);
  for (const auto& [name, array] : options_.inputs) require(name);
}

Importer::Value Importer::placeHolderFor(const Declared& input) {
  const auto problem = [&](const std::string& text) {
    problems_.add("an input: " + text, input.name);
    return std::nullopt;
  };
  if (const auto* unsupported = std::get_if<Unsupported>(&input.type))
    return problem(unsupported->what + " is not supported");
  if (!std::holds_alternative<DataType>(input.type)) return problem("it has no type");
  const DataType type = std::get<DataType>(input.type);

  const auto value = options_.inputs.find(input.name);
  std::optional<Shape> shape = input.shape;
  const auto narrow = [&](DataType givenType, const Shape& sizes) {
    if (givenType != type || (shape && !mayEqual(*shape, sizes))) {
      problem(fmt::format("it takes {} {}, but is given {} {}", type, shape ? toText(*shape) : "in any shape",
                          givenType, sizes));
      return false;
    }
    shape = sizes;
    return true;
  };
  const auto given = options_.shapes.find(input.name);
  if (given != options_.shapes.end() && !narrow(type, given->second)) return {};
  const NDArray array = value == options_.inputs.end() ? NDArray() : convertedTo(value->second, type);
  if (value != options_.inputs.end() && !narrow(array.dataType(), array.shape())) return {};
  if (!shape) return problem("its rank is not known; give its shape with the import");

  SDVariable placeHolder = sd_.placeHolder(input.name, type, *shape, {});
  if (value != options_.inputs.end()) known_.offer(placeHolder, array);
  return placeHolder;
}

Importer::Value Importer::leafFor(const Stored& stored) {
  if (const auto* unsupported = std::get_if<Unsupported>(&stored.value)) {
    problems_.add(fmt::format("a stored array: {} is not supported", unsupported->what), stored.name);
    return {};
  }
  const auto& array = std::get<NDArray>(stored.value);
  const VariableType kind =
      stored.trained && isTrainable(array) ? VariableType::Variable : VariableType::Constant;
  Graph& graph = Access::graph(sd_);
  // Each call of a function has the same arrays, and vars must not share them.
  SDVariable leaf = graph.addLeaf(kind, freeName(stored.name), {array.dataType(), array.shape()},
                                  scopes_.size() == 1 ? array : array.dup());
  if (stored.doubt.empty() || kind != VariableType::Variable) return leaf;
  const auto refuse = [&](const SDVariable& g) {
    return SDVariables{unlessResidue(g, scalarLike(g, 1), stored.doubt)};
  };
  return build({"importOnnx"}, graph,
               [&] { return customGradient(std::string(maybeTied), leaf, {leaf}, refuse); });
}

SDVariables Importer::callBody(const GraphData& body, const SDVariables& arguments) {
  ++bodies_;
  const AtExit leave([&] { --bodies_; });
  return call(body, arguments);
}

SDVariables Importer::call(const GraphData& graph, const SDVariables& arguments) {
  scopes_.emplace_back();
  const AtExit leave([&] { scopes_.pop_back(); });
  for (std::size_t i = 0; i < graph.inputs.size(); ++i)
    scopes_.back()[graph.inputs[i].name] = i < arguments.size() ? arguments[i] : SDVariable();
  for (const Stored& stored : graph.stored) {
    if (readersOf(stored.name) > 0) scopes_.back()[stored.name] = leafFor(stored);
  }
  addNodes(nodesInOrder(graph, namesOf(graph.outputs)));
  SDVariables results;
  for (const Declared& output : graph.outputs) results.push_back(valueNamed(output.name));
  return results;
}

void Importer::addNodes(const std::vector<const NodeData*>& nodes) {
  constexpr std::int64_t mostNodes = 1'000'000;
  Graph& graph = Access::graph(sd_);
  for (const NodeData* node : nodes) {
    if (++nodesAdded_ > mostNodes)
      throw TooManyNodes(fmt::format("it comes to more than {} nodes", mostNodes));
    std::vector<Value> values(node->outputs.size());
    try {
      const NameScope scope = sd_.withNameScope(node->name);
      const std::size_t firstOwn = graph.variables().size();
      const SDVariables outputs = build({node->opType}, graph, [&] { return outputsOf(*node); });
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (node->outputs[i].empty()) continue;
        const auto isSame = [&](const Value& earlier) { return earlier && earlier->isSame(outputs[i]); };
        values[i] =
            named(outputs[i], node->outputs[i], std::ranges::any_of(values, isSame) ? SIZE_MAX : firstOwn);
      }
    } catch (const TooManyNodes&) {
      throw;
    } catch (const Skipped&) {  // NOLINT(bugprone-empty-catch): its outputs stay unmade
    } catch (const Error& error) {
      problems_.add(error.what(), node->name);
    }
    for (std::size_t i = 0; i < values.size(); ++i) scopes_.back()[node->outputs[i]] = values[i];
  }
}

SDVariables Importer::outputsOf(const NodeData& node) {
  if (!faultsOf(node).empty()) throw Skipped();
  SDVariables inputs;
  for (const std::string& name : node.inputs)
    inputs.push_back(name.empty() ? SDVariable() : valueNamed(name));
  for (const std::string& name : node.after) valueNamed(name);

  SDVariables outputs;
  if (const OpMapping* own = ownMapping(node); own == nullptr && node.function) {
    if (inputs.size() > node.function->inputs.size()) fail("it has more inputs than its function takes");
    outputs = call(*node.function, inputs);
  } else {
    const ImportedNode imported(*this, node, inputs);
    outputs = own != nullptr ? own->build(imported)
                             : static_cast<SDVariables>(tables_.find(node.opType)->build(imported));
    imported.requireAllRead();
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i >= outputs.size() || outputs[i].empty()) fail("output {} is not supported", i);
    Access::graph(sd_).member(outputs[i]);
  }
  return outputs;
}

Importer::Value Importer::lookUp(const std::string& name) const {
  for (const auto& scope : std::views::reverse(scopes_)) {
    if (const auto found = scope.find(name); found != scope.end()) return found->second;
  }
  fail("it reads {:?}, which nothing defines", name);
}

SDVariable Importer::valueNamed(const std::string& name) const {
  const Value value = lookUp(name);
  if (!value) throw Skipped();
  return *value;
}

/// A variable from before `firstOwn`, or a stored one, keeps its name, and gets this one as an alias.
SDVariable Importer::named(SDVariable variable, const std::string& name, std::size_t firstOwn) {
  if (const Variable& own = Access::variable(variable); own.id < firstOwn || isWritable(own))
    variable = build({"Identity"}, Access::graph(sd_), [&] { return identityOf(variable); });
  giveName(variable, scopes_.size() == 1 ? name : freeName(name));
  return variable;
}

void Importer::giveName(In variable, const std::string& name) {
  Graph& graph = Access::graph(sd_);
  if (const Variable* holder = graph.find(name))
    graph.rename(Access::variable(Access::handle(*holder)), freeName(name));
  graph.rename(Access::variable(variable), name);
}

std::string Importer::freeName(const std::string& stem) {
  std::string name = stem;
  while (sd_.hasVariable(name)) name = fmt::format("{}#{}", stem, ++suffixes_[stem]);
  return name;
}

}  // namespace dodiff::detail::interchange
