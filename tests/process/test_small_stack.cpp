#include <future>

#include <pthread.h>

#include "op_table/table.hpp"
#include "support/files.hpp"

#ifdef INTERCHANGE
#include <dodiff/interchange.hpp>
#endif

namespace {

#ifdef SANITIZED  // frames are several times as large
constexpr std::size_t smallStack = 512 << 10;
#else
constexpr std::size_t smallStack = 128 << 10;  // musl's default
#endif

/// Runs `action` on a new thread. A large guard keeps a frame that overflows from landing in other memory.
void onSmallStack(const std::function<void()>& action) {
  std::packaged_task<void()> task(action);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, smallStack);
  pthread_attr_setguardsize(&attributes, 8 << 20);
  const auto start = [](void* given) -> void* {
    (*static_cast<std::packaged_task<void()>*>(given))();
    return nullptr;
  };
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &attributes, start, &task) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  task.get_future().get();
}

/// Whether a plan that is made and run on a small stack gives the bits of one on this thread.
void checkOnSmallStack(const SDVariables& outputs) {
  std::vector<NDArray> results;
  onSmallStack([&] { results = evaluate(outputs); });
  const std::vector<NDArray> expected = evaluate(outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) CHECK(equal(results[i], expected[i]));
}

SDVariable normal(SameDiff& sd, const Shape& shape, DataType type = DataType::Float32) {
  const std::size_t seed = sd.variables().size();
  return sd.var("x" + std::to_string(seed), NDArray::normal(shape, 1, seed, type));
}

using Inner = std::function<SDVariable(const SDVariable&)>;

/// `inner(x)` for a positive x, inside one of the four kinds of body. The last has it as a gradient rule.
SDVariable inBody(int kind, const SDVariable& x, const Inner& inner) {
  const auto next = [&](const SDVariables& state) { return SDVariables{inner(state[0])}; };
  if (kind == 0) return cond(x > 0, [&] { return inner(x); }, [&] { return x; });
  if (kind == 1) {
    const auto step = [&](const SDVariables& carry, const SDVariables&) { return Scanned{next(carry)}; };
    return scan({x}, {}, step, {.length = 1}).carry[0];
  }
  if (kind == 2) return whileLoop({x}, [](const SDVariables& state) { return state[0] > 0; }, next)[0];
  return customGradient("own", x, {x}, [&](const SDVariable& gradient) { return next({gradient}); });
}

/// -x, inside so many bodies. A negative depth never ends.
SDVariable nested(int kind, const SDVariable& x, int depth) {
  if (depth == 0) return -x;
  return inBody(kind, x, [&](const SDVariable& y) { return nested(kind, y, depth - 1); });
}

}  // namespace

TEST_CASE("every op and its gradient is built, planned and run on a small stack") {
  for (const Row& row : allRows()) {
    CAPTURE(row.name);
    for (const DataType type : row.types) {
      CHECK_NOTHROW(onSmallStack([&] {
        Instance instance(row, type, row.cases.back(), Leaves::KnownSizes);
        const SDVariables outputs = instance.resultAndGradients();
        instance.sd.compile({.feeds = instance.feeds, .outputs = outputs, .training = true}).run();
        evaluateReference(outputs, instance.feeds, {.training = true});
      }));
    }
  }
}

TEST_CASE("large products, convolutions and attention run on a small stack") {
  const ThreadCount count(GENERATE(1, 2));
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  SameDiff sd;
  const SDVariables x = {normal(sd, {300, 300}, type), normal(sd, {2, 20, 20, 32}, type),
                         normal(sd, {3, 3, 32, 70}, type), normal(sd, {2, 4, 200, 64}, type)};
  const SDVariable loss = sum(tanh(matmul(transpose(x[0]), x[0]))) + sum(tanh(conv2d(x[1], x[2]))) +
                          sum(tanh(attention(x[3], x[3], x[3])));
  checkOnSmallStack(gradients(loss, x));
}

TEST_CASE("a fused step with many long rows runs on a small stack") {
  const ThreadCount count(GENERATE(1, 2));
  SameDiff sd;
  const SDVariable x = normal(sd, {16, 4096}, DataType::Float64);
  SDVariables terms = {softmax(x)};
  for (int i = 0; i < 6; ++i) terms.push_back(sin(terms.back()));
  SDVariable product = x;
  for (int i = 6; i >= 0; --i) product = product * terms[i];
  checkOnSmallStack({product});
}

