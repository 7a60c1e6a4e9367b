#include <algorithm>

#include "commands.hpp"
#include "io/files.hpp"

namespace dodiff::cli {
namespace {

/// The function takes the inputs that the outputs need, in the shapes that the model or the arrays fix.
void convertToC(const ModelSource& source, const Arrays& given, const std::filesystem::path& out) {
  SameDiff model = openModel(source, given);
  const Arrays feeds = feedsFor(model, given);
  PlanSpec spec{.outputs = model.getOutputVariables()};
  for (const SDVariable& input : inputsOf(model)) {
    const bool isGiven = feeds.contains(input.name());
    if (!isGiven && std::ranges::count(input.shape(), -1) != 0) {
      fail("C needs every size, but the input {:?} has shape {}; {}give an array for it with --inputs",
           input.name(), input.shape(),
           detail::extensionOf(source.path) == ".safetensors" ? "" : "give its shape with --shape, or ");
    }
    spec.feeds[input.name()] =
        isGiven ? feeds.at(input.name()) : NDArray::zeros(input.shape(), input.dataType());
  }
  exportC(model, spec, out);
}

}  // namespace

void convert(const ModelSource& source, const std::filesystem::path& inputs,
             const std::filesystem::path& out) {
  const std::string extension = detail::extensionOf(out);
  detail::withFile("the model to write", out, [&] {
    if (extension != ".onnx" && extension != ".safetensors" && extension != ".c")
      fail("its name must end in .onnx or .safetensors, or in .c");
    detail::requireWritable(out);
  });
  const Arrays given = arraysIn(inputs, source);
  if (extension == ".c") return convertToC(source, given, out);
  saveModel(openModel(source, given), source, out);
}

}  // namespace dodiff::cli
