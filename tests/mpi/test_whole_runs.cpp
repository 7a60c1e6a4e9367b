// Runs of mpirun, in which ranks start, end and are killed.

#include "support/named_arrays.hpp"
#include "support/shell.hpp"

namespace {

struct Mpirun : Shell {
  Mpirun() : Shell(MPIRUN) {}

  int on(int ranks, const std::string& command) {
    return (*this)(MPIRUN_OPTIONS " -n " + std::to_string(ranks) + ' ' + command);
  }
  int oneRank(int ranks, const std::string& what) { return on(ranks, "'" ONE_RANK "' " + what); }

  Report agree(const std::string& one, const std::string& other, double tolerance) const {
    const Arrays actual = loadArrays(folder / one);
    for (const auto& [name, array] : loadArrays(folder / other)) {
      if (Report report = near(actual.at(name), array, tolerance, tolerance); !report) return report;
    }
    return {!actual.empty(), "whether there are arrays"};
  }
};

}  // namespace

TEST_CASE("after a rank is killed, the run resumes on any number of ranks") {
  Mpirun mpirun;
  REQUIRE(mpirun.oneRank(1, "alone") == 0);
  REQUIRE(mpirun.oneRank(3, "unbroken") == 0);
  std::filesystem::remove(mpirun.folder / "run.safetensors");
  REQUIRE(mpirun.oneRank(3, "killed") != 0);
  const std::string checkpoint = contentOf(mpirun.folder / "run.safetensors");
  for (const int ranks : {1, 2, 3}) {
    mpirun.folder.write("run.safetensors", checkpoint);
    REQUIRE(mpirun.oneRank(ranks, "resumed") == 0);
    CHECK(mpirun.printed("resumed in epoch 2, after batch 1 of 3\n"));
    CHECK(mpirun.agree("resumed.npz", "alone.npz", 1e-9));
  }
  CHECK(mpirun.agree("resumed.npz", "unbroken.npz", 0));
}

TEST_CASE("a rank that ends early is an error on the others") {
  Mpirun mpirun;
  CHECK(mpirun.oneRank(3, "leaves") == 1);
  CHECK(mpirun.err.find("rank 2 has ended") != std::string::npos);
}

TEST_CASE("a program may start and end MPI itself, with no threads") {
  Mpirun mpirun;
  REQUIRE(mpirun.oneRank(1, "alone") == 0);
  REQUIRE(mpirun.oneRank(2, "own") == 0);
  CHECK(mpirun.agree("own.npz", "alone.npz", 1e-9));
}

#ifdef DODIFF_PROGRAM
TEST_CASE("dodiff train --mpi gives one process's model, and tells of an error once") {
  Mpirun mpirun;
  SameDiff sd;
  sd.setOutputVariables(
      {layers::dense(layers::batchNorm(sd.placeHolder("x", DataType::Float64, {-1, 3}), "norm"), "out", 2)});
  save(sd, mpirun.folder / "model.safetensors");
  saveArrays({{"x", NDArray::normal({70, 3}, 1, 0)}, {"y", randomIntegers({70}, 3, 1)}},
             mpirun.folder / "data.npz");
  const std::string train =
      "'" DODIFF_PROGRAM "' train model.safetensors --data data.npz --loss cross-entropy --epochs 2 ";
  REQUIRE(mpirun.on(1, train + "--new-head 3 --out one.safetensors") == 0);
  REQUIRE(mpirun.on(3, train + "--new-head 3 --out three.safetensors --mpi --batch-size 16 --accumulate 2 "
                               "--tensorboard log") == 0);
  CHECK(std::ranges::count(mpirun.out, '\n') == 2);
  CHECK(std::distance(std::filesystem::directory_iterator(mpirun.folder / "log"), {}) == 1);
  for (const std::string name : {"one", "three"})
    saveArrays(getWeights(load(mpirun.folder / (name + ".safetensors"))), mpirun.folder / (name + ".npz"));
  CHECK(mpirun.agree("three.npz", "one.npz", 1e-9));

  CHECK(mpirun.on(3, train + "--out none.safetensors --mpi") == 1);
  CHECK(mpirun.err.find("dodiff: ") != std::string::npos);
  CHECK(mpirun.err.find("dodiff: ") == mpirun.err.rfind("dodiff: "));
}
#endif
