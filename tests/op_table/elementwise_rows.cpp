#include "op_table/table.hpp"

namespace dodiff::test {
namespace {

using Domain = Sample::Domain;
using In = const SDVariable&;
constexpr Domain positive = Domain::Positive;

/// Rank 0, size 0, size 1, no multiple of a SIMD width, and enough for threads.
std::vector<Samples> unaryCases(Domain domain) {
  std::vector<Samples> cases;
  for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{1}, Shape{3, 13}, Shape{33001}})
    cases.push_back({{shape, domain}});
  return cases;
}

/// Also each side stretched, in short rows and in long ones.
std::vector<Samples> binaryCases(Domain left, Domain right) {
  const std::vector<std::pair<Shape, Shape>> shapes = {{{}, {}},
                                                       {{0, 3}, {3}},
                                                       {{1}, {1}},
                                                       {{3, 13}, {3, 13}},
                                                       {{}, {37}},
                                                       {{5, 1}, {1, 3}},
                                                       {{2, 3, 4}, {2, 1, 4}},
                                                       {{1201, 7}, {1201, 1}},
                                                       {{7}, {1201, 7}},
                                                       {{5, 300}, {5, 1}}};
  std::vector<Samples> cases;
  cases.reserve(shapes.size());
  for (const auto& [a, b] : shapes) cases.push_back({{a, left}, {b, right}});
  return cases;
}

Row unary(const std::string& name, const DataTypes& types, const std::function<SDVariable(In)>& function,
          Domain domain = Domain::Any) {
  return {name, types, [=](const SDVariables& x) { return function(x[0]); }, unaryCases(domain)};
}

Row binary(const std::string& name, const DataTypes& types, const std::function<SDVariable(In, In)>& function,
           Domain left = Domain::Any, Domain right = Domain::Any) {
  return {name, types, [=](const SDVariables& x) { return function(x[0], x[1]); }, binaryCases(left, right)};
}

using Broadcast = SDVariable (*)(const Argument&, const SDVariable&, const Axes&);

void addBroadcastRows(std::vector<Row>& rows, const std::string& name, const DataTypes& types,
                      Broadcast function, Domain left = Domain::Any, Domain right = Domain::Any) {
  const auto add = [&](const Axes& dimension, const std::vector<std::pair<Shape, Shape>>& shapes) {
    Row row{name, types, [=](const SDVariables& x) { return function(x[0], x[1], dimension); }, {}};
    for (const auto& [x, y] : shapes) row.cases.push_back({{x, left}, {y, right}});
    rows.push_back(row);
  };
  add({}, {{{}, {}}, {{5}, {}}, {{5}, {5}}});
  add({0}, {{{0, 3}, {0}}, {{3, 0}, {3}}, {{3, 5}, {1, 3}}, {{3, 5}, {3, 1}}, {{9, 301}, {9}}});
  add({-1, 0}, {{{2, 3, 4}, {4, 2}}, {{2, 3, 4}, {2, 1, 4}}, {{3, 2, 1100}, {1100, 3}}});
}

Row whereRow() {
  const auto condition = [](const Shape& shape) { return Sample::indices(shape, 2, DataType::Bool); };
  return {"where",
          anyType,
          [](const SDVariables& x) { return where(x[0], x[1], x[2]); },
          {{condition({}), {{}}, {{}}},
           {condition({0}), {{0}}, {{}}},
           {condition({3, 1}), {{13}}, {{3, 13}}},
           {condition({900, 5}), {{5}}, {{900, 1}}}}};
}

}  // namespace

