// A small transformer that learns a text file byte by byte, and then writes more of it.

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>
#include <random>
#include <vector>

#include "command_line.hpp"

using namespace dodiff;

namespace {

constexpr std::int64_t context = 64;
constexpr std::int64_t width = 128;
constexpr std::int64_t batchSize = 16;

/// Windows at random places of the text, each with the bytes that follow.
class Windows final : public DataSource {
 public:
  Windows(std::span<const std::int32_t> text, std::int64_t count) : text_(text), count_(count) {}

  std::int64_t size() const override { return count_; }

  Arrays read(const BatchRequest& request) override {
    std::mt19937_64 random(request.seed);
    std::vector<std::int32_t> seen, next;
    for (std::size_t i = 0; i < request.examples.size(); ++i) {
      const auto window = text_.subspan(random() % (text_.size() - context), context + 1);
      seen.insert(seen.end(), window.begin(), window.end() - 1);
      next.insert(next.end(), window.begin() + 1, window.end());
    }
    const Shape shape{request.examples.size(), context};
    return {{"seen", NDArray::of(shape, seen)}, {"next", NDArray::of(shape, next)}};
  }

 private:
  std::span<const std::int32_t> text_;
  std::int64_t count_;
};

SDVariable network(const SDVariable& seen, std::int64_t symbols) {
  SameDiff& sd = seen.sameDiff();
  auto x = layers::embedding(seen, "symbols", symbols, width) +
           initializedVar(sd, "places", {context, width}, initializers::normal(0.02));
  for (const std::string block : {"block1", "block2"}) {
    const NameScope scope = sd.withNameScope(block);
    const Initializer small = initializers::normal(0.02);
    x += dropout(layers::multiHeadAttention(layers::layerNorm(x, "norm1"), "attention", 4,
                                            {.causal = true, .initializer = small}),
                 0.1);
    auto wide =
        gelu(layers::dense(layers::layerNorm(x, "norm2"), "widen", 4 * width, {.initializer = small}));
    x += dropout(layers::dense(wide, "narrow", width, {.initializer = small}), 0.1);
  }
  return layers::dense(layers::layerNorm(x, "norm"), "out", symbols);
}

/// Goes on from the first window of the text. Adding Gumbel noise makes the largest logit a draw.
std::vector<std::int32_t> sample(const SDVariable& logits, std::span<const std::int32_t> text,
                                 std::int64_t length) {
  auto last = logits[{0, -1}] / 0.7;
  auto drawn = argmax(last - log(-log(randomUniform(last))));
  std::vector<std::int32_t> written(text.begin(), text.begin() + context);
  NDArray window = NDArray::of({1, context}, written);
  Plan plan = logits.sameDiff().compile({.feeds = {{"seen", window}}, .outputs = {drawn}});
  for (std::int64_t i = 0; i < length; ++i) {
    std::copy(written.end() - context, written.end(), window.values<std::int32_t>().begin());
    plan.run();
    written.push_back(static_cast<std::int32_t>(plan.output(0).item<std::int64_t>()));
  }
  return written;
}

void run(const Options& options) {
  const std::string& path = options.at("text");
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path))
    throw Error("--text \"" + path + "\" is no file that can be read");
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  if (std::ssize(bytes) <= 2 * (context + 1)) throw Error("the text must have more than 130 bytes");
  std::string alphabet;
  std::vector<std::int32_t> text;
  for (const char byte : bytes) {
    if (alphabet.find(byte) == std::string::npos) alphabet += byte;
    text.push_back(static_cast<std::int32_t>(alphabet.find(byte)));
  }

  SameDiff sd;
  auto logits = network(sd.placeHolder("seen", DataType::Int32, {-1, context}), std::ssize(alphabet));
  auto next = sd.placeHolder("next", DataType::Int32, {-1, context});

  const std::size_t held = std::max<std::size_t>(context + 1, text.size() / 20);
  const std::int64_t steps = options.number("steps");
  const std::int64_t epochs = (steps + 99) / 100;
  const std::span<const std::int32_t> all = text;
  Windows training(all.first(text.size() - held), steps / epochs * batchSize);
  Windows validation(all.last(held), 4 * batchSize);
  const History history =
      fit(sd, training,
          {.loss = sparseSoftmaxCrossEntropy(logits, next),
           .updater = AdamW{.learningRate = 3e-3, .schedule = warmUp(steps / 10, cosineDecay(steps, 0.1))},
           .minimize = {.clipNorm = 1},
           .epochs = epochs,
           .batchSize = batchSize,
           .validation = validation,
           .listeners = {progressBar(), earlyStopping()}});

  std::cout << "bits a byte: " << std::ranges::min(history["validation/loss"]) / std::log(2.0) << "\n\n";
  for (const std::int32_t symbol : sample(logits, text, options.number("sample")))
    std::cout << alphabet[symbol];
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return runWith(argc, argv, {{"text", ""}, {"steps", "2000"}, {"sample", "500"}}, run);
}
