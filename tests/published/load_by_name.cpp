// load_by_name WEIGHTS OUT: reads lines of a name and sizes, loads vars of those from WEIGHTS, and writes
// them to OUT. Prints how many bytes the loading took beside the graph, and the names that it had no var for.

#include <iostream>
#include <iterator>
#include <sstream>

#include <dodiff/dodiff.hpp>

#include "support/peak_memory.hpp"

int main(int argc, char** argv) {
  using namespace dodiff;
  if (argc != 3) return 2;
  SameDiff sd;
  for (std::string line, name; std::getline(std::cin, line);) {
    std::istringstream words(line);
    words >> name;
    sd.var(name, NDArray::zeros(std::vector(std::istream_iterator<std::int64_t>(words), {})));
  }
  WeightsReport report;
  std::cout << test::riseOfMemoryIn([&] { report = loadWeights(sd, argv[1], {.allowExtra = true}); }) << '\n';
  for (const std::string& name : report.extra) std::cout << name << '\n';
  saveArrays(getWeights(sd), argv[2]);
}
