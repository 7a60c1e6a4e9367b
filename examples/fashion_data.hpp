// Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017): images of clothes, 28 by 28 pixels, in ten classes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <string>

#include <dodiff/dodiff.hpp>

/// Where Debian's dataset-fashion-mnist puts it.
inline constexpr const char* fashionFolder = "/usr/share/datasets/fashion-mnist";

/// Reads "train" or "t10k", gzipped or not, as UInt8 "images" [examples, 28, 28, 1] and "labels".
inline dodiff::Arrays loadFashion(const std::filesystem::path& folder, const std::string& split,
                                  std::int64_t most = INT64_MAX) {
  const auto read = [&](const std::string& name, const dodiff::Shape& shape) {
    const dodiff::NDArray all =
        dodiff::loadIdx(folder / (exists(folder / name) ? name : name + ".gz")).reshape(shape);
    return all.rows(0, std::min(most, all.shape()[0]));
  };
  return {{"images", read(split + "-images-idx3-ubyte", {-1, 28, 28, 1})},
          {"labels", read(split + "-labels-idx1-ubyte", {-1})}};
}

inline void printAccuracy(const std::string& title, const dodiff::SDVariable& scores,
                          const dodiff::Arrays& data) {
  const double share = evaluateClasses(predict(scores, data), data.at("labels")).accuracy;
  std::cout << title << ": " << std::fixed << std::setprecision(1) << 100 * share << "%\n";
}
