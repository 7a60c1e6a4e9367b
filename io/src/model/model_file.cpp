#include "dodiff/io/model_file.hpp"

#include "autodiff/graph.hpp"
#include "io/files.hpp"
#include "io/saved_model.hpp"

namespace dodiff {

using namespace detail;

void save(const SameDiff& sd, const std::filesystem::path& path) {
  withFile("save", path, [&] {
    const Graph& graph = Access::graph(sd);
    const auto lock = graph.lock();
    writeModel(flatten(graph), path);
  });
}

SameDiff load(const std::filesystem::path& path, const OpRegistry& ownOps) {
  return withFile("load", path, [&] { return rebuild(readModel(path), ownOps); });
}

}  // namespace dodiff
