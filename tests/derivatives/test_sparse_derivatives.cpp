#include <algorithm>
#include <cmath>
#include <random>

#include "op_table/table.hpp"
#include "support/files.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariable&;
using Entries = std::vector<std::int64_t>;

SDVariable vector(SameDiff& sd, const std::string& name, std::int64_t size) {
  return sd.var(name, NDArray::normal({size}, 1, name.front(), DataType::Float64));
}

SDVariable integers(SameDiff& sd, const Entries& values) {
  return sd.constant(NDArray::of({std::ssize(values)}, values));
}

SDVariable rosenbrock(In x) {
  const SDVariable head = stridedSlice(x, {{0, -1}});
  return sum(100 * square(stridedSlice(x, {{1}}) - square(head)) + square(1 - head));
}

/// Whether the matrix has the values of the dense Jacobian, and just the entries where that is not 0.
Report isExact(const SparseDerivative& sparse, In y, const SDVariables& xs) {
  SDVariables blocks;
  for (In x : xs) blocks.push_back(reshape(jacobianByLoop(y, x), {sparse.shape[0], -1}));
  const NDArray dense = concat(blocks, 1).eval();
  const std::int64_t entries = dense.elementCount() - std::ranges::count(dense.values<double>(), 0.0);
  if (sparse.indices.shape()[0] != entries)
    return {false, std::to_string(sparse.indices.shape()[0]) + " entries, not " + std::to_string(entries)};
  return roughly(densified(sparse, sparse.values.eval()), dense);
}

Report hasExactPattern(In y, const SDVariables& xs) { return isExact(sparseJacobian(y, xs), y, xs); }

/// The memory of the plan, in vectors of n elements. Each pass takes at least one.
std::size_t vectorsFor(const SparseDerivative& sparse, std::int64_t n) {
  return sparse.values.sameDiff().compile({.outputs = {sparse.values}}).describe().arenaBytes / (8 * n);
}

}  // namespace

TEST_CASE("a sparse Jacobian lists its entries by row and column, with the xs one after another") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2, 3}));
  const SDVariable p = sd.var("p", NDArray::scalar(10.0));
  const SparseDerivative sparse =
      sparseJacobian(stridedSlice(x, {{0, 2}}) * stridedSlice(x, {{1}}) * p, {x, p});
  CHECK(sparse.shape == Shape{2, 4});
  CHECK(equal(sparse.indices, NDArray::of({6, 2}, Entries{0, 0, 0, 1, 0, 3, 1, 1, 1, 2, 1, 3})));
  CHECK(gives(sparse.values, doubles({20, 10, 2, 30, 20, 6})));
  const SDVariable ones = sd.constant(NDArray::ones({4, 1}, DataType::Float64));
  CHECK(gives(sparseTensorDenseMatMul(sd.constant(sparse.indices), sparse.values, sparse.shape, ones),
              doubles({2, 1}, {32, 56})));
  CHECK(gives(grad(sparse.values, p), NDArray::scalar(8.0)));
  CHECK(checkGradients(square(sparse.values), {}, {.order = 2}).passed());
}

TEST_CASE("a pattern holds whatever the values") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0, 0}));
  const SparseDerivative sparse = sparseJacobian(where(x > 1, reverse(x, 0), x * x), {x});
  CHECK(gives(sparse.values, doubles({0, 0, 0, 0})));
  x.setArray(doubles({2, -1}));
  CHECK(gives(sparse.values, doubles({0, 1, 0, -2})));
  CHECK(sparseJacobian(floor(x) + stopGradient(x), {x}).values.eval().shape() == Shape{0});

  // Dropout and batch norm are plain outside training, and mix a batch within it.
  const SDVariable batch = sd.var("batch", NDArray::normal({3, 2}, 1, 1, DataType::Float64));
  const SDVariable normed =
      batchNorm(batch, x, x, sd.state("mean", doubles({0, 0})), sd.state("variance", doubles({1, 1})));
  sd.convertToConstant(x);
  CHECK(sparseJacobian(dropout(normed, 0.5), {batch}).indices.shape()[0] == 2 * 3 * 3);
}

