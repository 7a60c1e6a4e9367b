#include "linalg/elementwise/element_map.hpp"

#include <array>
#include <vector>

#include "linalg/array/array_access.hpp"
#include "walk/matrix_copy.hpp"

namespace dodiff::detail {

void mapRuns(const ElementCode& code, std::span<const NDArray> inputs, std::span<const Strides> strides,
             const NDArray& out) {
  std::vector<Strides> arrays(strides.begin(), strides.end());
  arrays.push_back(contiguousStrides(out.shape()));
  const Runs runs(out.shape(), arrays);
  std::array<NDArray, maxElementInputs> buffers;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (runs.run.strides[i] != 1) buffers[i] = allocateArray({runs.run.size}, inputs[i].dataType());
  }
  forEachPosition(runs.outer, [&](const Odometer& at) {
    std::array<const void*, maxElementInputs> sources{};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const auto size = static_cast<std::int64_t>(sizeOf(inputs[i].dataType()));
      const auto* first = static_cast<const std::byte*>(rawData(inputs[i])) + at.offset(i) * size;
      sources[i] = first;
      if (runs.run.strides[i] == 1) continue;
      auto* buffer = static_cast<std::byte*>(writableData(buffers[i]));
      copyMatrix(size, first, {}, {runs.run.size, {runs.run.strides[i], 1}}, buffer);
      sources[i] = buffer;
    }
    auto* results =
        static_cast<std::byte*>(writableData(out)) + at.offset(inputs.size()) * sizeOf(code.result);
    code.expression(runs.run.size, results, sources.data());
  });
}

}  // namespace dodiff::detail
