#include "fuzz.hpp"

namespace {

void read(const std::filesystem::path& path, const CsvOptions& options) {
  const CsvTable table = loadCsv(path, options);
  std::vector<std::string> columns = table.columns();
  mayRefuse([&] { table.numbers(columns, {.missing = 0}); });
  columns.resize(std::min<std::size_t>(columns.size(), 4));
  for (const std::string& column : columns) {
    mayRefuse([&] { table.numbers({column}, {.dataType = DataType::Int64}); });
    mayRefuse([&] { table.numbers({column}); });
    mayRefuse([&] { table.classes(column); });
    mayRefuse([&] { table.texts(column); });
  }
}

}  // namespace

void test::fuzz(const std::string& input) {
  const std::filesystem::path path = scratchFile("table.csv", input);
  mayRefuse([&] { read(path, {}); });
  mayRefuse([&] { read(path, {.decimalMark = ',', .headerRow = 2, .skipRows = {1, -1}}); });
  mayRefuse([&] { read(path, {.columnNames = {"a", "b"}, .encoding = "WINDOWS-1252"}); });
}
