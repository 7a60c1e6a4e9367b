// time_onnx MODEL INPUTS: prints the median milliseconds of a run of the model, and of a step of Adam on it.

#include <algorithm>
#include <chrono>
#include <iostream>

#include <dodiff/dodiff.hpp>
#include <dodiff/interchange.hpp>

namespace {

using namespace dodiff;

double medianMilliseconds(Plan plan, int runs) {
  std::vector<double> times;
  plan.run();
  for (int i = 0; i < runs; ++i) {
    const auto start = std::chrono::steady_clock::now();
    plan.run();
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  SameDiff sd = importOnnx(argv[1]);
  const Arrays feeds = loadArrays(argv[2]);
  const SDVariables outputs = sd.getOutputVariables();
  std::cout << medianMilliseconds(sd.compile({.feeds = feeds, .outputs = outputs}), 21) << '\n';
  const auto updates = minimize(mean(square(outputs[0])), Adam{1e-6});
  std::cout << medianMilliseconds(sd.compile({.feeds = feeds, .updates = updates}), 5) << '\n';
}
