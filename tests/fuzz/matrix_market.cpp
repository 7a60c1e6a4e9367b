#include "fuzz.hpp"

void test::fuzz(const std::string& input) {
  const SparseMatrix matrix = loadMatrixMarket(scratchFile("matrix.mtx", input));
  const std::span<const std::int64_t> indices = matrix.indices.values<std::int64_t>();
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < 0 || indices[i] >= matrix.shape[static_cast<int>(i % 2)])
      throw std::logic_error("an entry lies outside the matrix");
  }
}
