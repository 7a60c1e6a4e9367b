// rewrite FROM TO [compress]: reads a file and writes what it holds, for check_with_python.py.

#include <dodiff/dodiff.hpp>

int main(int argc, char** argv) {
  using namespace dodiff;
  if (argc < 3) return 2;
  const std::filesystem::path to = argv[2];
  if (to.extension() == ".mtx") {
    saveMatrixMarket(loadMatrixMarket(argv[1]), to);
  } else if (to.extension() == ".model") {
    save(load(argv[1]), to);
  } else {
    saveArrays(loadArrays(argv[1]), to, {.compress = argc > 3});
  }
}
