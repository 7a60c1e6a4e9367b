#include "checkpoint.hpp"

#include <algorithm>

#include "autodiff/graph.hpp"
#include "io/assignment.hpp"
#include "io/files.hpp"
#include "io/saved_model.hpp"
#include "linalg/fail.hpp"

namespace dodiff::detail {
namespace {

constexpr const char* prefix = "dodiff/checkpoint/";

/// The arrays whose names start with `start`, without it.
Arrays under(const Arrays& arrays, const std::string& start) {
  Arrays found;
  for (const auto& [name, array] : arrays) {
    if (name.starts_with(start)) found.emplace(name.substr(start.size()), array);
  }
  return found;
}

template <class T>
std::vector<T> read(const Arrays& own, const std::string& name, const Shape& shape) {
  const auto found = own.find(name);
  if (found == own.end() || found->second.shape() != shape || found->second.dataType() != dataTypeOf<T>())
    fail("it has no {} {} named \"{}\"", dataTypeOf<T>(), shape, name);
  return found->second.toVector<T>();
}

std::int64_t readCount(const Arrays& own, const std::string& name) {
  const std::int64_t count = read<std::int64_t>(own, name, {}).front();
  if (count < 0 || count > INT64_MAX / 2) fail("it is damaged: its {} is {}", name, count);
  return count;
}

Progress progressIn(const Arrays& own, Progress progress) {
  if (own.empty()) fail("it is a saved model, not a checkpoint");
  for (const auto& [name, value] : progress.settings) {
    const std::int64_t saved = read<std::int64_t>(own, "settings/" + name, {}).front();
    if (saved != value) fail("it is of a run with {} {}, not {}", name, saved, value);
  }
  if (under(own, "history/").size() != progress.history.curves.size())
    fail("it is of a run with other metrics or validation");
  progress.batch = readCount(own, "batch");
  progress.step = readCount(own, "step");
  progress.loss = read<double>(own, "loss", {}).front();
  progress.totals = {read<double>(own, "sums", {progress.totals.sums.size()}), readCount(own, "examples")};
  const std::int64_t epochs = readCount(own, "epoch");
  for (auto& [name, values] : progress.history.curves)
    values = read<double>(own, "history/" + name, {epochs});
  return progress;
}

}  // namespace

void saveCheckpoint(const SameDiff& sd, std::size_t variableCount, const Progress& progress,
                    const Arrays& listenerStates, const std::filesystem::path& path) {
  const Graph& graph = Access::graph(sd);
  const auto lock = graph.lock();
  withFile("saveCheckpoint", path, [&] {
    SavedModel model = flatten(graph, variableCount);
    const auto add = [&](const std::string& name, const NDArray& array) {
      model.arrays[prefix + name] = array;
    };
    const auto list = [](const std::vector<double>& values) { return NDArray::of({values.size()}, values); };
    for (const auto& [name, value] : progress.settings) add("settings/" + name, NDArray::scalar(value));
    add("epoch", NDArray::scalar(progress.history.epochs()));
    add("batch", NDArray::scalar(progress.batch));
    add("step", NDArray::scalar(progress.step));
    add("loss", NDArray::scalar(progress.loss));
    add("sums", list(progress.totals.sums));
    add("examples", NDArray::scalar(progress.totals.examples));
    for (const auto& [name, values] : progress.history.curves) add("history/" + name, list(values));
    for (const auto& [name, array] : listenerStates) add("listeners/" + name, array);
    writeModel(model, path);
  });
}

Arrays restoreCheckpoint(SameDiff& sd, Progress& progress, std::int64_t batchCount,
                         const std::filesystem::path& path) {
  const Graph& graph = Access::graph(sd);
  return withFile("resumeFrom", path, [&] {
    Arrays arrays = readModel(path).arrays;
    const Arrays own = under(arrays, prefix);
    std::erase_if(arrays, [&](const auto& each) {
      return isReservedName(each.first) && (graph.runs == nullptr || each.first != graph.runs->name);
    });
    try {
      Progress saved = progressIn(own, progress);
      if (saved.batch > batchCount) fail("it lies beyond the last batch");
      assignByName(graph, isWritable, arrays, {});
      progress = std::move(saved);
    } catch (const Error& error) {
      fail("{}\nTo start anew, remove the file, name another, or set resume to false.", error.what());
    }
    return under(own, "listeners/");
  });
}

}  // namespace dodiff::detail
