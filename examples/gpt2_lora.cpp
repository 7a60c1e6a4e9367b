// Loads a GPT-2 as Hugging Face publishes it, such as distilbert/distilgpt2. Fine-tunes it on a text by LoRA,
// and then continues a prompt, with a cache of keys and values.

#include <fstream>
#include <iterator>

#include "command_line.hpp"
#include "gpt2_tokens.hpp"

using namespace dodiff;

namespace {

constexpr std::int64_t headWidth = 64;
constexpr std::int64_t adapterRank = 8;
constexpr std::int64_t window = 64;  // the tokens of one training step

/// What a block does with its queries, keys and values, each [heads, tokens, headWidth].
using Attend = std::function<SDVariable(const std::string& block, const SDVariables& qkv)>;

class Gpt2 {
 public:
  /// Each attention's projection gets an adapter: a product of two thin matrices, which starts at zero.
  Gpt2(SameDiff& sd, const std::filesystem::path& file) : sd_(sd) {
    for (const auto& [key, array] : loadArrays(file)) {
      const std::string name = key.starts_with("transformer.") ? key.substr(key.find('.') + 1) : key;
      if (name.ends_with(".attn.bias")) continue;  // a causal mask
      sd.var(name, array);
      if (!name.ends_with("c_attn.weight")) continue;
      const std::string block = "h." + std::to_string(blocks_++);
      adapters.push_back(
          sd.var(block + ".down", NDArray::normal({array.shape()[0], adapterRank}, 0.03, blocks_)));
      adapters.push_back(sd.var(block + ".up", NDArray::zeros({adapterRank, array.shape()[1]})));
    }
  }

  std::int64_t width() const { return weight("wte.weight").shape()[1]; }
  std::int64_t mostTokens() const { return weight("wpe.weight").shape()[0]; }

  /// A row for each token.
  SDVariable states(const SDVariable& tokens, const SDVariable& places, const Attend& attend) const {
    auto x = weight("wte.weight")[tokens] + weight("wpe.weight")[places];
    for (int i = 0; i < blocks_; ++i) {
      const std::string block = "h." + std::to_string(i);
      auto normed = norm(x, block + ".ln_1");
      auto joined = dense(normed, block + ".attn.c_attn") +
                    matmul(matmul(normed, weight(block + ".down")), weight(block + ".up"));
      auto mixed = attend(block, unstack(permute(splitAxis(joined, 1, {3, -1, headWidth}), {1, 2, 0, 3})));
      x += dense(mergeAxes(permute(mixed, {1, 0, 2}), 1, 2), block + ".attn.c_proj");
      x += dense(gelu(dense(norm(x, block + ".ln_2"), block + ".mlp.c_fc"), {.approximate = true}),
                 block + ".mlp.c_proj");
    }
    return norm(x, "ln_f");
  }

  SDVariable logits(const SDVariable& rows) const { return matmul(rows, transpose(weight("wte.weight"))); }

  SDVariables adapters;

 private:
  SDVariable weight(const std::string& name) const { return sd_.getVariable(name); }
  SDVariable dense(const SDVariable& x, const std::string& name) const {
    return matmul(x, weight(name + ".weight")) + weight(name + ".bias");
  }
  SDVariable norm(const SDVariable& x, const std::string& name) const {
    return layerNorm(x, weight(name + ".weight"), weight(name + ".bias"));
  }

