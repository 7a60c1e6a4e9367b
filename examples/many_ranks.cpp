// The snippets of docs/many-processes.md. Start it with, for example, `mpirun -n 2 many_ranks`.

#include <iostream>

#include <dodiff/dodiff.hpp>
#include <dodiff/mpi.hpp>

using namespace dodiff;

namespace {

/// Points, and whether each lies outside the unit circle.
Arrays circle(std::int64_t count, std::uint64_t seed) {
  const NDArray points = NDArray::normal({count, 2}, 1, seed);
  return {{"x", points}, {"y", (sum(points * points, 1) > 1).castTo(DataType::Int64)}};
}

}  // namespace

int main() {
  SameDiff sd({.seed = 1});
  auto x = sd.placeHolder("x", DataType::Float32, {-1, 2});
  auto y = sd.placeHolder("y", DataType::Int64, {-1});
  auto logits = layers::dense(relu(layers::dense(x, "hidden", 32)), "out", 2);
  auto loss = sparseSoftmaxCrossEntropy(logits, y);

  const Cluster world = mpi::world();
  const History history = fit(sd, circle(4000, 0),
                              {.loss = loss,
                               .updater = Adam{0.02},
                               .epochs = 5,
                               .batchSize = 64,
                               .validation = circle(500, 1),
                               .metrics = {{"accuracy", accuracy(logits, y)}},
                               .listeners = {progressBar()},
                               .cluster = world});
  if (world.rank() == 0) save(sd, "circle.safetensors");

  const SDVariables weights = sd.variables(VariableType::Variable);
  SDVariables slopes = gradients(loss, weights);
  for (SDVariable& slope : slopes) slope = mpi::allReduce(slope) / world.size();
  Plan step = sd.compile({.feeds = circle(64, 2 + world.rank()),
                          .outputs = {mpi::allReduce(loss) / world.size()},
                          .updates = applyGradients(slopes, Sgd{0.01}, {.variables = weights})});
  step.run();

  const double before = step.output(0).toDouble();
  for (int i = 0; i < 20; ++i) step.run();
  if (world.rank() == 0)
    std::cout << "loss of our own loop: " << before << ", then " << step.output(0) << '\n';
  return history["validation/accuracy"].back() > 0.95 && step.output(0).toDouble() < before ? 0 : 1;
}
