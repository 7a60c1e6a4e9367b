#include "autodiff/random_edits.hpp"
#include "native/both_ways.hpp"

TEST_CASE("random programs of gathers, slices and scatters agree with the reference evaluator") {
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    CAPTURE(seed);
    const std::vector<NDArray> expected = evaluateReference(RandomEdits(seed, true).results);
    RandomEdits program(seed, false);
    PlanSpec spec{.outputs = program.results};
    const std::size_t updated = seed % 3;
    for (std::size_t i = 0; i < updated; ++i) spec.updates.push_back({program.vars[i], program.results[i]});
    spec.outputs.erase(spec.outputs.begin(), spec.outputs.begin() + static_cast<std::ptrdiff_t>(updated));
    const Outcome outcome = checkedBothWays(program.sd, spec);
    REQUIRE(outcome.error.empty());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      CAPTURE(i);
      REQUIRE(near(outcome.arrays[(i + spec.outputs.size()) % expected.size()], expected[i], 1e-9, 1e-10));
    }
  }
}