TEST_CASE("constant indices and masks give exact patterns") {
  SameDiff sd;
  const SDVariable x = vector(sd, "x", 6);
  const SDVariable w = vector(sd, "w", 4);
  const SDVariable at = integers(sd, {4, -1, 0, 4});
  const SDVariable matrix = reshape(x, {2, 3});
  CHECK(hasExactPattern(sin(gather(x, at)) * gather(x, integers(sd, {4, 3, 2, 1}) - 1) * w, {x, w}));
  CHECK(hasExactPattern(square(scatterAdd(x, at, w)), {x, w}));
  CHECK(hasExactPattern(square(scatterUpdate(x, at, w)), {x, w}));
  CHECK(hasExactPattern(segmentMean(square(w), integers(sd, {2, 0, 2, 2}), 4), {w}));
  CHECK(hasExactPattern(gatherElements(matrix, reshape(integers(sd, {2, 0, 1, 1}), {2, 2}), 1), {x}));
  CHECK(hasExactPattern(gatherNd(matrix, reshape(integers(sd, {1, 0, 0, 2}), {2, 2})), {x}));
  CHECK(hasExactPattern(tril(matrix) + triu(reverse(matrix, 0), 2), {x}));
  CHECK(hasExactPattern(diag(x) + diagonal(reverse(diag(x), {0, 1})), {x}));
  const SDVariable places = reshape(integers(sd, {0, 1, 2, 0, 2, 2, 0, 1}), {4, 2});
  for (const bool adjointA : {false, true}) {
    CHECK(hasExactPattern(sparseTensorDenseMatMul(places, w, {3, 3}, matrix, {adjointA, true}), {x, w}));
    CHECK(hasExactPattern(sparseTensorDenseMatMul(places, w, {3, 3}, transpose(matrix), {adjointA}), {x, w}));
  }
}

TEST_CASE("an index that is fed stays on its own line of the array") {
  constexpr std::int64_t rows = 5;
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::normal({rows, 3}, 1, 1, DataType::Float64));
  const SDVariable ids = sd.state("ids", NDArray::of({rows}, Entries{2, 0, -1, 1, 0}));
  const auto each = [&](const std::function<SDVariable(In, In)>& f) {
    return vmap({x, ids}, [&](const SDVariables& entry) { return SDVariables{f(entry[0], entry[1])}; })[0];
  };
  const std::vector<std::pair<SDVariable, std::int64_t>> cases = {
      {gatherElements(x, expandDims(ids, 1), 1), rows * 3},
      {gatherElements(transpose(x), expandDims(ids, 0), 0), rows * 3},
      {topK(x, 2).values, rows * 2 * 3},
      {gather(x, ids, 1), rows * rows * 3},
      {each([](In row, In id) { return gather(row, id); }), rows * 3},
      {each([](In row, In) { return topK(row, 1).values; }), rows * 3},
      {each([](In row, In id) { return scatterAdd(zerosLike(row), id, sum(row)); }), rows * 3 * 3}};
  for (const auto& [y, entries] : cases) {
    CAPTURE(y.name());
    const SparseDerivative sparse = sparseJacobian(y, {x});
    CHECK(sparse.indices.shape()[0] == entries);
    CHECK(
        roughly(densified(sparse, sparse.values.eval()), jacobianByLoop(y, x).eval().reshape(sparse.shape)));
  }
}

TEST_CASE("a pattern passes over what a branch guards against") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2, 3}));
  const auto step = [&](const SDVariables&, const SDVariables& i) {
    const SDVariable own = gather(x, i[0]);
    return Scanned{{}, {cond(own < 2.5, [&] { return square(gather(x, i[0] + 1)); }, [&] { return own; })}};
  };
  CHECK(gives(sparseJacobian(scan({}, {integers(sd, {0, 1, 2})}, step).outputs[0], {x}).values,
              doubles({0, 4, 0, 6, 1})));

  const auto endless = [&] {
    const auto goesOn = [](const SDVariables& s) { return s[0] >= 0; };
    const auto body = [](const SDVariables& s) { return SDVariables{s[0], 2 * s[1]}; };
    return whileLoop({sd.constant(NDArray::scalar(0)), x}, goesOn, body)[1];
  };
  CHECK(gives(sparseJacobian(cond(sum(x) < 0, endless, [&] { return x; }), {x}).values, doubles({1, 1, 1})));
}

