// Attention, one score at a time.

#include <algorithm>
#include <bit>
#include <cmath>

#include "plain/references.hpp"

namespace dodiff::test::plain {
namespace {

constexpr Real hidden = -std::numeric_limits<Real>::infinity();

/// The element of a tensor that broadcasts to an index.
Real at(const Tensor& x, List index, std::int64_t row, std::int64_t column) {
  index.insert(index.end(), {row, column});
  index.erase(index.begin(), index.end() - x.rank());
  for (std::size_t axis = 0; axis < index.size(); ++axis) index[axis] = x.sizes[axis] == 1 ? 0 : index[axis];
  return x[offsetOf(index, x.sizes)].real();
}

class Attending {
 public:
  explicit Attending(const Call& call)
      : query(call.inputs[0]),
        key(call.inputs[1]),
        value(call.inputs[2]),
        scale(call.attributes.contains("scale") ? call.number("scale")
                                                : 1 / std::sqrt(static_cast<Real>(width))),
        call_(call) {
    for (const Tensor* each : {&query, &key, &value}) {
      while (std::ssize(heads) + 2 < each->rank()) heads.insert(heads.begin(), 1);
      for (std::int64_t i = 1; i <= each->rank() - 2; ++i) {
        if (heads.end()[-i] == 1) heads.end()[-i] = each->sizes.end()[-i - 2];
      }
    }
    Tensor ones = matrices(queries, keys);
    for (Element& each : ones.elements) each.value = 1;
    const Call dropping{call.attributes, {ones, call.inputs[4], call.inputs[5]}, call.type, call.seed};
    factors_ = randomReferences().at("dropout").formula(dropping).front();
  }

  Tensor matrices(std::int64_t rows, std::int64_t columns) const {
    List sizes = heads;
    sizes.insert(sizes.end(), {rows, columns});
    return Tensor(sizes);
  }

  struct Row {
    std::vector<Real> weights, factors;  // by key; dropout multiplies the first by the second
    std::vector<bool> sees;
    Real largest = hidden, sum = 0;
    Real size = 1;  // of a score's terms, by which an error in it is relative in a weight
  };

  Row rowOf(const List& head, std::int64_t offset, std::int64_t i) const {
    const auto causal = attributeOf<std::string>(call_.attributes, "causal");
    const std::int64_t last = causal == "none" ? keys : causal == "first" ? i : i + keys - queries;
    const bool adds = call_.inputTypes[3] != DataType::Bool;
    Row row;
    for (std::int64_t k = 0; k < keys; ++k) {
      const Real mask = at(call_.inputs[3], head, i, k);
      Element score{adds ? mask : 0, adds ? std::abs(mask) : 0};
      for (std::int64_t j = 0; j < width; ++j) score.add(scale * at(query, head, i, j) * at(key, head, k, j));
      row.sees.push_back(k <= last && (adds ? mask != hidden : mask != 0));
      row.weights.push_back(score.real());
      row.factors.push_back(factors_[(offset * queries + i) * keys + k].real());
      if (!row.sees.back()) continue;
      row.largest = std::max(row.largest, score.real());
      row.size = std::max(row.size, 1 + 2 * score.scale);
    }
    for (std::int64_t k = 0; k < keys; ++k)
      row.sum += row.weights[k] = row.sees[k] ? std::exp(row.weights[k] - row.largest) : 0;
    if (row.sum == 0) std::tie(row.largest, row.sum) = std::pair(0, 1);
    for (Real& weight : row.weights) weight /= row.sum;
    return row;
  }

  const Tensor &query, &key, &value;
  List heads;
  std::int64_t queries = query.sizes.end()[-2], keys = key.sizes.end()[-2];
  std::int64_t width = query.sizes.back(), valueWidth = value.sizes.back();

  Real scale;

 private:
  const Call& call_;
  Tensor factors_{List{}};  // dropout of all ones
};

/// Adds a term that may be off by so many of its own roundings.
void addTo(Element& total, Real term, Real size) {
  total.value += term;
  total.scale += size;
}

Equations attention(const Call& call, const Tensors& outputs) {
  const Attending op(call);
  Tensor y = op.matrices(op.queries, op.valueWidth);
  Tensor statistics = op.matrices(op.queries, 2);
  forEachIndex(op.heads, [&](const List& head, std::int64_t offset) {
    for (std::int64_t i = 0, place = offset * op.queries; i < op.queries; ++i, ++place) {
      const Attending::Row row = op.rowOf(head, offset, i);
      statistics[2 * place] = {row.largest, row.size};
      statistics[2 * place + 1] = {row.sum, row.sum * row.size};
      for (std::int64_t k = 0; k < op.keys; ++k) {
        for (std::int64_t j = 0; j < op.valueWidth && row.sees[k]; ++j) {
          const Real term = row.weights[k] * row.factors[k] * at(op.value, head, k, j);
          addTo(y[place * op.valueWidth + j], term, std::abs(term) * row.size);
        }
      }
    }
  });
  Tensor decoded = outputs[1];
  for (Element& each : decoded.elements) each.value = std::bit_cast<double>(each.whole());
  return {{"y is the weighted mean", outputs[0], y},
          {"the statistics are the largest score and the sum", decoded, statistics}};
}

Tensors attentionGradient(const Call& call) {
  const Attending op(call);
  Tensors results = {op.matrices(op.queries, op.width), op.matrices(op.keys, op.width),
                     op.matrices(op.keys, op.valueWidth)};
  forEachIndex(op.heads, [&](const List& head, std::int64_t offset) {
    for (std::int64_t i = 0; i < op.queries; ++i) {
      const Attending::Row row = op.rowOf(head, offset, i);
      std::vector<Element> ofWeights(op.keys);
      Element mean;
      for (std::int64_t k = 0; k < op.keys; ++k) {
        for (std::int64_t j = 0; j < op.valueWidth && row.sees[k]; ++j) {
          const Real upstream = at(call.inputs[6], head, i, j) * row.factors[k];
          ofWeights[k].add(upstream * at(op.value, head, k, j));
          addTo(results[2][(offset * op.keys + k) * op.valueWidth + j], row.weights[k] * upstream,
                row.weights[k] * std::abs(upstream) * row.size);
        }
        addTo(mean, row.weights[k] * ofWeights[k].real(), row.weights[k] * ofWeights[k].scale);
      }
      for (std::int64_t k = 0; k < op.keys; ++k) {
        const Real slope = op.scale * row.weights[k] * (ofWeights[k].real() - mean.real());
        const Real size = std::abs(op.scale) * row.weights[k] * (ofWeights[k].scale + mean.scale) * row.size;
        for (std::int64_t j = 0; j < op.width && row.sees[k]; ++j) {
          const Real ofKey = at(op.key, head, k, j);
          const Real ofQuery = at(op.query, head, i, j);
          addTo(results[0][(offset * op.queries + i) * op.width + j], slope * ofKey, size * std::abs(ofKey));
          addTo(results[1][(offset * op.keys + k) * op.width + j], slope * ofQuery, size * std::abs(ofQuery));
        }
      }
    }
  });
  return results;
}

}  // namespace

References attentionReferences() {
  return {{"attention", {.equations = attention}}, {"attention_gradient", {attentionGradient}}};
}

}  // namespace dodiff::test::plain
