// The dodiff program, through its command line.

#include "onnx_text.hpp"
#include "support/shell.hpp"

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
  for (const char* arguments : {"", "fly", "run line.onnx", "summary", "summary line.onnx --shape x=a",
                                "check line.onnx --order 0", "summary line.onnx --shape x=1,2 --shape x=3,2",
                                "train line.onnx --data d --loss mse --out o --learning-rate nan"})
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

TEST_CASE("dodiff train takes logits from before a last softmax or sigmoid, along the model's axis") {
  Dodiff dodiff;
  const auto trains = [&](const std::string& head, const NDArray& labels, const std::string& options) {
    dodiff.write("head.onnx",
                 "g (float[N, 2, 1] x) => (float[] y) <float[1] w = {1.0}> { z = Mul (x, w) " + head + " }");
    saveArrays({{"x", floats({1, 2, 1}, {0, std::log(3.0F)})}, {"labels", labels}},
               dodiff.folder / "data.npz");
    return dodiff("train head.onnx --data data.npz --out out.onnx " + options) == 0;
  };
  // The second class has a probability of 3 / 4, whose logarithm is -0.288.
  for (const char* head : {"y = Softmax <axis = 1> (z)", "p = Softmax <axis = 1> (z) y = Flatten (p)",
                           "y = LogSoftmax <axis = 1> (z)"}) {
    CHECK((trains(head, floats({1}, {1}), "--loss cross-entropy") && dodiff.printed("loss 0.287")));
    CHECK((trains(head, floats({1, 2}, {0, 1}), "--loss cross-entropy") && dodiff.printed("loss 0.287")));
  }
  CHECK((trains("y = Identity (z)", floats({1}, {1}), "--loss cross-entropy --class-axis 1") &&
         dodiff.printed("loss 0.287")));
  CHECK_FALSE(trains("y = Identity (z)", floats({1}, {1}), "--loss cross-entropy"));
  // The mean of that and log 2 is 0.490.
  const std::string binary = "p = Sigmoid (z) y = Flatten (p)";
  CHECK((trains(binary, floats({1, 2}, {1, 1}), "--loss binary-cross-entropy") &&
         dodiff.printed("loss 0.490")));
  CHECK_FALSE(trains(binary, floats({1, 2}, {1, 2}), "--loss binary-cross-entropy"));
}

TEST_CASE("dodiff train writes the weights of the selected output, and keeps the model's interface") {
  Dodiff dodiff;
  onnx::ModelProto model = modelOf(R"(g (float[N] unread, float[N] x, bool c) => (float[N] y, float[N] z) {
    y = If <then_branch = a () => (float[N] p) <float[1] w = {1.0}> { p = Mul (x, w) },
            else_branch = b () => (float[N] p) { p = Neg (x) }> (c)
    z = If <then_branch = a () => (float[N] q) <float[1] w = {7.0}> { q = Mul (x, w) },
            else_branch = b () => (float[N] q) { q = Neg (x) }> (c) })");
  model.add_metadata_props()->set_key("classes");
  dodiff.folder.write("two.onnx", model.SerializeAsString());
  saveArrays({{"x", floats({1}, {1})}, {"target", floats({1}, {5})}}, dodiff.folder / "data.npz");
  saveArrays({{"c", NDArray::scalar(true)}}, dodiff.folder / "fixed.npz");
  REQUIRE(dodiff("train two.onnx --data data.npz --inputs fixed.npz --loss mse --select z --updater sgd "
                 "--learning-rate 0.5 --out out.onnx") == 0);

  const SameDiff trained = importOnnx(dodiff.folder / "out.onnx");
  const std::vector<NDArray> results = evaluate(trained.getOutputVariables(), {{"x", floats({1}, {1})}});
  CHECK(equal(results.at(0), floats({1}, {1})));
  CHECK(equal(results.at(1), floats({1}, {5})));
  const onnx::ModelProto written = modelIn(dodiff.folder / "out.onnx");
  CHECK(written.metadata_props().at(0).key() == "classes");
  CHECK(written.graph().input().at(0).name() == "unread");
  CHECK(written.graph().input().at(1).type().tensor_type().shape().dim().at(0).dim_param() == "N");
}

