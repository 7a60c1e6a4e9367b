#include "support/support.hpp"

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
