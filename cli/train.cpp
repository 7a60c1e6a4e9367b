#include <algorithm>

#include <fnmatch.h>

#include "dodiff/interchange.hpp"

#include "autodiff/region.hpp"
#include "interchange/producer.hpp"
#include "io/files.hpp"
#include "io/listing.hpp"
#include "objective.hpp"

namespace dodiff::cli {
namespace {

bool matches(const std::string& pattern, const SDVariable& var) {
  return pattern == var.name() || fnmatch(pattern.c_str(), var.name().c_str(), 0) == 0;
}

/// The names that PyTorch's exporters give to what was no parameter.
bool isMadeByExporter(const std::string& name) {
  return name.starts_with("val_") || name.starts_with("onnx::") || name.find('/') != std::string::npos ||
         name.find_first_not_of("0123456789") == std::string::npos;
}

/// Most exporters store an epsilon or a scale as they do a weight. So by default a scalar is trained only if
/// it was a parameter in PyTorch, or if there is nothing else.
SDVariables chosenVariables(const SDVariable& loss, const ModelSource& source, const TrainOptions& options) {
  SDVariables vars = detail::checkedLeaves(loss);
  std::erase_if(vars, [](const SDVariable& leaf) { return leaf.variableType() != VariableType::Variable; });
  Names names;
  for (const SDVariable& var : vars) names.push_back(var.name());
  for (const Names& patterns : {options.variables, options.frozen}) {
    for (const std::string& pattern : patterns) {
      if (std::ranges::any_of(vars, [&](const SDVariable& var) { return matches(pattern, var); })) continue;
      fail("no variable matches {:?}; those that the loss depends on, and that are no constants, are {}",
           pattern, detail::listing(names));
    }
  }
  const auto isScalar = [](const SDVariable& var) { return var.shape().rank() == 0; };
  const bool allScalars = std::ranges::all_of(vars, isScalar);
  const bool namesTell = std::ranges::any_of(vars, isScalar) && detail::extensionOf(source.path) == ".onnx" &&
                         detail::interchange::producerOf(source.path) == "pytorch";
  const auto isWeight = [&](const SDVariable& var) {
    return allScalars || !isScalar(var) || (namesTell && !isMadeByExporter(var.name()));
  };
  std::erase_if(vars, [&](const SDVariable& var) {
    const auto isOf = [&](const std::string& pattern) { return matches(pattern, var); };
    const bool chosen =
        options.variables.empty() ? isWeight(var) : std::ranges::any_of(options.variables, isOf);
    return !chosen || std::ranges::any_of(options.frozen, isOf);
  });
  if (vars.empty()) fail("no variable is left to train");
  return vars;
}

Updater updaterOf(const TrainOptions& options) {
  if (options.updater == "sgd") return Sgd{options.learningRate};
  if (options.updater == "adamw") return AdamW{options.learningRate};
  if (options.updater == "rmsprop") return RmsProp{options.learningRate};
  return Adam{options.learningRate};
}

TrainingConfig configOf(const SameDiff& model, const Objective& objective, const ModelSource& source,
                        const TrainOptions& options) {
  TrainingConfig config{.loss = objective.loss,
                        .updater = updaterOf(options),
                        .minimize = {.variables = chosenVariables(objective.loss, source, options)},
                        .epochs = options.epochs,
                        .seed = options.seed,
                        .feeds = objective.feeds,
                        .metrics = objective.metrics,
                        .listeners = {progressBar()},
                        .training = !options.inferenceMode};
  if (!options.tensorBoard.empty()) config.listeners.push_back(tensorBoard(options.tensorBoard));
  config.batchSize = options.batchSize.value_or(config.batchSize);
  for (const SDVariable& input : inputsOf(model)) {
    const std::int64_t fixed = input.shape().rank() == 0 ? -1 : input.shape()[0];
    if (fixed == -1 || objective.feeds.contains(input.name())) continue;
    if (options.batchSize.value_or(fixed) != fixed)
      fail("the model's input {:?} fixes the size of a batch at {}", input.name(), fixed);
    config.batchSize = fixed;
    config.dropLast = true;
  }
  return config;
}

void selectOutputs(SameDiff& model, const Names& names, const TrainOptions& options) {
  if (!isBuiltInLoss(options.loss) && !model.hasVariable(options.loss))
    fail("--loss is {:?}, which is neither a variable of the model nor a loss that --help lists",
         options.loss);
  SDVariables outputs;
  for (const std::string& name : isBuiltInLoss(options.loss) ? names : Names{options.loss}) {
    if (!model.hasVariable(name))
      fail("--select is {:?}, but no output of the model comes from a value of that name", name);
    outputs.push_back(model.getVariable(name));
  }
  if (!outputs.empty()) model.setOutputVariables(outputs);
}

}  // namespace

void train(const ModelSource& source, const TrainOptions& options) {
  requireSavable(options.out);
  // What is written has nothing of the loss or the updater. Opened alike, the two have the same names.
  ModelSource whole = source;
  whole.outputs.clear();
  whole.arrays.names.clear();  // those are of the data
  const Arrays fixed = arraysIn(options.inputs, whole);
  SameDiff result = openModel(whole, fixed);
  if (detail::extensionOf(options.out) == ".onnx") requireExportable(result, source, options.out);

  SameDiff model = openModel(whole, fixed);
  selectOutputs(model, source.outputs, options);
  const Objective objective = objectiveOf(model, feedsFor(model, fixed), source, options);
  TrainingConfig config = configOf(model, objective, source, options);
  DataSplit data{objective.data, {}};
  if (options.validation > 0) data = splitData(objective.data, options.validation, options.seed);
  config.validation = data.heldOut;
  fit(model, data.training, config, {});

  setWeights(result, getWeights(model));
  saveModel(result, source, options.out);
}

}  // namespace dodiff::cli
