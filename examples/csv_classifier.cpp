// csv_classifier FILE COLUMN: learns one column of a CSV file from the others, in the working folder's
// checkpoint.safetensors, and saves model.safetensors there. Try data/iris.csv (Anderson's measurements, as
// in Fisher, 1936) and "species".

#include <iostream>

#include <dodiff/dodiff.hpp>

int main(int argc, char** argv) try {
  using namespace dodiff;
  if (argc != 3) throw Error("usage: csv_classifier FILE COLUMN");
  const CsvTable table = loadCsv(argv[1]);
  const NDArray features = table.numbers(table.columnsExcept({argv[2]}));
  const auto [classes, names] = table.classes(argv[2]);
  const auto [training, test] = splitData({{"x", features}, {"y", classes}}, 0.2);

  SameDiff sd;
  auto x = sd.placeHolder("x", DataType::Float32, {-1, features.shape()[1]});
  auto y = sd.placeHolder("y", DataType::Int64, {-1});
  auto centre = mean(training.at("x"), 0);
  auto spread = sd.constant(standardDeviation(x, 0).eval(training));
  auto hidden = relu(layers::dense((x - centre) / where(spread > 0, spread, 1), "hidden", 32));
  auto logits = layers::dense(hidden, "out", std::ssize(names)).rename("logits");

  fit(sd, training,
      {.loss = sparseSoftmaxCrossEntropy(logits, y),
       .updater = Adam{0.01},
       .epochs = 30,
       .listeners = {progressBar(), checkpoints("checkpoint.safetensors")}});
  std::cout << evaluateClasses(predict(logits, test), test.at("y"), {.classNames = names});
  sd.setOutputVariables({logits});
  save(sd, "model.safetensors");
} catch (const dodiff::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
