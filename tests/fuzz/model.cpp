// The input is a saved model's lines. It is given the arrays that they name and a true checksum, without
// which no change would get past the file's first check.

#include <sstream>

#include <nlohmann/json.hpp>

#include "fuzz.hpp"
#include "support/model_bytes.hpp"

namespace {

Arrays arraysFor(const std::string& graph) {
  Arrays arrays;
  std::istringstream lines(graph);
  for (std::string text; std::getline(lines, text);) {
    if (!text.starts_with(R"({"leaf":)")) continue;
    const auto line = nlohmann::json::parse(text);
    const Shape shape = line.at("shape").get<std::vector<std::int64_t>>();
    const std::string folder = line.at("leaf") == "constant" ? "dodiff/constant/" : "";
    for (DataType type = DataType::Bool; type < DataType::Complex64;
         type = DataType(static_cast<int>(type) + 1)) {
      if (line.at("type") == toString(type) && shape.elementCount() >= 0 && shape.elementCount() <= 4096)
        arrays[folder + line.at("name").get<std::string>()] = NDArray::ones(shape, type);
    }
  }
  return arrays;
}

}  // namespace

void test::fuzz(const std::string& input) {
  std::string content;
  try {
    content = modelBytes(input, arraysFor(input));
  } catch (const nlohmann::json::exception&) {
    content = modelBytes(input);
  }
  SameDiff sd = load(scratchFile("model.safetensors", content));
  const SDVariables all = sd.variables();
  if (!all.empty())
    exercise(sd, sd.getOutputVariables().empty() ? SDVariables{all.back()} : sd.getOutputVariables());
}
