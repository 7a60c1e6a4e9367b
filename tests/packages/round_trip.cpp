// The same as train_network.cpp, for dodiff::interchange.

#include <dodiff/dodiff.hpp>
#include <dodiff/interchange.hpp>

int main() {
  using namespace dodiff;
  SameDiff sd;
  exportOnnx({square(sd.var("w", NDArray::scalar(3.0F))).rename("y")}, "square.onnx");
  return importOnnx("square.onnx").getVariable("y").eval().item<float>() == 9 ? 0 : 1;
}
