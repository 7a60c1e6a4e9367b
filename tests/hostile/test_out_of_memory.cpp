#include <future>

#include "hostile/heap.hpp"
#include "hostile/memory_cap.hpp"
#include "support/files.hpp"
#include "support/named_arrays.hpp"
#include "support/support.hpp"

namespace {

/// Lets each allocation of `action` fail in turn, or every so many, until it gets through. Each failure must
/// leave the model as it was. std::bad_alloc comes from what the caller allocates, such as an argument.
void failEach(const Classifier& model, const std::function<void()>& action, int stride = 1,
              std::size_t leastBytes = 0) {
  std::string summary = model.sd.summary();
  const Arrays values = storedValues(model.sd);
  int errors = 0;
  for (int before = 0;; before += stride) {
    CAPTURE(before);
    try {
      if (!withFailingNew(before, leastBytes, action)) break;
      summary = model.sd.summary();  // it did without, as std::stable_sort can
    } catch (const Error& error) {
      REQUIRE(std::string_view(error.what()).find("out of memory") != std::string_view::npos);
      ++errors;
    } catch (const std::bad_alloc&) {
      REQUIRE(before < 40);
    }
    REQUIRE(model.sd.summary() == summary);
    REQUIRE(equal(storedValues(model.sd), values));
    for (const SDVariable& variable : model.sd.variables()) REQUIRE(model.sd.hasVariable(variable.name()));
  }
  CHECK(errors > 0);
}

}  // namespace

TEST_CASE("whichever allocation fails, the call is an Error and the model is intact") {
  Classifier model(4, 3);
  const NDArray loss = evaluateReference({model.loss}, model.feeds)[0];
  const SDVariable x = model.sd.getVariable("x");
  failEach(model, [&] { layers::dense(x, "a layer with a long name", 2); });
  failEach(model, [&] { model.loss.rename("a name too long for a short string"); });
  failEach(model, [&] { model.loss.eval(model.feeds); });
  failEach(model, [&] { evaluateReference({model.loss}, model.feeds); });
  failEach(model, [&] { jacobian(model.loss, x); }, 7);
  model.sd.setLossVariables({model.loss});
  failEach(model, [&] { model.sd.calculateGradients(model.feeds, {"x"}); }, 7);
  failEach(model, [&] { checkGradients(model.loss, model.feeds); }, 997);
  PlanSpec spec{.feeds = model.feeds, .outputs = {model.loss}};
  failEach(model, [&] { spec.updates = minimize(model.loss, Adam{}); }, 7);
  failEach(model, [&] { model.sd.compile(spec); }, 41);

  // Only large ones, since nlohmann-json's destructors make small ones.
  const Folder folder;
  const std::filesystem::path path = folder / "model.safetensors";
  failEach(model, [&] { save(model.sd, path); }, 1, 2048);
  failEach(model, [&] { load(path); }, 1, 2048);
  CHECK(folder.fileCount() == 1);
  CHECK(roughly(model.loss.eval(model.feeds), loss));
}

#ifndef SANITIZED  // a sanitizer maps its whole heap at the start
TEST_CASE("under a memory cap, what does not fit is an Error, and training goes on with what does") {
  const ThreadCount count(1);
  Classifier model(4, 300);
  const Classifier large(100'000, 300);
  const Arrays weights = getWeights(model.sd);
  const NDArray loss = model.loss.eval(model.feeds);
  const Folder folder;
  saveArrays({{"zeros", NDArray::zeros({50'000'000})}}, folder / "large.npz", {.compress = true});
  std::string table;
  for (int row = 0; row < 20'000'000; ++row) table += "1\n";
  folder.write("large.csv", "x\n" + table);

  const MemoryCap cap(64 << 20);
  CHECK(refuses([&] { model.loss.eval(large.feeds); }, "out of memory"));
  CHECK(refuses([&] { fit(model.sd, large.feeds, {.loss = model.loss, .batchSize = 100'000}); },
                "out of memory"));
  CHECK(refuses([&] { layers::dense(model.sd.getVariable("x"), "wide", 100'000'000); }, "out of memory"));
  CHECK(refuses(
      [&] { unstack(broadcastTo(model.loss, model.sd.placeHolder("many", DataType::Bool, {1'000'000}))); },
      "out of memory"));
  CHECK(refuses([&] { loadArrays(folder / "large.npz"); }, "out of memory"));
  CHECK(refuses([&] { loadCsv(folder / "large.csv"); }, "out of memory"));
  CHECK(equal(getWeights(model.sd), weights));
  fit(model.sd, model.feeds, {.loss = model.loss, .epochs = 5});
  CHECK(model.loss.eval(model.feeds).item<float>() < loss.item<float>());
  // The same step fits in parts.
  CHECK(fit(model.sd, large.feeds, {.loss = model.loss, .batchSize = 1000, .accumulate = 100}).epochs() == 1);
}

TEST_CASE("a thread's scratch memory is refused before a run starts, and is freed when the thread ends") {
  const ThreadCount count(1);
  SameDiff sd;
  const SDVariable runs = sd.state("runs", NDArray::scalar(0.0));
  Plan plan = sd.compile({.updates = {{runs, runs + 1}}});
  const auto onNewThread = [](const std::function<void()>& action) {
    std::async(std::launch::async, action).get();
  };
  onNewThread([&] {
    const MemoryCap cap(256 << 10);
    CHECK(refuses([&] { plan.run(); }, "out of memory"));
  });
  const MemoryCap cap(32 << 20);
  for (int thread = 0; thread < 200; ++thread) onNewThread([&] { plan.run(); });
  CHECK(runs.getArr().item<double>() == 200);
}

TEST_CASE("a large real product needs no buffer of OpenBLAS's") {
  const ThreadCount count(1);
  SameDiff sd;
  const SDVariable ones = sd.var("a", NDArray::ones({512, 512}));
  const MemoryCap cap(64 << 20);
  CHECK(equal(matmul(ones, ones).eval(), (512 * ones).eval()));
}

// It needs a process in which OpenBLAS has no buffer yet, so it runs only when it is named, as CTest does.
TEST_CASE("under a memory cap, OpenBLAS is refused or takes turns, and does not hang", "[.][fresh]") {
  const ThreadCount count(2);
  SameDiff sd;
  const SDVariable identities = sd.var("a", NDArray::eye(64, 64)) * sd.constant(NDArray::ones({64, 1, 1}));
  const SDVariable total = sum(det(identities));
  identities.eval();  // starts the threads
  {
    const MemoryCap cap(64 << 20);
    CHECK(refuses([&] { total.eval(); }, "out of memory: OpenBLAS"));
  }
  CHECK(det(sd.getVariable("a")).eval().item<float>() == 1);
  const MemoryCap cap(64 << 20);
  for (int run = 0; run < 20; ++run) CHECK(total.eval().item<float>() == 64);
}
#endif
