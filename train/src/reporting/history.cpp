#include "dodiff/train/history.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "io/csv_text.hpp"
#include "io/files.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {

using namespace detail;

std::int64_t History::epochs() const {
  std::int64_t most = 0;
  for (const Curve& curve : curves) most = std::max(most, std::ssize(curve.values));
  return most;
}

const std::vector<double>& History::operator[](const std::string& name) const& {
  std::vector<std::string_view> names;
  for (const Curve& curve : curves) {
    if (curve.name == name) return curve.values;
    names.push_back(curve.name);
  }
  fail("the history has no curve {:?}, but only {}", name, names);
}

std::string toCsv(const History& history) {
  std::string text = "epoch";
  for (const Curve& curve : history.curves) text += ',' + textCell(curve.name);
  for (std::int64_t epoch = 0; epoch < history.epochs(); ++epoch) {
    text += fmt::format("\n{}", epoch + 1);
    for (const auto& [name, values] : history.curves)
      text += epoch < std::ssize(values) ? fmt::format(",{}", values[epoch]) : ",";
  }
  return text + '\n';
}

void saveHistory(const History& history, const std::filesystem::path& path) {
  withFile("saveHistory", path, [&] {
    const std::string extension = extensionOf(path);
    if (extension != ".csv" && extension != ".svg") fail("the name must end in .csv or .svg");
    writeFile(path, {extension == ".csv" ? toCsv(history) : toSvg(history)});
  });
}

}  // namespace dodiff
