#include "fuzz.hpp"

void test::fuzz(const std::string& input) { loadIdx(scratchFile("images", input)).dup(); }
