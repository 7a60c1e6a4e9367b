#include <bit>
#include <filesystem>
#include <future>

#include "support/support.hpp"

namespace {

std::vector<std::uint32_t> bitsOf(const std::vector<NDArray>& arrays) {
  std::vector<std::uint32_t> bits;
  for (const NDArray& array : arrays) {
    for (const float value : array.values<float>()) bits.push_back(std::bit_cast<std::uint32_t>(value));
  }
  return bits;
}

std::ptrdiff_t threadsInProcess() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"),
                       std::filesystem::directory_iterator());
}

std::vector<std::uint32_t> trainedBits(int threads) {
  const ThreadCount count(threads);
  Classifier model(301, 530);
  Plan plan = model.sd.compile({.feeds = model.feeds, .updates = minimize(model.loss, Adam{})});
  for (int step = 0; step < 3; ++step) plan.run();
  return bitsOf(evaluateReference(model.weights));
}

/// Large sums, products and transcendental functions of a matrix that starts `offset` floats into a buffer.
std::vector<std::uint32_t> kernelBits(int threads, int offset) {
  const ThreadCount count(threads);
  const Shape shape{701, 303};
  const auto values = NDArray::normal(shape, 3, 0).toVector<float>();
  std::vector<float> buffer(offset);
  buffer.insert(buffer.end(), values.begin(), values.end());

  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, shape);
  const SDVariable sparse =
      sparseTensorDenseMatMul(sd.constant(randomIntegers({9000, 2}, 701, 1)),
                              sd.constant(NDArray::normal({9000}, 1, 2)), {701, 701}, x);
  const SDVariables outputs = {
      sum(x), sum(x, 0), mean(x, 1), tanh(x), softplus(x), softmax(x), matmul(transpose(x), x), sparse};
  Plan plan =
      sd.compile({.feeds = {{"x", NDArray::borrow(shape, buffer.data() + offset)}}, .outputs = outputs});
  plan.run();
  std::vector<NDArray> results;
  results.reserve(outputs.size());
  for (int i = 0; i < std::ssize(outputs); ++i) results.push_back(plan.output(i));
  return bitsOf(results);
}

}  // namespace

TEST_CASE("training gives the same bits on 1, 2 and 5 threads") {
  const auto alone = trainedBits(1);
  CHECK((trainedBits(2) == alone));
  CHECK((trainedBits(5) == alone));
  CHECK(threadsInProcess() >= 5);
}

TEST_CASE("kernels give the same bits at any thread count and any buffer address") {
  const auto first = kernelBits(1, 0);
  CHECK((kernelBits(2, 1) == first));
  CHECK((kernelBits(5, 3) == first));
}

TEST_CASE("several threads evaluate one graph, and run clones of one plan") {
  const ThreadCount count(3);
  Classifier model(200, 200);
  model.sd.setLossVariables({model.loss});
  const Plan plan = model.sd.compile({.feeds = model.feeds, .outputs = {model.loss}});
  const auto work = [&] {
    Plan clone = plan.clone();
    std::vector<NDArray> results;
    for (int i = 0; i < 10; ++i) {
      clone.run();
      results.insert(results.end(), {clone.output(0).dup(), model.loss.eval(model.feeds),
                                     model.sd.calculateGradients(model.feeds, {"fc0/b"}).at("fc0/b")});
    }
    return bitsOf(results);
  };
  std::vector<std::future<std::vector<std::uint32_t>>> threads(4);
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.wait();
  const auto alone = work();
  for (auto& thread : threads) CHECK((thread.get() == alone));
}

TEST_CASE("the thread count is checked") {
  CHECK(refuses([] { setThreadCount(0); }, "from 1 to 1024"));
  CHECK(refuses([] { setThreadCount(1025); }, "from 1 to 1024"));
}
