#include "import/spelled_attention.hpp"

#include <algorithm>
#include <limits>

#include "autodiff/attributes.hpp"
#include "autodiff/build.hpp"
#include "patterns.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

constexpr double never = -std::numeric_limits<double>::infinity();

/// Beside a fill as low as the first, any score has all the weight. Added to the second, a score is lost.
constexpr double negligibleFill = -1e9, absorbingFill = -1e30;

/// scale query key^T under a mask, which is as in AttentionAttrs.
struct Scores {
  SDVariable query, transposedKey;
  double scale = 1;
  SDVariable mask = {};
  std::optional<double> fill = {};  // what a Bool mask puts in a hidden score's place, if that is finite
};

class Reader {
 public:
  explicit Reader(N n) : n_(n) {}

  std::optional<Scores> scoresOf(In x, int depth = 0) const {
    constexpr int deepest = 10;
    if (const DifferentialFunction* product = madeBy(x, "matmul")) return ofProduct(*product);
    if (depth == deepest) return {};
    if (const DifferentialFunction* reshape = madeBy(x, "reshape_like"))
      return keepsMatrices(*reshape) ? scoresOf(reshape->arg(), depth + 1) : std::nullopt;
    if (const DifferentialFunction* turn = madeBy(x, "permute"))
      return turned(scoresOf(turn->arg(), depth + 1), *turn);
    if (const auto scaling = scalingOf(x)) return scaled(scoresOf(scaling->x, depth + 1), *scaling);
    if (const DifferentialFunction* sum = madeBy(x, "add")) return ofSum(*sum, depth + 1);
    if (const DifferentialFunction* choice = madeBy(x, "where")) return ofChoice(*choice, depth + 1);
    return {};
  }

 private:
  static bool fits(In scores, In mask) { return align(mask.shape(), scores.shape(), {}).has_value(); }

  std::optional<Scores> ofSum(const DifferentialFunction& sum, int depth) const {
    for (const int side : {0, 1}) {
      if (!fits(sum.arg(side), sum.arg(1 - side))) continue;
      if (const auto scores = scoresOf(sum.arg(side), depth)) return biased(*scores, sum.arg(1 - side));
    }
    return {};
  }

  std::optional<Scores> ofChoice(const DifferentialFunction& choice, int depth) const {
    for (const int side : {1, 2}) {
      const std::optional<double> fill = n_.knownNumber(choice.arg(3 - side));
      if (!fill || !(*fill <= negligibleFill) || !fits(choice.arg(side), choice.arg(0))) continue;
      if (const auto scores = scoresOf(choice.arg(side), depth))
        return masked(*scores, side == 1 ? choice.arg(0) : logicalNot(choice.arg(0)), *fill);
    }
    return {};
  }

  /// x times one number, or over it.
  struct Scaling {
    SDVariable x, factor;
    bool divides;
  };

  static std::optional<Scaling> scalingOf(In y) {
    for (const auto& [name, side] : {std::pair("divide", 1), {"multiply", 1}, {"multiply", 0}}) {
      const DifferentialFunction* op = madeBy(y, name);
      if (op != nullptr && op->arg(side).shape().elementCount() == 1 &&
          rankOf(op->arg(side)) <= rankOf(op->arg(1 - side)))
        return Scaling{op->arg(1 - side), op->arg(side), op->opName() == "divide"};
    }
    return {};
  }

  std::optional<double> factorOf(const Scaling& scaling) const {
    const std::optional<double> known = n_.knownNumber(scaling.factor);
    return known && scaling.divides ? 1 / *known : known;
  }

  /// einsum gives its product an axis for each letter. With one for the rows and one for the columns, that is
  /// the shape it had.
  static bool keepsMatrices(const DifferentialFunction& reshape) {
    const DifferentialFunction* sizes = madeBy(reshape.arg(1), "picked_sizes");
    const Shape shape = reshape.arg().shape();
    return sizes != nullptr && sizes->arg().isSame(reshape.arg()) &&
           shape == reshape.outputVariable().shape() && shape.rank() >= 2 && shape[-1] != 1 && shape[-2] != 1;
  }

  /// For scores that were made with a row for each key.
  static std::optional<Scores> turned(const std::optional<Scores>& scores,
                                      const DifferentialFunction& permute) {
    const int rank = rankOf(permute.arg());
    if (!scores || !scores->mask.empty()) return {};
    std::vector<int> swap = axesBetween(0, rank);
    std::swap(swap[rank - 2], swap[rank - 1]);
    if (!std::ranges::equal(normalizeAxes(attribute<Axes>(permute.attributes(), "order"), rank), swap))
      return {};
    return Scores{matrixTranspose(scores->transposedKey), matrixTranspose(scores->query), scores->scale};
  }

