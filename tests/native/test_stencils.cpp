// Tile programs that read paddings and joins in place.

#include <random>

#include "native/both_ways.hpp"

TEST_CASE("a stencil on a padding is one step") {
  SameDiff sd;
  const SDVariable u = sd.var("u", NDArray::normal({70, 200}, 1, 0));
  const SDVariable padded = pad(u, {{1, 1}, {1, 1}}, {.mode = GENERATE(PadMode::Constant, PadMode::Edge)});
  const auto shifted = [&](std::int64_t row, std::int64_t column) {
    return stridedSlice(padded, {{row, row + 70}, {column, column + 200}});
  };
  const SDVariable y = shifted(0, 1) + shifted(2, 1) + shifted(1, 0) + shifted(1, 2) - 4 * u;
  const PlanDescription description = sd.compile({.outputs = {y}}).describe();
  // Room for y and for the margins, but not for a padded copy.
  CHECK(description.arenaBytes < 70 * 200 * sizeof(float) * 5 / 4);
  CHECK(equal(y.eval(), evaluateReference({y})[0]));
}

TEST_CASE("random stencils, their gradients and their updates agree with the reference evaluator") {
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    const auto pick = [&](std::int64_t count) { return static_cast<std::int64_t>(random() % count); };
    const Shape shape = std::vector<Shape>{{5000},      {20, 70},  {9, 256},  {3, 700},
                                           {4, 5, 130}, {1, 2000}, {1500, 1}, {90, 30}}[pick(8)];
    SameDiff sd;
    const SDVariable u =
        sd.var("u", NDArray::normal(shape, 1, seed, seed % 2 == 0 ? DataType::Float32 : DataType::Float64));
    std::vector<PadWidth> widths;
    for (const std::int64_t size : shape)
      widths.push_back({pick(std::min<std::int64_t>(3, size)), pick(std::min<std::int64_t>(3, size))});
    const SDVariable padded =
        pad(pick(2) == 0 ? u : tanh(u), widths, {static_cast<PadMode>(pick(3)), pick(2)});
    const auto window = [&] {
      std::vector<Slice> slices;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        const std::int64_t begin = pick(padded.shape()[axis] - shape[axis] + 1);
        slices.push_back({begin, begin + shape[axis]});
      }
      return stridedSlice(padded, slices);
    };
    const int axis = static_cast<int>(pick(shape.rank()));
    const SDVariables halves = split(u, {pick(shape[axis] + 1), -1}, axis);
    SDVariable y = window() * window();
    y += concat({halves[1], halves[0]}, axis) * window();
    const SDVariables values = {y, grad(y * u, u), pick(4) == 0 ? padded : mean(y)};
    const std::vector<NDArray> expected = evaluateReference(values);
    const Outcome outcome = checkedBothWays(sd, {.outputs = {values[1], values[2]}, .updates = {{u, y}}});
    for (const std::size_t i : {0, 1, 2}) REQUIRE(roughly(outcome.arrays[i], expected[(i + 1) % 3]));
  }
}
