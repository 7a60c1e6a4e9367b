#include "dodiff/io/matrix_market.hpp"

#include <algorithm>
#include <complex>
#include <iterator>
#include <tuple>

#include "io/files.hpp"
#include "io/listing.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/formulas/number.hpp"
#include "text.hpp"
#include "text_file.hpp"

namespace dodiff {

using namespace detail;

namespace {

constexpr std::string_view spaces = " \t\r";

/// The words of one line after another.
class Words {
 public:
  explicit Words(std::string_view text) : rest_(text) { line_ = takeUntil(rest_, "\n"); }

  /// Passes over blank lines and comments. False at the end.
  bool nextLine() {
    if (const std::string_view more = next(); !more.empty())
      fail("line {} has {} too many", number_, shown(more));
    do {
      if (rest_.empty()) return false;
      line_ = takeUntil(rest_, "\n");
      ++number_;
      skipAny(line_, spaces);
    } while (line_.empty() || line_.starts_with('%'));
    return true;
  }

  /// Empty at the end of the line.
  std::string_view next() {
    skipAny(line_, spaces);
    return takeUntil(line_, spaces);
  }

  template <class T>
  T number() {
    const std::string_view word = next();
    std::string text = lowerCase(word.substr(word.starts_with('+') ? 1 : 0));
    std::ranges::replace(text, 'd', 'e');  // as Fortran writes a double
    std::optional<T> value;
    if constexpr (std::integral<T>) {
      const std::size_t point = std::min(text.find('.'), text.size());  // as in 3.0
      if (text.find_first_not_of('0', point + 1) == std::string::npos)
        value = parse<T>(text.substr(0, point));
    } else {
      value = parseReal(text);
    }
    if (!value)
      fail("line {} has {} where a {}number belongs", number_, shown(word), std::integral<T> ? "whole " : "");
    return *value;
  }

  std::int64_t lineNumber() const { return number_; }

 private:
  std::string_view rest_, line_;
  std::int64_t number_ = 1;
};

enum class Field { Real, Integer, Complex, Pattern };
enum class Symmetry { General, Symmetric, Skew, Hermitian };

int choice(Words& words, std::initializer_list<std::string_view> choices) {
  const std::string word = lowerCase(words.next());
  const auto* found = std::ranges::find(choices, word);
  if (found == choices.end())
    fail("its first line has {} where a Matrix Market file has {}", shown(word), listing(choices));
  return static_cast<int>(found - choices.begin());
}

struct Header {
  explicit Header(Words& words) {
    choice(words, {"%%matrixmarket", "%matrixmarket"});
    choice(words, {"matrix"});
    isDense = choice(words, {"coordinate", "array"}) == 1;
    // The last two are other names for the first two.
    field = static_cast<Field>(
        choice(words, {"real", "integer", "complex", "pattern", "double", "unsigned-integer"}) % 4);
    symmetry = static_cast<Symmetry>(choice(words, {"general", "symmetric", "skew-symmetric", "hermitian"}));
    if (isDense && field == Field::Pattern) fail("its first line names an array of no values");
    if (!words.nextLine()) fail("it is cut short, before its sizes");
    rows = words.number<std::int64_t>();
    columns = words.number<std::int64_t>();
    entries = isDense ? 0 : words.number<std::int64_t>();
    if (rows < 0 || columns < 0 || entries < 0) fail("line {} has a negative size", words.lineNumber());
    if (symmetry != Symmetry::General && rows != columns)
      fail("it has a symmetry, but is {} by {}", rows, columns);
    const std::int64_t all = Shape({rows, columns}, {}).elementCount();
    if (isDense)
      entries = symmetry == Symmetry::General ? all : (all + (symmetry == Symmetry::Skew ? -rows : rows)) / 2;
  }

  /// An array lists each column from this row down.
  std::int64_t firstRowOf(std::int64_t column) const {
    return symmetry == Symmetry::General ? 0 : column + (symmetry == Symmetry::Skew ? 1 : 0);
  }

  bool isDense;
  Field field;
  Symmetry symmetry;
  std::int64_t rows, columns, entries;
};

template <class T>
T valueIn(Words& words, Field field) {
  if constexpr (isComplex<T>) {
    const auto real = words.number<double>();
    return {real, words.number<double>()};
  } else {
    return field == Field::Pattern ? 1 : words.number<T>();
  }
}

template <class T>
class Entries {
 public:
  explicit Entries(const Header& header) : header_(header) {}

  void add(std::int64_t row, std::int64_t column, T value, std::int64_t line) {
    if (row < 0 || row >= header_.rows || column < 0 || column >= header_.columns) {
      fail("line {} has the place ({}, {}), but the matrix is {} by {}, counted from 1", line, row + 1,
           column + 1, header_.rows, header_.columns);
    }
    if (header_.isDense && value == T{}) return;
    indices_.insert(indices_.end(), {row, column});
    values_.push_back(value);
    if (header_.symmetry == Symmetry::General || row == column) return;

    mirrored_.push_back({std::min(row, column), std::max(row, column), line, row > column});
    indices_.insert(indices_.end(), {column, row});
    values_.push_back(header_.symmetry == Symmetry::Skew        ? -value
                      : header_.symmetry == Symmetry::Hermitian ? number::conjugate(value)
                                                                : value);
  }