  SameDiff& sd_;
  int blocks_ = 0;
};

NDArray counting(std::int64_t begin, std::int64_t end) {
  return NDArray::range(static_cast<double>(begin), static_cast<double>(end), 1, DataType::Int32);
}

/// Takes the text's windows in turn. The model's own weights are not trained, so they are packed only once.
void train(SameDiff& sd, const Gpt2& model, const NDArray& text, std::int64_t steps) {
  const std::int64_t length = std::min(window, text.elementCount() - 1);
  if (length < 1) throw Error("the text must have at least two tokens");
  auto seen = sd.placeHolder("seen", DataType::Int32, {length});
  auto next = sd.placeHolder("next", DataType::Int32, {length});
  auto rows = model.states(seen, positionsAlong(seen, 0), [](const std::string&, const SDVariables& qkv) {
    return attention(qkv[0], qkv[1], qkv[2], {.causal = true});
  });
  auto loss = sparseSoftmaxCrossEntropy(model.logits(rows), next);
  Plan plan = sd.compile({.feeds = {{"seen", text.rows(0, length)}, {"next", text.rows(0, length)}},
                          .outputs = {loss},
                          .updates = minimize(loss, Adam{3e-3}, {.variables = model.adapters})});
  for (std::int64_t step = 0; step < steps; ++step) {
    const std::int64_t first = step % ((text.elementCount() - 1) / length) * length;
    plan.bind("seen", text.rows(first, first + length));
    plan.bind("next", text.rows(first + 1, first + length + 1));
    plan.run();
    std::cout << "loss " << plan.output(0) << '\n';
  }
}

/// The cache is a state with a slot for each place. A run fills its tokens' slots, and hides the later ones.
std::vector<int> generate(SameDiff& sd, const Gpt2& model, const NDArray& prompt, std::int64_t count) {
  const std::int64_t given = prompt.elementCount();
  if (given == 0 || count > model.mostTokens() - given)
    throw Error("the prompt must not be empty, and with the new tokens must be at most " +
                std::to_string(model.mostTokens()));
  auto tokens = sd.placeHolder("tokens", DataType::Int32, {-1});
  auto places = sd.placeHolder("places", DataType::Int32, {-1});
  auto visible = counting(0, given + count) <= expandDims(places, 1);
  std::vector<Update> updates;
  const auto cached = [&](const std::string& name, const SDVariable& fresh) {
    auto cache = sd.state(name, NDArray::zeros({model.width() / headWidth, given + count, headWidth}));
    return updates.emplace_back(cache, scatterUpdate(cache, places, fresh, 1)).value;
  };
  auto rows = model.states(tokens, places, [&](const std::string& block, const SDVariables& qkv) {
    return attention(qkv[0], cached(block + ".keys", qkv[1]), cached(block + ".values", qkv[2]),
                     {.mask = visible});
  });
  auto best = cast(argmax(model.logits(rows[Slice{-1}]), -1), DataType::Int32);
  const auto planFor = [&](const NDArray& some) {
    return sd.compile({.feeds = {{"tokens", some}, {"places", counting(0, some.elementCount())}},
                       .outputs = {best},
                       .updates = updates});
  };

  Plan plan = planFor(prompt);
  plan.run();
  std::vector<int> written = {plan.output(0).item<int>()};
  plan = planFor(prompt.rows(0, 1));
  for (std::int64_t place = given; std::ssize(written) < count; ++place) {
    plan.bind("tokens", NDArray::of({1}, {written.back()}));
    plan.bind("places", counting(place, place + 1));
    plan.run();
    written.push_back(plan.output(0).item<int>());
  }
  return written;
}

void run(const Options& options) {
  const std::filesystem::path folder = options.at("model");
  const Tokens tokens(folder / "merges.txt");
  const auto encoded = [&](const std::string& text) {
    const std::vector<int> ids = tokens.encode(text);
    return NDArray::of({ids.size()}, ids);
  };
  SameDiff sd;
  const Gpt2 model(sd, folder / "model.safetensors");

  if (const std::string& path = options.at("text"); !path.empty()) {
    std::ifstream file(path, std::ios::binary);
    if (!file || std::filesystem::is_directory(path))
      throw Error("--text \"" + path + "\" is no file that can be read");
    train(sd, model, encoded({std::istreambuf_iterator<char>(file), {}}), options.number("steps"));
  }
  if (!options.at("adapters").empty()) {
    Arrays adapters;
    for (const SDVariable& each : model.adapters) adapters[each.name()] = each.getArr();
    saveArrays(adapters, options.at("adapters"));
  }

  const std::vector<int> written =
      generate(sd, model, encoded(options.at("prompt")), options.number("tokens"));
  std::cout << "tokens";
  for (const int token : written) std::cout << ' ' << token;
  std::cout << "\n\n" << options.at("prompt");
  for (const int token : written) std::cout << tokens.decode(token);
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return runWith(argc, argv,
                 {{"model", "distilgpt2"},
                  {"text", ""},
                  {"steps", "30"},
                  {"adapters", ""},
                  {"prompt", "The"},
                  {"tokens", "40"}},
                 run);
}
