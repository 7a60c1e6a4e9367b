#include "onnx_text.hpp"

#include <onnx/defs/parser.h>

namespace dodiff::test {

onnx::ModelProto modelOf(const std::string& text, int opset) {
  const std::string whole = "<ir_version: 8, opset_import: [\"\": " + std::to_string(opset) + "]>\n" + text;
  onnx::OnnxParser parser(whole.c_str());
  onnx::ModelProto model;
  auto status = parser.Parse(model);
  while (status.IsOK() && !parser.EndOfInput()) status = parser.Parse(*model.add_functions());
  if (!status.IsOK()) throw std::invalid_argument(status.ErrorMessage());
  return model;
}

SameDiff imported(const onnx::ModelProto& model, const ImportOptions& options) {
  return importOnnx(Folder().write("model.onnx", model.SerializeAsString()), options);
}

onnx::ModelProto modelIn(const std::filesystem::path& path) {
  onnx::ModelProto model;
  if (!model.ParseFromString(contentOf(path))) throw std::invalid_argument(path.string() + " is no model");
  return model;
}

}  // namespace dodiff::test
