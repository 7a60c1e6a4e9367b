// The kernels' values are held to a plain reference in plain/attention.cpp.

#include "support/peak_memory.hpp"
#include "support/support.hpp"

namespace {

SDVariable drawn(SameDiff& sd, const Shape& shape, DataType type = DataType::Float64) {
  const std::size_t count = sd.variables().size();
  return sd.var("drawn" + std::to_string(count), NDArray::normal(shape, 1, count, type));
}

}  // namespace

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

TEST_CASE("a masked key or value is never read, at any order") {
  const double odd = GENERATE(notANumber, infinity, -infinity);
  const std::int64_t queries = GENERATE(1, 5);  // by rows, and in blocks
  const bool adds = GENERATE(false, true);
  SameDiff sd;
  const SDVariable mask =
      adds ? sd.constant(doubles({0, 0, -infinity})) : sd.constant(doubles({1, 1, 0})) > 0;
  const SDVariable query = drawn(sd, {queries, 2});
  const auto results = [&](double last) {
    const std::string name = std::to_string(sd.variables().size());
    const SDVariable key = sd.var("key" + name, doubles({3, 2}, {1, 2, 0, -1, last, 1}));
    const SDVariable value = sd.var("value" + name, doubles({3, 2}, {5, 1, 2, 3, 1, last}));
    const SDVariable y = attention(query, key, value, {.mask = mask});
    const SDVariables first = gradients(sum(square(y)), {query, key, value});
    const SDVariable size = sum(square(first[0])) + sum(square(first[1])) + sum(square(first[2]));
    const SDVariables second = gradients(size, {query, key, value});
    return SDVariables{y,         first[0],  first[1],  first[2],
                       second[0], second[1], second[2], grad(sum(square(second[0])), key)};
  };
  const SDVariables plain = results(7);
  const SDVariables masked = results(odd);
  for (std::size_t i = 0; i < plain.size(); ++i) {
    CAPTURE(i);
    CHECK(near(masked[i].eval(), plain[i].eval(), 1e-13));
  }
}

TEST_CASE("a value that is not finite reaches just the queries that see it") {
  SameDiff sd;
  const SDVariable zeros = sd.var("zeros", NDArray::zeros({4, 1}, DataType::Float64));
  const SDVariable value = sd.var("value", doubles({4, 2}, {5, 1, infinity, 3, 0, notANumber, 0, 0}));
  CHECK(gives(attention(zeros, zeros, value, {.causal = true}),
              doubles({4, 2}, {5, 1, infinity, 2, infinity, notANumber, infinity, notANumber})));
  const SDVariable key = sd.var("key", doubles({4, 1}, {0, 0, notANumber, 0}));
  CHECK(
      gives(attention(zeros, key, zeros, {.causal = true}), doubles({4, 1}, {0, 0, notANumber, notANumber})));
}

TEST_CASE("where one key has all the weight, the query and the keys have no gradient") {
  SameDiff sd;
  const SDVariables x = {drawn(sd, {9, 20}, DataType::Float32), drawn(sd, {7, 20}, DataType::Float32),
                         drawn(sd, {7, 40}, DataType::Float32)};
  const SDVariable y = attention(x[0], x[1], x[2], {.scale = 1e8});
  for (const SDVariable& each : {x[0], x[1]})
    CHECK(equal(grad(square(y), each).eval(), NDArray::zeros(each.shape())));
}

TEST_CASE("a cache's queries see what they see in the whole sequence") {
  const std::int64_t fresh = GENERATE(1, 2, 70);
  SameDiff sd;
  const SDVariables x = {drawn(sd, {2, 300, 8}), drawn(sd, {2, 300, 8}), drawn(sd, {2, 300, 4})};
  const auto latest = [&](const SDVariable& all) { return stridedSlice(all, 1, {.begin = -fresh}); };
  CHECK(roughly(attention(latest(x[0]), x[1], x[2], {.causalFromEnd = true}).eval(),
                latest(attention(x[0], x[1], x[2], {.causal = true})).eval()));
}