  SparseMatrix matrix() {
    requireOneOfEachPair();
    return {NDArray::of({values_.size(), 2}, indices_),
            NDArray::of({values_.size()}, values_),
            {header_.rows, header_.columns}};
  }

 private:
  struct Mirrored {
    std::int64_t lesser, greater, line;
    bool isLower;
  };

  /// An entry may lie in either half. Were it listed in both, it would count twice.
  void requireOneOfEachPair() {
    const auto lower = std::ranges::count_if(mirrored_, &Mirrored::isLower);
    if (lower == 0 || lower == std::ssize(mirrored_)) return;
    std::ranges::sort(mirrored_, {},
                      [](const Mirrored& each) { return std::tuple(each.lesser, each.greater, each.line); });
    const auto twice = std::ranges::adjacent_find(mirrored_, [](const Mirrored& a, const Mirrored& b) {
      return a.lesser == b.lesser && a.greater == b.greater && a.isLower != b.isLower;
    });
    if (twice != mirrored_.end())
      fail("it has a symmetry, but line {} lists its other half too, after line {}", twice[1].line,
           twice->line);
  }

  const Header& header_;
  std::vector<std::int64_t> indices_;
  std::vector<T> values_;
  std::vector<Mirrored> mirrored_;
};

template <class T>
SparseMatrix readEntries(Words& words, const Header& header) {
  Entries<T> entries(header);
  std::int64_t row = header.firstRowOf(0) - 1;
  std::int64_t column = 0;
  for (std::int64_t count = 0; count < header.entries; ++count) {
    if (!words.nextLine()) fail("it is cut short: it promises {} entries, but has {}", header.entries, count);
    if (!header.isDense) {
      row = words.number<std::int64_t>() - 1;
      column = words.number<std::int64_t>() - 1;
    } else if (++row == header.rows) {
      row = header.firstRowOf(++column);
    }
    entries.add(row, column, valueIn<T>(words, header.field), words.lineNumber());
  }
  if (words.nextLine())
    fail("it promises {} entries, but line {} has another", header.entries, words.lineNumber());
  return entries.matrix();
}

template <class T>
std::string textOf(const SparseMatrix& matrix) {
  const std::vector<std::int64_t> indices = matrix.indices.castTo(DataType::Int64).toVector<std::int64_t>();
  const std::vector<T> values = matrix.values.castTo(dataTypeOf<T>()).template toVector<T>();
  std::string text = fmt::format("%%MatrixMarket matrix coordinate {} general\n{} {} {}\n",
                                 isComplex<T>       ? "complex"
                                 : std::integral<T> ? "integer"
                                                    : "real",
                                 matrix.shape[0], matrix.shape[1], values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::int64_t row = indices[2 * i];
    const std::int64_t column = indices[2 * i + 1];
    if (row < 0 || row >= matrix.shape[0] || column < 0 || column >= matrix.shape[1])
      fail("entry {} is at [{}, {}], outside the shape {}", i, row, column, matrix.shape);
    if constexpr (isComplex<T>) {
      fmt::format_to(std::back_inserter(text), "{} {} {} {}\n", row + 1, column + 1, values[i].real(),
                     values[i].imag());
    } else {
      fmt::format_to(std::back_inserter(text), "{} {} {}\n", row + 1, column + 1, values[i]);
    }
  }
  return text;
}

}  // namespace

SparseMatrix loadMatrixMarket(const std::filesystem::path& path) {
  return withFile("loadMatrixMarket", path, [&] {
    const std::string text = readTextFile(path);  // only its comments can be other than ASCII
    Words words(withoutByteOrderMark(text));
    const Header header(words);
    if (header.field == Field::Complex) return readEntries<std::complex<double>>(words, header);
    return header.field == Field::Integer ? readEntries<std::int64_t>(words, header)
                                          : readEntries<double>(words, header);
  });
}

void saveMatrixMarket(const SparseMatrix& matrix, const std::filesystem::path& path) {
  withFile("saveMatrixMarket", path, [&] {
    const std::int64_t entries = matrix.values.elementCount();
    if (matrix.shape.rank() != 2 || matrix.shape.elementCount() < 0)
      fail("a matrix cannot have shape {}", matrix.shape);
    if (!types::integer.has(matrix.indices.dataType()) || matrix.indices.shape() != Shape{entries, 2}) {
      fail("{} values need integer indices of shape [{}, 2], not {} {}", entries, entries,
           matrix.indices.dataType(), matrix.indices.shape());
    }
    if (extensionOf(path) == ".gz") fail("it is written as plain text, so its name cannot end in .gz");
    const DataType type = matrix.values.dataType();
    writeFile(path, {types::complex.has(type)    ? textOf<std::complex<double>>(matrix)
                     : types::floating.has(type) ? textOf<double>(matrix)
                                                 : textOf<std::int64_t>(matrix)});
  });
}

}  // namespace dodiff
