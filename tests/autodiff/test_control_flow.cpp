#include <cmath>

#include "support/support.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariables&;

/// x to the power n, by n multiplications.
SDVariable power(const SDVariable& x, std::int64_t n) {
  return scan({onesLike(x)}, {}, [&](In carry, In) { return Scanned{{carry[0] * x}}; }, {.length = n})
      .carry[0];
}

}  // namespace

TEST_CASE("cond runs only the branch that is taken, also in its gradient") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {});
  int calls = 0;
  const auto counted = [&](double value) { return ++calls, cube(value); };
  const auto rule = [](const SDVariable& g, const SDVariable& v) { return SDVariables{3 * g * v * v}; };
  const SDVariable y = cond(x > 0, [&] { return square(userOp(x, counted, rule)); }, [&] { return -x; });
  const SDVariable slope = grad(y, x);
  CHECK(gives(y, NDArray::scalar(2.0), 0, {{"x", NDArray::scalar(-2.0)}}));
  CHECK(gives(slope, NDArray::scalar(-1.0), 0, {{"x", NDArray::scalar(-2.0)}}));
  CHECK(calls == 0);
  CHECK(gives(y, NDArray::scalar(64.0), 0, {{"x", NDArray::scalar(2.0)}}));
  CHECK(gives(slope, NDArray::scalar(192.0), 0, {{"x", NDArray::scalar(2.0)}}));

  const SDVariable zero = sd.constant(NDArray::scalar(0));
  CHECK(gives(cond(zero != 0, [&] { return 1 / zero; }, [&] { return zero; }), NDArray::scalar(0)));
}

TEST_CASE("scan carries and stacks, in either direction") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
  const auto addUp = [](In carry, In element) {
    return Scanned{{carry[0] + element[0]}, {carry[0] + element[0]}};
  };
  const SDVariable zero = sd.constant(NDArray::scalar(0.0));
  const Arrays feeds = {{"x", doubles({1, 2, 4})}};
  const Scanned forward = scan({zero}, {x}, addUp);
  CHECK(gives(forward.carry[0], NDArray::scalar(7.0), 0, feeds));
  CHECK(gives(forward.outputs[0], doubles({1, 3, 7}), 0, feeds));
  CHECK(gives(grad(forward.outputs[0], x), doubles({3, 2, 1}), 0, feeds));
  CHECK(gives(scan({zero}, {x}, addUp, {.reverse = true}).outputs[0], doubles({7, 6, 4}), 0, feeds));

  const Scanned swapped =
      scan({zero, zero + 1}, {x}, [](In carry, In) { return Scanned{{carry[1], carry[0]}}; });
  CHECK(gives(swapped.carry[0], NDArray::scalar(1.0), 0, feeds));
}

TEST_CASE("a loop has derivatives of every order, in a graph that does not grow with its length") {
  std::vector<std::size_t> sizes;
  for (const int n : {5, 1000}) {
    SameDiff sd;
    const SDVariable x = sd.var("x", NDArray::scalar(1.0));
    SDVariable derivative = power(x, n);
    double expected = 1;
    for (int order = 0; order < 3; ++order) {
      derivative = grad(derivative, x);
      expected *= n - order;
      CHECK(equal(derivative.eval(), NDArray::scalar(expected)));
    }
    sizes.push_back(sd.variables().size());
  }
  CHECK(sizes[0] == sizes[1]);
}

TEST_CASE("a loop stores its carries only for a gradient that reads them") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({1000}));
  constexpr std::int64_t steps = 1LL << 40;  // their carries would take petabytes
  const SDVariable y = power(x, steps);
  CHECK(errorOf([&] { sd.compile({.outputs = {y}}); }).empty());
  CHECK(refuses([&] { sd.compile({.outputs = {grad(y, x)}}); }, "out of memory"));
}

TEST_CASE("a var made inside a body is trained") {
  SameDiff sd;
  const auto step = [&](In carry, In) { return Scanned{{carry[0] + sd.var("w", NDArray::scalar(1.0))}}; };
  const SDVariable loss = scan({sd.constant(NDArray::scalar(0.0))}, {}, step, {.length = 4}).carry[0];
  sd.compile({.updates = minimize(loss, Sgd{0.5})}).run();
  CHECK(sd.getVariable("w").getArr().item<double>() == -1);
}

TEST_CASE("whileLoop stops on its condition, and differentiates through the trips that it made") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {});
  const auto powerPast100 = [&](const WhileAttrs& attrs) {
    return whileLoop(
        {x}, [](In state) { return state[0] < 100; }, [&](In state) { return SDVariables{state[0] * x}; },
        attrs)[0];
  };
  const auto at = [](double value) { return Arrays{{"x", NDArray::scalar(value)}}; };
  const SDVariable y = powerPast100({.maxIterations = 4});
  CHECK(gives(y, NDArray::scalar(243.0), 0, at(3)));  // in exactly four trips
  CHECK(gives(grad(y, x), NDArray::scalar(5.0 * 81), 0, at(3)));
  CHECK(gives(grad(grad(y, x), x), NDArray::scalar(6.0 * 5), 0, at(5)));
  CHECK(gives(grad(y, x), NDArray::scalar(1.0), 0, at(200)));
  CHECK(refuses([&] { y.eval(at(2)); }, "still true after maxIterations, 4"));
  CHECK(refuses([&] { evaluateReference({y}, at(2)); }, "still true after maxIterations, 4"));

  const SDVariable unbounded = powerPast100({});
  CHECK(gives(unbounded, NDArray::scalar(128.0), 0, at(2)));
  CHECK(refuses([&] { grad(unbounded, x); }, "only if it is given maxIterations"));
}

