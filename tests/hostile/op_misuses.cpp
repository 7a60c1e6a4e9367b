// Each public function that adds ops. The elementwise ones share their checks, so a few stand for all.

#include "hostile/mischief.hpp"

namespace dodiff::test {
namespace {

using M = Mischief&;
using X = const SDVariable&;
using Misuses = std::vector<Misuse>;

DataFormat format(M m) { return m.choice<DataFormat>(2); }
Padding padding(M m) { return m.choice<Padding>(2); }
SDVariable maybe(M m, X x) { return m.flag() ? m.beside(x) : SDVariable(); }
LossAttrs weighted(M m, X x) {
  return {maybe(m, x), m.choice<LossReduction>(5), m.chance(70) ? 0 : m.number(),
          m.chance(70) ? std::nullopt : std::optional(m.size())};
}
ConvAttrs convolution(M m) {
  return {m.counts(), m.counts(), padding(m), m.pads(), m.smallCount(), format(m)};
}
PoolAttrs pooling(M m) {
  return {m.counts(), m.counts(), padding(m), m.pads(), format(m), m.flag(), m.flag()};
}
ConvTransposeAttrs transposed(M m) {
  return {m.counts(),
          m.counts(),
          padding(m),
          m.pads(),
          m.smallCount(),
          format(m),
          {m.flag() ? 0 : m.smallCount()}};
}
Slice slice(M m) { return {m.size(), m.flag() ? std::optional(m.size()) : std::nullopt, m.size()}; }

Index index(M m) { return m.flag() ? Index(m.size()) : Index(slice(m)); }
ResizeAttrs resizing(M m) { return {m.choice<Interpolation>(3), m.flag(), m.flag(), format(m)}; }
SDVariable integers(M m) { return cast(m.variable(), DataType::Int64); }

const Misuses elementwise = {
    [](M m, X x) { x + m.beside(x); },
    [](M m, X x) { x / m.beside(x); },
    several([](M m, X x) { x* m.number() - m.size(); }),
    [](M m, X x) { mod(x, m.beside(x)); },
    [](M m, X x) { pow(x, m.beside(x)); },
    several([](M m, X x) { where(x > m.beside(x), m.number(), m.beside(x)); }),
    [](M m, X x) { where(m.variable(), x, m.beside(x)); },
    [](M m, X x) { clip(x, m.number(), m.beside(x)); },
    [](M m, X x) { logicalAnd(x, m.beside(x)); },
    [](M m, X x) { m.array() - x; },
    [](M m, X x) { shiftRight(x, m.beside(x)); },
    [](M m, X x) { rotateBits(x, m.size()); },
    [](M, X x) { countBits(x); },
    [](M, X x) { logNormalCdf(x); },
    [](M m, X x) { polygamma(m.smallCount(), x); },
    several([](M m, X x) { abs(makeComplex(x, m.beside(x))); }),
    several([](M m, X x) { elu(prelu(x, m.beside(x)), m.number()); }),
    [](M m, X x) { cast(x, m.type()); },
    [](M m, X x) { straightThrough(x, m.beside(x)); },
    [](M m, X x) { broadcastDiv(x, m.beside(x), m.axes()); },
    [](M m, X x) { biasAdd(x, m.beside(x), {format(m)}); },
    [](M, X x) { randomCategorical(x); },
    [](M m, X x) { dropout(x, m.number()); },
    [](M m, X x) { randomUniform(x, {m.number(), m.number()}); },
    [](M m, X x) { randomTruncatedNormal(x, {m.number(), m.number()}); },
    [](M m, X) { randomExponential(m.sd, m.type(), m.sizes(), m.number()); },
    [](M m, X) { randomBernoulli(m.sd, m.type(), m.sizes(), m.number()); },
    [](M m, X) { randomNormal(m.sd, m.type(), m.sizes(), {m.number(), m.number()}); },
};

const Misuses shapes = {
    [](M m, X x) { reshape(x, m.sizes()); },
    [](M m, X x) { reshapeLike(x, m.variable()); },
    [](M m, X x) { broadcastTo(x, m.variable()); },
    [](M m, X x) { sumTo(x, m.variable()); },
    [](M m, X x) { expandDims(x, m.axis()); },
    [](M m, X x) { squeeze(x, m.axis()); },
    [](M m, X x) { permute(x, m.axes()); },
    [](M m, X x) { reverse(x, m.axes()); },
    [](M m, X x) { stridedSlice(x, m.axis(), slice(m)); },
    [](M m, X x) { stridedSlice(x, {slice(m), slice(m)}); },
    [](M m, X x) { x[index(m)]; },
    [](M m, X x) { x[{index(m), index(m)}]; },
    [](M m, X x) { x[m.array()]; },
    [](M m, X x) { splitAxis(x, m.axis(), m.sizes()); },
    [](M m, X x) { mergeAxes(x, m.axis(), m.smallCount()); },
    [](M m, X x) { sizeAt(x, m.axis(), m.type()); },
    [](M m, X x) { positionsAlong(x, m.axis(), m.type()); },
    [](M m, X) { concat(m.variables(), m.axis()); },
    [](M m, X) { stackAlong(m.variables(), m.axis()); },
    [](M m, X x) { split(x, m.sizes(), m.axis()); },
    [](M m, X x) { unstack(x, m.axis()); },
    [](M m, X x) { tile(x, m.sizes()); },
    [](M m, X x) { pad(x, m.pads(), {m.choice<PadMode>(3), m.number()}); },
    [](M, X x) { shapeOf(x); },
    several([](M m, X x) { gather(x, integers(m), m.axis()); }),
    several([](M m, X x) { gatherElements(x, cast(m.beside(x), DataType::Int32), m.axis()); }),
    several([](M m, X x) { gatherNd(x, integers(m)); }),
    several([](M m, X x) { scatterAdd(x, integers(m), m.beside(x), m.axis()); }),
    [](M m, X x) { scatterUpdate(x, m.variable(), m.beside(x), m.axis()); },
    several([](M m, X x) { segmentMax(x, integers(m), m.size()); }),
    several([](M m, X x) { segmentMean(x, integers(m), m.size()); }),
    several([](M m, X x) { segmentProd(x, integers(m), m.size()); }),
    several([](M m, X x) { scatterMin(x, integers(m), m.beside(x), m.axis()); }),
    several([](M m, X x) { scatterDiv(x, integers(m), m.beside(x), m.axis()); }),
    [](M m, X x) { searchSorted(x, m.beside(x), {m.flag()}); },
    [](M m, X x) { interpolate(x, m.beside(x), m.beside(x)); },
    several([](M m, X) { sequenceMask(integers(m), m.size()); }),
    several([](M m, X x) { reverseSequence(x, integers(m), m.axis(), m.axis()); }),
    several([](M m, X x) { oneHot(cast(x, DataType::Int32), m.size(), m.type()); }),
};

const Misuses reductions = {
    [](M m, X x) { sum(x, m.axes(), {m.flag()}); },
    [](M m, X x) { sum(x, m.variable()); },
    [](M m, X x) { prod(x, m.axes()); },
    [](M m, X x) { max(x, m.axes()); },
    [](M m, X x) { logSumExp(x, m.axes()); },
    [](M m, X x) { variance(x, m.axes(), {m.flag(), m.number()}); },
    [](M m, X x) { norm2(x, m.axes()); },
    [](M m, X x) { argmax(x, m.axis()); },
    [](M m, X x) { cumprod(x, m.axis(), {m.flag(), m.flag()}); },
    [](M m, X x) { sort(x, m.axis()); },
    [](M m, X x) { topK(x, m.size(), m.axis()); },
    [](M m, X x) { logSoftmax(x, m.axis()); },
};

const Misuses matrices = {
    [](M m, X x) { matmul(x, m.beside(x)); },
    [](M m, X) {
      einsum(
          m.oneOf<std::string>({"ij,jk", "ii", "...i,...i->", "i->ii", "a,b,c", "", "->", "..", "ij->j..."}),
          m.variables());
    },
    [](M m, X x) { triu(x, m.size()); },
    several([](M, X x) { diag(diagonal(x)); }),
    [](M m, X x) { solve(x, m.beside(x)); },
    [](M m, X x) { triangularSolve(x, m.beside(x), {m.flag(), m.flag(), m.flag()}); },
    [](M, X x) { det(x); },
    [](M, X x) { logdet(x); },
    [](M, X x) { cholesky(x); },
    [](M m, X x) { qr(x, {m.flag()}); },
    [](M, X x) { lu(x); },
    [](M m, X x) { lstsq(x, m.beside(x)); },
    [](M m, X x) { cross(x, m.beside(x)); },
    [](M, X x) { matrixExp(x); },
    [](M, X x) { eigh(x); },
    [](M, X x) { svd(x); },
    several([](M m, X x) {
      sparseTensorDenseMatMul(cast(x, DataType::Int64), m.beside(x), {m.size(), m.size()}, m.beside(x),
                              {m.flag(), m.flag()});
    }),
};

const Misuses images = {
    [](M m, X x) { conv3d(x, m.beside(x), convolution(m)); },
    [](M m, X x) { convTranspose3d(x, m.beside(x), transposed(m)); },
    [](M m, X x) { avgPool3d(x, m.counts(), pooling(m)); },
    [](M m, X x) { upsample3d(x, m.counts(), {format(m)}); },
    [](M m, X x) { imagePatches(x, m.counts(), {m.counts(), m.counts(), padding(m), m.pads(), format(m)}); },
    [](M m, X x) { resize(x, m.sizes(), resizing(m)); },
    [](M m, X x) { resizeLike(x, m.variable(), resizing(m)); },
    [](M m, X x) {
      gridSample(x, m.beside(x), {m.choice<Interpolation>(3), m.choice<GridPadding>(3), m.flag(), format(m)});
    },
    [](M m, X x) { affineGrid(x, m.sizes(), m.flag()); },
    [](M m, X x) { spaceToDepth(x, m.smallCount(), {format(m), m.flag()}); },
    [](M m, X x) { depthToSpace(x, m.smallCount(), {format(m), m.flag()}); },
    [](M m, X x) { localResponseNorm(x, m.smallCount(), {m.number(), m.number(), m.number(), format(m)}); },
    [](M, X x) { rgbToHsv(x); },
};

const Misuses networks = {
    [](M m, X x) { conv1d(x, m.beside(x), convolution(m)); },
    [](M m, X x) { conv2d(x, m.beside(x), convolution(m)); },
    [](M m, X x) { convTranspose1d(x, m.beside(x), transposed(m)); },
    [](M m, X x) { convTranspose2d(x, m.beside(x), transposed(m)); },
    [](M m, X x) { maxPool1d(x, m.smallCount(), pooling(m)); },
    [](M m, X x) { avgPool2d(x, m.counts(), pooling(m)); },
    [](M m, X x) { upsample2d(x, m.counts(), {format(m)}); },
    [](M m, X x) { layerNorm(x, maybe(m, x), maybe(m, x), {m.number(), m.axis()}); },
    [](M m, X x) { groupNorm(x, m.smallCount(), maybe(m, x), maybe(m, x), {m.number(), format(m)}); },
    [](M m, X x) {
      batchNorm(x, maybe(m, x), {}, maybe(m, x), maybe(m, x), {m.number(), m.number(), format(m), m.flag()});
    },
    [](M m, X x) { attention(x, m.beside(x), m.beside(x), {maybe(m, x), m.flag(), m.number(), m.number()}); },
    [](M m, X x) {
      gru(x, {m.beside(x), m.beside(x), maybe(m, x)}, {maybe(m, x), {}, maybe(m, x), m.flag(), m.flag()});
    },
    [](M m, X x) { huberLoss(x, m.beside(x), {maybe(m, x), m.choice<LossReduction>(5), m.number()}); },
    [](M m, X x) { softmaxCrossEntropy(x, m.beside(x), weighted(m, x)); },
    several(
        [](M m, X x) { sparseSoftmaxCrossEntropy(x, cast(m.variable(), DataType::Int8), weighted(m, x)); }),
    [](M m, X x) { weightedCrossEntropy(x, m.beside(x), m.number(), weighted(m, x)); },
    several([](M m, X x) {
      ctcLoss(x, integers(m), {maybe(m, x), maybe(m, x), m.size(), m.flag(), maybe(m, x)});
    }),
    [](M m, X x) { sru(x, m.beside(x), m.beside(x)); },
    [](M m, X x) { cosineLoss(x, m.beside(x), weighted(m, x)); },
    several([](M m, X x) { accuracy(x, cast(m.variable(), DataType::Int32)); }),
    several(
        [](M m, X x) { quantize(x, min(x), m.beside(x), m.type(), {m.choice<QuantizeMode>(3), m.flag()}); }),
    several([](M m, X x) {
      fakeQuantWithMinMaxVars(x, m.beside(x), max(x), {m.flag() ? 8 : m.smallCount(), m.flag()});
    }),
    several([](M m, X x) {
      quantizedMaxPool(cast(x, DataType::UInt8), min(x), max(x),
                       {1, m.smallCount(), m.smallCount(), m.smallCount()},
                       {1, m.smallCount(), m.smallCount(), m.smallCount()}, padding(m));
    }),
    [](M m, X x) { layers::dense(x, m.name(), m.size(), {.reuse = m.chance(10)}); },
    [](M m, X x) {
      layers::dense(x, m.name(), 2,
                    {.initializer = m.flag() ? Initializer() : initializers::orthogonal(m.number())});
    },
    [](M m, X x) { layers::conv1d(x, m.name(), m.size(), m.smallCount(), {.groups = m.smallCount()}); },
    several([](M m, X x) {
      layers::embedding(cast(x, DataType::Int32), m.name(), m.size(), m.size(), {m.type()});
    }),
    [](M m, X x) { layers::batchNorm(x, m.name()); },
    [](M m, X x) { layers::lstm(x, m.name(), m.size(), {maybe(m, x), maybe(m, x), maybe(m, x)}); },
    [](M m, X x) {
      layers::stackedGru(x, m.name(), m.smallCount(), {m.smallCount(), m.flag(), m.number(), {maybe(m, x)}});
    },
    [](M m, X x) { layers::transformerBlock(x, m.name(), m.size(), {maybe(m, x), m.flag(), maybe(m, x)}); },
    [](M m, X x) { layers::multiHeadAttention(x, m.name(), m.size(), {maybe(m, x), maybe(m, x)}); },
};

}  // namespace

std::vector<Misuse> opMisuses() {
  Misuses all;
  for (const Misuses& family : {elementwise, shapes, reductions, matrices, images, networks})
    all.insert(all.end(), family.begin(), family.end());
  return all;
}

}  // namespace dodiff::test
