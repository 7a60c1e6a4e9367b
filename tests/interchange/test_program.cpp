// The dodiff program, through its command line.

#include "onnx_text.hpp"
#include "shell.hpp"

namespace {

/// The program, in a folder that has the line y = x w + b as line.onnx.
struct Dodiff : Shell {
  Dodiff() : Shell(DODIFF_PROGRAM) {
    write("line.onnx",
          R"(g (float[N, 2] x) => (float[N, 1] y) <float[2, 1] w = {1.0, 2.0}, float[1] b = {0.5}> {
      y = Gemm (x, w, b) })");
  }

  void write(const std::string& name, const std::string& model) const {
    folder.write(name, modelOf(model).SerializeAsString());
  }
};

NDArray floats(const Shape& shape, const std::vector<float>& values) { return NDArray::of(shape, values); }

const std::filesystem::path fixtures = std::filesystem::absolute("fixtures");

}  // namespace

TEST_CASE("the program's exit status tells success, refusal and misuse apart") {
  Dodiff dodiff;
  CHECK((dodiff("--help") == 0 && dodiff.printed("convert")));
  CHECK((dodiff("train --help") == 0 && dodiff.printed("--variables")));
  CHECK((dodiff("--version") == 0 && dodiff.out == "dodiff " DODIFF_VERSION "\n"));
  for (const char* arguments :
       {"", "fly", "run line.onnx", "summary", "summary line.onnx --shape x=a", "check line.onnx --order 0"})
    CHECK((dodiff(arguments) == 2 && !dodiff.err.empty()));
  CHECK(dodiff.refuses("summary none.onnx", "No such file"));
  CHECK(dodiff.refuses("convert line.onnx line.pb", "must end in .onnx or .safetensors"));
  CHECK(dodiff.refuses("run line.onnx --outputs out.npz", "\"x\""));
}

TEST_CASE("dodiff summary lists a model of any format, or draws it") {
  Dodiff dodiff;
  CHECK((dodiff("summary line.onnx") == 0 &&
         dodiff.printed("input \"x\": Float32 [-1, 2]\noutput \"y\": Float32 [-1, 1]")));
  CHECK((dodiff("summary line.onnx --shape x=7,2") == 0 && dodiff.printed("\"y\": Float32 [7, 1]")));
  CHECK((dodiff("summary line.onnx --dot") == 0 && dodiff.out.starts_with("digraph")));
  CHECK((dodiff("summary " + (fixtures / "tensorflow/mlp.pbtxt").string()) == 0 &&
         dodiff.printed("output \"Identity_1\"")));
  CHECK((dodiff("summary " + (fixtures / "saved/v1_checkpoint.safetensors").string()) == 0 &&
         dodiff.printed("input \"x\"")));
}

TEST_CASE("dodiff run gives outputs and gradients, after any conversion") {
  Dodiff dodiff;
  saveArrays({{"x", floats({2, 2}, {1, 2, 3, 4})}}, dodiff.folder / "in.npz");
  REQUIRE(dodiff("convert line.onnx own.safetensors") == 0);
  REQUIRE(dodiff("convert own.safetensors again.onnx") == 0);
  for (const std::string model : {"line.onnx", "own.safetensors", "again.onnx"}) {
    REQUIRE(dodiff("run " + model + " --inputs in.npz --outputs out.npz --grad") == 0);
    const Arrays results = loadArrays(dodiff.folder / "out.npz");
    CHECK(results.size() == 4);
    CHECK(equal(results.at("y"), floats({2, 1}, {5.5, 11.5})));
    CHECK(equal(results.at("grad/x"), floats({2, 2}, {1, 2, 1, 2})));
    CHECK(equal(results.at("grad/w"), floats({2, 1}, {4, 6})));
    CHECK(equal(results.at("grad/b"), floats({1}, {2})));
  }
}

TEST_CASE("dodiff check passes true gradients, and fails others") {
  Dodiff dodiff;
  CHECK(dodiff("check line.onnx --order 2") == 0);
  CHECK(dodiff("check " + (fixtures / "pytorch/lstm_traced.onnx").string()) == 0);
  CHECK(dodiff("check " + (fixtures / "pytorch/transformer_dynamo.onnx").string()) == 0);

  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1});
  sd.setOutputVariables(
      {customGradient("doubled", sin(x), {x}, [](const SDVariable& g) { return SDVariables{2 * g}; })});
  save(sd, dodiff.folder / "wrong.safetensors");
  CHECK((dodiff("check wrong.safetensors") == 1 && dodiff.printed("doubled")));
}

TEST_CASE("dodiff train fits the chosen variables, from arrays or a table") {
  Dodiff dodiff;
  // The line 3 u - v + 0.5.
  saveArrays(
      {{"x", floats({4, 2}, {1, 0, 0, 1, 1, 1, -1, 2})}, {"target", floats({4}, {3.5, -0.5, 2.5, -4.5})}},
      dodiff.folder / "data.npz");
  dodiff.folder.write("data.csv", "u,target,v\n1,3.5,0\n0,-0.5,1\n1,2.5,1\n-1,-4.5,2\n");
  const std::string train =
      "train line.onnx --loss mse --updater sgd --learning-rate 0.2 --epochs 100 --out fitted.onnx ";
  for (const char* rest :
       {"--data data.npz --variables w", "--data data.csv --labels target --freeze 'b*'"}) {
    REQUIRE(dodiff(train + rest) == 0);
    const SameDiff fitted = importOnnx(dodiff.folder / "fitted.onnx");
    CHECK(roughly(fitted.getVariable("w").getArr(), floats({2, 1}, {3, -1})));
    CHECK(equal(fitted.getVariable("b").getArr(), floats({1}, {0.5})));
  }
  CHECK(dodiff.refuses(train + "--data data.npz --variables head", R"(no variable matches "head")"));
  CHECK(dodiff.refuses(train + "--data data.csv", "name the column of the labels"));
  CHECK(dodiff.refuses("train line.onnx --data data.npz --loss mse --out none/fitted.onnx",
                       "none/fitted.onnx"));
}