std::vector<Row> elementwiseRows() {
  std::vector<Row> rows = {
      unary("abs", numeric, dodiff::abs),
      unary("conj", differentiable, dodiff::conj),
      unary("exp", differentiable, dodiff::exp),
      unary("expm1", differentiable, dodiff::expm1),
      unary("identity", anyType, identityOf),
      unary("imag", complexes, dodiff::imag),
      unary("log", differentiable, dodiff::log, positive),
      unary("negative", numeric, std::negate()),
      unary("real", complexes, dodiff::real),
      unary("reciprocal", differentiable, reciprocal, positive),
      unary("relu", floating, relu),
      unary("sigmoid", floating, sigmoid),
      unary("sigmoid_slope", floating, [](In x) { return grad(sigmoid(x), x); }),
      unary("sign", reals, sign),
      unary("softplus", floating, softplus),
      unary("sqrt", differentiable, dodiff::sqrt, positive),
      unary("square", numeric, square),
      unary("tanh", differentiable, dodiff::tanh),
      unary("sin", differentiable, dodiff::sin),
      unary("cos", differentiable, dodiff::cos),
      unary("tan", differentiable, dodiff::tan, Domain::Unit),
      unary("asin", differentiable, dodiff::asin, Domain::Unit),
      unary("acos", differentiable, dodiff::acos, Domain::Unit),
      unary("atan", differentiable, dodiff::atan),
      unary("sinh", differentiable, dodiff::sinh),
      unary("cosh", differentiable, dodiff::cosh),
      unary("asinh", differentiable, dodiff::asinh),
      unary("atanh", differentiable, dodiff::atanh, Domain::Unit),
      unary("erf", floating, dodiff::erf),
      unary("erfc", floating, dodiff::erfc),
      unary("lgamma", floating, dodiff::lgamma, positive),
      unary("floor", floating, dodiff::floor),
      unary("ceil", floating, dodiff::ceil),
      unary("round", floating, dodiff::round),
      unary("log1p", differentiable, dodiff::log1p, Domain::Unit),
      unary("rsqrt", differentiable, dodiff::rsqrt, positive),
      unary("log2", floating, dodiff::log2, positive),
      unary("log10", floating, dodiff::log10, positive),
      unary("cbrt", floating, dodiff::cbrt),
      unary("tgamma", floating, dodiff::tgamma, positive),
      unary("normalCdf()", floating, normalCdf),
      unary("logNormalCdf()", floating, logNormalCdf),
      unary("bitwiseNot()", wholes, bitwiseNot),
      unary("countBits()", wholes, countBits),
      unary("softsign", floating, dodiff::softsign),
      unary(
          "acosh", differentiable, [](In x) { return acosh(x + 1); }, positive),
      unary(
          "polygamma", floating, [](In x) { return polygamma(2, x); }, positive),
      unary("logical_not", {DataType::Bool}, logicalNot),
      unary("is_nan", differentiable, isNaN),
      unary("is_inf", differentiable, isInf),
      unary("is_finite", differentiable, isFinite),
      unary("digamma()", floating, digamma, positive),
      unary("hardSigmoid()", floating, hardSigmoid),
      unary("selu()", floating, selu),
      unary("normal_cdf", floating, [](In x) { return gelu(x); }),
      unary("stop_gradient", anyType,
            [](In x) { return x.dataType() == DataType::Bool ? stopGradient(x) : x * stopGradient(x); }),
      unary("cast", anyType, [](In x) { return cast(x, DataType::Float64); }),
      unary("cast", anyType, [](In x) { return cast(x, DataType::Complex128); }),
      unary("cast", anyType, [](In x) { return cast(x, DataType::Int8); }),
      unary("elu()", floating, [](In x) { return elu(x, 0.7); }),
      unary("tanh_gelu", floating, [](In x) { return gelu(x, {.approximate = true}); }),
      unary("tanh_gelu_slope", floating, [](In x) { return grad(gelu(x, {.approximate = true}), x); }),
      unary("leakyRelu()", floating, [](In x) { return leakyRelu(x, 0.2); }),
      unary("logSigmoid()", floating, logSigmoid),
      unary("swish()", floating, swish),
      binary("add", numeric, std::plus()),
      binary("atan2", floating, dodiff::atan2),
      binary("hypot", floating, dodiff::hypot),
      binary("log_add_exp", floating, logAddExp),
      binary("logical_and", {DataType::Bool}, logicalAnd),
      binary("logical_or", {DataType::Bool}, logicalOr),
      binary("logical_xor", {DataType::Bool}, logicalXor),
      binary("bitwise_and", wholes, bitwiseAnd),
      binary("bitwise_or", wholes, bitwiseOr),
      binary("bitwise_xor", wholes, bitwiseXor),
      binary("shift_left", wholes, shiftLeft),
      binary("shift_right", wholes, shiftRight),
      binary("rotateBits()", wholes, rotateBits),
      binary("mod", reals, mod, Domain::Any, positive),
      binary("prelu()", floating, prelu),
      binary("clip", reals, [](In x, In bound) { return clip(x, -bound, bound); }),
      binary("chain", differentiable, chain),
      binary("complex", floating, makeComplex),
      binary("divide", numeric, std::divides(), Domain::Any, positive),
      binary("equal", anyType, std::equal_to()),
      binary("greater", ordered, std::greater()),
      binary("greater_equal", ordered, std::greater_equal()),
      binary("less", ordered, std::less()),
      binary("less_equal", ordered, std::less_equal()),
      binary("maximum", reals, maximum),
      binary("minimum", reals, minimum),
      binary("multiply", numeric, std::multiplies()),
      binary("not_equal", anyType, std::not_equal_to()),
      binary("pow", differentiable, dodiff::pow, positive),
      binary("subtract", numeric, std::minus()),
      {"accumulate", differentiable, registered("accumulate"), binaryCases(Domain::Any, Domain::Any)},
      {"moving_average",
       floating,
       registered("moving_average"),
       {{{{3, 13}}, {{3, 13}}, {{}}}, {{{0}}, {{0}}, {{}}}, {{{900, 5}}, {{5}}, {{900, 1}}}}},
      {"average_squares",
       floating,
       [](const SDVariables& x) { return registered("average_squares")({x[0], x[1], sigmoid(x[2])}); },
       {{{{3, 13}, positive}, {{3, 13}}, {{}}}, {{{0}, positive}, {{0}}, {{}}}}},
      {"add_square", floating, registered("add_square"), binaryCases(positive, Domain::Any)},
      {"over_root",
       floating,
       registered("over_root"),
       {{{{3, 13}, positive}, {{3, 13}}, {{}, positive}}, {{{0}}, {{0}}, {{}}}}},
      {"times_sign", floating, registered("times_sign"), binaryCases(Domain::Any, Domain::Any)},
      {"where_attained", floating,
       [](const SDVariables& x) { return registered("where_attained")({x[0], x[1], maximum(x[1], 0)}); },
       binaryCases(Domain::Any, Domain::Any)},
      {"chain_over", differentiable, registered("chain_over"), binaryCases(Domain::Any, positive)},
      whereRow(),
  };
  addBroadcastRows(rows, "broadcastadd", numeric, broadcastAdd);
  addBroadcastRows(rows, "broadcastsub", numeric, broadcastSub);
  addBroadcastRows(rows, "broadcastmul", numeric, broadcastMul);
  addBroadcastRows(rows, "broadcastdiv", numeric, broadcastDiv, Domain::Any, positive);
  addBroadcastRows(rows, "broadcastrdiv", numeric, broadcastRDiv, positive);
  addBroadcastRows(rows, "broadcastrsub", numeric, broadcastRSub);
  addBroadcastRows(rows, "broadcastcopy", anyType, broadcastCopy);
  addBroadcastRows(rows, "broadcast_min", reals, broadcastMin);
  addBroadcastRows(rows, "broadcast_max", reals, broadcastMax);
  addBroadcastRows(rows, "broadcast_amin", reals, broadcastAMin);
  addBroadcastRows(rows, "broadcast_amax", reals, broadcastAMax);
  addBroadcastRows(rows, "broadcast_equalto", anyType, broadcastEqualTo);
  addBroadcastRows(rows, "broadcast_notequal", anyType, broadcastNotEqual);
  addBroadcastRows(rows, "broadcast_greaterthan", ordered, broadcastGreaterThan);
  addBroadcastRows(rows, "broadcast_greaterthanorequal", ordered, broadcastGreaterThanOrEqual);
  addBroadcastRows(rows, "broadcast_lessthan", ordered, broadcastLessThan);
  addBroadcastRows(rows, "broadcast_lessthanorequal", ordered, broadcastLessThanOrEqual);
  return rows;
}

}  // namespace dodiff::test
