#include "cpu/long_windows.hpp"

#include <algorithm>
#include <array>

#include "linalg/array/array_access.hpp"

namespace dodiff::detail {

Kernel widened(const Kernel& wide, const std::array<std::int64_t, 3>& counts) {
  std::array<std::size_t, 4> offsets = {alignedSize(wide.scratchBytes)};
  for (std::size_t i = 0; i < counts.size(); ++i)
    offsets[i + 1] = offsets[i] + alignedSize(counts[i] * sizeof(double));

  const auto run = [=](const Buffers& buffers) {
    const auto copy = [&](int i) {
      return reinterpret_cast<double*>(static_cast<std::byte*>(buffers.scratch) + offsets[i]);
    };
    for (const int i : {0, 1}) std::copy_n(buffers.input<float>(i), counts[i], copy(i));
    const std::array<const void*, 2> inputs = {copy(0), copy(1)};
    void* output = copy(2);
    wide.run({inputs.data(), &output, buffers.scratch});
    std::transform(copy(2), copy(2) + counts[2], buffers.output<float>(),
                   [](double sum) { return static_cast<float>(sum); });
  };
  return {.run = run, .scratchBytes = offsets.back()};
}

}  // namespace dodiff::detail
