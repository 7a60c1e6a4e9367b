// dodiff convert, to C.

#include <sstream>

#include "exports.hpp"

namespace {

const std::string program = "'" DODIFF_PROGRAM "' ";

}  // namespace

TEST_CASE("dodiff convert writes C that gives what PyTorch did") {
  Exports exports;
  std::size_t count = 0;
  for (const std::string model : {"cnn_dynamo", "lstm_traced", "transformer_dynamo"}) {
    const std::string path = std::filesystem::absolute("fixtures/pytorch/" + model).string();
    const Arrays arrays = loadArrays(path + ".npz");
    const Arrays feeds = {{"x", arrays.at("in/x")}};
    saveArrays(feeds, exports.folder / "in.npz");
    std::ostringstream command;
    command << program << "convert '" << path << ".onnx' model" << count++ << ".c --inputs in.npz";
    REQUIRE(succeeds(exports.folder, command.str()));
    exports.addWritten(feeds, {arrays.at("out/y")});
  }
  exports.compile();
  for (std::size_t i = 0; i < count; ++i) exports.checkAgainstPlan(i);
}

TEST_CASE("dodiff convert needs every size for C, and says how to give one") {
  Exports exports;
  SameDiff sd;
  sd.setOutputVariables({3 * sd.placeHolder("x", DataType::Float64, {-1})});
  save(sd, exports.folder / "own.safetensors");
  const auto refusesWith = [&](const std::string& arguments, const std::string& cause) {
    return !succeeds(exports.folder, program + arguments) &&
           contentOf(exports.folder / "printed").find(cause) != std::string::npos;
  };
  REQUIRE(succeeds(exports.folder, program + "convert own.safetensors open.onnx"));
  CHECK(refusesWith("convert open.onnx model0.c", "give its shape with --shape"));
  CHECK(refusesWith("convert own.safetensors model0.c", "give an array for it with --inputs"));
  CHECK(refusesWith("convert open.onnx my-model.c --shape x=2", "must be ASCII letters"));
  CHECK(refusesWith("convert open.onnx model0.cpp", "or in .c"));

  REQUIRE(succeeds(exports.folder, program + "convert open.onnx model0.c --shape x=2"));
  exports.addWritten({{"x", doubles({1, 2})}}, {doubles({3, 6})});
  exports.compile();
  exports.checkAgainstPlan(0);
}
