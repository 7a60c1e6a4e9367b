#include "c_source/c_routine.hpp"

#include <algorithm>
#include <unordered_map>

#include "autodiff/nesting.hpp"
#include "c_source/c_steps.hpp"
#include "c_source/c_text.hpp"
#include "linalg/errors/fail.hpp"
#include "memory/edits.hpp"

namespace dodiff::detail {
namespace {

/// A compiler's time grows faster than a function's length, so a long routine is cut into parts.
constexpr std::size_t mostCallsInFunction = 128;

CCode codeOfKernel(const Kernel& kernel, const CStep& step) {
  if (kernel.tiles) return cCodeOf(*kernel.tiles, step);
  if (kernel.product) return cCodeOf(*kernel.product, step);
  if (kernel.inC) return kernel.inC();
  if (!kernel.step) return {DataType::Bool, ""};  // it has no elements to write
  const auto ofWork = [&]<class Work>(const Work& work) -> CCode {
    if constexpr (std::same_as<Work, ArrayStep>) {
      return std::visit([&](const auto& each) { return cCodeOf(each, step); }, work);
    } else if constexpr (std::same_as<Work, MoveStep>) {
      return {DataType::Bool, ""};  // an edit that changes nothing
    } else if constexpr (std::same_as<Work, PackStep> || std::same_as<Work, KeptStep> ||
                         std::same_as<Work, PartsStep> || std::same_as<Work, EpilogueStep>) {
      fail("the passes have made a step that only the CPU's back end asks for");
    } else {
      return cCodeOf(work, step);
    }
  };
  return std::visit(ofWork, kernel.step->work);
}

/// One of a complex type is there for its shape alone, and is never taken.
void offer(std::vector<CParameter>& parameters, bool isInput, std::size_t index, DataType type,
           bool isApart) {
  parameters.push_back(
      {fmt::format("{}{}*{}", isInput ? "const " : "", types::complex.has(type) ? "void" : cTypeOf(type),
                   isApart ? " restrict" : ""),
       fmt::format("{}{}", isInput ? "in" : "out", index)});
}

/// C has no empty array, and even memcpy of no bytes may not be given a null pointer.
std::string emptyArray(std::string_view type) { return fmt::format("({}[1]){{0}}", type); }

std::string opNamesOf(const Instruction& instruction) {
  constexpr std::size_t mostNames = 8;
  if (instruction.fused.empty()) return std::string(instruction.node->op->opName());
  std::string names;
  for (std::size_t i = 0; i < std::min(instruction.fused.size(), mostNames); ++i)
    names += fmt::format("{}{}", i == 0 ? "" : ", ", instruction.fused[i]->op->opName());
  return instruction.fused.size() > mostNames ? names + ", ..." : names;
}

class CRoutineWriter {
 public:
  CRoutineWriter(CFile& file, const VariableList& parameters, const Program& program)
      : file_(file),
        program_(program),
        parameterCount_(parameters.size()),
        workspace_{file.name() + "_workspace*", "workspace"} {
    std::unordered_map<const Variable*, std::size_t> places;
    for (const Variable* parameter : parameters) {
      places.emplace(parameter, offered_.size());
      offer(offered_, true, offered_.size(), parameter->type.dataType, false);
    }
    for (const ValueId id : program.feeds) names_[id] = offered_[places.at(program.values[id].variable)].name;
    for (std::size_t i = 0; i < program.outputs.size(); ++i) {
      const ValueId root = program.rootOf(program.outputs[i]);
      offer(offered_, false, i, program.values[root].type.dataType, false);
      if (program.values[root].source == Value::Source::Computed)
        names_.try_emplace(root, offered_.back().name);
    }
    std::unordered_map<ValueId, std::string> lastEdits;
    // Of each parameter's overwrites, the first is a result.
    for (const auto& [parameter, value] : program.overwrites)
      names_[value] = lastEdits.try_emplace(parameter, names_[value]).first->second;
    offered_.push_back(workspace_);
  }

