#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "dodiff/io/csv.hpp"

#include "csv/layout.hpp"
#include "csv/numerals.hpp"
#include "csv/numeric_columns.hpp"
#include "csv/tabs.hpp"
#include "io/files.hpp"
#include "io/listing.hpp"
#include "text.hpp"
#include "text_file.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// With one plain space for each run of white space: names that look alike are alike.
std::string spaced(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const std::size_t length = text.size();
    while (consume(text, " ") || consume(text, "\u00A0") || consume(text, "\t") || consume(text, "\r") ||
           consume(text, "\n")) {
    }
    if (text.size() != length) plain += ' ';
    if (text.empty()) break;
    plain += text.front();
    text.remove_prefix(1);
  }
  return plain;
}

/// Finds columns by name: the one that is spelled so, or else the one that differs only in case or spaces.
class ColumnIndex {
 public:
  explicit ColumnIndex(const Sheet& sheet) : sheet_(sheet) {
    for (std::size_t column = 0; column < sheet.names.size(); ++column) {
      if (!sheet.names[column].empty()) columns_[lowerCase(spaced(sheet.names[column]))].push_back(column);
    }
  }

  std::vector<std::size_t> all(const std::string& name) const {
    const auto alike = columns_.find(lowerCase(spaced(name)));
    if (alike == columns_.end()) {
      if (sheet_.headerRow == 0)
        fail("no column is named {}, but only {}", shown(name), listing(sheet_.names));
      fail(
          "no column is named {}; row {}, taken as the header, has {}. If that is wrong, set headerRow or "
          "delimiter",
          shown(name), sheet_.headerRow, listing(sheet_.names));
    }
    std::vector<std::size_t> exact = alike->second;
    std::erase_if(exact, [&](std::size_t column) { return sheet_.names[column] != name; });
    return exact.empty() ? alike->second : exact;
  }

  std::size_t one(const std::string& name) const {
    const std::vector<std::size_t> found = all(name);
    if (found.size() > 1) {
      fail("columns {} and {} are both named {}; columnNames can rename them", found[0] + 1, found[1] + 1,
           shown(name));
    }
    return found.front();
  }

 private:
  const Sheet& sheet_;
  std::map<std::string, std::vector<std::size_t>> columns_;
};

std::optional<double> valueOfLabel(std::string_view label) {
  const std::optional<std::string> numeral =
      plainNumeral(label, readingOf(label) == Reading::Comma ? ',' : '.');
  return numeral ? parse<double>(*numeral) : std::nullopt;
}

/// "NA" may be a class, but is more often a gap.
std::vector<std::string> classNamesIn(const Sheet& sheet, std::size_t column) {
  std::set<std::string> seen;
  std::map<std::string, std::string> spellings;
  for (const Grid::Row& row : sheet.grid.rows) {
    const std::string cell = spaced(sheet.grid.cell(row, column));
    if (cell.empty() || !seen.insert(cell).second) continue;
    if (isMissing(cell))
      fail("{}: the cell is {}; if that is a class, give the classes' names", placeOf(sheet, row, column),
           shown(cell));
    const std::optional<double> value = valueOfLabel(cell);
    const auto [other, isNew] = spellings.emplace(value ? fmt::format("{}", *value) : lowerCase(cell), cell);
    if (!isNew) {
      fail("{}: {} may be the class {}; spell them alike, or give the classes' names to keep both",
           placeOf(sheet, row, column), shown(cell), shown(other->second));
    }
  }
  std::vector<std::tuple<bool, double, std::string_view>> order;
  for (const std::string_view name : seen)
    order.emplace_back(!valueOfLabel(name), valueOfLabel(name).value_or(0), name);
  std::ranges::sort(order);
  std::vector<std::string> names;
  for (const auto& [isText, value, name] : order) names.emplace_back(name);
  return names;
}

Classes classesIn(const Sheet& sheet, std::size_t column, const std::vector<std::string>& names) {
  std::map<std::string, std::int64_t> numbers;
  for (const std::string& name : names) {
    if (!numbers.emplace(spaced(name), numbers.size()).second)
      fail("the class {} is named twice", shown(name));
  }
  std::vector<std::int64_t> labels;
  for (const Grid::Row& row : sheet.grid.rows) {
    const std::string_view cell = sheet.grid.cell(row, column);
    const auto found = numbers.find(spaced(cell));
    if (found == numbers.end() && cell.empty()) fail("{}: the cell is empty", placeOf(sheet, row, column));
    if (found == numbers.end())
      fail("{}: {} is none of the classes {}", placeOf(sheet, row, column), shown(cell), listing(names));
    labels.push_back(found->second);
  }
  return {NDArray::of({labels.size()}, labels), names};
}