TEST_CASE("large factorisations run on a small stack") {
  const ThreadCount count(1);
  const DataType type =
      GENERATE(DataType::Float32, DataType::Float64, DataType::Complex64, DataType::Complex128);
  SameDiff sd;
  const SDVariable a = normal(sd, {300, 300}, type);
  const SDVariable positive = a + sd.constant(NDArray::eye(300, 300, type)) * 100;
  checkOnSmallStack({inverse(a), cholesky(positive), qr(a).q, eigh(positive).vectors, svd(a).u});
}

TEST_CASE("a model is trained, checked, saved and loaded on a small stack") {
  const ThreadCount count(1);
  Classifier model(300, 300);
  const Folder folder;
  const auto before = model.loss.eval(model.feeds).item<float>();
  float after = 0;
  onSmallStack([&] {
    fit(model.sd, model.feeds, {.loss = model.loss, .epochs = 3, .batchSize = 150});
    save(model.sd, folder / "model.safetensors");
    after = load(folder / "model.safetensors").getVariable(model.loss.name()).eval(model.feeds).item<float>();
    saveArrays(model.feeds, folder / "feeds.npz", {.compress = true});
    CHECK(equal(loadArrays(folder / "feeds.npz").at("x"), model.feeds.at("x")));
    CHECK(loadCsv(folder.write("table.csv", "a,b\n1,2\n")).numbers({"b"}).item<float>() == 2);
    const Classifier small(3, 4);
    CHECK(checkGradients(small.loss, small.feeds));
#ifdef INTERCHANGE
    exportOnnx({model.loss}, folder / "model.onnx");
    CHECK(roughly(importOnnx(folder / "model.onnx").getVariable(model.loss.name()).eval(model.feeds),
                  NDArray::scalar(after)));
#endif
  });
  CHECK(after < before);
}

TEST_CASE("a function that recurses through a body without end is refused, on any stack") {
  const int kind = GENERATE(0, 1, 2, 3);
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(3.0));
  CHECK(refuses([&] { nested(kind, x, -1); }, "at most 64 deep"));
  CHECK(refuses([&] { onSmallStack([&] { nested(kind, x, -1); }); }, "branches and loops nest"));
  CHECK_NOTHROW(nested(kind, x, 64));
}

TEST_CASE("a recursion with large frames is refused before the stack ends") {
  SameDiff sd;
  const Inner recurse = [&](const SDVariable& x) {
    const std::array<char, smallStack / 16> locals{};
    return inBody(locals.back(), x, recurse);
  };
  const SDVariable x = sd.var("x", NDArray::scalar(3.0));
  CHECK(refuses([&] { onSmallStack([&] { recurse(x); }); }, "give it a larger stack"));
}

TEST_CASE(
    "on a small stack, the deepest graph runs, and other work on it succeeds or asks for a larger stack") {
  const int kind = GENERATE(0, 1, 2);
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(3.0));
  const SDVariable y = nested(kind, x, 64);
  const NDArray expected = NDArray::scalar(-3.0);
  Plan plan = sd.compile({.outputs = {y}});
  onSmallStack([&] { plan.run(); });
  CHECK(equal(plan.output(0), expected));

  const auto attempt = [](const std::function<NDArray()>& compute, const NDArray& right) {
    NDArray value;
    const std::string error = errorOf([&] { onSmallStack([&] { value = compute(); }); });
    CAPTURE(error);
    CHECK((error.empty() ? bool(equal(value, right))
                         : error.find("give it a larger stack") != std::string::npos));
  };
  const Folder folder;
  save(sd, folder / "model.safetensors");
  attempt([&] { return y.eval(); }, expected);
  attempt([&] { return evaluateReference({y})[0]; }, expected);
  attempt([&] { return load(folder / "model.safetensors").getVariable(y.name()).eval(); }, expected);
  if (kind == 0) attempt([&] { return gradients(y, {x})[0].eval(); }, NDArray::scalar(-1.0));
#ifdef INTERCHANGE
  attempt([&] { return exportOnnx({y}, folder / "model.onnx"), expected; }, expected);
#endif
}
