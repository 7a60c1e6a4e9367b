#include "mpi/ranks.hpp"
#include "support/files.hpp"

TEST_CASE("allReduce sums any numeric type and any size") {
  const int count = rankCount();
  for (const DataType type : {DataType::UInt8, DataType::Int64, DataType::Float32, DataType::Complex128}) {
    for (const std::int64_t size : {0, 1, 2, 1001, 2'500'000}) {
      SameDiff sd;
      const SDVariable x = sd.constant(randomIntegers({size}, 20, 0));
      CHECK(equal(mpi::allReduce(cast(x * (rank() + 1), type)).eval(),
                  cast(x * (count * (count + 1) / 2), type).eval()));
    }
  }
  SameDiff sd;
  CHECK(refuses([&] { mpi::allReduce(sd.constant(NDArray::scalar(true))); }, "Bool"));
}

TEST_CASE("allReduce's derivatives are those of the sum of all ranks' losses, also in a loaded model") {
  const Folder folder;
  {
    SameDiff sd;
    const SDVariable x = sd.var("x", NDArray::scalar(rank() + 1.0));
    ((rank() + 1) * square(mpi::allReduce(x))).rename("loss");
    save(sd, folder / "model.safetensors");
  }
  OpRegistry ops;
  mpi::registerOps(ops);
  SameDiff sd = load(folder / "model.safetensors", ops);
  // With s = 1 + 2 + ..., the sum of the losses is s (x1 + x2 + ...)².
  const double s = rankCount() * (rankCount() + 1) / 2.0;
  const SDVariable slope = grad(sd.getVariable("loss"), sd.getVariable("x"));
  CHECK(slope.eval().item<double>() == 2 * s * s);
  CHECK(grad(slope, sd.getVariable("x")).eval().item<double>() == 2 * s * rankCount());
}

TEST_CASE("ranks that come to different sums get an error, and can go on") {
  if (rankCount() == 1) return;
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
  const SDVariables sums = {mpi::allReduce(x), mpi::allReduce(2 * x)};
  CHECK(allRefuse([&] { sums[0].eval({{"x", NDArray::zeros({rank() + 1}, DataType::Float64)}}); },
                  "out of step"));
  CHECK(allRefuse([&] { sums[isLastRank() ? 1 : 0].eval({{"x", doubles({1})}}); }, "out of step"));
  CHECK(equal(sums[0].eval({{"x", doubles({1})}}), doubles({1.0 * rankCount()})));
}
