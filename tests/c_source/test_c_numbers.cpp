// Exported C at the edges: failures, special values, long sums and hard matrices. It is compiled with
// optimisation.

#include <cmath>
#include <cstring>

#include "exports.hpp"

namespace {

using In = const SDVariables&;
using Function = std::function<SDVariables(In)>;

/// Of feeds named "a", "b" and so on.
std::size_t addFunction(Exports& exports, const std::vector<NDArray>& arrays, const Function& function) {
  SameDiff sd;
  PlanSpec spec;
  SDVariables inputs;
  for (const NDArray& array : arrays) {
    const std::string name(1, static_cast<char>('a' + inputs.size()));
    spec.feeds[name] = array;
    inputs.push_back(sd.placeHolder(name, array.dataType(), array.shape()));
  }
  spec.outputs = function(inputs);
  return exports.add(sd, spec);
}

/// Checks each output against the plan's, within so much of each element.
void checkElements(const Exports& exports, std::size_t number, double relative) {
  const auto [status, outputs] = exports.run(number);
  REQUIRE(status == 0);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    CAPTURE(number, i);
    CHECK(near(outputs[i], exports.planned(number)[i], relative));
  }
}

NDArray whole(const std::vector<std::int64_t>& values) { return NDArray::of({std::ssize(values)}, values); }

template <class T>
std::size_t addIntegerEdges(Exports& exports) {
  using Limits = std::numeric_limits<T>;
  const auto last = static_cast<T>(-1);
  return addFunction(exports,
                     {NDArray::of<T>({4}, {Limits::min(), Limits::max(), Limits::min(), last}),
                      NDArray::of<T>({4}, {last, Limits::max(), Limits::max(), 7})},
                     [](In x) {
                       return SDVariables{x[0] + x[1],     x[0] - x[1],     x[0] * x[1],        x[0] / x[1],
                                          mod(x[0], x[1]), -x[0],           abs(x[0]),          sum(x[1]),
                                          prod(x[1]),      cumsum(x[1], 0), matmul(x[0], x[1]), x[0] == x[0]};
                     });
}

}  // namespace