std::size_t columnOfTexts(const Sheet& sheet, const std::string& name) {
  const std::size_t column = ColumnIndex(sheet).one(name);
  if (sheet.doubts.contains(column)) fail("{}", sheet.doubts.at(column));
  return column;
}

void checkOptions(const CsvOptions& options) {
  if (options.delimiter && std::string_view("\"\r\n\0", 4).find(*options.delimiter) != std::string_view::npos)
    fail("the delimiter cannot be {:?}", *options.delimiter);
  if (options.decimalMark && options.decimalMark != '.' && options.decimalMark != ',')
    fail("decimalMark is '.' or ',', not {:?}", *options.decimalMark);
  if (options.headerRow && (*options.headerRow < 1 || *options.headerRow > INT32_MAX))
    fail("headerRow is counted from 1, so it cannot be {}", *options.headerRow);
}

/// A file of one column shows no delimiter, but its name may. Commas in its rows are then text.
char delimiterOf(std::string_view text, const std::filesystem::path& path, const CsvOptions& options) {
  const std::optional<char> found = findDelimiter(text, options.quoted);
  const bool isNamedTsv = extensionOf(extensionOf(path) == ".gz" ? path.stem() : path) == ".tsv";
  if (!isNamedTsv) return found.value_or(',');
  skipAny(text, " \r\n");
  return found && takeUntil(text, "\r\n").find(*found) != std::string_view::npos ? *found : '\t';
}

Sheet sheetOf(std::string_view text, const std::filesystem::path& path, const CsvOptions& options) {
  const char delimiter = options.delimiter ? *options.delimiter : delimiterOf(text, path, options);
  if (delimiter == '\t' && !options.quoted) return readEitherTsv(text, options);
  return readSheet(text, {delimiter, options.quoted.value_or(true) ? Quotes::Lenient : Quotes::Text},
                   options);
}

}  // namespace

CsvTable loadCsv(const std::filesystem::path& path, const CsvOptions& options) {
  return withFile("loadCsv", path, [&] {
    checkOptions(options);
    std::string text = readTextFile(path);
    if (text.starts_with("PK\3\4")) fail("it is a zip file, such as a workbook; save or unpack it as CSV");
    text = decode(std::move(text), options.encoding);
    Sheet sheet = sheetOf(withoutByteOrderMark(text), path, options);
    sheet.path = path;
    CsvTable table;
    table.sheet_ = std::make_shared<const Sheet>(std::move(sheet));
    return table;
  });
}

const Sheet& CsvTable::sheet() const {
  if (!sheet_) fail("this CsvTable has been moved from");
  return *sheet_;
}

std::int64_t CsvTable::rowCount() const { return std::ssize(sheet().grid.rows); }

std::vector<std::string> CsvTable::columns() const { return columnsExcept({}); }

std::vector<std::string> CsvTable::columnsExcept(const std::vector<std::string>& names) const {
  return withFile("columnsExcept", sheet().path, [&] {
    const ColumnIndex index(*sheet_);
    std::vector<std::string> left = sheet_->names;
    for (const std::string& name : names) {
      for (const std::size_t column : index.all(name)) left[column].clear();
    }
    std::erase(left, "");
    return left;
  });
}

NDArray CsvTable::numbers(const std::vector<std::string>& names, const NumberOptions& options) const {
  return withFile("numbers", sheet().path, [&] {
    const ColumnIndex index(*sheet_);
    std::vector<std::size_t> chosen;
    for (const std::string& name : names) chosen.push_back(index.one(name));
    return readNumbers(*sheet_, chosen, options);
  });
}

Classes CsvTable::classes(const std::string& column, const ClassOptions& options) const {
  return withFile("classes", sheet().path, [&] {
    const std::size_t place = columnOfTexts(*sheet_, column);
    return classesIn(*sheet_, place, options.names.empty() ? classNamesIn(*sheet_, place) : options.names);
  });
}

std::vector<std::string> CsvTable::texts(const std::string& column) const {
  return withFile("texts", sheet().path, [&] {
    const std::size_t place = columnOfTexts(*sheet_, column);
    std::vector<std::string> cells;
    for (const Grid::Row& row : sheet_->grid.rows) cells.emplace_back(sheet_->grid.cell(row, place));
    return cells;
  });
}

}  // namespace dodiff
