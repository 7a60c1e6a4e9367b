#include "onnx_text.hpp"
#include "support/shell.hpp"

TEST_CASE("example fine_tune gives a model a head that separates its features") {
  Shell fineTune(FINE_TUNE);
  onnx::ModelProto model =
      modelOf(R"(g (float[N, 2] x) => (float[N, 2] y) <float[2, 2] w = {1.0, -1.0, -1.0, 1.0}> {
    h = MatMul (x, w)
    features = com.microsoft.QuickGelu (h)
    y = Unheard (features) })");
  onnx::OperatorSetIdProto& domain = *model.add_opset_import();
  domain.set_domain("com.microsoft");
  domain.set_version(1);
  fineTune.folder.write("model.onnx", model.SerializeAsString());
  // The label says which coordinate is the larger.
  const NDArray x = NDArray::of<float>({4, 2}, {2, 0, 0, 2, -1, -2, 3, 4});
  const NDArray labels = NDArray::of<std::int64_t>({4}, {0, 1, 0, 1});
  saveArrays({{"x", x}, {"labels", labels}}, fineTune.folder / "data.npz");

  REQUIRE(fineTune("model.onnx features data.npz tuned.onnx") == 0);
  const SameDiff tuned = importOnnx(fineTune.folder / "tuned.onnx");
  CHECK(equal(argmax(tuned.getVariable("logits"), 1).eval({{"x", x}}), labels));
  CHECK(std::filesystem::is_directory(fineTune.folder / "logs"));
}
