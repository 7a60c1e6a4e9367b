// docs/names.md against the list of SameDiff's ops, the headers, and the values that SameDiff defines.

#include <filesystem>
#include <regex>
#include <set>
#include <sstream>

#include "fixtures/fixture_file.hpp"
#include "support/files.hpp"

namespace {

using Names = std::set<std::string>;

Names matchesIn(const std::string& text, const std::regex& pattern) {
  Names names;
  for (std::sregex_iterator match(text.begin(), text.end(), pattern); match != std::sregex_iterator();
       ++match)
    names.insert((*match)[1]);
  return names;
}

struct Line {
  std::string space;
  Names theirs;
  std::string ours;
};

std::vector<Line> linesOfTables() {
  const std::string page = contentOf("../docs/names.md");
  const std::size_t begin = page.find("\n## SameDiff's ops\n");
  std::istringstream section(page.substr(begin, page.find("\n## TensorFlow's ops\n") - begin));
  const std::regex quoted(R"(`(\w+)`)");
  std::vector<Line> lines;
  std::string space;
  for (std::string line; std::getline(section, line);) {
    if (line.starts_with("### ")) space = line.substr(4);
    if (!line.starts_with("| `") || space.empty()) continue;
    const std::size_t bar = line.find(" | ");
    lines.push_back({space, matchesIn(line.substr(0, bar), quoted), line.substr(bar + 3)});
  }
  return lines;
}

Names declaredFunctions() {
  const std::regex declaration(R"(\n *(?:static |inline )?[A-Z]\w+ (\w+)\()");
  Names names;
  for (const char* module : {"linalg", "autodiff", "ops", "broadcast", "train"}) {
    for (const auto& file :
         std::filesystem::recursive_directory_iterator(std::filesystem::path("..") / module / "include")) {
      if (file.is_regular_file()) names.merge(matchesIn(contentOf(file.path()), declaration));
    }
  }
  return names;
}

NDArray valueOf(const SDVariable& variable) { return variable.eval().castTo(DataType::Float64); }
NDArray valueOf(double number) { return NDArray::scalar(number); }

}  // namespace

TEST_CASE("the manual accounts for each of SameDiff's ops once, and for no others") {
  std::multiset<std::string> theirs;
  std::istringstream list(contentOf("fixtures/samediff_ops.txt"));
  for (std::string line; std::getline(list, line);) {
    if (line.starts_with('#')) continue;
    const std::size_t colon = line.find(':');
    for (const std::string& name : matchesIn(line.substr(colon), std::regex(R"((\w+))")))
      theirs.insert(line.substr(0, colon) + '.' + name);
  }
  std::multiset<std::string> listed;
  for (const Line& line : linesOfTables()) {
    for (const std::string& name : line.theirs) listed.insert(line.space + '.' + name);
  }
  CHECK(theirs.size() > 250);
  CHECK(listed == theirs);
}

TEST_CASE("each function that the manual gives for an op of SameDiff's exists") {
  const Names declared = declaredFunctions();
  const std::regex composition(R"(^`[^`]*[( ][^`]*`)");
  for (const Line& line : linesOfTables()) {
    if (line.ours.starts_with("None: ") || std::regex_search(line.ours, composition)) continue;
    const Names ours = line.ours.starts_with("the same")
                           ? line.theirs
                           : matchesIn(line.ours, std::regex(R"(`(?:\w+::)?(\w+)`)"));
    CAPTURE(line.ours);
    CHECK(!ours.empty());
    for (const std::string& name : ours) {
      CAPTURE(name);
      CHECK(declared.contains(name));
    }
  }
}

TEST_CASE("each composition in the manual gives what SameDiff defines") {
  const Json cases = casesIn("names");
  SameDiff sd;
  const auto given = [&](const char* name) { return sd.constant(arrayOf(cases[0].at(name))); };
  const SDVariable x = given("x"), y = given("y"), p = given("p"), q = given("q"), a = given("a"),
                   v = given("v");
  const SDVariable i = given("i"), j = given("j"), ids = given("ids"), others = given("others"),
                   groups = given("groups");
  const SDVariable images = given("images"), filter = given("filter"), low = given("low"),
                   high = given("high");
  const SDVariable columns = imagePatches(images, {2});
  const double c = 0.25;
  const std::map<std::string, std::function<NDArray()>> compositions = {
#include "compositions.inc"
  };

  // No peer makes the same draws, so of those only the shape is given.
  CHECK(compositions.size() == cases.size() - 1);
  for (std::size_t place = 1; place < cases.size(); ++place) {
    const Json& each = cases[place];
    INFO(each["name"]);
    const NDArray ours = compositions.at(each["name"])();
    const NDArray expected = arrayOf(each["result"]);
    CHECK(ours.shape() == expected.shape());
    if (!each["isRandom"]) CHECK(near(ours, expected, each["tolerance"], each["tolerance"]));
  }
}
