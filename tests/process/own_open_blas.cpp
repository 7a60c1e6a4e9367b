// A program that links the shared OpenBLAS for its own use, and sets its thread count.

#include <iostream>
#include <vector>

#include <dodiff/dodiff.hpp>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" void openblas_set_num_threads(int threads);
extern "C" int openblas_get_num_threads();
extern "C" void dpotrf_(const char* triangle, const int* size, double* a, const int* pitch, int* status);
// NOLINTEND(readability-identifier-naming)

int main() {
  openblas_set_num_threads(3);
  if (openblas_get_num_threads() != 3) return 77;  // a serial build

  dodiff::SameDiff sd;
  const dodiff::SDVariable inverted = inverse(sd.var("a", dodiff::NDArray::normal({500, 500}, 1, 0)));
  const std::vector<float> first = inverted.eval().toVector<float>();
  int failures = 0;
  const auto expect = [&](bool holds, const char* otherwise) {
    if (!holds) std::cerr << otherwise << '\n';
    failures += holds ? 0 : 1;
  };
  expect(openblas_get_num_threads() == 3, "dodiff changed the program's thread count");

  for (const int threads : {1, 2, 3}) {
    openblas_set_num_threads(threads);
    expect(inverted.eval().toVector<float>() == first, "the program's thread count changed dodiff's bits");
  }

  const int size = 1;
  double root = 9;
  int status = 0;
  dpotrf_("L", &size, &root, &size, &status);
  expect(root == 3, "the program's own factorisation is wrong");
  return failures;
}
