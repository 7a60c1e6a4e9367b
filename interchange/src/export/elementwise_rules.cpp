#include <numbers>

#include "autodiff/graph.hpp"
#include "export/rules.hpp"
#include "onnx/types.hpp"

namespace dodiff::detail::interchange {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

SDVariable choice(R r) {
  const bool isOfTraining = &Access::variable(r[0]) == graphOf(r[0]).training;
  return isOfTraining ? r[2] : r.asWide("Where", r.op().args());
}

SDVariable converted(R r) {
  const DataType type = r.result().dataType();
  SDVariable x = r[0];
  if (x.dataType() == type) return x;
  // ONNX leaves a number beyond the type undefined, and quantising counts on its being held.
  if (types::floating.has(x.dataType()) && types::byte.has(type))
    x = where(isNaN(x), 0, type == DataType::Int8 ? clip(x, -128, 127) : clip(x, 0, 255));
  return r.as("Cast", {x}, {{"to", onnxNumberOf(type)}});
}

SDVariable remainder(R r) {
  if (types::integer.has(r[0].dataType())) return r.asWide("Mod", {r[0], r[1]});
  const SDVariable rest = r.as("Mod", {r[0], r[1]}, {{"fmod", std::int64_t{1}}});
  return where(logicalAnd(rest != 0, logicalXor(rest < 0, r[1] < 0)), rest + r[1], rest);
}

SDVariable product(In a, In b) { return where(logicalOr(a == 0, b == 0), 0, a * b); }

SDVariable expMinusOne(In x) {
  const SDVariable half = tanh(x / 2);
  return where(abs(x) < 0.5, 2 * half / (1 - half), exp(x) - 1);
}

/// The quotient undoes the rounding of the sum.
SDVariable logOfOnePlus(In x) {
  const SDVariable whole = 1 + x;
  return where(logicalOr(whole == 1, x == infinity), x, log(whole) * (x / (whole - 1)));
}

SDVariable length(In a, In b) {
  const SDVariable larger = maximum(abs(a), abs(b));
  return where(logicalOr(larger == 0, larger == infinity), larger,
               larger * sqrt(1 + square(minimum(abs(a), abs(b)) / larger)));
}

SDVariable angle(In y, In x) {
  const SDVariable turn = where(y < 0, -std::numbers::pi, scalarLike(y, std::numbers::pi));
  return where(x == 0, sign(y) * (std::numbers::pi / 2), where(x < 0, atan(y / x) + turn, atan(y / x)));
}

SDVariable slopeOfSigmoid(In x) { return sigmoid(x) * sigmoid(-x); }

/// GELU by tanh is x sigmoid(u), with u = x (linear + cubic x^2).
constexpr double geluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double geluCubic = 0.044715 * geluLinear;
SDVariable geluArgument(In x) { return x * (geluLinear + geluCubic * square(x)); }

SDVariable slopeOfGelu(In x) {
  const SDVariable u = geluArgument(x);
  return sigmoid(u) + product(x * (geluLinear + 3 * geluCubic * square(x)), slopeOfSigmoid(u));
}

void addBroadcastFamily(Rules& rules) {
  using Binary = SDVariable (*)(const Operand&, const Operand&);
  const std::map<std::string_view, Binary> plain = {
      {"broadcastadd", operator+ },
       {"broadcastsub", operator- },
        {"broadcastmul", operator* },
         {"broadcastdiv", operator/ }, {"broadcast_min", minimum}, {"broadcast_max", maximum},
          {"broadcast_equalto", operator== },
           {"broadcast_notequal", operator!= },
            {"broadcast_greaterthan", operator> },
             {"broadcast_greaterthanorequal", operator>= },
              {"broadcast_lessthan", operator<}, {"broadcast_lessthanorequal", operator<= } };
  const auto y = [](R r) { return alignedWith(r, r[1], r[0]); };
  for (const auto& [name, function] : plain)
    rules[name] = [=, apply = function](R r) { return apply(r[0], y(r)); };
  rules["broadcastrsub"] = [=](R r) { return y(r) - r[0]; };
  rules["broadcastrdiv"] = [=](R r) { return y(r) / r[0]; };
  rules["broadcastcopy"] = [=](R r) { return broadcastTo(y(r), r[0]); };
  rules["broadcast_amin"] = [=](R r) { return where(abs(y(r)) < abs(r[0]), y(r), r[0]); };
  rules["broadcast_amax"] = [=](R r) { return where(abs(y(r)) > abs(r[0]), y(r), r[0]); };
  rules["biasadd"] = [](R r) {
    return r[0] + alongAxis(r[1], r.get<std::string>("dataFormat") == "NHWC" ? -1 : 1, rankOf(r[0]));
  };
}

}  // namespace