TEST_CASE("exported C returns the header's code for what a plan would throw") {
  struct Failure {
    std::string name;
    int code;
    std::vector<NDArray> good;
    NDArray bad;  // in place of the first
    Function function;
  };
  const NDArray one = doubles({2, 2}, {1, 0, 0, 1});
  const auto halve = [](In x) {
    return whileLoop(
        {x[0]}, [](In state) { return state[0] > 1; }, [](In state) { return SDVariables{state[0] / 2}; },
        {.maxIterations = 3});
  };
  const auto inLoop = [](In x) {
    return scan({}, {x[0]}, [&](In, In index) { return Scanned{{}, {gather(x[1], index[0])}}; }).outputs;
  };
  const std::vector<Failure> failures = {
      {"BAD_INDEX",
       1,
       {whole({-2, 1}), one},
       whole({0, 2}),
       [](In x) { return SDVariables{gather(x[1], x[0])}; }},
      {"BAD_INDEX",
       1,
       {whole({-2, 1}), one},
       whole({INT64_MIN, 0}),
       [](In x) { return SDVariables{scatterAdd(x[1], x[0], x[1])}; }},
      {"BAD_INDEX",
       1,
       {whole({0, 1}), one},
       whole({0, -1}),
       [](In x) { return SDVariables{sparseSoftmaxCrossEntropy(x[1], x[0])}; }},
      {"BAD_INDEX",
       1,
       {whole({0, 1}), one},
       whole({0, -3}),
       [](In x) { return SDVariables{gatherNd(x[1], x[0])}; }},
      {"BAD_INDEX",
       1,
       {whole({0, 1}), one},
       whole({2, 0}),
       [](In x) { return SDVariables{gatherElements(x[1], reshape(x[0], {1, 2}))}; }},
      {"BAD_INDEX",
       1,
       {whole({0, 1}), one},
       whole({0, 2}),
       [](In x) {
         return SDVariables{
             sparseTensorDenseMatMul(reshape(x[0], {1, 2}), reshape(sum(x[1]), {1}), Shape{2, 2}, x[1])};
       }},
      {"BAD_INDEX", 1, {whole({1, 0}), one}, whole({1, 5}), inLoop},
      {"DIVISION_BY_ZERO", 2, {whole({3, -1})}, whole({3, 0}), [](In x) { return SDVariables{7 / x[0]}; }},
      {"NOT_POSITIVE_DEFINITE",
       3,
       {one},
       doubles({2, 2}, {1, 2, 2, 1}),
       [](In x) { return SDVariables{cholesky(x[0])}; }},
      {"NOT_POSITIVE_DEFINITE",
       3,
       {one},
       doubles({2, 2}, {1, 1, 1, 1 + 0x1p-52}),
       [](In x) { return SDVariables{cholesky(x[0])}; }},
      {"SINGULAR",
       4,
       {NDArray::eye(3, 3, DataType::Float64)},
       doubles({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}),
       [](In x) { return SDVariables{inverse(x[0])}; }},
      {"SINGULAR",
       4,
       {one, one},
       doubles({2, 2}, {1, 0, 1, 0}),
       [](In x) { return SDVariables{triangularSolve(x[0], x[1])}; }},
      {"NEGATIVE_DETERMINANT",
       5,
       {one},
       doubles({2, 2}, {0, 1, 1, 0}),
       [](In x) { return SDVariables{logdet(x[0])}; }},
      {"TOO_MANY_ITERATIONS", 6, {NDArray::scalar(8.0)}, NDArray::scalar(9.0), halve},
      {"UNMET_REQUIREMENT",
       7,
       {NDArray::scalar(true), one},
       NDArray::scalar(false),
       [](In x) {
         const OpFactory& require = builtInOps().find("require")->factory;
         return SDVariables{
             x[0].sameDiff().addOp(require({x[1], x[0]}, {{"demand", "must do"}})).outputVariable()};
       }},
  };
  Exports exports;
  for (const Failure& failure : failures) {
    addFunction(exports, failure.good, failure.function);
    std::vector<NDArray> bad = failure.good;
    bad[0] = failure.bad;
    Exports thrown;
    CHECK(!errorOf([&] { addFunction(thrown, bad, failure.function); }).empty());
    CHECK(thrown.folder.fileCount() == 2);  // so it was the plan that threw
  }
  exports.compile("-O2" + trapping);
  const std::string header = contentOf(exports.folder / "model0.h");
  for (std::size_t i = 0; i < failures.size(); ++i) {
    CAPTURE(i);
    exports.checkAgainstPlan(i);
    CHECK(exports.run(i, {{"a", failures[i].bad}}).status == failures[i].code);
    CHECK(header.find("MODEL0_" + failures[i].name + " = " + std::to_string(failures[i].code)) !=
          std::string::npos);
  }
}

TEST_CASE("in exported C integers wrap and casts saturate, with no undefined behaviour") {
  Exports exports;
  addIntegerEdges<std::int8_t>(exports);
  addIntegerEdges<std::uint8_t>(exports);
  addIntegerEdges<std::int32_t>(exports);
  std::size_t last = addIntegerEdges<std::int64_t>(exports);
  const NDArray edges = doubles({notANumber, infinity, -infinity, 0x1p63, -0x1p63, 0x1p31, -0x1p31 - 1, 255.5,
                                 127.9, -128.9, -0.9, 1e300});
  for (const DataType from : {DataType::Float32, DataType::Float64}) {
    last = addFunction(exports, {edges.castTo(from)}, [](In x) {
      SDVariables casts;
      for (int to = 0; to <= static_cast<int>(DataType::Float64); ++to)
        casts.push_back(cast(x[0], static_cast<DataType>(to)));
      return casts;
    });
  }
  exports.compile("-O2" + trapping);
  for (std::size_t i = 0; i <= last; ++i) checkElements(exports, i, 0);
}

