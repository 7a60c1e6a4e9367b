// Calls that once crashed, hung, or changed something although they failed.

#include "support/files.hpp"
#include "support/model_bytes.hpp"
#include "support/support.hpp"
#include "support/user_op.hpp"

namespace {

using X = const SDVariable&;

/// So many branches, each inside the last.
SDVariable nested(X x, int depth) {
  if (depth == 0) return 2 * x;
  return cond(x > 0, [&] { return nested(x, depth - 1); }, [&] { return x; });
}

}  // namespace

TEST_CASE("a call that mixes two graphs changes neither") {
  SameDiff own;
  SameDiff other;
  const auto in = [](SameDiff& sd, const Shape& shape) { return sd.constant(NDArray::ones(shape)); };
  const SDVariable matrix = in(own, {2, 2});
  const SDVariable sequence = in(own, {2, 2, 2});
  const SDVariable loss = sum(own.var("w", NDArray::ones({2})));
  SDVariables strangers;
  for (const Shape& shape : {Shape{}, Shape{2}, Shape{2, 2}, Shape{2, 2, 2}})
    strangers.push_back(in(other, shape).rename("stranger" + std::to_string(shape.rank())));
  const std::vector<std::function<void(X)>> calls = {
      [&](X y) { matmul(matrix, y); },
      [&](X y) { vjp(loss, loss, y); },
      [&](X y) { jacobian(matrix, y); },
      [&](X y) { customGradient("none", loss, {y}, [](X) { return SDVariables(1); }); },
      [&](X y) { solve(matrix, y); },
      [&](X y) { conv1d(sequence, y); },
      [&](X y) { einsum("ij,kk", {matrix, y}); },
      [&](X y) { stackAlong({matrix, y}); },
      [&](X y) { attention(sequence, y, y); },
      [&](X y) { layerNorm(matrix, y, y); },
      [&](X y) { squaredError(matrix, matrix, {y}); },
      [&](X y) { layers::multiHeadAttention(sequence, "attention", 1, {.context = y}); },
      [&](X y) { minimize(loss, Sgd{.schedule = [&](X) { return y; }}); }};
  const std::string before = own.summary() + other.summary();
  for (std::size_t call = 0; call < calls.size(); ++call) {
    for (X stranger : strangers) {
      CAPTURE(call, stranger.shape());
      // Its shape may be refused before its graph is.
      const std::string error = errorOf([&] { calls[call](stranger); });
      CAPTURE(error);
      CHECK((error.ends_with("belongs to another SameDiff") ||
             error.find(stranger.name()) != std::string::npos));
      REQUIRE(own.summary() + other.summary() == before);
    }
  }
}

TEST_CASE("a call that fails takes no random stream") {
  const auto draws = [](bool afterFailure) {
    SameDiff sd;
    const auto ones = [&](std::int64_t batch) { return sd.constant(NDArray::ones({batch, 1, 1})); };
    if (afterFailure)
      CHECK(refuses([&] { attention(ones(2), ones(1), ones(3), {.dropout = 0.1}); }, "do not broadcast"));
    return randomNormal(sd, DataType::Float64, {4}).eval();
  };
  CHECK(equal(draws(true), draws(false)));
}

TEST_CASE("sizes whose sum wraps around do not fill an axis") {
  SameDiff sd;
  std::vector<std::int64_t> sizes(257, 1LL << 56);
  sizes.front() = 1024;
  sizes.back() -= 1020;
  CHECK(refuses([&] { split(sd.constant(NDArray::ones({4})), sizes); }, "must fill axis 0"));
}

TEST_CASE("an empty array with a huge axis takes no time") {
  SameDiff sd;
  const Shape shape{1LL << 50, 0};
  const SDVariable x = sd.placeHolder("x", DataType::Float32, shape);
  const SDVariable none = sd.constant(NDArray::zeros({0}, DataType::Int64));
  const NDArray empty = NDArray::zeros(shape);
  for (X y : {cumsum(x, 1), sort(x, 1), softmax(x), scatterAdd(x, none, x, 1),
              reshape(inverse(reshape(x, {1LL << 50, 0, 0})), shape)})
    CHECK(gives(y, empty, 0, {{"x", empty}}));
}

TEST_CASE("open sizes that differ do not broadcast where they must be equal") {
  SameDiff sd;
  const SDVariable one = sd.placeHolder("one", DataType::Float32, {-1});
  const SDVariable w = sd.var("w", NDArray::zeros({5}));
  const Arrays feeds = {{"one", NDArray::zeros({1})}};
  const SDVariable scores = sd.placeHolder("scores", DataType::Float32, {-1, 3});
  const SDVariable share = accuracy(scores, cast(one, DataType::Int32));
  CHECK(refuses([&] { share.eval({{"one", NDArray::zeros({1})}, {"scores", NDArray::zeros({5, 3})}}); },
                "labels"));
  const auto updates = applyGradients({one}, Sgd{}, {.variables = {w}});
  CHECK(refuses([&] { sd.compile({.feeds = feeds, .updates = updates}); }, "gradient"));
}

TEST_CASE("branches and loops nest 64 deep, and no deeper") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(3.0));
  CHECK(gives(nested(x, 64), NDArray::scalar(6.0)));
  CHECK(refuses([&] { nested(x, 65); }, "at most 64 deep"));
}

TEST_CASE("a saved op with too few arguments is refused") {
  const std::string graph = R"({"seed":0,"streams":0,"losses":[]}
{"op":"picked_sizes","args":[],"attributes":{"axes":[]},"names":["y"]})";
  CHECK(refuses([&] { load(Folder().write("model", modelBytes(graph))); }, "at least one argument"));
}

TEST_CASE("what was made in a call that failed is an Error to use") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(1.0));
  std::optional<Plan> plan;
  const auto branch = [&] {
    const SDVariable y = exp(x);
    plan = sd.compile({.outputs = {y}});
    sd.setLossVariables({y});
    sd.calculateGradients({}, {"x"});
    return y;
  };
  CHECK(refuses([&] { cond(x > 0, branch, [&] { return x > 1; }); }, "cond"));
  CHECK(refuses([&] { plan.value().describe(); }, "a call that failed"));
  CHECK(refuses([&] { sd.calculateGradients({}, {"x"}); }, "there is no loss"));
}

TEST_CASE("doDiff refuses too few gradients") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(1.0));
  for (X y : {exp(x), sum(x), nested(x, 1)}) CHECK(refuses([&] { y.creator()->doDiff({}); }, "doDiff takes"));
}

TEST_CASE("an Error of a user's class keeps it on the way out of a rule") {
  struct Own : Error {
    using Error::Error;
  };
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(1.0));
  const SDVariable y = userOp(x, cube, [](X, X) -> SDVariables { throw Own("mine"); });
  CHECK_THROWS_AS(grad(y, x), Own);
}
