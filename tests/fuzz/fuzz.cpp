#include "fuzz.hpp"

#include <algorithm>

#include "support/files.hpp"

namespace dodiff::test {
namespace {

/// With 2 for each open size.
Shape fedShape(const SDVariable& variable) {
  std::vector<std::int64_t> sizes = variable.shape().toVector();
  std::ranges::replace(sizes, -1, 2);
  return sizes;
}

/// A valid model may ask for any amount of work, which is no finding.
bool isQuick(const SDVariable& variable) {
  double count = 1;
  for (const std::int64_t size : fedShape(variable))
    count *= static_cast<double>(std::max<std::int64_t>(size, 1));
  if (count > 20000) return false;
  if (variable.creator() == nullptr) return true;
  return std::ranges::all_of(variable.creator()->attributes(), [](const auto& attribute) {
    const auto* steps = std::get_if<std::int64_t>(&attribute.second);
    if (attribute.first == "maxIterations" && steps != nullptr && *steps < 0) return false;
    return (attribute.first != "maxIterations" && attribute.first != "length") || steps == nullptr ||
           *steps <= 50;
  });
}

}  // namespace

std::filesystem::path scratchFile(const std::string& name, const std::string& content) {
  static const Folder folder;
  std::filesystem::remove(folder / name);  // some file systems flush a file that is truncated
  return folder.write(name, content);
}

void mayRefuse(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

void exercise(SameDiff& sd, const SDVariables& outputs) {
  toDot(sd);
  sd.summary();
  if (!std::ranges::all_of(sd.variables(), isQuick)) return;
  Arrays feeds;
  for (const SDVariable& input : sd.variables(VariableType::PlaceHolder))
    feeds[input.name()] = NDArray::ones(fedShape(input), input.dataType());
  mayRefuse([&] { evaluateReference(outputs, feeds); });
  mayRefuse([&] { sd.compile({.feeds = feeds, .outputs = outputs, .training = true}).run(); });

  SDVariables leaves = sd.variables(VariableType::PlaceHolder);
  std::ranges::copy(sd.variables(VariableType::Variable), std::back_inserter(leaves));
  std::erase_if(leaves, [](const SDVariable& leaf) { return leaf.dataType() < DataType::Float32; });
  if (!outputs.empty()) sd.compile({.feeds = feeds, .outputs = gradients(outputs[0], leaves)}).run();
}

}  // namespace dodiff::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  setThreadCount(1);
  mayRefuse([&] { fuzz({data, data + size}); });
  return 0;
}
