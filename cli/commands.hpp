// The commands that do more than list a model.
#pragma once

#include "model.hpp"

namespace dodiff::cli {

struct RunOptions {
  std::filesystem::path inputs, outputs;
  bool gradients = false;
};

void run(const ModelSource& source, const RunOptions& options);

struct CheckOptions {
  std::filesystem::path inputs;
  std::int64_t openSize = 3;
  int order = 1;
  std::uint64_t seed = 0;
};

/// Whether it passes.
bool check(const ModelSource& source, const CheckOptions& options);

struct TableOptions {
  CsvOptions csv;
  std::optional<double> missing;
  Names classes;
};

struct TrainOptions {
  std::filesystem::path data, inputs, out, tensorBoard, checkpoint;
  std::optional<std::int64_t> checkpointEvery, newHead;
  std::string loss, labels;
  std::optional<int> classAxis;
  Names variables, frozen;  // patterns
  std::string updater = "adam";
  double learningRate = 1e-3;
  std::string schedule = "constant";
  std::int64_t warmUp = 0;
  double validation = 0;
  std::int64_t epochs = 1;
  std::optional<std::int64_t> batchSize;
  std::int64_t accumulate = 1;
  Cluster cluster;
  std::uint64_t seed = 0;
  bool inferenceMode = false;
  TableOptions table;
};

void train(const ModelSource& source, const TrainOptions& options);

void convert(const ModelSource& source, const std::filesystem::path& inputs,
             const std::filesystem::path& out);

}  // namespace dodiff::cli
