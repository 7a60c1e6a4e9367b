#include "hostile/heap.hpp"
#include "op_table/table.hpp"

namespace {

/// A thread gets its scratch memory in the first run of any plan. After that, a plan's own first run counts
/// too.
void prepareThisThread() { SameDiff().constant(NDArray::scalar(1.0)).eval(); }

}  // namespace

TEST_CASE("the counter sees the library's allocations") {
  const Shape shape{4};
  CHECK(allocationsIn([&] { NDArray::zeros(shape); }) == 2);  // the buffer, and its owner
}

TEST_CASE("a training step allocates nothing") {
  const ThreadCount count(GENERATE(1, 2, 5));
  const std::int64_t width = GENERATE(7, 300);
  Classifier model(130, width);
  Plan plan = model.sd.compile(
      {.feeds = model.feeds, .outputs = {model.loss}, .updates = minimize(model.loss, Adam{})});
  prepareThisThread();
  const auto first = evaluateReference({model.loss}, model.feeds)[0].item<float>();
  const NDArray batch = model.feeds.at("x").dup();
  float last = first;
  CHECK(allocationsIn([&, name = std::string("x")] {
          for (int step = 0; step < 10; ++step) {
            plan.bind(name, batch);
            plan.run();
            last = plan.output(0).item<float>();
          }
        }) == 0);
  CHECK(last < first);
}

TEST_CASE("no op allocates, nor does its gradient") {
  prepareThisThread();
  for (const Row& row : allRows()) {
    for (const DataType type : row.types) {
      Instance instance(row, type, row.cases.back(), Leaves::KnownSizes);
      Plan plan = instance.sd.compile(
          {.feeds = instance.feeds, .outputs = instance.resultAndGradients(), .training = true});
      CAPTURE(row.name, type);
      CHECK(allocationsIn([&] { plan.run(); }) == 0);
    }
  }
}

TEST_CASE("a large factorisation allocates nothing") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  SameDiff sd;
  const SDVariable a = sd.var("a", NDArray::normal({203, 203}, 1, 0, type));
  Plan plan = sd.compile({.outputs = {inverse(a), qr(a).q, eigh(a).vectors, svd(a).u}});
  CHECK(allocationsIn([&] { plan.run(); }) == 0);
}

TEST_CASE("a million steps of fit leave the heap as it was after the first epoch") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 1});
  const SDVariable loss = squaredError(layers::dense(dropout(x, 0.1), "line", 1), 3 * x);
  std::vector<std::size_t> sizes;
  sizes.reserve(10);
  std::int64_t steps = 0;
  const auto measure = [&](const Training& training) {
    sizes.push_back(heapBytes());
    steps = training.stepsDone();
  };
  fit(sd, {{"x", NDArray::normal({100'000, 1}, 1, 0)}},
      {.loss = loss, .epochs = 10, .batchSize = 1, .listeners = {afterEachEpoch(measure)}});
  CHECK(steps == 1'000'000);
  CHECK(sizes.back() < sizes.front() + 4096);  // the history grows by a number in each epoch
}
