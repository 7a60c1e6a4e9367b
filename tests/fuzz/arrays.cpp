// .npy, .npz and .safetensors files.

#include <sstream>

#include "fuzz.hpp"

void test::fuzz(const std::string& input) {
  for (const auto& [name, array] : loadArrays(scratchFile("arrays", input), {.maxBytes = 1 << 24}))
    std::ostringstream() << array;
}