TEST_CASE("a mistake in a body names its own line, and leaves the graph as it was") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  const SDVariable whole = sd.placeHolder("whole", DataType::Int32, {-1});
  const auto at = [](int line) { return "test_control_flow.cpp:" + std::to_string(line) + ": "; };
  const std::string before = sd.summary();

  const auto badAxis = [](In carry, In) { return Scanned{{sum(carry[0], 5)}}; };
  CHECK(refuses([&] { scan({x}, {x}, badAxis); }, at(__LINE__ - 1) + "sum: "));
  CHECK(sd.summary() == before);

  const auto invert = [](In, In element) { return Scanned{{}, {1 / element[0]}}; };
  const std::string where = at(__LINE__ - 1) + "operator/: ";
  const SDVariable inverses = scan({}, {whole}, invert).outputs[0];
  CHECK(refuses([&] { inverses.eval({{"whole", NDArray::of<int>({2}, {1, 0})}}); }, where));
}

TEST_CASE("branches and loops are checked") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  const SDVariable open = sd.placeHolder("open", DataType::Float64, {-1});
  const SDVariable yes = sum(x) > 0;
  const auto same = [&] { return x; };
  const auto keep = [](In carry, In) { return Scanned{carry}; };
  CHECK(refuses([&] { cond(x > 0, same, same); }, "must have rank 0"));
  CHECK(refuses([&] { cond(sum(x), same, same); }, "must be Bool"));
  CHECK(refuses([&] { cond(yes, same, [&] { return sum(x); }); },
                R"(one branch returns "x", which is Float64 [2], and the other)"));
  CHECK(refuses([&] { cond(yes, [&] { return SDVariables{x, x}; }, [&] { return SDVariables{x}; }); },
                "returns 2 variables"));
  CHECK(refuses([&] { scan({}, {}, keep); }, "at least one variable"));
  CHECK(refuses([&] { scan({x}, {}, keep); }, "it needs a length"));
  CHECK(refuses([&] { scan({x}, {yes}, keep); }, "must have rank 1 or more"));
  CHECK(refuses([&] { scan({x}, {x}, keep, {.length = 3}); }, "but the scan has 3 steps"));
  CHECK(refuses([&] { scan({x}, {x}, [](In, In) { return Scanned{}; }); }, "returns one of 0"));
  CHECK(refuses([&] { scan({x}, {x}, [](In, In element) { return Scanned{element}; }); },
                "as Float64 [2], but returns"));
  CHECK(refuses([&] { whileLoop({x}, [](In state) { return state[0] > 0; }, std::identity()); },
                "must have rank 0"));

  const SDVariable grows = scan({open}, {x}, [&](In carry, In) { return Scanned{{carry[0] + x}}; }).carry[0];
  CHECK(refuses([&] { grows.eval({{"open", doubles({1})}}); }, "as Float64 [1], but returns"));

  SDVariable escaped;
  scan({x}, {x}, [&](In carry, In) { return Scanned{{escaped = -carry[0]}}; });
  CHECK(refuses([&] { escaped.eval(); }, "has a value only inside its loop"));
}

TEST_CASE("what a gradient does not flow through in a loop cannot spoil it") {
  SameDiff sd;
  const SDVariable w = sd.var("w", doubles({1, 2}));
  const SDVariable huge = sd.constant(doubles({2, 2}, {1e200, 1, 1, 1}));
  const auto step = [&](In carry, In) { return Scanned{{2 * carry[0], matmul(huge * carry[1], carry[1])}}; };
  CHECK(gives(grad(scan({w, w}, {}, step, {.length = 3}).carry[0], w), doubles({8, 8})));

  const SDVariable count = whileLoop(
      {sd.constant(NDArray::scalar(0.0))}, [&](In state) { return state[0] < sum(w); },
      [](In state) { return SDVariables{state[0] + 1}; })[0];
  CHECK(gives(grad(count * w, w), doubles({3, 3})));
}

TEST_CASE("a scan of no steps computes nothing of its step, even what is the same in each") {
  SameDiff sd;
  const SDVariable w = sd.var("w", doubles({1, 1}, {0}));
  const auto step = [&](const SDVariables& carry, const SDVariables&) {
    return Scanned{{carry[0] * matmul(w, 1 / w)}};
  };
  const auto solving = [&](const SDVariables& carry, const SDVariables&) {
    return Scanned{{carry[0] * inverse(w)}};
  };
  CHECK(gives(grad(scan({2 * w}, {}, step, {.length = 0}).carry[0], w), doubles({1, 1}, {2})));
  CHECK(gives(scan({w + 5}, {}, solving, {.length = 0}).carry[0], doubles({1, 1}, {5})));

  const SDVariable sequence = sd.placeHolder("sequence", DataType::Int32, {-1});
  const SDVariable last = scan({2 * w}, {sequence}, step).carry[0];
  const SDVariable solved = scan({w + 5}, {sequence}, solving).carry[0];
  const auto steps = [](std::int64_t count) {
    return Arrays{{"sequence", NDArray::zeros({count}, DataType::Int32)}};
  };
  CHECK(gives(grad(last, w), doubles({1, 1}, {2}), 0, steps(0)));
  CHECK(gives(solved, doubles({1, 1}, {5}), 0, steps(0)));
  w.setArray(doubles({1, 1}, {2}));
  CHECK(
      gives(grad(solved, w), doubles({1, 1}, {-1.0 / 4 - 10.0 / 8}), 1e-15, steps(2)));  // of 1 / w + 5 / w^2
}