TEST_CASE("exported C treats infinities, NaN and extreme sizes as the plan does") {
  Exports exports;
  const NDArray rows = doubles(
      {7, 3}, {-infinity, -infinity, -infinity, 1,     notANumber, 2,      infinity, 1,         0, 0, -30,
               -40,       1e200,     -1e200,    3e200, 1e-200,     2e-200, 5e-200,   -infinity, 2, 2});
  const NDArray points = doubles({notANumber, infinity, -infinity, 0.0, -0.0, 1, 2, -3, 1.001, 1.999, 1e-30,
                                  -1e-30, 0.3, -0.7, -10.5, 50.25, 1e20});
  for (const DataType type : {DataType::Float32, DataType::Float64}) {
    addFunction(exports, {rows.castTo(type)}, [](In x) {
      const SDVariable ones = onesLike(sum(x[0], 0));
      return SDVariables{softmax(x[0]),
                         logSoftmax(x[0]),
                         max(x[0], 1),
                         min(x[0], 0),
                         norm2(x[0], 1),
                         argmax(x[0], 1),
                         argmin(x[0], 0),
                         argsort(x[0], 0),
                         argsort(x[0], 1, {.descending = true}),
                         rmsNorm(x[0], ones),
                         maxPool1d(reshape(x[0], {1, 21, 1}), 2),
                         det(reshape(stridedSlice(x[0], 0, {0, 6}), {2, 3, 3}) *
                             x[0].sameDiff().constant(NDArray::eye(3, 3, x[0].dataType())))};
    });
    addFunction(exports, {points.castTo(type)}, [](In x) {
      return SDVariables{lgamma(x[0]), digamma(x[0]), polygamma(3, x[0]), exp(x[0]), log(x[0]),
                         tanh(x[0]),   sin(x[0]),     erf(x[0]),          abs(x[0])};
    });
  }
  // A slope of 0 meets an infinite one, which only a trial finds.
  addFunction(exports, {doubles({0, 1})}, [](In x) {
    const auto step = [](In carry) { return SDVariables{cos(sqrt(carry[0])), carry[1] + 1}; };
    const SDVariable looped = whileLoop({x[0], zerosLike(sum(x[0]))}, [](In carry) { return carry[1] < 2; },
                                        step, {.maxIterations = 5})[0];
    return SDVariables{grad(sum(cos(sqrt(x[0]))), x[0]), grad(sum(where(x[0] > 0, sqrt(x[0]), 0)), x[0]),
                       grad(sum(looped), x[0])};
  });
  exports.compile("-O2" + trapping);
  for (std::size_t i = 0; i < 5; ++i) checkElements(exports, i, i < 2 ? 1e-6 : 1e-14);
  CHECK(std::isnan(exports.run(4).outputs[0].toVector<double>()[0]));
}

TEST_CASE("exported constants keep every bit") {
  SameDiff sd;
  using Single = std::numeric_limits<float>;
  using Double = std::numeric_limits<double>;
  const NDArray singles =
      NDArray::of<float>({7}, {0.1F, -0.0F, Single::denorm_min(), Single::max(), -Single::infinity(),
                               Single::quiet_NaN(), 1 + Single::epsilon()});
  const NDArray wide =
      doubles({0.1, -0.0, Double::denorm_min(), Double::max(), infinity, notANumber, 1 + Double::epsilon()});
  const SDVariables outputs = {sd.constant(singles),
                               sd.var("w", wide),
                               sd.state("s", whole({INT64_MIN, INT64_MAX})),
                               sd.constant(NDArray::of<std::int32_t>({1}, {INT32_MIN})),
                               sd.constant(NDArray::of<bool>({2}, {true, false})),
                               sd.constant(NDArray::zeros({0, 3}))};
  Exports exports;
  exports.add(sd, {.outputs = outputs});
  exports.compile();
  checkElements(exports, 0, 0);
  const std::vector<NDArray> given = exports.run(0).outputs;
  CHECK(std::ranges::equal(std::as_bytes(given[0].values<float>()), std::as_bytes(singles.values<float>())));
  CHECK(std::ranges::equal(std::as_bytes(given[1].values<double>()), std::as_bytes(wide.values<double>())));
}

TEST_CASE("large exported weights keep every bit, in few characters") {
  SameDiff sd;
  const NDArray weights = NDArray::normal({1001, 1001}, 1, 0);
  const NDArray codes = randomIntegers({80000}, 256, 1, DataType::UInt8);
  const SDVariable w = sd.var("w", weights);
  Exports exports;
  exports.add(sd, {.outputs = {w, -w, sd.constant(codes)}});
  CHECK(std::filesystem::file_size(exports.folder / "model0.c") < 14 * 1001 * 1001);
  exports.compile();
  checkElements(exports, 0, 0);
}

