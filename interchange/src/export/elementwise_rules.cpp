#include <numbers>

#include "autodiff/graph.hpp"
#include "export/rules.hpp"
#include "export/special_functions.hpp"
#include "onnx/types.hpp"
#include "ops/moving_average.hpp"

namespace dodiff::detail::interchange {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

SDVariable choice(R r) {
  if (!asksIfTraining(r[0])) return r.asWide("Where", r.op().args());
  return r[2].shape() == r.result().shape() ? r[2] : r.as("Expand", {r[2], shapeVector(r[1])});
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

/// GELU by tanh is x sigmoid(u), with u = x (linear + cubic x^2).
constexpr double geluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double geluCubic = 0.044715 * geluLinear;
SDVariable geluArgument(In x) { return x * (geluLinear + geluCubic * square(x)); }

SDVariable slopeOfGelu(In x) {
  const SDVariable u = geluArgument(x);
  return logistic(u) + product(x * (geluLinear + 3 * geluCubic * square(x)), slopeOfSigmoid(u));
}

/// kept * squares + share * x^2, with large squares in the scaled form of ops/moving_average.hpp.
SDVariable mixedSquares(In squares, const Operand& kept, In x, const Operand& share) {
  const double grow = scaleOfRoots(x.dataType());
  const SDVariable plain = kept * squares + share * square(x);
  const SDVariable scaled =
      kept * where(squares < 0, -squares, squares / grow / grow) + share * square(x / grow);
  const SDVariable isLarge =
      logicalOr(logicalOr(squares<0, squares>(grow / 8) * (grow / 8)), abs(x) > grow / 8);
  return where(isLarge, where(scaled >= 0x1p-4, -scaled, scaled * grow * grow), plain);
}

SDVariable overRootOf(In squares, In x, In epsilon) {
  const SDVariable down = where(squares < 0, 1 / scaleOfRoots(x.dataType()), scalarLike(x, 1));
  return x * down / (sqrt(abs(squares)) + epsilon * down);
}

/// ONNX shifts only numbers with no sign. The others are multiplied or divided by a power of 2.
SDVariable shiftedBits(R r, bool left) {
  const DataType type = r[0].dataType();
  const int width = 8 * static_cast<int>(sizeOf(type));
  const SDVariable count = as(r[1], DataType::Int64);
  const int most = left || type == DataType::UInt8 ? width - 1 : width - 2;  // the top bit is negative
  const SDVariable held = clip(count, 0, most);
  if (type == DataType::UInt8) {
    const AttributesData direction = {{"direction", std::string(left ? "LEFT" : "RIGHT")}};
    return where(count == held, r.as("BitShift", {r[0], cast(held, type)}, direction), 0);
  }
  Integers powers;
  for (int i = 0; i < width; ++i) powers.push_back(static_cast<std::int64_t>(std::uint64_t{1} << i));
  const SDVariable power = gather(NDArray::of({width}, powers).castTo(type), held);
  if (left) return where(count == held, r[0] * power, 0);
  return where(count == held, (r[0] - mod(r[0], power)) / power, where(r[0] < 0, scalarLike(r[0], -1), 0));
}

/// Whether a is nearer to 0 than b, also where one is the most negative integer.
SDVariable isNearer(In a, In b) {
  return a.dataType() == DataType::UInt8 ? a < b : minimum(a, -a) > minimum(b, -b);
}

SDVariable firstIf(In condition, In a, In b) {
  return where(types::floating.has(a.dataType()) ? logicalOr(condition, isNaN(a)) : condition, a, b);
}

void addBroadcastFamily(Rules& rules) {
  const std::map<std::string_view, SDVariable (*)(In, In)> family = {
      {"broadcastadd", [](In x, In y) { return x + y; }},
      {"broadcastsub", [](In x, In y) { return x - y; }},
      {"broadcastmul", [](In x, In y) { return x * y; }},
      {"broadcastdiv", [](In x, In y) { return x / y; }},
      {"broadcastrsub", [](In x, In y) { return y - x; }},
      {"broadcastrdiv", [](In x, In y) { return y / x; }},
      {"broadcastcopy", [](In x, In y) { return broadcastTo(y, x); }},
      {"broadcast_min", [](In x, In y) { return minimum(x, y); }},
      {"broadcast_max", [](In x, In y) { return maximum(x, y); }},
      {"broadcast_amin", [](In x, In y) { return firstIf(isNearer(x, y), x, y); }},
      {"broadcast_amax", [](In x, In y) { return firstIf(isNearer(y, x), x, y); }},
      {"broadcast_equalto", [](In x, In y) { return x == y; }},
      {"broadcast_notequal", [](In x, In y) { return x != y; }},
      {"broadcast_greaterthan", [](In x, In y) { return x > y; }},
      {"broadcast_greaterthanorequal", [](In x, In y) { return x >= y; }},
      {"broadcast_lessthan", [](In x, In y) { return x < y; }},
      {"broadcast_lessthanorequal", [](In x, In y) { return x <= y; }},
  };
  for (const auto& [name, function] : family)
    rules[name] = [apply = function](R r) { return apply(r[0], alignedWith(r, r[1], r[0])); };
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
      {"log2", [](R r) { return logarithmOf(r[0], 2); }},
      {"log10", [](R r) { return logarithmOf(r[0], 10); }},
      {"cbrt", [](R r) { return cubeRoot(r[0]); }},
      {"shift_left", [](R r) { return shiftedBits(r, true); }},
      {"shift_right", [](R r) { return shiftedBits(r, false); }},
      {"log_add_exp",
       [](R r) { return maximum(r[0], r[1]) + softplus(where(r[0] == r[1], 0, -abs(r[0] - r[1]))); }},
      {"softplus", [](R r) { return relu(r[0]) + log1p(exp(-abs(r[0]))); }},
      {"softsign", [](R r) { return r.as("Softsign", {clip(r[0], -0x1p60, 0x1p60)}); }},  // else inf / inf
      {"hypot", [](R r) { return length(r[0], r[1]); }},
      {"atan2", [](R r) { return angle(r[0], r[1]); }},
      {"erfc", [](R r) { return complementOfErf(r[0]); }},
      {"normal_cdf", [](R r) { return normalCdf(r[0]); }},
      {"tanh_gelu", [](R r) { return product(r[0], logistic(geluArgument(r[0]))); }},
      {"tanh_gelu_slope", [](R r) { return slopeOfGelu(r[0]); }},
      {"sigmoid_slope", [](R r) { return slopeOfSigmoid(r[0]); }},
      {"chain", [](R r) { return product(r[0], r[1]); }},
      {"times_sign", [](R r) { return product(r[0], sign(r[1])); }},
      {"where_attained", [](R r) { return where(logicalOr(r[1] == r[2], isNaN(r[1])), r[0], 0); }},
      {"chain_over", [](R r) { return where(logicalOr(r[0] == 0, isInf(r[1])), 0, r[0] / r[1]); }},
      {"moving_average", [](R r) { return (1 - r[2]) * r[0] + r[2] * r[1]; }},
      {"average_squares", [](R r) { return mixedSquares(r[0], 1 - r[2], r[1], r[2]); }},
      {"add_square", [](R r) { return mixedSquares(r[0], 1, r[1], 1); }},
      {"over_root", [](R r) { return overRootOf(r[0], r[1], r[2]); }},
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
       {"identity", "stop_gradient", "conj", "require", "require_shape", "require_success", "require_zero",
        "premise", "nudge", "dropout", "derive_key", "training_gate"})
    rules[same] = [](R r) { return r[0]; };
  for (const std::string_view logical : {"logical_and", "logical_or", "logical_xor", "logical_not",
                                         "bitwise_and", "bitwise_or", "bitwise_xor"})
    rules[logical] = [](R r) { return r.as(onnxName(r.op()), r.op().args()); };
  for (const std::string_view alike :
       {"add",     "accumulate", "subtract", "multiply",      "divide", "negative", "pow",        "maximum",
        "minimum", "abs",        "sign",     "floor",         "ceil",   "round",    "reciprocal", "sqrt",
        "exp",     "log",        "erf",      "sin",           "cos",    "tan",      "asin",       "acos",
        "atan",    "sinh",       "cosh",     "tanh",          "asinh",  "acosh",    "atanh",      "equal",
        "less",    "less_equal", "greater",  "greater_equal", "is_nan", "relu",     "sigmoid",    "det"})
    rules[alike] = [](R r) { return r.asWide(onnxName(r.op()), r.op().args()); };
  addBroadcastFamily(rules);
  return rules;
}

}  // namespace dodiff::detail::interchange