  std::optional<Scores> ofProduct(const DifferentialFunction& product) const {
    Scores scores{product.arg(0), product.arg(1)};
    if (scores.transposedKey.creator() == nullptr) return {};  // a dense layer
    for (SDVariable* operand : {&scores.query, &scores.transposedKey}) {
      const auto scaling = scalingOf(*operand);
      const auto factor = scaling ? factorOf(*scaling) : std::nullopt;
      if (scaling && factor) std::tie(*operand, scores.scale) = std::pair(scaling->x, scores.scale * *factor);
    }
    return scores;
  }

  std::optional<Scores> scaled(std::optional<Scores> scores, const Scaling& scaling) const {
    if (!scores || !scores->mask.empty()) return {};
    if (const auto factor = factorOf(scaling)) {
      scores->scale *= *factor;
    } else {
      scores->query = scaling.divides ? scores->query / scaling.factor : scores->query * scaling.factor;
    }
    return scores;
  }

  static std::optional<Scores> biased(Scores scores, In bias) {
    if (scores.fill && *scores.fill > absorbingFill) return {};
    if (scores.mask.empty()) {
      scores.mask = bias;
    } else if (scores.mask.dataType() != DataType::Bool) {
      scores.mask = scores.mask + bias;
    } else {
      scores.mask = where(scores.mask, bias, bias + scores.fill.value_or(never));
    }
    scores.fill.reset();
    return scores;
  }

  static std::optional<Scores> masked(Scores scores, In allowed, double fill) {
    if (scores.fill || (fill != never && !scores.mask.empty())) return {};
    if (fill != never) scores.fill = fill;
    scores.mask = scores.mask.empty()                        ? allowed
                  : scores.mask.dataType() == DataType::Bool ? logicalAnd(scores.mask, allowed)
                                                             : where(allowed, scores.mask, never);
    return scores;
  }

  N n_;
};

/// PyTorch clears the NaN that ONNX's Softmax gives a row of -inf. Ours gives zeros there.
SDVariable beforeClearing(N n, In weights) {
  const DifferentialFunction* choice = madeBy(weights, "where");
  const DifferentialFunction* test = choice == nullptr ? nullptr : madeBy(choice->arg(0), "is_nan");
  return test != nullptr && test->arg().isSame(choice->arg(2)) && n.knownNumber(choice->arg(1)) == 0 &&
                 rankOf(choice->arg(1)) <= rankOf(choice->arg(2))
             ? choice->arg(2)
             : weights;
}

/// The same attention, with the draws of that dropout.
SDVariable withDropout(const DifferentialFunction& attention, const DifferentialFunction& dropout) {
  SDVariables arguments = attention.args();
  arguments.end()[-2] = dropout.arg(1);
  arguments.end()[-1] = dropout.arg(2);
  Attributes attributes = dropout.attributes();
  attributes.merge(attention.attributes());
  return addNode(Access::remade(attention, arguments, attributes));
}

}  // namespace

SDVariable attentionBy(N n, In weights, In value, bool causal) {
  const DifferentialFunction* dropout = madeBy(weights, "dropout");
  const DifferentialFunction* softmax =
      madeBy(beforeClearing(n, dropout == nullptr ? weights : dropout->arg()), "softmax");
  if (softmax == nullptr || rankOf(value) < 2 || value.dataType() != weights.dataType()) return {};
  std::optional<Scores> scores = Reader(n).scoresOf(softmax->arg());
  if (!scores) return {};
  if (scores->fill) {  // then a query that may see no key sees all alike
    const SDVariable seesAny = reduceAny(withTrailingAxes(scores->mask, 1), -1, {.keepDims = true});
    scores->query = where(seesAny, scores->query, 0);
    scores->mask = logicalOr(scores->mask, logicalNot(seesAny));
  }
  const SDVariable y = attention(scores->query, matrixTranspose(scores->transposedKey), value,
                                 {.mask = scores->mask, .causal = causal, .scale = scores->scale});
  return dropout == nullptr ? y : withDropout(*y.creator(), *dropout);
}

SDVariable productOrAttention(N n, In a, In b) {
  const SDVariable attended = attentionBy(n, a, b);
  return attended.empty() ? matmul(a, b) : attended;
}

SDVariable einsumOrAttention(N n) {
  const SDVariable result = einsum(n.text("equation"), n.inputsFrom(0));
  SDVariable last = result;
  for (const std::string_view move : {"permute", "reshape_like"}) {
    if (const DifferentialFunction* op = madeBy(last, move)) last = op->arg();
  }
  const DifferentialFunction* product = madeBy(last, "matmul");
  const SDVariable attended =
      product == nullptr ? SDVariable() : attentionBy(n, product->arg(0), product->arg(1));
  return attended.empty() ? result : substitute({result}, {{product->outputVariable(), attended}}).front();
}

}  // namespace dodiff::detail::interchange