TEST_CASE("what dodiff train advises for a table is a flag that it has, and that mends the fault") {
  struct Case {
    std::string table, advice, flags;
  };
  const std::vector<Case> cases = {
      {"a,b\xE9,y\n1,2,0\n", "--encoding", "--encoding WINDOWS-1252"},
      {"a,b,y\n1,2,0\n3,4,1\nTotal,6,1\n", "--skip-rows", "--skip-rows=-1"},
      {"1.5,2,0\n3,4,1\n", "--column-names", "--column-names a,b,y"},
      {"2019,2020.5,y\n1,2,0\n", "--header-row", "--header-row 1"},
      {"a b y\n1 2 0\n", "--delimiter", "--delimiter ' '"},
      {"a;b;y\n1.250;2;0\n", "--decimal-mark", "--decimal-mark ."},
      {"a,b,y\n,2,0\n", "--missing", "--missing 0"},
      {"a,b,y\n1,2,NA\n3,4,EU\n", "--classes", "--classes NA,EU"},
      {"a\tb\ty\n1\t2\t\"no\"\n3\t4\tyes\n", "--quoted", "--quoted true"},
  };
  Dodiff dodiff;
  const std::string train = "train line.onnx --loss binary-cross-entropy --labels y --out tuned.onnx --data ";
  for (const auto& [table, advice, flags] : cases) {
    dodiff.folder.write("table.csv", table);
    CHECK((dodiff(train + "table.csv") == 1 && dodiff.err.find(advice) != std::string::npos));
    CHECK(dodiff((train + "table.csv ").append(flags)) == 0);
  }
  dodiff.folder.write("table.csv", "headerRow,b,y\nskipRows,2,0\n");
  CHECK(dodiff.refuses(train + "table.csv", R"(("headerRow"): "skipRows" is not)"));
  CHECK(dodiff.refuses("summary line.onnx --max-bytes 4", "more than --max-bytes"));

  dodiff.folder.write("table.csv", "a,b,y\n1,2,0\n");
  CHECK(dodiff(train + "/dev/stdin <table.csv") == 0);
  CHECK(dodiff.refuses(train + "'" + (fixtures / "arrays/plain.npz").string() + "'",
                       "choose the others with --arrays"));
  saveArrays({{"x", floats({1, 2}, {1, 2})}, {"y", floats({1}, {0})}, {"z", floats({1}, {0})}},
             dodiff.folder / "data.npz");
  CHECK(dodiff("run line.onnx --inputs data.npz --arrays x --outputs out.npz") == 0);
  dodiff.program = "cat' table.csv | '" + dodiff.program;
  CHECK(dodiff(train + "/dev/stdin") == 0);
}

TEST_CASE("dodiff train offers both readings of equal weights") {
  Dodiff dodiff;
  const Arrays peer = loadArrays(fixtures / "parameters/tied.npz");
  saveArrays({{"x", peer.at("x")}, {"target", peer.at("target")}}, dodiff.folder / "data.npz");
  const std::string train = "train '" + (fixtures / "parameters/tied_traced.onnx").string() +
                            "' --data data.npz --loss mse --updater sgd --learning-rate 0.5 --out tuned.onnx";
  CHECK(dodiff.refuses(train, "with --equal-weights tied, or with --equal-weights separate"));
  REQUIRE(dodiff(train + " --equal-weights tied") == 0);
  CHECK(gives(importOnnx(dodiff.folder / "tuned.onnx").getVariable("y"), peer.at("after"), 1e-4,
              {{"x", peer.at("x")}}));
  CHECK(dodiff(train + " --variables 'mix.*'") == 0);
}

TEST_CASE("dodiff train trains a scalar that was a parameter in PyTorch") {
  Dodiff dodiff;
  const Arrays peer = loadArrays(fixtures / "parameters/folded.npz");
  saveArrays({{"x", peer.at("x")}, {"target", peer.at("target")}}, dodiff.folder / "data.npz");
  REQUIRE(dodiff("train '" + (fixtures / "parameters/folded_dynamo.onnx").string() +
                 "' --data data.npz --loss mse --updater sgd --learning-rate 0.5 --out tuned.onnx") == 0);
  CHECK(gives(importOnnx(dodiff.folder / "tuned.onnx").getVariable("y"), peer.at("after"), 1e-4,
              {{"x", peer.at("x")}}));
}

