// ONNX's own tests of its operators, from Debian's libonnx-testdata.

#include <algorithm>
#include <iostream>
#include <map>
#include <regex>
#include <set>

#include "onnx_text.hpp"

namespace {

namespace fs = std::filesystem;

template <class T>
NDArray arrayOf(const std::string& content) {
  onnx::TensorProto tensor;
  REQUIRE(tensor.ParseFromString(content));
  NDArray array =
      NDArray::zeros(std::vector<std::int64_t>(tensor.dims().begin(), tensor.dims().end()), dataTypeOf<T>());
  const auto bytes = std::as_writable_bytes(array.values<T>());
  REQUIRE(tensor.raw_data().size() == bytes.size());
  std::ranges::copy(std::as_bytes(std::span(tensor.raw_data())), bytes.begin());
  return array;
}

/// As Float32, through a safetensors file.
NDArray halvesOf(const std::string& content) {
  onnx::TensorProto tensor;
  REQUIRE(tensor.ParseFromString(content));
  const std::string& bytes = tensor.raw_data();
  const std::string type = tensor.data_type() == onnx::TensorProto::FLOAT16 ? "F16" : "BF16";
  const std::string header = R"({"a":{"dtype":")" + type + R"(","shape":[)" +
                             std::to_string(bytes.size() / 2) + R"(],"data_offsets":[0,)" +
                             std::to_string(bytes.size()) + "]}}";
  return loadArray(Folder().write("a", safetensors(header, bytes)))
      .reshape(std::vector<std::int64_t>(tensor.dims().begin(), tensor.dims().end()));
}

const std::map<int, NDArray (*)(const std::string&)> readers = {
    {onnx::TensorProto::FLOAT16, halvesOf},
    {onnx::TensorProto::BFLOAT16, halvesOf},
    {onnx::TensorProto::BOOL, arrayOf<bool>},
    {onnx::TensorProto::INT8, arrayOf<std::int8_t>},
    {onnx::TensorProto::UINT8, arrayOf<std::uint8_t>},
    {onnx::TensorProto::INT32, arrayOf<std::int32_t>},
    {onnx::TensorProto::INT64, arrayOf<std::int64_t>},
    {onnx::TensorProto::FLOAT, arrayOf<float>},
    {onnx::TensorProto::DOUBLE, arrayOf<double>}};

/// By name, without those whose types dodiff lacks.
Arrays arraysIn(const fs::path& folder, const std::string& role,
                const google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& declared) {
  Arrays arrays;
  for (int i = 0; i < declared.size(); ++i) {
    const fs::path path = folder / "test_data_set_0" / (role + "_" + std::to_string(i) + ".pb");
    const auto reader = readers.find(declared[i].type().tensor_type().elem_type());
    if (reader != readers.end()) arrays[declared[i].name()] = reader->second(contentOf(path));
  }
  return arrays;
}

enum class Outcome { Passed, Refused, Random, Outdated, Wrong };

/// Later releases of ONNX have corrected these. check_node_tests.py runs them as they are now.
const std::set<std::string> outdated = {"test_cast_FLOAT_to_BFLOAT16",
                                        "test_maxunpool_export_with_output_shape",
                                        "test_resize_downsample_scales_cubic_align_corners",
                                        "test_resize_downsample_scales_linear_align_corners"};

Outcome outcomeOf(const fs::path& folder) {
  const std::string name = folder.filename();
  INFO(name);
  if (outdated.contains(name)) return Outcome::Outdated;
  const onnx::GraphProto graph = modelIn(folder / "model.onnx").graph();
  Arrays inputs = arraysIn(folder, "input", graph.input());
  std::optional<SameDiff> sd;
  const std::string error = errorOf([&] { sd = importOnnx(folder / "model.onnx", {.inputs = inputs}); });
  if (!sd) {
    INFO(error);
    CHECK(std::regex_search(error, std::regex(R"(cannot be imported:\n  (an input|[\w.]+): .* \(at ")")));
    return Outcome::Refused;
  }

  std::erase_if(inputs, [&](const auto& input) {
    return sd->getVariable(input.first).variableType() != VariableType::PlaceHolder;
  });
  const Arrays expected = arraysIn(folder, "output", graph.output());
  REQUIRE(std::ssize(expected) == graph.output_size());
  // Their expected values are the draws of NumPy's generator.
  const bool isRandom =
      std::regex_match(name, std::regex("test_(bernoulli.*|training_dropout(_default)?(_mask)?)"));
  bool passed = true;
  for (const auto& [output, array] : expected) {
    const NDArray actual = sd->getVariable(output).eval(inputs);
    CHECK(actual.shape() == array.shape());
    if (isRandom) continue;
    const Report report = near(actual, array, array.dataType() >= DataType::Float32 ? 1e-3 : 0, 1e-7);
    CHECK(report);
    passed = passed && report;
  }
  if (isRandom) return Outcome::Random;
  return passed ? Outcome::Passed : Outcome::Wrong;
}

}  // namespace

TEST_CASE("each of ONNX's node tests passes, or is refused by name") {
  std::map<Outcome, int> counts;
  for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(ONNX_NODE_TESTS), {}))
    ++counts[outcomeOf(folder)];
  std::cout << counts[Outcome::Passed] << " passed, " << counts[Outcome::Refused] << " refused, "
            << counts[Outcome::Random] << " random, " << counts[Outcome::Outdated] << " outdated, "
            << counts[Outcome::Wrong] << " wrong\n";
  CHECK(counts[Outcome::Passed] >= 700);
}
