#include "import/spelled_attention.hpp"
#include "onnx/ops/families.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

SDVariable gemm(N n) {
  const auto operand = [&](int index, const std::string& flag) {
    return n.flag(flag) && rankOf(n[index]) > 1 ? matrixTranspose(n[index]) : n[index];
  };
  const auto scaled = [&](In x, const std::string& factor) {
    return n.number(factor, 1) == 1 ? x : x * n.number(factor);
  };
  const SDVariable product = scaled(matmul(operand(0, "transA"), operand(1, "transB")), "alpha");
  const SDVariable bias = n.optional(2);
  return !bias.empty() && n.number("beta", 1) != 0 ? product + scaled(bias, "beta") : product;
}

SDVariable triangle(N n) {
  SameDiff& sd = n.sameDiff();
  const SDVariable x = n[0];
  const SDVariable above = countTo(sd, Size(x, -1)) - countTo(sd, Size(x, -2), 0, 2);
  const SDVariable offset = n.hasInput(1) ? reshape(n[1], {}) : valueOf(sd, 0);
  return where(n.flag("upper", true) ? above >= offset : above <= offset, x, 0);
}

}  // namespace

Table onnxMatrices() {
  return {
      {"MatMul", [](N n) { return productOrAttention(n, n[0], n[1]); }, "", "matmul"},
      {"Gemm", gemm, "alpha beta transA transB broadcast"},
      {"Einsum", einsumOrAttention, "equation"},
      direct("Det", det, "det"),
      {"Trilu", triangle, "upper"},
  };
}

}  // namespace dodiff::detail::interchange
