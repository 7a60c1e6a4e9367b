#include "onnx/tensor_reader.hpp"

#include <algorithm>
#include <charconv>

#include "linalg/type_set.hpp"
#include "onnx/types.hpp"

namespace dodiff::detail::interchange {
namespace {

namespace fs = std::filesystem;

std::uint64_t countIn(const onnx::StringStringEntryProto& entry) {
  const std::string_view text = entry.value();
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end()) fail("its {} is {:?}, which is no count", entry.key(), text);
  return count;
}

bool liesIn(const fs::path& file, const fs::path& folder) {
  const fs::path relative = file.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace

std::variant<NDArray, Unsupported> TensorReader::read(const onnx::TensorProto& tensor) {
  const auto known = fromOnnxType(tensor.data_type());
  if (const auto* unsupported = std::get_if<Unsupported>(&known)) return *unsupported;
  if (tensor.has_segment()) return Unsupported{"an array in segments"};
  const DataType type = std::get<DataType>(known);

  return during([&] { return fmt::format("array {:?}", tensor.name()); },
                [&] {
                  if (std::ranges::any_of(tensor.dims(), [](std::int64_t size) { return size < 0; }))
                    fail("it has a negative size");
                  const Shape shape(Integers(tensor.dims().begin(), tensor.dims().end()), {});
                  NDArray array;
                  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
                    array = readExternal(tensor, shape, type);
                  } else if (tensor.has_raw_data()) {
                    requireBytes(tensor.raw_data().size(), shape, type);
                    array = budget_.allocate(shape, type);
                    copyBytes(tensor.raw_data().data(), byteCount(array), writableData(array));
                  } else {
                    array = readListed(tensor, shape, type);
                  }
                  normalizeBools(array);
                  return array;
                });
}

NDArray TensorReader::readListed(const onnx::TensorProto& tensor, const Shape& shape, DataType type) {
  const auto copied = [&]<class T>(const auto& list, T /*element*/) {
    requireBytes(list.size() * sizeof(T), shape, type);
    NDArray array = budget_.allocate(shape, type);
    std::ranges::transform(list, static_cast<T*>(writableData(array)),
                           [](auto x) { return static_cast<T>(x); });
    return array;
  };
  if (realTypeOf(type) == DataType::Float32) return copied(tensor.float_data(), float{});
  if (realTypeOf(type) == DataType::Float64) return copied(tensor.double_data(), double{});
  if (type == DataType::Int64) return copied(tensor.int64_data(), std::int64_t{});
  if (type == DataType::Int32) return copied(tensor.int32_data(), std::int32_t{});
  return copied(tensor.int32_data(), std::uint8_t{});
}

NDArray TensorReader::readExternal(const onnx::TensorProto& tensor, const Shape& shape, DataType type) {
  std::string location;
  std::uint64_t offset = 0;
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = countIn(entry);
    if (entry.key() == "length") requireBytes(countIn(entry), shape, type);
  }
  return during([&] { return fmt::format("its data file {:?}", location); },
                [&] {
                  const InputFile file(pathOf(location));
                  const std::size_t bytes = byteCount(shape, type);
                  if (offset > file.size() || bytes > file.size() - offset)
                    fail("it is cut short: it has {} bytes, but {} from {} on are needed", file.size(), bytes,
                         offset);
                  NDArray array = budget_.allocate(shape, type);
                  file.read(offset, bytes, writableData(array));
                  return array;
                });
}

/// Links are followed. Download caches make the model a link too, so its target's folder counts as its own.
fs::path TensorReader::pathOf(const std::string& location) const {
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.find('\0') != std::string::npos) fail("it has no usable name");
  std::error_code error;
  fs::path file = fs::weakly_canonical(folder_ / relative, error);
  if (error) fail("it cannot be opened: {}", error.message());
  if (relative.is_absolute() || *relative.begin() == ".." ||
      !(liesIn(file, fs::canonical(folder_, error)) ||
        liesIn(file, fs::canonical(model_, error).parent_path())))
    fail("it lies outside the model's folder");
  return file;
}

}  // namespace dodiff::detail::interchange
