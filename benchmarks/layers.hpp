// Parts that several models share.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "workload.hpp"

namespace bench {

struct Dense {
  dodiff::SDVariable operator()(const dodiff::SDVariable& x) const {
    return biasAdd(matmul(x, weights), bias);
  }
  dodiff::SDVariable weights, bias;
};

/// A layer from each width to the next.
inline std::vector<Dense> denseLayers(Model& model, const std::vector<std::int64_t>& widths) {
  std::vector<Dense> layers;
  for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
    const double stddev = 1 / std::sqrt(static_cast<double>(widths[i]));
    layers.push_back({model.var(model.normal({widths[i], widths[i + 1]}, stddev)),
                      model.var(model.normal({widths[i + 1]}, 0.01))});
  }
  return layers;
}

inline dodiff::SDVariable labels(Model& model, const dodiff::Shape& shape, std::int64_t classes) {
  return model.feed(model.integers(shape, classes, dodiff::DataType::Int64));
}

/// A var in our layout, from an array in PyTorch's.
inline dodiff::SDVariable rearranged(Model& model, const dodiff::NDArray& array, const dodiff::Axes& order) {
  return model.var(permute(model.constant(array), order).eval());
}

}  // namespace bench
