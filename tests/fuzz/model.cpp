// The input is a saved model's lines. It is given the arrays that they name and a true checksum, without
// which no change would get past the file's first check.

#include <sstream>

#include <nlohmann/json.hpp>

#include "fuzz.hpp"
#include "support/model_bytes.hpp"

namespace {

std::string fileFor(const std::string& graph) {
  Arrays arrays;
  nlohmann::json complex;
  std::istringstream lines(graph);
  for (std::string text; std::getline(lines, text);) {
    if (!text.starts_with(R"({"leaf":)")) continue;
    const auto line = nlohmann::json::parse(text);
    if (std::any_of(line.at("shape").begin(), line.at("shape").end(),
                    std::mem_fn(&nlohmann::json::is_number_float)))
      continue;
    std::vector<std::int64_t> sizes = line.at("shape");
    const std::string name =
        (line.at("leaf") == "constant" ? "dodiff/constant/" : "") + line.at("name").get<std::string>();
    std::string stored = line.at("type");
    if (stored.starts_with("Complex")) {
      stored = stored == "Complex64" ? "Float32" : "Float64";
      sizes.push_back(2);
      complex.push_back(name);
    }
    const Shape shape = sizes;
    for (DataType type = DataType::Bool; type < DataType::Complex64;
         type = DataType(static_cast<int>(type) + 1)) {
      if (stored == toString(type) && shape.elementCount() >= 0 && shape.elementCount() <= 4096)
        arrays[name] = NDArray::ones(shape, type);
    }
  }
  return modelBytes(graph, arrays, "1", complex.empty() ? "" : complex.dump());
}

}  // namespace

void test::fuzz(const std::string& input) {
  std::string content;
  try {
    content = fileFor(input);
  } catch (const nlohmann::json::exception&) {
    content = modelBytes(input);
  }
  SameDiff sd = load(scratchFile("model.safetensors", content));
  const SDVariables all = sd.variables();
  if (!all.empty())
    exercise(sd, sd.getOutputVariables().empty() ? SDVariables{all.back()} : sd.getOutputVariables());
}
