// Gives a classifier from ONNX a new head, trains that, and writes the result as ONNX.
//   fine_tune MODEL FEATURES DATA OUT
// FEATURES names the value that the head reads, and DATA has the arrays "x" and "labels".

#include <iostream>

#include <dodiff/dodiff.hpp>
#include <dodiff/interchange.hpp>

int main(int argc, char** argv) {
  using namespace dodiff;
  if (argc != 5) {
    std::cerr << "usage: fine_tune MODEL FEATURES DATA OUT\n";
    return 2;
  }
  const auto swish = [](const ForeignNode& node) {
    return SDVariables{node.input(0) * sigmoid(node.number("alpha", 1.702) * node.input(0))};
  };
  const OpMappings mappings = {{"com.microsoft.QuickGelu", swish, {"alpha"}}};

  SameDiff sd = importOnnx(argv[1], {.outputs = {argv[2]}, .mappings = mappings});
  for (const SDVariable& weight : sd.variables(VariableType::Variable)) sd.convertToConstant(weight);
  auto logits = layers::dense(sd.getOutputVariables()[0], "new head", 2).rename("logits");
  auto labels = sd.placeHolder("labels", DataType::Int64, {-1});
  fit(sd, loadArrays(argv[3]),
      {.loss = sparseSoftmaxCrossEntropy(logits, labels),
       .updater = Adam{0.05},
       .epochs = 50,
       .listeners = {tensorBoard("logs")}});
  exportOnnx({logits}, argv[4]);

  const Arrays data = loadArrays(argv[3]);
  std::cout << evaluateClasses(predict(logits, data), data.at("labels"));
}