  CRoutine write() && {
    for (const Instruction& instruction : program_.instructions) defineStep(instruction);
    layout_ = layOutWorkspace(program_, demands_, ofBodies_);

    std::vector<std::string> statements;
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].function.name.empty()) continue;
      statements.push_back(
          fmt::format("/* {} */\n{}", opNamesOf(program_.instructions[i]),
                      steps_[i].function.statement([&](std::size_t place) { return argumentOf(i, place); })));
    }
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      const ValueId id = program_.outputs[i];
      const std::string& to = offered_[parameterCount_ + i].name;
      const std::string from = addressOf(id);
      if (from != to)
        statements.push_back(copyStatement(to, from, program_.values[id].type.shape.elementCount()));
    }
    return {defineCalling(statements), parameterCount_, program_.typesOf(program_.outputs),
            std::move(layout_.ends)};
  }

 private:
  struct Scratch {
    std::string type;
    std::int64_t offset, count;  // among the step's scratch memory of that type
  };

  /// Its function is offered the inputs, the outputs, the scratch arrays, and then the workspace.
  struct Defined {
    CFunction function = {};  // with no name if there is nothing to do
    std::vector<Scratch> scratch = {};
  };

  std::vector<CRoutine> bodiesOf(const Instruction& instruction) {
    std::vector<CRoutine> bodies;
    for (std::size_t i = 0; instruction.kernel.step && i < instruction.kernel.step->bodies.size(); ++i) {
      const Body& body = instruction.kernel.step->bodies[i];
      requireStackForBody();
      for (const auto& [type, count] :
           bodies.emplace_back(writeRoutine(file_, body.parameters, body.program)).workspace)
        ofBodies_[type] = std::max(ofBodies_[type], count);
    }
    return bodies;
  }

  void defineStep(const Instruction& instruction) {
    const CStep step{file_, program_.typesOf(instruction.inputs), program_.typesOf(instruction.outputs),
                     bodiesOf(instruction), editsOf(instruction)};
    CCode code = codeOfKernel(instruction.kernel, step);
    allowInPlace(step.edits, code.inPlace);
    Defined& defined = steps_.emplace_back();
    CDemand& demand = demands_.emplace_back(CDemand{{}, code.inPlace});
    if (code.text.empty()) return;

    const std::string body = file_.expanded(code.text, code);
    const std::unordered_set<std::string_view> mentioned = identifiersIn(body);
    const bool isApart = std::ranges::all_of(code.inPlace, &ArgSet::empty);
    std::vector<CParameter> offered;
    for (std::size_t i = 0; i < step.inputs.size(); ++i)
      offer(offered, true, i, step.inputs[i].dataType, isApart);
    for (std::size_t i = 0; i < step.outputs.size(); ++i)
      offer(offered, false, i, step.outputs[i].dataType, isApart);
    for (const auto& [name, word, count] : code.scratch) {
      if (!mentioned.contains(name)) continue;
      const std::string type = file_.expanded(word, code);
      defined.scratch.push_back({type, demand.scratch[type], count});
      demand.scratch[type] += count;
      offered.push_back({type + "* restrict", name});
    }
    offered.push_back(workspace_);
    std::string sizes;
    for (const auto& [name, value] : code.sizes) {
      if (mentioned.contains(name)) sizes += fmt::format("const ptrdiff_t {} = {};\n", name, value);
    }
    defined.function = file_.defineFunction("step", offered, sizes + body);
  }

  std::string argumentOf(std::size_t step, std::size_t place) {
    const Instruction& instruction = program_.instructions[step];
    if (place < instruction.inputs.size()) return addressOf(instruction.inputs[place]);
    place -= instruction.inputs.size();
    if (place < instruction.outputs.size()) return addressOf(instruction.outputs[place]);
    place -= instruction.outputs.size();
    if (place == steps_[step].scratch.size()) return workspace_.name;
    const auto& [type, offset, count] = steps_[step].scratch[place];
    return count == 0 ? emptyArray(type)
                      : workspaceAddress(type, layout_.scratchOffsets[step].at(type) + offset);
  }

  /// A var, a state or a constant comes into the file when it is first read.
  std::string addressOf(ValueId id) {
    const ValueId root = program_.rootOf(id);
    const Value& value = program_.values[root];
    if (value.type.shape.elementCount() == 0) return emptyArray(cTypeOf(value.type.dataType));
    if (const auto named = names_.find(root); named != names_.end()) return named->second;
    if (!value.array) return workspaceAddress(cTypeOf(value.type.dataType), layout_.offsets[root]);
    const NDArray array = value.source == Value::Source::Stored ? copyOfValue(*value.variable) : *value.array;
    return names_[root] = defineArray(file_, array, value.variable == nullptr ? "" : value.variable->name);
  }

  CFunction defineCalling(const std::vector<std::string>& statements) {
    std::vector<std::string> calls;
    std::string body;
    for (std::size_t i = 0; i < statements.size(); ++i) {
      body += statements[i];
      const bool endsPart = (i + 1) % mostCallsInFunction == 0 || i + 1 == statements.size();
      if (!endsPart || statements.size() <= mostCallsInFunction) continue;
      const CFunction part = file_.defineFunction("part", offered_, std::exchange(body, {}));
      calls.push_back(part.statement([&](std::size_t place) { return offered_[place].name; }));
    }
    return calls.empty() ? file_.defineFunction("routine", offered_, body) : defineCalling(calls);
  }

  CFile& file_;
  const Program& program_;
  std::size_t parameterCount_;
  CParameter workspace_;
  std::vector<CParameter> offered_;
  std::unordered_map<ValueId, std::string> names_;  // of the roots that are not in the workspace
  std::vector<Defined> steps_;
  std::vector<CDemand> demands_;  // by step
  CElements ofBodies_;            // which all lie below this routine's own values
  CLayout layout_;
};

}  // namespace

CFunction::Arguments CRoutine::arguments(std::vector<std::string> pointers,
                                         const std::vector<std::string>& places) const {
  pointers.resize(parameterCount);
  pointers.insert(pointers.end(), places.begin(), places.end());
  pointers.emplace_back("workspace");
  return [all = std::move(pointers)](std::size_t place) { return all[place]; };
}

CRoutine writeRoutine(CFile& file, const VariableList& parameters, const Program& program) {
  return CRoutineWriter(file, parameters, program).write();
}

std::string copyStatement(const std::string& to, const std::string& from, std::int64_t count) {
  return count == 0 ? "" : fmt::format("memcpy({0}, {1}, {2} * sizeof *{1});\n", to, from, count);
}

}  // namespace dodiff::detail
