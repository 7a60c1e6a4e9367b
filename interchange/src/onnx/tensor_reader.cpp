#include "onnx/tensor_reader.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "io/half_floats.hpp"
#include "linalg/array/type_set.hpp"
#include "onnx/types.hpp"

namespace dodiff::detail::interchange {
namespace {

std::uint64_t countIn(const onnx::StringStringEntryProto& entry) {
  const std::string_view text = entry.value();
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end()) fail("its {} is {:?}, which is no count", entry.key(), text);
  return count;
}

/// What an array takes in the file.
std::uint64_t bytesOf(const onnx::TensorProto& tensor, const Shape& shape, DataType type) {
  return byteCount(shape, type) / (isHalf(tensor.data_type()) ? 2 : 1);
}

void requireBytes(std::uint64_t given, const onnx::TensorProto& tensor, const Shape& shape, DataType type) {
  if (!isHalf(tensor.data_type())) return interchange::requireBytes(given, shape, type);
  if (const std::uint64_t bytes = bytesOf(tensor, shape, type); given != bytes)
    fail("it has the shape {} in 16 bits, which takes {} bytes, but it has {}", shape, bytes, given);
}

/// The numbers lie in the first half of the array's memory, so the last is widened first.
template <class Half>
void widen(const NDArray& array) {
  auto* bytes = static_cast<char*>(writableData(array));
  for (std::int64_t i = array.elementCount() - 1; i >= 0; --i) {
    Half half{};
    std::memcpy(&half, bytes + i * sizeof(Half), sizeof(Half));
    const auto wide = static_cast<float>(half);
    std::memcpy(bytes + i * sizeof(float), &wide, sizeof(float));
  }
}

}  // namespace

std::variant<NDArray, Unsupported> TensorReader::read(const onnx::TensorProto& tensor) {
  const auto known = fromOnnxType(tensor.data_type());
  if (const auto* unsupported = std::get_if<Unsupported>(&known)) return *unsupported;
  if (tensor.has_segment()) return Unsupported{"an array in segments"};
  const DataType type = std::get<DataType>(known);

  const auto readIt = [&] {
    if (std::ranges::any_of(tensor.dims(), [](std::int64_t size) { return size < 0; }))
      fail("it has a negative size");
    NDArray array = readStored(tensor, Shape(Integers(tensor.dims().begin(), tensor.dims().end()), {}), type);
    if (tensor.data_type() == onnx::TensorProto::FLOAT16) widen<Float16>(array);
    if (tensor.data_type() == onnx::TensorProto::BFLOAT16) widen<Bfloat16>(array);
    normalizeBools(array);
    return array;
  };
  return during([&] { return fmt::format("array {:?}", tensor.name()); }, readIt);
}

NDArray TensorReader::readStored(const onnx::TensorProto& tensor, const Shape& shape, DataType type) {
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) return readExternal(tensor, shape, type);
  if (!tensor.has_raw_data()) return readListed(tensor, shape, type);
  requireBytes(tensor.raw_data().size(), tensor, shape, type);
  NDArray array = budget_.allocate(shape, type);
  copyBytes(tensor.raw_data().data(), tensor.raw_data().size(), writableData(array));
  return array;
}

NDArray TensorReader::readListed(const onnx::TensorProto& tensor, const Shape& shape, DataType type) {
  const auto copied = [&]<class T>(const auto& list, T /*element*/) {
    requireBytes(list.size() * sizeof(T), tensor, shape, type);
    NDArray array = budget_.allocate(shape, type);
    std::ranges::transform(list, static_cast<T*>(writableData(array)),
                           [](auto x) { return static_cast<T>(x); });
    return array;
  };
  if (isHalf(tensor.data_type())) return copied(tensor.int32_data(), std::uint16_t{});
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
    if (entry.key() == "length") requireBytes(countIn(entry), tensor, shape, type);
  }
  return during([&] { return fmt::format("its data file {:?}", location); },
                [&] {
                  const InputFile file(fileBeside(model_, location));
                  const std::size_t bytes = bytesOf(tensor, shape, type);
                  if (offset > file.size() || bytes > file.size() - offset)
                    fail("it is cut short: it has {} bytes, but {} from {} on are needed", file.size(), bytes,
                         offset);
                  NDArray array = budget_.allocate(shape, type);
                  file.read(offset, bytes, writableData(array));
                  return array;
                });
}

}  // namespace dodiff::detail::interchange
