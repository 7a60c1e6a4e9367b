// Stands in for libFuzzer's main, to run a fuzzer on the files that are its arguments.

#include <iostream>
#include <span>

#include "fuzz.hpp"
#include "support/files.hpp"

int main(int argc, char** argv) {
  for (const char* path : std::span(argv + 1, argv + argc)) {
    std::cout << path << '\n' << std::flush;
    mayRefuse([&] { fuzz(contentOf(path)); });
  }
  return argc > 1 ? 0 : 2;
}
