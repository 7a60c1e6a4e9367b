#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace dodiff {

/// One figure of a training.
struct Curve {
  std::string name;
  std::vector<double> values;  // by epoch

  bool operator==(const Curve& other) const = default;
};

/// The means over each finished epoch's examples: "loss" and each metric, and then the same for the
/// validation data, as "validation/loss" and so on.
struct History {
  std::vector<Curve> curves = {};

  /// How many have been finished.
  std::int64_t epochs() const;

  /// Throws if no curve has that name.
  const std::vector<double>& operator[](const std::string& name) const&;
  std::vector<double> operator[](const std::string& name) && { return (*this)[name]; }

  bool operator==(const History& other) const = default;
};

/// A row for each epoch.
std::string toCsv(const History& history);

/// A chart for the loss and for each metric, with its training and validation curves.
std::string toSvg(const History& history);

/// As one of those two, by the path's extension.
void saveHistory(const History& history, const std::filesystem::path& path);

}  // namespace dodiff