TEST_CASE("dodiff train follows a schedule, and resumes from a checkpoint") {
  Dodiff dodiff;
  // The labels lie far above the line, so each step adds its rate to b.
  saveArrays({{"x", NDArray::zeros({4, 2})}, {"y", NDArray::full({4}, 100)}}, dodiff.folder / "data.npz");
  const auto biasAfter = [&](const std::string& flags) {
    REQUIRE(dodiff("train line.onnx --data data.npz --loss mae --updater sgd --learning-rate 1 --out "
                   "out.safetensors " +
                   flags) == 0);
    return getWeights(load(dodiff.folder / "out.safetensors")).at("b") - 0.5;
  };
  CHECK(near(biasAfter("--batch-size 1 --schedule linear"), floats({1}, {1 + 0.75 + 0.5 + 0.25}), 1e-6));
  CHECK(near(biasAfter("--batch-size 1 --schedule cosine --warm-up 2"), floats({1}, {0.5 + 1 + 1 + 0.5}),
             1e-6));
  CHECK(near(biasAfter("--batch-size 1 --accumulate 3 --schedule linear"), floats({1}, {1 + 0.5}), 1e-6));

  CHECK(equal(biasAfter("--epochs 2 --checkpoint run.safetensors"), floats({1}, {2})));
  CHECK(equal(biasAfter("--epochs 5 --checkpoint run.safetensors --checkpoint-every 1"), floats({1}, {5})));
  CHECK(dodiff.out.starts_with("resumed after epoch 2\nepoch 3/5"));
  CHECK(dodiff("train run.safetensors --data data.npz --loss mse --out out.safetensors") == 0);
  CHECK(dodiff("train line.onnx --data data.npz --loss mse --out out.safetensors --checkpoint ''") == 2);
  const std::string train = "train line.onnx --data data.npz --loss mse --out out.safetensors ";
  CHECK(dodiff.refuses(train + "--checkpoint run.safetensors", "remove the file, or name another"));
  CHECK(dodiff.refuses(train + "--checkpoint ./out.safetensors", "a file of its own"));
  CHECK(dodiff.refuses(train + "--schedule cosine --warm-up 1", "leaves none"));
}

TEST_CASE("dodiff train --new-head gives the last layer another width, and keeps the rest") {
  Dodiff dodiff;
  const std::string start = R"(g (float[N, 2] x) => (float[N, 2] y)
    <float[2, 2] body = {1.0, 0.0, 0.0, 1.0}, float[2, 2] w = {1.0, 2.0, 3.0, 4.0}, float[2] b = {1.0, 2.0},
     float[2, 2, 1, 1] filter = {1.0, 2.0, 3.0, 5.0}, int64[4] image = {-1, 2, 1, 1}, int64[2] flat = {-1, 2}> {
    h = MatMul (x, body) )";
  const std::string head = GENERATE(
      "z = Gemm <transB = 1> (h, w, b) y = Softmax (z)", "z = MatMul (h, w) y = Add (b, z)",
      "i = Reshape (h, image) z = Conv (i, filter, b) y = Reshape (z, flat)",
      "i = Reshape (h, image) c = Conv (i, filter, b) z = GlobalMaxPool (c) n = Shape <end = 1> (z) "
      "rest = Constant <value_ints = [-1]> () all = Concat <axis = 0> (n, rest) y = Reshape (z, all)");
  dodiff.write("two.onnx", start + head + '}');
  const NDArray x = floats({3, 2}, {5, 0, -3, 4, -3, -4});
  const NDArray labels = NDArray::of<std::int64_t>({3}, {2, 0, 1});
  saveArrays({{"x", x}, {"labels", labels}}, dodiff.folder / "data.npz");
  const std::string flags = " --data data.npz --loss cross-entropy --out three.onnx --new-head 3";
  REQUIRE(dodiff("train two.onnx --freeze body --epochs 50 --learning-rate 0.1" + flags) == 0);
  const SameDiff trained = importOnnx(dodiff.folder / "three.onnx");
  CHECK(trained.getVariable("y").eval({{"x", x}}).shape() == Shape{3, 3});
  CHECK(equal(argmax(trained.getVariable("y").eval({{"x", x}}), 1), labels));
  CHECK(equal(getWeights(trained).at("body"), floats({2, 2}, {1, 0, 0, 1})));
  CHECK(getWeights(trained).size() == 3);

  dodiff.write("tied.onnx", start + "y = MatMul (h, body) }");
  CHECK(dodiff.refuses("train tied.onnx" + flags, "an earlier layer shares its weight"));
  dodiff.write("skip.onnx", start + "y = Add (h, x) }");
  CHECK(dodiff.refuses("train skip.onnx" + flags, "the input \"x\" reaches it"));
  dodiff.write("scaled.onnx", start + "z = MatMul (h, w) y = Mul (z, b) }");
  CHECK(dodiff.refuses("train scaled.onnx" + flags, "another kind of layer comes later"));
  dodiff.write(
      "cut.onnx",
      start + "z = MatMul (h, w) at = Constant <value_ints = [1, 0]> () y = Gather <axis = 1> (z, at) }");
  CHECK(dodiff.refuses("train cut.onnx" + flags, "would still give that the shape [-1, 2]"));
  CHECK(dodiff.refuses("train two.onnx --variables body" + flags, "would stay random"));
}
