// The op table and random graphs, exported and compiled, against their plans.

#include <algorithm>
#include <random>
#include <set>

#include "autodiff/random_edits.hpp"
#include "exports.hpp"
#include "op_table/table.hpp"

namespace {

using Names = std::multiset<std::string>;

bool isComplex(DataType type) { return type >= DataType::Complex64; }

/// All of a row's cases in all its real types, with their gradients, as one plan.
struct WholeRow {
  explicit WholeRow(const Row& row) {
    for (const DataType type : row.types) {
      for (std::size_t i = 0; i < row.cases.size() && !isComplex(type); ++i) addCase(row, type, row.cases[i]);
    }
  }

  SDVariable fed(const NDArray& array) {
    const std::string name = "input" + std::to_string(spec.feeds.size());
    spec.feeds[name] = array;
    return sd.placeHolder(name, array.dataType(), array.shape());
  }

  void addCase(const Row& row, DataType type, const Samples& samples) {
    SDVariables inputs;
    for (const Sample& sample : samples) inputs.push_back(fed(sample.draw(type, 17 * inputs.size() + 1)));
    const auto build = [&] {
      const NameScope scope = sd.withNameScope("case" + std::to_string(spec.outputs.size()));
      return row.build(inputs);
    };
    const SDVariable result = spec.outputs.emplace_back(build());
    if (!isDifferentiable(result)) return;
    const SDVariable upstream = fed(NDArray::normal(result.shape(), 1, 5, result.dataType()));
    for (const SDVariable& input : inputs) {
      if (isDifferentiable(input)) spec.outputs.push_back(vjp(result, input, upstream));
    }
  }

  SameDiff sd;
  PlanSpec spec{.training = true};
};

/// Elementwise ops, reductions and rearrangements of a [6, 4] matrix, which fuse in many ways.
SDVariable grown(const SDVariable& a, const SDVariable& b, std::mt19937_64& random) {
  const int axis = static_cast<int>(random() % 2);
  const auto whole = [&](const SDVariable& x) { return reshape(x, {6, 4}); };
  const std::vector<std::function<SDVariable()>> ways = {
      [&] { return a - b / 2; },
      [&] { return sin(a) * cos(b); },
      [&] { return a - mean(b, axis, {.keepDims = true}); },
      [&] { return a / (1 + norm2(b, axis, {.keepDims = true})); },
      [&] { return a * cos(sum(b)); },
      [&] { return softmax(a, axis) + b; },
      [&] { return logSoftmax(a + b, axis) / 4; },
      [&] { return a * softmax(sum(b, 1, {.keepDims = true}), 0); },
      [&] { return whole(transpose(a)) + whole(transpose(reshape(b, {8, 3}))); },
      [&] { return whole(reshape(a, {4, 6}) + mean(b, 1)) - mean(a, 0); },
      [&] { return reverse(a, axis) * cos(b); },
      [&] { return concat({stridedSlice(a, axis, {1}), cos(stridedSlice(b, axis, {0, 1}))}, axis); },
      [&] { return matmul(a, matmul(transpose(b), b)) / 24; },
      [&] { return cumsum(a, axis) / 4; },
  };
  return ways[random() % ways.size()]();
}

}  // namespace

TEST_CASE("the op table's exports give the plan's values and gradients") {
  Exports exports;
  std::vector<std::string> exported;
  Names refusedInTraining;
  Names refused;
  for (const Row& row : allRows()) {
    if (std::ranges::all_of(row.types, isComplex)) continue;
    WholeRow whole(row);
    const auto isRefused = [&] {
      const std::string error = errorOf([&] { exports.add(whole.sd, whole.spec); });
      CAPTURE(row.name, error);
      CHECK((error.empty() || error.find("C source cannot express") != std::string::npos));
      return !error.empty();
    };
    if (isRefused()) {
      whole.spec.training = false;
      const bool isAlways = isRefused();
      (isAlways ? refused : refusedInTraining).insert(row.name);
      if (isAlways) continue;
    }
    exported.push_back(row.name);
  }
  // In training, dropout draws and batch norm updates its statistics.
  CHECK(refusedInTraining == Names{"dropout", "track", "training_gate"});
  // These rows make complex numbers of real ones, or draw random ones. Others cover `cast` and `require`.
  CHECK(refused == Names{"cast", "complex", "derive_key", "randomExponential()", "randomTruncatedNormal()",
                         "random_normal", "random_uniform", "require"});

  exports.compile("-O0");
  for (std::size_t i = 0; i < exported.size(); ++i) {
    CAPTURE(exported[i]);
    exports.checkAgainstPlan(i);
  }
}

TEST_CASE("each row of the op table is refused in a complex type") {
  const Folder folder;
  for (const Row& row : allRows()) {
    if (!isComplex(row.types.back())) continue;
    CAPTURE(row.name);
    Instance instance(row, row.types.back(), row.cases.front(), Leaves::KnownSizes);
    const PlanSpec spec{.feeds = instance.feeds, .outputs = {instance.result}};
    CHECK(refuses([&] { exportC(instance.sd, spec, folder / "model.c"); }, "C source cannot express"));
  }
  CHECK(folder.fileCount() == 0);
}

TEST_CASE("exports of random graphs give the plan's values and gradients, whatever the passes") {
  Exports exports;
  constexpr std::size_t graphs = 60;
  for (std::uint64_t seed = 0; seed < graphs; ++seed) {
    std::mt19937_64 random(seed);
    SameDiff sd;
    const SDVariable x = sd.placeHolder("x", DataType::Float64, {6, 4});
    SDVariables pool = {x, sd.var("w", NDArray::normal({6, 4}, 1, seed, DataType::Float64))};
    for (int i = 0; i < 8; ++i) pool.push_back(grown(pool.back(), pool[random() % pool.size()], random));
    const auto isOn = [&](unsigned bit) { return seed % 2 == 0 || (seed >> bit) % 2 == 0; };
    exports.add(
        sd,
        {.feeds = {{"x", NDArray::normal({6, 4}, 1, seed + graphs, DataType::Float64)}},
         .outputs = {pool.back(), pool[random() % pool.size()], grad(mean(square(pool.back())), x)},
         .passes = {
             .fold = isOn(1), .merge = isOn(2), .simplify = isOn(3), .fuse = isOn(4), .inPlace = isOn(5)}});
  }
  exports.compile("-O0");
  for (std::size_t i = 0; i < graphs; ++i) exports.checkAgainstPlan(i);
}

TEST_CASE("exports of random programs that write in place give the plan's values and gradients") {
  Exports exports;
  constexpr std::size_t programs = 80;
  for (std::uint64_t seed = 0; seed < programs; ++seed) {
    RandomEdits program(seed, false);
    exports.add(program.sd, {.outputs = program.results});
  }
  exports.compile("-O0");
  for (std::size_t i = 0; i < programs; ++i) exports.checkAgainstPlan(i);
}
