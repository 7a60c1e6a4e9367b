// Matrix products. The innermost loop runs along the second factor as it is stored, so compilers vectorise
// it.

#include "c_source/c_steps.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

constexpr const char* productByRows = R"(
for (ptrdiff_t i = 0; i < rows; ++i) {
  for (ptrdiff_t j = 0; j < columns; ++j) sums[j] = 0;
  for (ptrdiff_t k = 0; k < depth; ++k) {
    const $Sum factor = ($Sum)a[i * aRow + k * aDepth];
    for (ptrdiff_t j = 0; j < columns; ++j) sums[j] += factor * ($Sum)b[k * bDepth + j];
  }
  for (ptrdiff_t j = 0; j < columns; ++j) c[i * columns + j] = ($T)sums[j];
})";

/// A compiler may not reorder one sum of floats, so each is made in several parts.
constexpr const char* productByDots = R"(
for (ptrdiff_t i = 0; i < rows; ++i) {
  for (ptrdiff_t j = 0; j < columns; ++j) {
    const $A* left = a + i * aRow;
    const $B* right = b + j * bColumn;
    $Sum parts[8] = {0}, sum = 0;
    for (ptrdiff_t k = 0; k < whole; k += 8) {
      for (int part = 0; part < 8; ++part) {
        parts[part] += ($Sum)left[(k + part) * aDepth] * ($Sum)right[(k + part) * bDepth];
      }
    }
    for (int part = 0; part < 8 && whole != 0; ++part) sum += parts[part];
    for (ptrdiff_t k = whole; k < depth; ++k) sum += ($Sum)left[k * aDepth] * ($Sum)right[k * bDepth];
    c[i * columns + j] = ($T)sum;
  }
})";

/// Along an axis of a batch of this rank, to which the factor broadcasts.
std::int64_t batchStrideOf(const Factor& factor, int axis, int rank) {
  const int own = axis - rank + factor.shape.rank() - 2;
  return own < 0 || factor.shape[own] == 1 ? 0 : factor.window.strides[own];
}

/// From row to row and from column to column, as the factor is used.
std::pair<std::int64_t, std::int64_t> matrixStridesOf(const Factor& factor) {
  const std::int64_t pitch = factor.window.strides[factor.shape.rank() - 2];
  if (factor.adjoint) return {1, pitch};
  return {pitch, 1};
}

}  // namespace

std::string sumTypeOf(DataType type, std::int64_t terms) {
  constexpr std::int64_t mostInSingle = 1024;
  return type == DataType::Float32 && terms <= mostInSingle ? "float" : std::string(cTotalOf(type));
}

CCode cCodeOf(const ProductSpec& product, const CStep& step) {
  const std::int64_t depth = product.a.shape[product.a.adjoint ? -2 : -1];
  const std::int64_t count = product.c.elementCount();
  if (depth == 0 || count == 0)
    return {product.type, "for (ptrdiff_t i = 0; i < count; ++i) out0[i] = 0;", {{"count", count}}};

  const int rank = product.c.rank() - 2;
  const Strides ofC = contiguousStrides(product.c);
  std::vector<Dimension> batch;
  for (int axis = 0; axis < rank; ++axis)
    batch.push_back(
        {product.c[axis],
         {batchStrideOf(product.a, axis, rank), batchStrideOf(product.b, axis, rank), ofC[axis]}});
  const CLoops loops(batch, 'm');
  const std::int64_t columns = product.c[-1];
  const auto [aRow, aDepth] = matrixStridesOf(product.a);
  const auto [bDepth, bColumn] = matrixStridesOf(product.b);
  const bool byRows = !product.b.adjoint && columns != 1;
  return {
      .type = product.type,
      .text = fmt::format(
          "{}const $A* a = in0 + ({});\nconst $B* b = in1 + ({});\n$T* c = out0 + ({});\n{}\n{}",
          loops.open(), loops.offset(0, product.a.window.offset), loops.offset(1, product.b.window.offset),
          loops.offset(2), byRows ? productByRows : productByDots, loops.close()),
      .sizes = {{"rows", product.c[-2]},
                {"columns", columns},
                {"depth", depth},
                {"whole", depth / 8 * 8},
                {"aRow", aRow},
                {"aDepth", aDepth},
                {"bDepth", bDepth},
                {"bColumn", bColumn}},
      .words = {{"Sum", sumTypeOf(product.type, depth)},
                {"A", std::string(cTypeOf(step.inputs[0].dataType))},
                {"B", std::string(cTypeOf(step.inputs[1].dataType))}},
      .scratch = {{"sums", "$Sum", columns}}};
}

}  // namespace dodiff::detail
