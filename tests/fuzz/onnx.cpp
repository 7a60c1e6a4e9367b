#include <dodiff/interchange.hpp>

#include "fuzz.hpp"

void test::fuzz(const std::string& input) {
  SameDiff sd = importOnnx(scratchFile("model.onnx", input), {.maxBytes = 1 << 24});
  exercise(sd, sd.getOutputVariables());
}