TEST_CASE("nothing that a pattern could have read can be replaced") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2, 3}));
  const SDVariable last = shapeOf(x) - 1;
  const SDVariable data = sd.constant(doubles({1, 1, 1}));
  SDVariable next;
  const auto step = [&](const SDVariables& s, const SDVariables&) {
    next = s[0] - 1;
    return Scanned{{next}, {gather(x * data, s[0])}};
  };
  const SDVariable values = sparseJacobian(scan({last}, {}, step, {.length = 2}).outputs[0], {x}).values;
  for (In index : {last, next})
    CHECK(refuses([&] { substitute({values}, {{index, integers(sd, {0})}}); },
                  "may have decided a sparsity pattern"));
  CHECK(gives(substitute({values}, {{data, x}})[0], doubles({3, 2})));
}

TEST_CASE("whole-array ops mix no more than they must") {
  SameDiff sd;
  const SDVariable x = vector(sd, "x", 48);
  const SDVariable w = vector(sd, "w", 16);
  const SDVariable rows = reshape(x, {12, 4});
  const SDVariable images = reshape(x, {1, 4, 3, 4});
  const SDVariable square = reshape(w, {4, 4});
  const auto rule = [](In g, In value) { return SDVariables{3 * g * value * value}; };
  const SDVariables ys = {
      matmul(rows, square),
      softmax(rows) + mean(rows, 0),
      layerNorm(rows, {}, {}),
      cumsum(rows, 0, {.reverse = true}),
      pad(transpose(rows), {{1, 0}, {0, 2}}, {.mode = PadMode::Edge}),
      conv2d(images, reshape(w, {2, 2, 2, 2}), {.padding = Padding::Same, .groups = 2}),
      convTranspose2d(images, reshape(w, {2, 1, 2, 4}), {.groups = 2}),
      avgPool2d(images, {2}),
      solve(square, transpose(rows)),
      sparseSoftmaxCrossEntropy(rows, integers(sd, Entries(12, 1)), {.reduction = LossReduction::None}),
      userOp(x, cube, rule),
      customGradient("backwards", x, {x}, [](In g) { return SDVariables{reverse(g, 0)}; }),
      vmap({rows}, [&](const SDVariables& row) { return SDVariables{sin(row[0]) * sum(row[0])}; })[0]};
  for (In y : ys) {
    CAPTURE(y.name());
    CHECK(hasExactPattern(y, {x, w}));
  }
}

TEST_CASE("a pattern follows loops and branches") {
  SameDiff sd;
  const SDVariable x = vector(sd, "x", 12);
  const SDVariable zero = sd.constant(NDArray::scalar(std::int64_t{0}));
  const auto smoothed = [](In u) { return sin(u) + stridedSlice(pad(u, {{1, 0}}), {{0, -1}}); };
  const auto step = [&](const SDVariables& s, const SDVariables&) {
    return Scanned{{s[0] + 1, smoothed(s[1])}, {gather(s[1], 2 * s[0])}};
  };
  for (const std::int64_t every : {1, 2}) {
    const Scanned all = scan({zero, x}, {}, step, {.length = 3, .checkpointEvery = every});
    CHECK(hasExactPattern(concat({all.carry[1], all.outputs[0]}), {x}));
  }
  const auto body = [&](const SDVariables& s) { return step(s, {}).carry; };
  CHECK(hasExactPattern(
      whileLoop({zero, x}, [](const SDVariables& s) { return s[0] < 2; }, body, {.maxIterations = 9})[1],
      {x}));

  // If only the values tell, a loop may take any number of trips, and a branch either side.
  const SDVariable limit = sd.state("limit", NDArray::scalar(std::int64_t{1}));
  const auto goesOn = [&](const SDVariables& s) { return s[0] < limit; };
  CHECK(sparseJacobian(whileLoop({zero, x}, goesOn, body)[1], {x}).indices.shape()[0] == 12 * 13 / 2);
  CHECK(sparseJacobian(whileLoop({zero, x}, goesOn, body, {.maxIterations = 2})[1], {x}).indices.shape()[0] ==
        12 + 11 + 10);
  CHECK(sparseJacobian(cond(
                           limit > 0, [&] { return x; }, [&] { return reverse(x, 0); }),
                       {x})
            .indices.shape()[0] == 24);
}