TEST_CASE("long Float32 sums in exported C keep their accuracy") {
  constexpr std::int64_t count = 1 << 20;
  NDArray tenths = NDArray::zeros({count, 2});
  std::ranges::fill(tenths.values<float>(), 0.1F);
  Exports exports;
  addFunction(exports, {tenths, NDArray::zeros({count}, DataType::Int32)}, [](In x) {
    const SDVariable ones = onesLike(x[0]);
    const SDVariable image = reshape(x[0], {1, count, 2});
    const SDVariable filter = x[0].sameDiff().var("w", NDArray::ones({1, 2, 2}));
    return SDVariables{sum(x[0]) / 2,
                       sum(x[0], 0),
                       sum(reshape(x[0], {2, count}), 1),
                       sum(reshape(x[0], {1024, 2, 1024}), {0, 2}),
                       norm1(x[0], 0),
                       stridedSlice(cumsum(x[0], 0), 0, {count - 1}),
                       matmul(transpose(x[0]), ones),
                       matmul(reshape(x[0], {2, count}), transpose(reshape(ones, {2, count}))),
                       segmentSum(x[0], x[1], 1),
                       avgPool1d(image, count) * count,
                       grad(sum(conv1d(image, filter)), filter)};
  });
  exports.compile();
  for (const NDArray& sums : exports.run(0).outputs) {
    CAPTURE(sums);
    for (const float sum : sums.toVector<float>()) CHECK(std::abs(sum / (0.1F * count) - 1) < 1e-6);
  }
}

TEST_CASE("exported factorisations hold for matrices of low rank and of any scale") {
  const auto identities = [](In x) {
    const auto [q, r] = qr(x[0]);
    const auto [u, s, vh] = svd(x[0]);
    const SDVariable square = stridedSlice(x[0], 0, {0, 3});
    const auto [values, vectors] = eigh(square);
    const auto gram = [](const SDVariable& columns) { return matmul(transpose(columns), columns); };
    const SDVariable size = maximum(max(abs(x[0])), 1e-305);
    return SDVariables{matmul(q, r) / size,
                       gram(q),
                       s / size,
                       matmul(u * s, vh) / size,
                       gram(u),
                       gram(vh),
                       values / size,
                       matmul(vectors * values, transpose(vectors)) / size,
                       gram(vectors)};
  };
  Exports exports;
  addFunction(exports, {NDArray::normal({4, 3}, 1, 0, DataType::Float64)}, identities);
  exports.compile("-O2" + trapping);
  for (const NDArray& matrix :
       {NDArray::zeros({4, 3}, DataType::Float64), NDArray::ones({4, 3}, DataType::Float64),
        NDArray::eye(4, 3, DataType::Float64), doubles({4, 3}, {1, 2, 3, 2, 5, 1, 0, 0, 0, 0, 0, 0}),
        NDArray::normal({4, 3}, 1e300, 1, DataType::Float64),
        NDArray::normal({4, 3}, 1e-300, 2, DataType::Float64)}) {
    CAPTURE(matrix);
    SameDiff sd;
    const std::vector<NDArray> expected = evaluateReference(identities({sd.constant(matrix)}));
    const auto [status, outputs] = exports.run(0, {{"a", matrix}});
    REQUIRE(status == 0);
    for (std::size_t i = 0; i < outputs.size(); ++i) CHECK(roughly(outputs[i], expected[i]));
  }
}

TEST_CASE("exported networks give the plan's numbers when they are optimised") {
  Exports exports;
  Classifier classifier(9, 20);
  PlanSpec spec{.feeds = classifier.feeds, .outputs = gradients(classifier.loss, classifier.weights)};
  spec.outputs.push_back(classifier.loss);
  exports.add(classifier.sd, spec);
  addFunction(exports,
              {NDArray::normal({2, 7, 6, 4}, 1, 1), NDArray::normal({3, 3, 4, 4}, 0.3, 2),
               NDArray::normal({4}, 1, 3)},
              [](In x) {
                const SDVariable y = groupNorm(maxPool2d(relu(conv2d(x[0], x[1])), {2, 2}), 2, x[2], x[2]);
                return gradients(sum(sin(layerNorm(y, x[2], x[2]))), x);
              });
  // Outside training, dropout in a loop draws nothing. So many steps are cut into several functions.
  addFunction(exports, {NDArray::normal({5, 3}, 1, 4)}, [](In x) {
    SDVariable y = scan({sum(x[0], 0)}, {x[0]}, [](In carry, In row) {
                     return Scanned{{dropout(tanh(carry[0] + row[0]), 0.5)}};
                   }).carry[0];
    for (int i = 0; i < 150; ++i) y = cumsum(y, 0) / 3 + 1;
    return SDVariables{y, y, x[0], shapeOf(x[0])};
  });
  exports.compile("-O3");
  for (std::size_t i = 0; i < 3; ++i) exports.checkAgainstPlan(i);
}
