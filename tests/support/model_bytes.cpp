#include "support/model_bytes.hpp"

#include <array>
#include <iomanip>
#include <sstream>

#include <nlohmann/json.hpp>
#include <zlib.h>

#include "support/files.hpp"

namespace dodiff::test {
namespace {

template <class T>
std::string bytesOf(const NDArray& array) {
  const auto bytes = std::as_bytes(array.values<T>());
  return bytes.empty() ? std::string()
                       : std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

struct StoredType {
  std::string code;
  std::string (*bytes)(const NDArray&);
};

/// In the order of DataType.
const std::array<StoredType, 7> storedTypes = {{{"BOOL", bytesOf<bool>},
                                                {"I8", bytesOf<std::int8_t>},
                                                {"U8", bytesOf<std::uint8_t>},
                                                {"I32", bytesOf<std::int32_t>},
                                                {"I64", bytesOf<std::int64_t>},
                                                {"F32", bytesOf<float>},
                                                {"F64", bytesOf<double>}}};

}  // namespace

std::string modelBytes(const std::string& graph, const Arrays& arrays, const std::string& version,
                       const std::string& complex) {
  nlohmann::json header;
  std::string data;
  std::string covered = version + '\n' + complex + '\n' + graph + '\n';
  for (const auto& [name, array] : arrays) {
    if (array.dataType() >= DataType::Complex64) continue;
    const auto& [code, read] = storedTypes.at(static_cast<std::size_t>(array.dataType()));
    const std::string bytes = read(array);
    const nlohmann::json sizes = array.shape().toVector();
    header[name] = {
        {"dtype", code}, {"shape", sizes}, {"data_offsets", {data.size(), data.size() + bytes.size()}}};
    data += bytes;
    const std::string list = sizes.dump();
    for (const std::string& part : {name, code, list.substr(1, list.size() - 2)}) covered += part + '\n';
    covered += bytes;
  }
  std::ostringstream checksum;
  checksum << "crc32:" << std::hex << std::setw(8) << std::setfill('0')
           << crc32_z(0, reinterpret_cast<const Bytef*>(covered.data()), covered.size());
  header["__metadata__"] = {
      {"dodiff.version", version}, {"dodiff.checksum", checksum.str()}, {"dodiff.graph", graph}};
  if (!complex.empty()) header["__metadata__"]["dodiff.complex"] = complex;
  return safetensors(header.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace), data);
}

}  // namespace dodiff::test
