// Indexing arrays and variables, and what else is said of axes whose sizes may be open.

#include "support/files.hpp"
#include "support/support.hpp"

namespace {

/// On an array, and on variables of known and of open sizes.
void checkPart(std::initializer_list<Index> indices, const NDArray& expected) {
  const NDArray a = NDArray::range(0, 24, 1, DataType::Float64).reshape({2, 3, 4});
  CHECK(equal(a[indices], expected));
  for (const Shape& shape : {a.shape(), Shape{-1, -1, -1}}) {
    SameDiff sd;
    CHECK(gives(sd.placeHolder("x", DataType::Float64, shape)[indices], expected, 0, {{"x", a}}));
  }
}

}  // namespace

TEST_CASE("brackets take parts as NumPy's do") {
  checkPart({1, -1}, doubles({20, 21, 22, 23}));
  checkPart({Slice{}, -1, 0}, doubles({8, 20}));
  checkPart({0, Slice{1}, Slice{{}, {}, -3}}, doubles({2, 2}, {7, 4, 11, 8}));
  checkPart({Slice{-9, 1}, std::size_t{2}, Slice{3, 99, INT64_MAX}}, doubles({1, 1}, {11}));
  checkPart({1, Slice{2, 1}}, doubles({0, 4}, {}));
  checkPart({-2, 1, 2}, NDArray::scalar(6.0));
}

TEST_CASE("an index out of range is an error that names the line") {
  const NDArray a = doubles({2, 2}, {1, 2, 3, 4});
  SameDiff sd;
  const SDVariable x = sd.var("x", a);
  CHECK(refuses([&] { a[2]; },
                "operator[]: the array has shape [2, 2], so the index 2 is out of range on axis 0"));
  CHECK(refuses([&] { x[{0, -3}]; },
                R"(operator[]: "x" has shape [2, 2], so the index -3 is out of range on axis 1)"));
  CHECK(refuses([&] { a[SIZE_MAX]; }, "test_brackets.cpp:"));
  CHECK(refuses([&] { x[{0, 0, 0}]; }, "too few axes for 3 indices"));
  CHECK(refuses([&] { a[Slice{0, 1, 0}]; }, "step cannot be 0"));
  const SDVariable third = sd.placeHolder("open", DataType::Float64, {-1, 2})[2];
  CHECK(refuses([&] { third.eval({{"open", a}}); }, "test_brackets.cpp:"));
}

TEST_CASE("an element is read and written by its places") {
  NDArray a = NDArray::zeros({2, 3}, DataType::Int32);
  a.set({-1, 1}, 7);
  CHECK(a.at<int>({1, 1}) == 7);
  CHECK(a.toVector<int>() == std::vector{0, 0, 0, 0, 7, 0});
  CHECK(NDArray::scalar(2.5).at<double>({}) == 2.5);
  CHECK(refuses([&] { a.at<int>({1}); }, "takes 2 indices, not 1"));
  CHECK(refuses([&] { a.at<int>({0, 3}); }, "out of range"));
  CHECK(refuses([&] { a.at<float>({0, 0}); }, "not Float32"));
  CHECK(refuses([&] { a.set({0, 0}, 0.5); }, "cannot hold"));
}

TEST_CASE("a variable is indexed by a variable or an array, and has gradients through its parts") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 5, 3}));
  CHECK(gives(x[argmax(x)], NDArray::scalar(5.0)));
  CHECK(gives(x[NDArray::of({2}, {-1, 0})], doubles({3, 2})));
  CHECK(gives(grad(x[0] * x[-1] + sum(x[Slice{1}]), x), doubles({3, 1, 3})));
}

TEST_CASE("axes split and merge whatever other sizes are open") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1, -1, 6});
  CHECK(splitAxis(x, -1, {-1, 2}).shape() == Shape{-1, -1, 3, 2});
  CHECK(splitAxis(x, 1, {2, 2}).shape() == Shape{-1, 2, 2, 6});
  CHECK(mergeAxes(splitAxis(x, 2, {2, 3}), -2, 2).shape() == x.shape());
  CHECK(mergeAxes(x, 0, 2).shape() == Shape{-1, 6});
  CHECK(refuses([&] { splitAxis(x, 2, {4, -1}); }, "does not fall into 4 equal parts"));
  CHECK(refuses([&] { splitAxis(x, 2, {-1, -1}); }, "only one size"));
  CHECK(refuses([&] { mergeAxes(x, 2, 2); }, "no 2 axes from axis 2 on"));

  const Arrays feeds = {{"x", NDArray::zeros({2, 3, 6}, DataType::Float64)}};
  CHECK(refuses([&] { splitAxis(x, 1, {2, 2}).eval(feeds); }, "does not fall into [2, 2]"));
  CHECK(gives(sizeAt(x, 1), NDArray::scalar(std::int64_t{3}), 0, feeds));
  CHECK(gives(positionsAlong(x, -2, DataType::Float64), doubles({0, 1, 2}), 0, feeds));
  CHECK(refuses([&] { sizeAt(x, 0, DataType::UInt8); }, "the type must be"));
}

TEST_CASE("isTraining follows the plan, also in a loop, a saved file and a sparsity pattern") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  const auto step = [&](const SDVariables& carry, const SDVariables&) {
    return Scanned{{where(isTraining(sd), reverse(carry[0], 0), carry[0])}};
  };
  const SDVariable y = scan({x}, {}, step, {.length = 3}).carry[0].rename("y");
  isTraining(sd).rename("mode");
  CHECK(gives(y, doubles({1, 2})));
  CHECK(sparseJacobian(y, {x}).indices.shape()[0] == 4);

  const Folder folder;
  save(sd, folder / "model.safetensors");
  SameDiff again = load(folder / "model.safetensors");
  Plan plan =
      again.compile({.outputs = {again.getVariable("y"), again.getVariable("mode")}, .training = true});
  plan.run();
  CHECK(equal(plan.output(0), doubles({2, 1})));
  CHECK(plan.output(1).item<bool>());
}
