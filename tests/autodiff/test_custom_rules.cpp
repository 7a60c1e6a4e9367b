// What is refused of a user's gradient rule, in place of a wrong number.

#include "support/support.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariable&;

SDVariable productListingFirst(In a, In b) {
  return customGradient("ab", a * b, {a}, [&](In g) { return SDVariables{g * b}; });
}

}  // namespace

TEST_CASE("a gradient through an input that a custom gradient does not list is an error") {
  SameDiff sd;
  const SDVariable a = sd.var("a", NDArray::scalar(2.0));
  const SDVariable b = sd.var("b", NDArray::scalar(3.0));
  const SDVariable y = productListingFirst(a, b);
  const std::string cause =
      R"(custom gradient "ab" depends on "b", but not through the inputs that it lists)";
  CHECK(gives(grad(y, a), NDArray::scalar(3.0)));
  CHECK(refuses([&] { grad(y, b); }, cause));
  CHECK(refuses([&] { grad(y + b, b); }, cause));
  CHECK(refuses([&] { jvp(y, b, b); }, cause));
  CHECK(refuses([&] { minimize(y, Sgd{}); }, cause));
  CHECK(refuses([&] { grad(productListingFirst(exp(b), b), b); }, cause));
  CHECK(refuses([&] { grad(cond(a > 0, [&] { return productListingFirst(a, b); }, [&] { return a; }), b); },
                cause));

  const auto looped = [&](const std::function<SDVariable(In carry)>& step) {
    return scan({a}, {}, [&](const SDVariables& c, const SDVariables&) { return Scanned{{step(c[0])}}; },
                {.length = 2})
        .carry[0];
  };
  CHECK(gives(grad(looped([&](In c) { return productListingFirst(c, b); }), a), NDArray::scalar(9.0)));
  CHECK(refuses([&] { grad(looped([&](In c) { return productListingFirst(c, exp(b)); }), b); }, cause));
  CHECK(refuses([&] { grad(looped([&](In c) { return productListingFirst(b, c); }), a); },
                "not through the inputs"));

  // What has no slope anyway need not be listed, nor what is not trained.
  CHECK(gives(grad(productListingFirst(a, stopGradient(b)), b), NDArray::scalar(0.0)));
  CHECK(gives(grad(productListingFirst(a, floor(b)), b), NDArray::scalar(0.0)));
  sd.convertToConstant(b);
  CHECK(minimize(y, Sgd{}).size() == 1);
}

TEST_CASE("forward mode refuses a rule that adds a term of its own") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  const auto withRule = [&](const std::function<SDVariable(In)>& rule) {
    return customGradient("penalty", x, {x}, [&](In g) { return SDVariables{rule(g)}; });
  };
  const std::string cause = "adds a term of its own";
  CHECK(refuses([&] { jvp(withRule([&](In g) { return g + 0.1 * x; }), x, x); }, cause));
  CHECK(refuses([&] { jvp(withRule([&](In g) { return 2 * (1 - g); }), x, x); }, cause));
  CHECK(refuses([&] { jvp(withRule([&](In) { return x; }), x, x); }, cause));
  CHECK(refuses([&] { jvp(userOp(x, cube, [](In g, In at) { return SDVariables{g + at}; }), x, x); }, cause));
  const auto inBranch = [&] { return withRule([](In g) { return g + 1; }); };
  CHECK(refuses([&] { jvp(cond(sum(x) > 0, inBranch, [&] { return x; }), x, x); }, cause));

  // Here only the values show it.
  const SDVariable hidden = jvp(withRule([&](In g) { return where(x > 1, g, 5); }), x, x);
  CHECK(refuses([&] { hidden.eval(); }, "the rule of op penalty " + cause));

  CHECK(gives(jvp(withRule([&](In g) { return g * x + g + zerosLike(x); }), x, x), doubles({2, 6})));
  CHECK(gives(jvp(withRule([&](In g) { return where(x > 1, g, 0); }), x, x), doubles({0, 2})));
}