TEST_CASE("matrices of random patterns, with full rows and columns, get their values") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random() % limit); };
    const std::int64_t size = 1 + below(seed % 10 == 0 ? 200 : 30);
    Entries places;
    for (std::int64_t left = below(seed % 10 == 0 ? size * size : 3 * size); left >= 0; --left)
      places.insert(places.end(), {below(size), below(size)});
    for (std::int64_t lines = below(4); lines > 0; --lines) {
      const std::int64_t line = below(size);
      const bool isRow = below(2) == 0;
      for (std::int64_t i = 0; i < size; ++i)
        places.insert(places.end(), {isRow ? line : i, isRow ? i : line});
    }
    SameDiff sd;
    const SDVariable x = vector(sd, "x", size);
    const SDVariable indices = reshape(integers(sd, places), {-1, 2});
    const SDVariable values = vector(sd, "values", std::ssize(places) / 2);
    const SDVariable y =
        squeeze(sparseTensorDenseMatMul(indices, values, {size, size}, expandDims(sin(x), 1)), 1);
    CHECK(hasExactPattern(y, {x}));
    const SDVariables ends = unstack(indices, 1);
    CHECK(hasExactPattern(scatterAdd(zerosLike(x), ends[0], values * sin(gather(x, ends[1]))), {x}));
    const SDVariable energy = sum(values * gather(x, ends[0]) * gather(x, ends[1]));
    CHECK(isExact(sparseHessian(energy, {x}), grad(energy, x), {x}));
  }
}

TEST_CASE("a few full rows and columns do not ruin the colouring") {
  constexpr std::int64_t n = 20000;
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({n}, DataType::Float64));
  const SDVariable p = sd.var("p", NDArray::scalar(2.0));
  const SparseDerivative arrow =
      sparseJacobian(concat({p * square(x), reshape(sum(exp(x - 1)), {1})}), {x, p});
  CHECK(vectorsFor(arrow, n) < 20);
  CHECK(gives(sum(arrow.values), NDArray::scalar(6.0 * n)));

  const SparseDerivative curvature = sparseHessian(sum(square(p * x)), {x, p});
  CHECK(vectorsFor(curvature, n) < 20);
  CHECK(gives(sum(curvature.values), NDArray::scalar(8.0 * n + 2 * 8 * n + 2 * n)));
}

TEST_CASE("a sparse Hessian has both triangles, and takes memory in proportion to its size") {
  SameDiff sd;
  const SDVariable small = sd.var("small", doubles({1, 1, 1}));
  const SparseDerivative sparse = sparseHessian(rosenbrock(small), {small});
  CHECK(equal(sparse.indices, NDArray::of({7, 2}, Entries{0, 0, 0, 1, 1, 0, 1, 1, 1, 2, 2, 1, 2, 2})));
  CHECK(gives(sparse.values, doubles({802, -400, -400, 1002, -400, -400, 200})));
  for (const std::int64_t n : {10000, 100000}) {
    const SDVariable x = vector(sd, "x" + std::to_string(n), n);
    const SparseDerivative large = sparseHessian(rosenbrock(x), {x});
    CHECK(large.indices.shape()[0] == 3 * n - 2);
    CHECK(vectorsFor(large, n) < 20);
  }
}

TEST_CASE("a sparse Hessian counts on no symmetry from a user's rule") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2, 3}));
  const SDVariable y = customGradient("skew", x, {x}, [&](In g) { return SDVariables{g * cumsum(x, 0)}; });
  CHECK(isExact(sparseHessian(y, {x}), grad(y, x), {x}));
}

TEST_CASE("a pattern is found without the running sums that lead to it") {
  constexpr std::int64_t n = 200000;  // those have 2e10 entries
  SameDiff sd;
  const SDVariable x = vector(sd, "x", n);
  const SDVariable ends = stackAlong({sum(sin(cumsum(x, 0))), sum(cumsum(x * x, 0))});
  CHECK(sparseJacobian(ends, {x}).indices.shape()[0] == 2 * n);
  const SDVariable two = vector(sd, "two", 2);
  CHECK(sparseJacobian(cumsum(expandDims(x, 1) * two, 0) * sum(two), {two}).indices.shape()[0] == 4 * n);
}

