// The list of ops in the manual against the registry, the headers and what the ops accept.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <regex>
#include <set>

#include "op_table/table.hpp"

namespace {

using Names = std::set<std::string>;

std::vector<std::string> linesOf(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

void addNames(const std::string& text, const std::regex& pattern, Names& names) {
  for (std::sregex_iterator match(text.begin(), text.end(), pattern); match != std::sregex_iterator();
       ++match)
    names.insert((*match)[1]);
}

/// A line of the table.
struct Entry {
  Names functions, ops;
  std::string types;
};

std::vector<Entry> entries() {
  const std::regex cells(R"(\|[^|]*\|([^|]*)\|([^|]*`[^|]*| )\| ([^|]*) \|)");
  const std::regex quoted(R"(`(\w+)`)");
  std::vector<Entry> all;
  for (const std::string& line : linesOf("../docs/ops.md")) {
    if (line == "## Rules for all ops") break;
    if (std::smatch match; std::regex_match(line, match, cells)) {
      Entry& entry = all.emplace_back(Entry{{}, {}, match[3]});
      addNames(match[1], quoted, entry.functions);
      addNames(match[2], quoted, entry.ops);
    }
  }
  return all;
}

Names allOf(Names Entry::* column) {
  Names names;
  for (Entry& entry : entries()) names.merge(entry.*column);
  return names;
}

}  // namespace

TEST_CASE("the manual lists the registry's ops, and no others") {
  const Names listed = allOf(&Entry::ops);
  CHECK(std::vector(listed.begin(), listed.end()) == builtInOps().opNames());
}

TEST_CASE("the manual lists the catalogue's functions, and no others") {
  const std::regex declaration(R"(^(?:inline )?(?!Axes|Shape)[A-Z]\w+ (\w+)\()");
  std::vector<std::filesystem::path> headers = {"../autodiff/include/dodiff/autodiff/primitives.hpp",
                                                "../autodiff/include/dodiff/autodiff/control_flow.hpp",
                                                "../solvers/include/dodiff/solvers/equations.hpp",
                                                "../solvers/include/dodiff/solvers/ode.hpp"};
  for (const char* folder : {"../ops/include/dodiff/ops", "../broadcast/include/dodiff/broadcast"})
    headers.insert(headers.end(), std::filesystem::directory_iterator(folder), {});
  Names declared;
  for (const auto& header : headers) {
    for (const std::string& line : linesOf(header)) addNames(line, declaration, declared);
  }
  CHECK(allOf(&Entry::functions) == declared);
}

TEST_CASE("an op takes the types that the manual says, and no others") {
  const std::map<std::string, DataTypes> meanings = {
      {"all", anyType},       {"all but Bool", numeric},  {"all but complex", ordered},
      {"floating", floating}, {"complex", complexes},     {"floating, complex", differentiable},
      {"Int8, UInt8", bytes}, {"Bool", {DataType::Bool}}, {"integer, floating", reals},
      {"integer", wholes}};
  const std::vector<Row> rows = allRows();
  for (const Entry& entry : entries()) {
    if (entry.types == "internal") continue;
    for (const std::string& op : entry.ops) {
      const Row& row = *std::ranges::find(rows, op, &Row::name);
      for (const DataType type : anyType) {
        const std::string error =
            errorOf([&] { Instance(row, type, row.cases[0], Leaves::KnownSizes).result.shape(); });
        CAPTURE(op, type, error);
        CHECK(error.empty() == (std::ranges::count(meanings.at(entry.types), type) == 1));
      }
    }
  }
}
