// The input is a file of arrays, which is given a true checksum and taken up as weights and as a checkpoint.

#include "fuzz.hpp"
#include "small_training.hpp"
#include "support/model_bytes.hpp"

void test::fuzz(const std::string& input) {
  const Arrays arrays = loadArrays(scratchFile("arrays", input), {.maxBytes = 1 << 20});
  const std::filesystem::path path = scratchFile("checkpoint", modelBytes("", arrays));
  SameDiff sd;
  sd.var("w", NDArray::scalar(1.0F));
  mayRefuse([&] { loadWeights(sd, path, {.allowExtra = true}); });
  struct Resume : TrainingListener {
    void onStart(Training& training) override { training.resumeFrom(from); }
    std::filesystem::path from;
  };
  const auto resume = std::make_shared<Resume>();
  resume->from = path;
  trainSmallModel(resume);
}
