#include "csv/grid.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include <csv.h>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

constexpr std::size_t mostColumns = 1'000'000;

class Splitter {
 public:
  Splitter(Dialect dialect, bool isStrict) {
    csv_init(&parser_, CSV_REPALL_NL | (isStrict ? CSV_STRICT | CSV_STRICT_FINI : 0));
    csv_set_delim(&parser_, dialect.delimiter);
    if (dialect.quotes == Quotes::Text) csv_set_quote(&parser_, '\0');  // which no text has
    csv_set_blk_size(&parser_, 1U << 20U);                              // by which it grows a cell
  }
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;
  ~Splitter() { csv_free(&parser_); }

  /// These return false on a fault.
  bool feed(std::string_view text) {
    return passed(csv_parse(&parser_, text.data(), text.size(), onCell, onRow, this) == text.size());
  }
  bool finish() { return passed(csv_fini(&parser_, onCell, onRow, this) == 0); }

  std::string place() const { return fmt::format("row {}, column {}", row_.number, row_.delimited + 1); }

  Grid grid;
  bool hasCellOfLines = false;

 private:
  /// No exception may pass through libcsv, which is C.
  template <class Step>
  static void guarded(void* self, const Step& step) {
    auto& splitter = *static_cast<Splitter*>(self);
    try {
      if (!splitter.failure_) step(splitter);
    } catch (...) {
      splitter.failure_ = std::current_exception();
    }
  }
  static void onCell(void* text, std::size_t size, void* self) {
    guarded(self, [&](Splitter& splitter) { splitter.addCell({static_cast<const char*>(text), size}); });
  }
  static void onRow(int end, void* self) {
    guarded(self, [&](Splitter& splitter) { splitter.endRow(end); });
  }

  bool passed(bool result) const {
    if (failure_) std::rethrow_exception(failure_);
    return result;
  }

  void addCell(std::string_view cell) {
    if (++row_.delimited > mostColumns)
      fail("row {} has more than {} columns, which is the limit", row_.number, mostColumns);
    hasCellOfLines =
        hasCellOfLines || std::ranges::any_of(cell, [](char c) { return c == '\n' || c == '\r'; });
    cell = trimmed(cell);
    if (cell.empty()) return;
    grid.starts.resize(row_.first + row_.delimited, grid.starts.back());
    grid.text += cell;
    grid.starts.push_back(grid.text.size());
    row_.width = row_.delimited;
  }

  void endRow(int end) {
    const bool endsCrLf = std::exchange(lastEnd_, end) == '\r' && end == '\n' && row_.delimited == 0;
    if (row_.width != 0) grid.rows.push_back(row_);
    if (row_.width == 0 && row_.delimited == 1) grid.loneEmptyCells.push_back(row_.number);
    row_ = {row_.number + (endsCrLf ? 0 : 1), row_.first + row_.width, 0, 0};
  }

  csv_parser parser_{};
  Grid::Row row_{1, 0, 0, 0};
  int lastEnd_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view noBreakSpace = "\u00A0";
  const auto isSpace = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && (isSpace(text.front()) || text.starts_with(noBreakSpace)))
    text.remove_prefix(isSpace(text.front()) ? 1 : noBreakSpace.size());
  while (!text.empty() && (isSpace(text.back()) || text.ends_with(noBreakSpace)))
    text.remove_suffix(isSpace(text.back()) ? 1 : noBreakSpace.size());
  return text;
}

Grid split(std::string_view text, Dialect dialect) {
  Splitter strict(dialect, true);
  if (strict.feed(text) && strict.finish()) return std::move(strict.grid);
  strict.grid = {};

  // A stray quote, as in 5" disk, is harmless unless it has swallowed the end of a row.
  Splitter lenient(dialect, false);
  if (dialect.quotes == Quotes::Lenient && lenient.feed(text) && lenient.feed("\n") && lenient.finish() &&
      !lenient.hasCellOfLines)
    return std::move(lenient.grid);
  fail(
      "{}: a quote is not closed, or stands in the middle of a cell; if quotes are text, set quoted to false",
      strict.place());
}

Grid sample(std::string_view text, Dialect dialect) {
  constexpr std::size_t enoughRows = 500;
  constexpr std::size_t piece = 1U << 14U;
  constexpr std::size_t mostBytes = 64U << 20U;
  Splitter splitter(dialect, false);
  std::size_t at = 0;
  for (; at < std::min(text.size(), mostBytes) && splitter.grid.rows.size() < enoughRows; at += piece)
    splitter.feed(text.substr(at, piece));
  if (at >= text.size()) splitter.finish();
  return std::move(splitter.grid);
}

}  // namespace dodiff::detail
