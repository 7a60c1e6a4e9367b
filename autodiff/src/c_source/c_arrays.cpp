// Weights and constants. A compiler takes seconds and hundreds of megabytes for a million numbers, but reads
// strings quickly. So a large array is written as its bytes, in a union with its elements.

#include <algorithm>
#include <bit>

#include "c_source/c_file.hpp"
#include "c_source/c_text.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

constexpr std::int64_t mostListedElements = 1 << 16;

/// C99 promises no string longer than 4095 characters.
constexpr std::size_t bytesPerString = 4000;

static_assert(std::endian::native == std::endian::little);

/// Each string fills its row, with no room for a final 0.
constexpr const char* beforeBytes =
    R"(#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "these bytes are little-endian"
#endif
#if (defined(__clang__) && __clang_major__ >= 21) || (defined(__GNUC__) && __GNUC__ >= 15)
#pragma GCC diagnostic ignored "-Wunterminated-string-initialization"
#endif
)";

std::string listOfElements(const NDArray& array) {
  const DataType type = array.dataType();
  const std::int64_t count = array.elementCount();
  const std::int64_t perLine = sizeOf(type) == 1 ? 16 : 4;
  std::string text = fmt::format("[{}] = {{", count);
  for (std::int64_t i = 0; i < count; ++i) {
    if (i != 0) text += i % perLine == 0 ? "," : ", ";
    if (count > perLine && i % perLine == 0) text += "\n  ";
    text += cLiteral(type, static_cast<const std::byte*>(rawData(array)) + i * sizeOf(type));
  }
  return text += "};\n";
}

void appendEscaped(std::string& text, unsigned char byte) {
  if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?') {
    text += static_cast<char>(byte);
    return;
  }
  text += '\\';
  for (const unsigned shift : {6U, 3U, 0U}) text += static_cast<char>('0' + (byte >> shift) % 8);
}

std::string stringsOfBytes(const NDArray& array) {
  constexpr std::size_t perLine = 40;
  static_assert(bytesPerString % perLine == 0);
  const std::span bytes(static_cast<const unsigned char*>(rawData(array)), byteCount(array));
  std::string text = " = {{";
  for (std::size_t first = 0; first < bytes.size(); first += perLine) {
    text += first != 0 && first % bytesPerString == 0 ? ",\n  \"" : "\n  \"";
    for (const unsigned char byte : bytes.subspan(first, std::min(perLine, bytes.size() - first)))
      appendEscaped(text, byte);
    text += '"';
  }
  return text += "}};\n";
}

}  // namespace

std::string defineArray(CFile& file, const NDArray& array, std::string_view label) {
  const std::int64_t count = array.elementCount();
  const std::string_view type = cTypeOf(array.dataType());
  const std::string comment =
      count == 1 || label.empty() ? "" : fmt::format("/* {} {} */\n", quotedInComment(label), array.shape());
  if (count <= mostListedElements)
    return file.define("data", fmt::format("static const {} ", type), listOfElements(array), comment);
  const std::string declared =
      fmt::format("static const union {{\n  unsigned char bytes[{}][{}];\n  {} elements[{}];\n}} ",
                  (byteCount(array) + bytesPerString - 1) / bytesPerString, bytesPerString, type, count);
  return file.define("data", declared, stringsOfBytes(array), beforeBytes + comment) + ".elements";
}

}  // namespace dodiff::detail
