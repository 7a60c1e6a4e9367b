// Uses dodiff from the constructor and the destructor of a global object.

#include <cstdlib>

#include <dodiff/dodiff.hpp>

namespace {

void invert() {
  dodiff::SameDiff sd;
  const dodiff::SDVariable identity = sd.var("a", dodiff::NDArray::eye(200, 200));
  if (sum(matmul(inverse(4 * identity), identity)).eval().item<float>() != 50) std::abort();
}

struct Global {
  Global() { invert(); }
  Global(const Global&) = delete;
  Global& operator=(const Global&) = delete;
  ~Global() { invert(); }
};

const Global global;  // NOLINT(bugprone-throwing-static-initialization): that would fail the test

}  // namespace

int main() {}