TEST_CASE("a loop's pattern takes no more work than the loop and the entries do") {
  SameDiff sd;
  constexpr std::int64_t steps = 100000;  // a whole gradient in each would be 1e10 elements
  const SDVariable x = vector(sd, "x", steps + 1);
  const auto step = [&](const SDVariables& i, const SDVariables&) {
    return Scanned{{i[0] + 1}, {gather(x, i[0]) * gather(x, i[0] + 1)}};
  };
  const SDVariable y = scan({sd.constant(NDArray::scalar(0))}, {}, step, {.length = steps}).outputs[0];
  CHECK(sparseJacobian(y, {x}).indices.shape()[0] == 2 * steps);

  constexpr std::int64_t n = 2000;
  const auto spread = [](const SDVariables& u) {
    return SDVariables{0.4 * (u[0] + stridedSlice(pad(u[0], {{1, 0}}), {{0, -1}}))};
  };
  const SDVariable u = vector(sd, "u", n);
  const SDVariable settled = whileLoop({u}, [](const SDVariables& v) { return max(v[0]) > 1; }, spread)[0];
  CHECK(sparseJacobian(settled, {u}).indices.shape()[0] == n * (n + 1) / 2);
}

TEST_CASE("a sparse Jacobian keeps a masked zero at zero, and an infinite slope to its own entry") {
  SameDiff sd;
  const SDVariable s = sd.var("s", doubles({0, 4}));
  const SDVariable masked = where(s > 0, sqrt(s), 0);
  CHECK(gives(sparseJacobian(concat({masked, sqrt(s), cos(sqrt(s))}), {s}).values,
              doubles({0, 0.25, infinity, 0.25, notANumber, -std::sin(2) / 4}), 1e-15));
  CHECK(gives(sparseHessian(masked, {s}).values, doubles({0, -1.0 / 32})));
}

TEST_CASE("a sparse derivative holds only for the sizes and the indices that it was found for") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
  const SDVariable at = integers(sd, {2, 0}).rename("at");
  const SDVariable y = square(gather(x, at)) * sum(sd.placeHolder("other", DataType::Float64, {-1}));
  Arrays feeds = {{"x", doubles({1, 2, 3})}, {"other", doubles({1})}};
  CHECK(refuses([&] { sparseJacobian(y, {x}); }, "a pattern needs every size"));
  sparseJacobian(y, {x}, feeds).values.rename("values");

  const Folder folder;
  save(sd, folder / "model");
  const SameDiff loaded = load(folder / "model");
  const SDVariable values = loaded.getVariable("values");
  const SDVariable given = loaded.getVariable("x");
  CHECK(gives(values, doubles({6, 2}), 0, feeds));
  CHECK(gives(substitute({values}, {{given, 2 * given}})[0], doubles({12, 4}), 0, feeds));
  const SDVariable indices = loaded.getVariable("at");
  CHECK(refuses([&] { substitute({values}, {{indices, indices - 1}}); },
                "may have decided a sparsity pattern"));
  CHECK(refuses([&] { values.eval({{"x", doubles({1, 2, 3, 4})}, {"other", doubles({1})}}); },
                R"("x" has shape [4], but the sparsity)"));
  feeds["other"] = doubles({1, 1});
  CHECK(refuses([&] { values.eval(feeds); },
                R"("other" has shape [2], but the sparsity pattern was found for [1])"));
}

TEST_CASE("a sparse derivative refuses what it cannot take, and leaves the graph as it was") {
  SameDiff sd;
  const SDVariable x = vector(sd, "x", 3);
  const SDVariable single = sd.var("single", NDArray::ones({3}));
  const SDVariable outside = gather(x, integers(sd, {3}));
  const SDVariable opaque = userOp(x, cube);
  const SDVariable sign = x > 0;
  const std::size_t before = sd.variables().size();
  CHECK(refuses([&] { sparseJacobian(x, {}); }, "at least one variable"));
  CHECK(refuses([&] { sparseJacobian(x, {x, x}); }, "twice"));
  CHECK(refuses([&] { sparseHessian(x, {x, single}); }, "Float32"));
  CHECK(refuses([&] { sparseJacobian(sign, {x}); }, "must be Float32 or Float64"));
  CHECK(refuses([&] { sparseJacobian(x, {x}, {{"x", doubles({1})}}); }, "not a placeholder"));
  CHECK(refuses([&] { sparseJacobian(outside, {x}); }, "out of range"));
  CHECK(refuses([&] { sparseJacobian(opaque, {x}); }, "it has no gradient"));
  CHECK(sd.variables().size() == before);
}
