#include <algorithm>

#include <fnmatch.h>

#include "dodiff/interchange.hpp"

#include "autodiff/region.hpp"
#include "interchange/producer.hpp"
#include "io/files.hpp"
#include "io/listing.hpp"
#include "new_head.hpp"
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

/// Over a run of so many steps.
Schedule scheduleOf(const TrainOptions& options, std::int64_t steps) {
  if (options.schedule == "constant") return warmUp(options.warmUp);
  const std::int64_t falling = steps - options.warmUp;
  if (falling < 1)
    fail("--warm-up takes {} steps, which leaves none of the run's {} to --schedule", options.warmUp, steps);
  const Schedule linear = [=](const SDVariable& step) { return maximum(1 - step / falling, 0); };
  return warmUp(options.warmUp, options.schedule == "cosine" ? cosineDecay(falling) : linear);
}

Updater updaterOf(const TrainOptions& options, const Schedule& schedule) {
  const double rate = options.learningRate;
  if (options.updater == "sgd") return Sgd{.learningRate = rate, .schedule = schedule};
  if (options.updater == "adamw") return AdamW{.learningRate = rate, .schedule = schedule};
  if (options.updater == "rmsprop") return RmsProp{.learningRate = rate, .schedule = schedule};
  return Adam{.learningRate = rate, .schedule = schedule};
}

std::int64_t stepCountOf(const TrainingConfig& config, const Arrays& data) {
  const Shape shape = data.empty() ? Shape() : data.begin()->second.shape();
  const std::int64_t examples = shape.rank() == 0 ? 0 : shape[0];
  // With no batch, fit says what is wrong.
  const std::int64_t batches = (examples - (config.dropLast ? 0 : 1)) / config.batchSize / config.accumulate +
                               (config.dropLast ? 0 : 1);
  return std::min(config.epochs, INT64_MAX / std::max<std::int64_t>(batches, 1)) *
         std::max<std::int64_t>(batches, 1);
}

TrainingConfig configOf(const SameDiff& model, const Objective& objective, const ModelSource& source,
                        const TrainOptions& options) {
  TrainingConfig config{.loss = objective.loss,
                        .minimize = {.variables = chosenVariables(objective.loss, source, options)},
                        .epochs = options.epochs,
                        .seed = options.seed,
                        .feeds = objective.feeds,
                        .metrics = objective.metrics,
                        .listeners = {progressBar()},
                        .training = !options.inferenceMode,
                        .accumulate = options.accumulate,
                        .cluster = options.cluster};
  if (!options.tensorBoard.empty()) config.listeners.push_back(tensorBoard(options.tensorBoard));
  if (!options.checkpoint.empty())
    config.listeners.push_back(checkpoints(options.checkpoint, {.everySteps = options.checkpointEvery}));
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

/// The model with its new head, if it is to have one.
NewHead modelToTrain(const ModelSource& whole, const Arrays& fixed, const Names& selected,
                     const TrainOptions& options) {
  SameDiff model = openModel(whole, fixed);
  if (!options.newHead) return {std::move(model), {}};
  const SDVariables all = model.getOutputVariables();
  if (!isBuiltInLoss(options.loss)) fail("--new-head needs one of the losses that --help lists");
  selectOutputs(model, selected, options);
  const std::string output = trainedOutputOf(model).name();
  model.setOutputVariables(all);
  return withNewHead(model, output, *options.newHead, options.seed);
}

void requireOwnFile(const std::filesystem::path& checkpoint, const ModelSource& source,
                    const TrainOptions& options) {
  for (const std::filesystem::path& other : {source.path, options.out, options.data, options.inputs}) {
    std::error_code unknown;
    if (!checkpoint.empty() && !other.empty() &&
        weakly_canonical(absolute(checkpoint), unknown) == weakly_canonical(absolute(other), unknown) &&
        !unknown)
      fail("--checkpoint needs a file of its own, not {:?}", other.string());
  }
}

}  // namespace

void train(const ModelSource& source, const TrainOptions& options) {
  const bool writes = options.cluster.rank() == 0;
  if (writes) requireSavable(options.out);
  requireOwnFile(options.checkpoint, source, options);
  // What is written has nothing of the loss or the updater. Opened alike, the two have the same names.
  ModelSource whole = source;
  whole.outputs.clear();
  whole.arrays.names.clear();  // those are of the data
  const Arrays fixed = arraysIn(options.inputs, whole);
  SameDiff result = modelToTrain(whole, fixed, source.outputs, options).model;
  if (writes && detail::extensionOf(options.out) == ".onnx") requireExportable(result, source, options.out);

  auto [model, headWeights] = modelToTrain(whole, fixed, source.outputs, options);
  selectOutputs(model, source.outputs, options);
  const Objective objective = objectiveOf(model, feedsFor(model, fixed), source, options);
  TrainingConfig config = configOf(model, objective, source, options);
  const Names trained = namesOf(config.minimize.variables.list().value_or(SDVariables()));
  for (const std::string& name : headWeights) {
    if (std::ranges::count(trained, name) == 0)
      fail("the new head's weight {:?} would stay random, since it is not trained", name);
  }
  DataSplit data{objective.data, {}};
  if (options.validation > 0) data = splitData(objective.data, options.validation, options.seed);
  config.validation = data.heldOut;
  config.updater = updaterOf(options, scheduleOf(options, stepCountOf(config, data.training)));
  fit(model, data.training, config, {});

  if (!writes) return;
  setWeights(result, getWeights(model));
  saveModel(result, source, options.out);
}

}  // namespace dodiff::cli
