// Elementwise mathematics, reductions and products.
#include "import/spelled_attention.hpp"
#include "tensorflow/ops/families.hpp"
#include "whole_numbers.hpp"

namespace dodiff::detail::interchange {
namespace {

Mapping reduction(std::string_view name,
                  SDVariable (*reduce)(const Argument&, const Axes&, const ReduceAttrs&),
                  std::string_view opNames) {
  return {name, [reduce](N n) { return reduce(n[0], toInts(n.constantIntegers(1)), {n.flag("keep_dims")}); },
          "keep_dims", opNames};
}

Mapping extreme(std::string_view name, SDVariable (*find)(const Argument&, int, const ReduceAttrs&),
                std::string_view opNames) {
  const auto build = [find](N n) {
    const SDVariable places = find(n[0], toInt(n.constantInteger(1)), {});
    return n.has("output_type") ? as(places, tensorFlowType(n.integer("output_type"))) : places;
  };
  return {name, build, "output_type", opNames};
}

SDVariable total(N n) {
  SDVariable result = n[0];
  for (In next : n.inputsFrom(1)) result += next;
  return result;
}

SDVariable floorDivide(N n) {
  return types::floating.has(n[0].dataType()) ? floor(n[0] / n[1]) : (n[0] - mod(n[0], n[1])) / n[1];
}

SDVariable power(N n) {
  return types::integer.has(n[0].dataType()) ? wholePower(n, n[0], n[1]) : pow(n[0], n.setting(1));
}

SDVariable squaredDifference(N n) {
  const SDVariable gap = n[0] - n[1];
  return types::complex.has(gap.dataType()) ? conj(gap) * gap : square(gap);
}

/// A negative number of diagonals keeps that whole triangle.
SDVariable band(N n) {
  SameDiff& sd = n.sameDiff();
  const SDVariable above = countTo(sd, Size(n[0], -1)) - countTo(sd, Size(n[0], -2), 0, 2);
  const auto isWithin = [&](In distance, int index) {
    const SDVariable most = as(n[index], DataType::Int64);
    return logicalOr(most < 0, distance <= most);
  };
  return where(logicalAnd(isWithin(-above, 1), isWithin(above, 2)), n[0], zerosLike(n[0]));
}

SDVariable product(N n) {
  const auto operand = [&](int index, const std::string& flag) {
    return n.flag(flag) ? matrixTranspose(n[index]) : n[index];
  };
  return productOrAttention(n, operand(0, "transpose_a"), operand(1, "transpose_b"));
}

SDVariable batchProduct(N n) {
  const auto operand = [&](int index, const std::string& flag) {
    return n.flag(flag) ? conjIfComplex(matrixTranspose(n[index])) : n[index];
  };
  return productOrAttention(n, operand(0, "adj_x"), operand(1, "adj_y"));
}

SDVariable sparseProduct(N n) {
  return sparseTensorDenseMatMul(n[0], n[1], Shape(n.constantIntegers(2)), n[3],
                                 {n.flag("adjoint_a"), n.flag("adjoint_b")});
}

SDVariable converted(N n) { return as(n[0], tensorFlowType(n.integer("DstT"))); }

Mapping comparison(std::string_view name, SDVariable (*compare)(const Operand&, const Operand&),
                   std::string_view opNames) {
  Mapping row = direct(name, compare, opNames);
  row.attributes = "incompatible_shape_error";  // which here they always are
  return row;
}

}  // namespace

Table tensorFlowArithmetic() {
  return {
      direct("Add", operator+),
      direct("AddV2", operator+, "add accumulate broadcastadd"),
      {"AddN", total},
      {"Sub", [](N n) { return n[0] - n[1]; }, "", "subtract broadcastsub"},
      direct("Mul", operator*, "multiply broadcastmul"),
      direct("RealDiv", operator/, "divide broadcastdiv"),
      {"FloorDiv", floorDivide},
      direct("FloorMod", mod, "mod"),
      {"Neg", [](N n) { return -n[0]; }, "", "negative"},
      direct("Maximum", maximum, "maximum broadcast_max"),
      direct("Minimum", minimum, "minimum broadcast_min"),
      {"ClipByValue", [](N n) { return clip(n[0], n.setting(1), n.setting(2)); }, "", "clip"},
      {"Pow", power, "", "pow"},
      {"SquaredDifference", squaredDifference},
      direct("Abs", abs, "abs"),
      direct("Sign", sign, "sign"),
      direct("Floor", floor, "floor"),
      direct("Ceil", ceil, "ceil"),
      direct("Round", round, "round"),
      direct("Square", square, "square"),
      direct("Reciprocal", reciprocal, "reciprocal"),
      direct("Sqrt", sqrt, "sqrt"),
      direct("Rsqrt", rsqrt, "rsqrt"),
      direct("Exp", exp, "exp"),
      direct("Expm1", expm1, "expm1"),
      direct("Log", log, "log"),
      direct("Log1p", log1p, "log1p"),
      direct("Erf", erf, "erf"),
      direct("Erfc", erfc, "erfc"),
      direct("Lgamma", lgamma, "lgamma"),
      direct("Sin", sin, "sin"),
      direct("Cos", cos, "cos"),
      direct("Tan", tan, "tan"),
      direct("Asin", asin, "asin"),
      direct("Acos", acos, "acos"),
      direct("Atan", atan, "atan"),
      direct("Atan2", atan2, "atan2"),
      direct("Sinh", sinh, "sinh"),
      direct("Cosh", cosh, "cosh"),
      direct("Asinh", asinh, "asinh"),
      direct("Acosh", acosh, "acosh"),
      direct("Atanh", atanh, "atanh"),
      comparison("Equal", operator==, "equal broadcast_equalto"),
      comparison("NotEqual", operator!=, "not_equal broadcast_notequal"),
      direct("Less", operator<, "less broadcast_lessthan"),
      direct("LessEqual", operator<=, "less_equal broadcast_lessthanorequal"),
      direct("Greater", operator>, "greater broadcast_greaterthan"),
      direct("GreaterEqual", operator>=, "greater_equal broadcast_greaterthanorequal"),
      direct("LogicalAnd", logicalAnd, "logical_and"),
      direct("LogicalOr", logicalOr, "logical_or"),
      direct("LogicalNot", logicalNot, "logical_not"),
      direct("IsNan", isNaN, "is_nan"),
      direct("IsInf", isInf, "is_inf"),
      direct("IsFinite", isFinite, "is_finite"),
      {"Select", [](N n) { return where(withTrailingAxes(n[0], rankOf(n[1])), n[1], n[2]); }},
      {"SelectV2", [](N n) { return where(n[0], n[1], n[2]); }, "", "where"},
      {"Cast", converted, "DstT Truncate=0", "cast"},
      reduction("Sum", sum, "reduce_sum"),
      reduction("Mean", meanOfAny, "reduce_mean"),
      reduction("Prod", prod, "reduce_prod"),
      reduction("Max", max, "reduce_max"),
      reduction("Min", min, "reduce_min"),
      reduction("Any", reduceAny, ""),
      reduction("All", reduceAll, ""),
      extreme("ArgMax", argmax, "argmax"),
      extreme("ArgMin", argmin, "argmin"),
      {"Cumsum",
       [](N n) {
         return cumsum(n[0], toInt(n.constantInteger(1)), {n.flag("exclusive"), n.flag("reverse")});
       },
       "exclusive reverse", "cumsum"},
      {"TopKV2",
       [](N n) {
         const TopK found = topK(n[0], n.constantInteger(1));
         return SDVariables{found.values, as(found.indices, tensorFlowType(n.integer("index_type", 3)))};
       },
       "sorted"},
      {"MatMul", product, "transpose_a transpose_b", "matmul"},
      {"BatchMatMul", batchProduct, "adj_x adj_y"},
      {"BatchMatMulV2", batchProduct, "adj_x adj_y"},
      {"MatrixBandPart", band},
      {"Einsum", einsumOrAttention, "equation"},
      {"SparseTensorDenseMatMul", sparseProduct, "adjoint_a adjoint_b", "sparse_tensor_dense_matmul"},
  };
}

}  // namespace dodiff::detail::interchange
