#include "support/support.hpp"

TEST_CASE("attention averages what a query may see, and gives zeros where that is nothing") {
  SameDiff sd;
  const SDVariable zeros = sd.var("zeros", NDArray::zeros({3, 2}, DataType::Float64));
  const SDVariable value = sd.var("value", doubles({3, 1}, {2, 4, 9}));
  CHECK(gives(attention(zeros, zeros, value, {.causal = true}), doubles({3, 1}, {2, 3, 5}), 1e-15));

  const SDVariable allButFirst = sd.constant(doubles({0, 1, 1})) > 0;
  const SDVariable y = attention(zeros, zeros, value, {.mask = allButFirst, .causal = true});
  CHECK(gives(y, doubles({3, 1}, {0, 4, 6.5})));
  CHECK(gives(grad(y, value), doubles({3, 1}, {0, 1.5, 0.5})));
  CHECK(gives(grad(grad(y, zeros), value), doubles({3, 1}, {0, 0, 0})));

  CHECK(refuses([&] { attention(zeros, value, value); }, "differ in width"));
  CHECK(
      refuses([&] { attention(zeros, zeros, value, {.mask = zeros}); }, R"(mask "zeros" has shape [3, 2])"));
}

TEST_CASE("a recurrent network does not read past a sequence's length") {
  const auto network = GENERATE(std::pair(&lstm, 4), std::pair(&gru, 3));
  const bool reverse = GENERATE(false, true);
  SameDiff sd;
  const auto matrix = [&](const std::string& name, int rows) {
    return sd.var(name, NDArray::normal({rows, 2 * network.second}, 1, rows, DataType::Float64));
  };
  const RecurrentWeights weights{matrix("input", 1), matrix("recurrent", 2)};
  const SDVariable x = sd.constant(doubles({3, 1, 1}, {1, 2, notANumber}));
  const SDVariable lengths = sd.state("lengths", NDArray::of<int>({1}, {2}));
  const Recurrence padded = network.first(x, weights, {.lengths = lengths, .reverse = reverse});
  const Recurrence cut = network.first(stridedSlice(x, {{0, 2}}), weights, {.reverse = reverse});
  CHECK(gives(padded.hidden, cut.hidden.eval(), 1e-14));
  CHECK(gives(padded.outputs, pad(cut.outputs, {{0, 1}, {0, 0}, {0, 0}}).eval(), 1e-14));
  CHECK(gives(grad(padded.outputs, weights.input), grad(cut.outputs, weights.input).eval(), 1e-13));

  lengths.setArray(NDArray::of<int>({1}, {4}));
  CHECK(refuses([&] { padded.hidden.eval(); }, R"("lengths" must be from 0 to the number of steps)"));
  CHECK(refuses([&] { network.first(x, {weights.input, weights.input}, {}); },
                R"(recurrent weights "input" has shape)"));
}
