// write_seeds FOLDER: writes first inputs for the fuzzers that have no fixtures, each into a subfolder.

#include <fstream>

#include <nlohmann/json.hpp>

#include "op_table/table.hpp"
#include "small_training.hpp"
#include "support/files.hpp"

namespace {

std::string graphOf(const SameDiff& sd) {
  const Folder folder;
  save(sd, folder / "model");
  std::istringstream file(contentOf(folder / "model").substr(sizeof(std::uint64_t)));
  nlohmann::json header;
  file >> header;
  return header["__metadata__"]["dodiff.graph"];
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto pathOf = [&](const std::string& fuzzer, const std::string& name) {
    std::filesystem::create_directories(std::filesystem::path(argv[1]) / fuzzer);
    return std::filesystem::path(argv[1]) / fuzzer / name;
  };

  for (const Row& row : allRows()) {
    for (const DataType type : {row.types.front(), row.types.back()}) {
      const Instance instance(row, type, row.cases.back(), Leaves::KnownSizes);
      std::ofstream(pathOf("model", row.name + std::string(toString(type)))) << graphOf(instance.sd);
    }
  }

  trainSmallModel(afterEachStep([&](Training& training) {
    const std::filesystem::path path = pathOf("checkpoint", std::to_string(training.stepsDone()));
    training.saveCheckpoint(path);
  }));

  using namespace std::string_literals;
  const std::string matrix = "\0\0\x08\x02\0\0\0\x02\0\0\0\x03uvwxyz"s;
  std::ofstream(pathOf("idx", "bytes")) << matrix;
  std::ofstream(pathOf("idx", "gzipped")) << gzipped(matrix);
  std::ofstream(pathOf("idx", "floats")) << "\0\0\x0D\x01\0\0\0\x01\x3F\x80\0\0"s;

  const std::string plain = "a,b,label\n1.5,NA,\"x, \"\"y\"\"\"\n-2e3,True,z\n";
  std::ofstream(pathOf("csv", "plain")) << plain;
  std::ofstream(pathOf("csv", "gzipped")) << gzipped(plain);
  std::ofstream(pathOf("csv", "spreadsheet"))
      << "\xEF\xBB\xBFsep=;\r\nPrices;;\r\n\r\n;Größe;Preis\r\n0;1.234,5;1 000\r\n1;2,5;3'000\r\nTotal;;\r\n";
  std::ofstream(pathOf("csv", "tabs")) << "x\ty\n1\t2\nx\ty\n3\t4";
}
