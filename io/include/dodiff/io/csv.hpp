#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff {

namespace detail {
struct Sheet;
}

/// What is not given is worked out from the file. Where the file leaves a doubt, an error names the option.
struct CsvOptions {
  std::optional<char> delimiter = {};
  std::optional<char> decimalMark = {};        // '.' or ','
  std::optional<std::int64_t> headerRow = {};  // counted from 1, as a spreadsheet does
  std::vector<std::string> columnNames = {};   // for a file with no header, or in place of headerRow's
  std::vector<std::int64_t> skipRows = {};     // such as units or totals; -1 is the last that is not blank
  std::string encoding = "UTF-8";              // or another of iconv's, such as "UTF-16" or "WINDOWS-1252"
  std::optional<bool> quoted = {};  // whether quotation marks enclose cells, or are text as in plain TSV
};

/// How a table's cells become numbers.
struct NumberOptions {
  DataType dataType = DataType::Float32;
  std::optional<double> missing = {};  // stands for cells that are empty, NA or NaN, which are else errors
};

/// How a column's texts are numbered.
struct ClassOptions {
  /// Those of another table, to number them alike; by default those found.
  std::vector<std::string> names = {};
};

/// A column of texts, as numbers.
struct Classes {
  NDArray labels;                  // Int64 [rows]: places in `names`
  std::vector<std::string> names;  // in order, with numbers by their values
};

/// The cells of a CSV or TSV file. Only the columns that are asked for need be readable.
class CsvTable {
 public:
  /// Of data, so without the header.
  std::int64_t rowCount() const;

  /// Their names, in the file's order. A column with no name is left out.
  std::vector<std::string> columns() const;
  /// The same without these, each of which must be a column.
  std::vector<std::string> columnsExcept(const std::vector<std::string>& names) const;

  /// [rows, columns], in the order given. True and False are 1 and 0.
  NDArray numbers(const std::vector<std::string>& names, const NumberOptions& options = {}) const;

  /// Numbers the distinct texts of a column.
  Classes classes(const std::string& column, const ClassOptions& options = {}) const;

  /// The cells of a column, in UTF-8.
  std::vector<std::string> texts(const std::string& column) const;

 private:
  friend CsvTable loadCsv(const std::filesystem::path& path, const CsvOptions& options);

  CsvTable() = default;
  const detail::Sheet& sheet() const;

  std::shared_ptr<const detail::Sheet> sheet_;
};

/// Reads values that are separated by commas, semicolons, tabs or bars, plain or gzipped, from a file or a
/// pipe. Titles above the header, blank rows, and repeats of the header are passed over.
CsvTable loadCsv(const std::filesystem::path& path, const CsvOptions& options = {});

}  // namespace dodiff
