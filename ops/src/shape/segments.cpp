// The segment reductions, which are scatters into rows that hold the reduction of nothing.

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/math.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"
#include "ops/class_numbers.hpp"
#include "ops/shape_ops.hpp"

namespace dodiff {

using namespace detail;

namespace {

SDVariable reduceSegments(In x, In ids, std::int64_t count, const Scalar& start, decltype(&scatterAdd) into) {
  Input(x).requireRankAtLeast(1);
  Input(ids, "ids").requireShape({x.shape()[0]});
  Input(ids, "ids").requireType(types::index);
  const SDVariable rows = filled(start, x, 0, count);
  return into(rows, classNumbers(ids, resized(ids, 0, count)), x, 0);
}

SDVariable segmentExtremes(In x, In ids, std::int64_t count, bool largest) {
  Input(x).requireType(types::real);
  const Scalar start = dispatch<types::real>(
      x.dataType(), [&]<class T>() { return Scalar(largest ? lowestOf<T>() : highestOf<T>()); });
  return reduceSegments(x, ids, count, start, largest ? scatterMax : scatterMin);
}

}  // namespace

SDVariable segmentSum(const Argument& x, const Companion& ids, std::int64_t count) {
  return buildOn<2>("segmentSum", {x, ids},
                    [&](In, In each) { return reduceSegments(x, each, count, 0, scatterAdd); });
}

SDVariable segmentProd(const Argument& x, const Companion& ids, std::int64_t count) {
  return buildOn<2>("segmentProd", {x, ids},
                    [&](In, In each) { return reduceSegments(x, each, count, 1, scatterMul); });
}

SDVariable segmentMean(const Argument& x, const Companion& ids, std::int64_t count) {
  return buildOn<2>("segmentMean", {x, ids}, [&](In, In each) {
    Input(x).requireType(types::differentiable);
    const SDVariable sums = segmentSum(x, each, count);
    const SDVariable sizes = maximum(segmentSum(onesLike(each), each, count), 1);
    return sums / spread(cast(sizes, x.dataType()), sums, 0);
  });
}

SDVariable segmentMax(const Argument& x, const Companion& ids, std::int64_t count) {
  return buildOn<2>("segmentMax", {x, ids},
                    [&](In, In each) { return segmentExtremes(x, each, count, true); });
}

SDVariable segmentMin(const Argument& x, const Companion& ids, std::int64_t count) {
  return buildOn<2>("segmentMin", {x, ids},
                    [&](In, In each) { return segmentExtremes(x, each, count, false); });
}

}  // namespace dodiff
