// A GraphDef, binary or in text.

#include <dodiff/interchange.hpp>

#include "fuzz.hpp"

void test::fuzz(const std::string& input) {
  SameDiff sd = importTensorFlow(scratchFile("model.pb", input), {.maxBytes = 1 << 24});
  exercise(sd, sd.getOutputVariables());
}
