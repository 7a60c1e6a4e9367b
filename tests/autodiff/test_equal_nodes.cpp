// A sweep merges equal nodes.

#include <cmath>

#include "support/files.hpp"
#include "support/support.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariable&;

/// Chebyshev's T_n, by the recursion that makes exponentially many nodes.
SDVariable chebyshev(int n, In x) {
  if (n < 2) return n == 0 ? x.sameDiff().constant(NDArray::scalar(1.0)) : x;
  return 2 * x * chebyshev(n - 1, x) - chebyshev(n - 2, x);
}

/// 2^n f(), from as many calls.
SDVariable repeated(int n, const std::function<SDVariable()>& f) {
  return n == 0 ? f() : repeated(n - 1, f) + repeated(n - 1, f);
}

}  // namespace

TEST_CASE("a recursion with shared terms has derivatives of linear size") {
  constexpr int n = 18;
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(1.0));
  const SDVariable y = chebyshev(n, x);
  const std::size_t forward = sd.variables().size();
  const SDVariable slope = grad(y, x);
  const SDVariable curvature = grad(slope, x);
  CHECK(forward > 10000);
  CHECK(sd.variables().size() - forward < 50 * n);
  CHECK(gives(slope, NDArray::scalar(1.0 * n * n)));
  CHECK(gives(curvature, NDArray::scalar(n * n * (n * n - 1) / 3.0)));

  const auto step = [](const SDVariables& carry, const SDVariables&) {
    return Scanned{{chebyshev(12, carry[0])}};
  };
  CHECK(gives(grad(scan({x}, {}, step, {.length = 2}).carry[0], x), NDArray::scalar(144.0 * 144)));
}

TEST_CASE("a variable that a gradient is taken in is not merged with its equals") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(3.0));
  SDVariables squares;
  const SDVariable y = repeated(7, [&] { return squares.emplace_back(square(x)) * 5; });
  for (In one : {squares.front(), squares.back()}) {
    const SDVariables slopes = gradients(y, {one, x});
    CHECK(gives(slopes[0], NDArray::scalar(5.0)));
    CHECK(gives(slopes[1], NDArray::scalar(128.0 * 30)));
  }
}

TEST_CASE("a merged gradient refuses to tell its equal variables apart, also once saved and loaded") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(3.0));
  SDVariable last;
  SDVariable weight;
  const SDVariable apart = identityOf(square(x));
  const SDVariable y = square(apart) + repeated(7, [&] {
                         last = square(x);
                         weight = sd.constant(NDArray::scalar(1.0));
                         return square(last) * weight;
                       });
  last.rename("last");
  const SDVariable slope = grad(y, x).rename("slope");
  CHECK(gives(grad(slope, apart), NDArray::scalar(12.0)));
  const std::string refusal = "is equal to other variables";
  CHECK(refuses([&] { grad(slope, last); }, refusal));
  CHECK(refuses([&] { jvp(grad(slope, x), last, x); }, refusal));
  CHECK(refuses([&] { substitute({slope}, {{last, x}}); }, refusal));
  CHECK(refuses([&] { sd.convertToVariable(weight); }, refusal));
  CHECK(gives(substitute({slope}, {{x, x - 2}})[0], NDArray::scalar(129.0 * 4)));

  const Folder folder;
  save(sd, folder / "model");
  const SameDiff loaded = load(folder / "model");
  CHECK(refuses([&] { grad(loaded.getVariable("slope"), loaded.getVariable("last")); }, refusal));
}

TEST_CASE("users' rules and random draws are never merged") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(1.0));
  const auto clipped = [](In g, In) { return SDVariables{minimum(g, 1)}; };
  const auto deep = [&] { return repeated(4, [&] { return x * 2; }); };
  CHECK(
      gives(grad(repeated(4, [&] { return userOp(deep(), cube, clipped); }), x), NDArray::scalar(16.0 * 32)));

  const SDVariable noisy = repeated(4, [&] { return deep() * randomNormal(x); });
  const std::vector<NDArray> values = evaluate({noisy, grad(noisy, x)});
  CHECK(roughly(values[1], values[0]));
}

TEST_CASE("a chance zero is found after any of some equal singular ops") {
  SameDiff sd;
  const SDVariable s = sd.var("s", doubles({0, 4}));
  const SDVariable masked = where(s > 0, sqrt(s), 0);
  const SDVariable y = masked + cos(sqrt(s)) + repeated(7, [&] { return s * 2; });
  CHECK(gives(grad(y, s), doubles({notANumber, 0.25 - std::sin(2) / 4 + 256}), 1e-15));
}
