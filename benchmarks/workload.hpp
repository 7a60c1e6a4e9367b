// What a benchmark is made of. Each has a twin of the same name in peers/.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <dodiff/dodiff.hpp>

namespace bench {

/// A graph, and its inputs in the order that the peers list them. They are the peers' very arrays if a
/// folder of those is given, and otherwise random ones like them.
class Model {
 public:
  explicit Model(std::filesystem::path folder = {}) : folder_(std::move(folder)) {}

  /// For building the same workload again: it hands out this model's inputs, without drawing or reading them.
  Model withEmptyGraph() const;

  const std::filesystem::path& folder() const { return folder_; }

  dodiff::NDArray normal(const dodiff::Shape& shape, double stddev = 1,
                         dodiff::DataType type = dodiff::DataType::Float32);
  dodiff::NDArray integers(const dodiff::Shape& shape, std::int64_t limit, dodiff::DataType type);

  /// The indices of a sparse matrix's entries.
  dodiff::NDArray places(std::int64_t entries, std::int64_t rows, std::int64_t columns);

  dodiff::SDVariable feed(const dodiff::NDArray& array) { return feed(array, array.shape()); }

  /// A feed of Float64 draws.
  dodiff::SDVariable doubles(const dodiff::Shape& shape, double stddev = 1) {
    return feed(normal(shape, stddev, dodiff::DataType::Float64));
  }

  /// The same as feed, with its first size left open.
  dodiff::SDVariable openFeed(const dodiff::NDArray& array);
  dodiff::SDVariable var(const dodiff::NDArray& initial);
  dodiff::SDVariable state(const dodiff::NDArray& initial);
  dodiff::SDVariable constant(const dodiff::NDArray& value) { return graph_.constant(value); }

  dodiff::Plan forward(const dodiff::SDVariable& result) { return forward(dodiff::SDVariables{result}); }
  dodiff::Plan forward(const dodiff::SDVariables& results);

  dodiff::Plan withGradients(const dodiff::SDVariable& value, const dodiff::SDVariables& variables);

  /// The loss, and a step of Adam.
  dodiff::Plan trainingStep(const dodiff::SDVariable& loss);

  dodiff::Plan updating(const std::vector<dodiff::Update>& updates, const dodiff::SDVariables& outputs = {});

  /// The same step, with no loss.
  dodiff::Plan updatesAlone(const dodiff::SDVariable& loss);

 private:
  dodiff::NDArray next(const std::function<dodiff::NDArray(std::uint64_t seed)>& draw);

  dodiff::SDVariable feed(const dodiff::NDArray& array, const dodiff::Shape& shape);

  std::filesystem::path folder_;
  std::vector<dodiff::NDArray> inputs_;
  std::size_t inputsUsed_ = 0;
  int names_ = 0;
  dodiff::SameDiff graph_;
  dodiff::Arrays feeds_;
};

struct Workload {
  std::string name;
  std::function<dodiff::Plan(Model&)> build;
  bool timesBuilding = false;  // from an empty graph to a plan, in place of a run
  double tolerance = 1e-4;     // of a difference from the peer, over its largest element
};

std::vector<Workload> coreOps();
std::vector<Workload> models();
std::vector<Workload> furtherModels();
std::vector<Workload> derivatives();
std::vector<Workload> scalars();
std::vector<Workload> tables();

/// Those that are imported need the peers' files.
std::vector<Workload> largerModels(bool hasFiles);

/// Registers the benchmarks of growth.cpp, which have no twins.
void addGrowth();

/// A step on 256 rows of a table that is 64 wide.
dodiff::Plan embeddingStep(Model& model, std::int64_t rows, const dodiff::Updater& updater,
                           bool lazy = false);

dodiff::Plan causalAttention(Model& model, std::int64_t heads, std::int64_t tokens, bool withGradients);

}  // namespace bench
