#include "commands.hpp"
#include "io/files.hpp"
#include "linalg/array/type_set.hpp"

namespace dodiff::cli {
namespace {

/// Of the sum of the floating outputs. An input that has become a constant has one too.
std::map<std::string, SDVariable> gradientsOf(SameDiff& model, const Arrays& inputs) {
  SDVariable total = model.constant(NDArray::scalar(0.0));
  for (const SDVariable& output : floatingOutputsOf(model)) total += cast(sum(output), DataType::Float64);
  Names names;
  SDVariables xs;
  const auto add = [&](const std::string& name, const SDVariable& x) {
    if (x.empty() || !detail::types::floating.has(x.dataType())) return;
    names.push_back("grad/" + name);
    xs.push_back(x);
  };
  for (const auto& [name, array] : inputs)
    add(name, model.hasVariable(name) ? model.getVariable(name) : inputNamed(model, name));
  for (const SDVariable& var : model.variables(VariableType::Variable)) add(var.name(), var);
  std::map<std::string, SDVariable> named;
  for (const SDVariable& gradient : gradients(total, xs)) named.emplace(names[named.size()], gradient);
  return named;
}

}  // namespace

void run(const ModelSource& source, const RunOptions& options) {
  detail::withFile("the outputs", options.outputs, [&] { detail::requireWritable(options.outputs); });
  const Arrays inputs = arraysIn(options.inputs, source);
  SameDiff model = openModel(source, inputs);
  std::map<std::string, SDVariable> wanted =
      options.gradients ? gradientsOf(model, inputs) : decltype(wanted)();
  for (const SDVariable& output : model.getOutputVariables()) {
    if (!wanted.emplace(output.name(), output).first->second.isSame(output))
      fail("the output {:?} has the name of a gradient", output.name());
  }

  PlanSpec spec{.feeds = feedsFor(model, inputs)};
  for (const auto& [name, variable] : wanted) spec.outputs.push_back(variable);
  Plan plan = model.compile(spec, {});
  plan.run();
  Arrays results;
  for (const auto& [name, variable] : wanted)
    results.emplace(name, plan.output(static_cast<int>(results.size())));
  saveArrays(results, options.outputs);
}

}  // namespace dodiff::cli
