// One step as C99, for exportC. An op whose kernel is an opaque call gives this as the kernel's `inC`:
//
//   CCode{.type = type,
//         .text = "for (ptrdiff_t i = 0; i < count; ++i) out0[i] = in0[count - 1 - i];",
//         .sizes = {{"count", count}}}
//
// The text is the body of a function. It sees the inputs as in0, in1, ... and the outputs as out0, out1, ...,
// which are pointers of their types. It may use <float.h>, <math.h>, <stdint.h> and <string.h>. It may not
// allocate, recurse, or have an array whose size grows with the data. It returns only to fail, with a code
// such as $BAD_INDEX (see c_source/status.hpp).
//
// `$name` stands for a word. Beside the code's own, these follow from its type:
//
//   $T        the type, such as float
//   $Total    what its sums are kept in: double, or an unsigned type, which wraps
//   $Bits     the unsigned type of its size
//   $f        the ending of libm's functions, as in sqrt$f
//   $EPSILON  and $TINY, its least normal number
//
// `@name` is a static function, which comes into the file with its words filled in. It is one of the code's
// own helpers, or one of those in c_source/shared_helpers.cpp.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "autodiff/kernel.hpp"
#include "linalg/array/strides.hpp"

namespace dodiff::detail {

enum class RowFunction : std::uint8_t;
struct SumSpec;

struct CCode {
  /// A constant of type ptrdiff_t.
  struct Size {
    std::string_view name;
    std::int64_t value;
  };
  struct Word {
    std::string_view name;
    std::string text;
  };
  /// An array in the workspace, which starts unset.
  struct Scratch {
    std::string name;
    std::string_view type;  // of a fixed size, such as "double"
    std::int64_t count;
  };

  /// Adds the word $totals, an array that stands for the first output while sums are added up in it, and the
  /// statement $storeTotals. For Float32 that array is double, if the sums are long.
  CCode withTotals(std::int64_t count, bool areLong) &&;

  DataType type;
  std::string text;
  std::vector<Size> sizes = {};
  std::vector<Word> words = {};
  std::vector<Scratch> scratch = {};
  std::string_view helpers = {};     // functions that start "static", with an empty line between them
  std::vector<ArgSet> inPlace = {};  // as a Kernel's, between arrays of one type
};

/// Such as "int32_t". Throws on a complex type.
std::string_view cTypeOf(DataType type);

/// $Total.
std::string_view cTotalOf(DataType type);

/// A constant expression with every digit of the element. A NaN loses its payload.
std::string cLiteral(DataType type, const void* element);

/// Nested loops over dimensions, whose counters are a letter and a number.
class CLoops {
 public:
  CLoops(std::span<const Dimension> dimensions, char letter);

  /// These open and close at least one block.
  std::string open() const;
  std::string close() const;

  /// Where the loops are in one of the arrays that the dimensions walk.
  std::string offset(std::size_t array, std::int64_t start = 0) const;

 private:
  std::vector<Dimension> dimensions_;
  char letter_;
};

/// The outer dimensions, and then the run.
std::vector<Dimension> allDimensions(const Runs& runs);

/// Reduces the spec's axes by a function from Sum to Norm2, in any real type that it is defined for.
CCode reductionInC(const SumSpec& spec, RowFunction function);

/// The words by which such a function takes `count` elements: a `$Kept total` goes from $start, is made
/// $next by each element x, and ends as $result.
std::vector<CCode::Word> reductionWords(RowFunction function, DataType type);

}  // namespace dodiff::detail