Rules elementwiseRules() {
  Rules rules = {
      {"where", choice},
      {"cast", converted},
      {"mod", remainder},
      {"not_equal", [](R r) { return logicalNot(r[0] == r[1]); }},
      {"is_finite", [](R r) { return abs(r[0]) < infinity; }},
      {"is_inf", [](R r) { return abs(r[0]) == infinity; }},
      {"clip", [](R r) { return minimum(maximum(r[0], r[1]), r[2]); }},
      {"square", [](R r) { return r[0] * r[0]; }},
      {"rsqrt", [](R r) { return reciprocal(sqrt(r[0])); }},
      {"expm1", [](R r) { return expMinusOne(r[0]); }},
      {"log1p", [](R r) { return logOfOnePlus(r[0]); }},
      {"log_add_exp",
       [](R r) { return maximum(r[0], r[1]) + softplus(where(r[0] == r[1], 0, -abs(r[0] - r[1]))); }},
      {"softplus", [](R r) { return relu(r[0]) + log1p(exp(-abs(r[0]))); }},
      {"hypot", [](R r) { return length(r[0], r[1]); }},
      {"atan2", [](R r) { return angle(r[0], r[1]); }},
      {"erfc", [](R r) { return 1 - erf(r[0]); }},
      {"normal_cdf", [](R r) { return 0.5 * (1 + erf(r[0] / std::numbers::sqrt2)); }},
      {"tanh_gelu", [](R r) { return product(r[0], sigmoid(geluArgument(r[0]))); }},
      {"tanh_gelu_slope", [](R r) { return slopeOfGelu(r[0]); }},
      {"sigmoid_slope", [](R r) { return slopeOfSigmoid(r[0]); }},
      {"chain", [](R r) { return product(r[0], r[1]); }},
      {"chain_over", [](R r) { return where(logicalOr(r[0] == 0, isInf(r[1])), 0, r[0] / r[1]); }},
      {"moving_average", [](R r) { return (1 - r[2]) * r[0] + r[2] * r[1]; }},
      {"track", [](R r) { return SDVariables{r[0], r[1]}; }},
      {"random_uniform",
       [](R r) {
         return r.as("RandomUniformLike", {zerosLike(r[0])},
                     {{"low", r.get<double>("low")}, {"high", r.get<double>("high")}});
       }},
      {"random_normal",
       [](R r) {
         return r.as("RandomNormalLike", {zerosLike(r[0])},
                     {{"mean", r.get<double>("mean")}, {"scale", r.get<double>("stddev")}});
       }},
  };
  for (const std::string_view same :
       {"identity", "stop_gradient", "conj", "require", "require_shape", "dropout", "derive_key"})
    rules[same] = [](R r) { return r[0]; };
  for (const std::string_view logical : {"logical_and", "logical_or", "logical_xor", "logical_not"})
    rules[logical] = [](R r) { return r.as(onnxName(r.op()), r.op().args()); };
  for (const std::string_view alike :
       {"add",           "accumulate", "subtract", "multiply", "divide",   "negative",   "pow",
        "maximum",       "minimum",    "abs",      "sign",     "floor",    "ceil",       "round",
        "reciprocal",    "sqrt",       "exp",      "log",      "erf",      "sin",        "cos",
        "tan",           "asin",       "acos",     "atan",     "sinh",     "cosh",       "tanh",
        "asinh",         "acosh",      "atanh",    "equal",    "less",     "less_equal", "greater",
        "greater_equal", "is_nan",     "relu",     "sigmoid",  "softsign", "det"})
    rules[alike] = [](R r) { return r.asWide(onnxName(r.op()), r.op().args()); };
  addBroadcastFamily(rules);
  return rules;
}

}  // namespace dodiff::detail::interchange
