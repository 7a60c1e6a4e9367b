#include "arrays/npy.hpp"

#include <fmt/ranges.h>

#include "linalg/errors/fail.hpp"
#include "text.hpp"

namespace dodiff::detail {
namespace {

/// NumPy's own limit, when it loads.
constexpr std::uint32_t longestHeader = 10000;

[[noreturn]] void failOn(std::string_view key) {
  fail("it is damaged: its header has no readable \"{}\"", key);
}

/// The header is a Python dict. This is its text from a key's value on.
std::string_view valueOf(std::string_view header, std::string_view key) {
  const std::size_t at = header.find(key);
  if (at == std::string_view::npos) failOn(key);
  header.remove_prefix(at + key.size());
  skipAny(header, "'\" ");
  if (!consume(header, ":")) failOn(key);
  skipAny(header, " ");
  return header;
}

Shape shapeIn(std::string_view header) {
  std::string_view value = valueOf(header, "shape");
  if (!consume(value, "(") || value.find(')') == std::string_view::npos) failOn("shape");
  std::vector<std::int64_t> sizes;
  for (std::string_view tuple = takeUntil(value, ")"); skipAny(tuple, " ,"), !tuple.empty();) {
    const auto size = parse<std::int64_t>(takeUntil(tuple, " ,L"));  // Python 2 wrote 3L
    if (!size) failOn("shape");
    sizes.push_back(*size);
  }
  return storedShape(sizes);
}

StoredArray arrayIn(std::string_view header) {
  std::string_view descr = valueOf(header, "descr");
  if (descr.starts_with('[')) fail("it is a structured array; save each field as an array of its own");
  if (!consume(descr, "'") && !consume(descr, "\"")) failOn("descr");
  descr = takeUntil(descr, "'\"");
  std::string_view code = descr;
  skipAny(code, "<>|=");
  const StoredType* type = storedTypeInNumpy(code);
  if (type == nullptr) {
    const std::string_view kind = code.starts_with('O')           ? "pickled Python objects"
                                  : code.find_first_of("US") == 0 ? "text"
                                                                  : "";
    fail("its type is {}{}{}, which dodiff does not have; the option \"names\" leaves an array out",
         shown(descr), kind.empty() ? "" : ", for ", kind);
  }
  const std::string_view order = valueOf(header, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) failOn("fortran_order");
  return {type, shapeIn(header), descr.starts_with('>'), order.starts_with("True")};
}

}  // namespace

StoredArray readNpyHeader(const ByteSource& source, std::uint64_t fileSize) {
  std::string start(npyMagic.size() + 2, '\0');
  source(start.data(), start.size());
  if (!start.starts_with(npyMagic)) fail("it is not a .npy file");
  const int version = static_cast<unsigned char>(start[npyMagic.size()]);
  if (version < 1 || version > 3) fail("it has .npy version {}, but only 1 to 3 are read", version);

  const std::size_t lengthBytes = version == 1 ? 2 : 4;
  std::uint32_t length = 0;
  source(&length, lengthBytes);
  if (length > longestHeader) fail("its header has {} bytes, but the limit is {}", length, longestHeader);
  std::string header(length, '\0');
  source(header.data(), length);

  StoredArray stored = arrayIn(header);
  const std::uint64_t promised = start.size() + lengthBytes + length + stored.bytes();
  if (promised != fileSize) {
    fail("it is {}: its header promises shape {}, or {} bytes in all, but it has {}",
         promised > fileSize ? "cut short" : "too long", stored.shape, promised, fileSize);
  }
  return stored;
}

std::string npyHeaderOf(const NDArray& array) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t startBytes = npyMagic.size() + 4;
  const StoredType& type = storedTypeOf(array.dataType());
  std::string dict = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 type.size == 1 ? '|' : '<', type.inNumpy,
                                 fmt::join(array.shape().begin(), array.shape().end(), ", "),
                                 array.shape().rank() == 1 ? "," : "");
  dict.append(alignment - 1 - (startBytes + dict.size()) % alignment, ' ').push_back('\n');
  const std::string versionAndLength = {1, 0, static_cast<char>(dict.size() % 256),
                                        static_cast<char>(dict.size() / 256)};
  return std::string(npyMagic) + versionAndLength + dict;
}

}  // namespace dodiff::detail