TEST_CASE("grouped queries share the keys and values of their group") {
  SameDiff sd;
  const SDVariables x = {drawn(sd, {2, 6, 3, 4}), drawn(sd, {2, 2, 5, 4}), drawn(sd, {2, 2, 5, 3})};
  const SDVariable mask = drawn(sd, GENERATE(Shape{6, 3, 5}, Shape{2, 1, 1, 5}, Shape{5}));
  const SDVariable heads = sd.constant(NDArray::of<int>({6}, {0, 0, 0, 1, 1, 1}));
  const SDVariable grouped = attention(x[0], x[1], x[2], {.mask = mask, .groupedQueries = true});
  const SDVariable repeated = attention(x[0], gather(x[1], heads, 1), gather(x[2], heads, 1), {.mask = mask});
  CHECK(roughly(grouped.eval(), repeated.eval()));
  for (const SDVariable& each : {x[0], x[1], x[2], mask})
    CHECK(roughly(grad(square(grouped), each).eval(), grad(square(repeated), each).eval()));

  CHECK(refuses([&] { attention(x[0], x[1], x[2]); }, "do not broadcast"));
  CHECK(refuses([&] { attention(x[1], x[0], x[0], {.groupedQueries = true}); },
                "must be known, and divide those of"));
}

TEST_CASE("attention drops what dropout would, and has its derivatives then too") {
  const auto network = [](bool spelled) {
    SameDiff sd({.seed = 5});
    const auto var = [&](const char* name, const Shape& shape) {
      return sd.var(name, NDArray::normal(shape, 1, name[0], DataType::Float64));
    };
    const SDVariables x = {var("query", {2, 3, 4}), var("key", {2, 5, 4}), var("value", {2, 5, 2})};
    const SDVariable y = spelled
                             ? matmul(dropout(softmax(matmul(x[0], matrixTranspose(x[1])) / 2), 0.4), x[2])
                             : attention(x[0], x[1], x[2], {.dropout = 0.4});
    CHECK(checkGradients(y, {}, {.order = 3, .training = true}));
    return evaluateReference({y}, {}, {.training = true}).front();
  };
  CHECK(roughly(network(false), network(true)));
}

TEST_CASE("attention has its derivatives inside a loop and a branch, and in its mask") {
  SameDiff sd;
  const SDVariables x = {drawn(sd, {3, 2}), drawn(sd, {4, 2}), drawn(sd, {4, 2}), drawn(sd, {4})};
  const auto attend = [&](const SDVariable& query) { return attention(query, x[1], x[2], {.mask = x[3]}); };
  const auto step = [&](const SDVariables& carry, const SDVariables&) { return Scanned{{attend(carry[0])}}; };

  const SDVariable looped = scan({x[0]}, {}, step, {.length = 2}).carry[0];
  CHECK(checkGradients(looped, {}, {.order = 3}));
  CHECK(roughly(jvp(looped, x[1], x[2]).eval(), jvp(attend(attend(x[0])), x[1], x[2]).eval()));
  CHECK(checkGradients(
      cond(sum(x[0]) < 100, [&] { return attend(x[0]); }, [&] { return x[0]; }), {}, {.order = 2}));
}

TEST_CASE("attention reads heads where they lie, and gives the same bits on any number of threads") {
  const auto results = [](int threads) {
    const ThreadCount count(threads);
    SameDiff sd;
    const SDVariable joined = drawn(sd, {300, 3, 2, 16}, DataType::Float32);
    const SDVariables x = unstack(permute(joined, {1, 2, 0, 3}));
    const SDVariable y = attention(x[0], x[1], x[2], {.causal = true});
    CHECK(sd.compile({.outputs = {y}}).describe().steps.size() == 1);
    return evaluate({y, grad(square(y), joined)});
  };
  const std::vector<NDArray> alone = results(1);
  const std::vector<NDArray> shared = results(5);
  for (std::size_t i = 0; i < alone.size(); ++i) CHECK(sameBits(shared[i], alone[i]));
}

TEST_CASE("the memory of attention and its gradient grows with the tokens, not with their square") {
  const auto arenaFor = [](std::int64_t tokens) {
    SameDiff sd;
    const SDVariable x = drawn(sd, {1, tokens, 4}, DataType::Float32);
    const SDVariable bias = drawn(sd, {tokens}, DataType::Float32);
    Plan plan = sd.compile(
        {.outputs = gradients(sum(square(attention(x, x, x, {.mask = bias, .causal = true}))), {x, bias})});
    CHECK(riseOfMemoryIn([&] { plan.run(); }) < 32 << 20);  // all the scores would take a gigabyte
    return plan.describe().arenaBytes;
  };
  CHECK(arenaFor(16384) <= 17 * arenaFor(1024));
}
