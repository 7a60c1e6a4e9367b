// Kipf and Welling's (2017) graph convolutional network, which tells a paper's subject from its words and its
// citations. Without --data it makes a small graph of its own.
//
// The .npz file has Int64 arrays: "edges" [links, 2] in both directions, "words" [uses, 2] as (paper, word),
// "labels" [papers], and the numbers of the papers to "train" on and to "test".

#include <iomanip>
#include <random>
#include <vector>

#include "command_line.hpp"

using namespace dodiff;

namespace {

using Numbers = std::vector<std::int64_t>;

/// Papers mostly cite their own subject, and lean a little toward its words.
Arrays madeUpGraph() {
  constexpr std::int64_t papers = 600;
  constexpr std::int64_t subjects = 4;
  std::mt19937 random(0);
  const auto pick = [&](std::int64_t count, std::int64_t subject, unsigned percentOwn) {
    const auto any = static_cast<std::int64_t>(random() % count);
    return random() % 100 < percentOwn ? any / subjects * subjects + subject : any;
  };
  Numbers edges, words, labels;
  for (std::int64_t paper = 0; paper < papers; ++paper) {
    labels.push_back(paper % subjects);
    for (int i = 0; i < 3; ++i) {
      const std::int64_t cited = pick(papers, labels.back(), 80);
      edges.insert(edges.end(), {paper, cited, cited, paper});
    }
    for (int i = 0; i < 12; ++i) words.insert(words.end(), {paper, pick(200, labels.back(), 30)});
  }
  return {{"edges", NDArray::of({edges.size() / 2, 2}, edges)},
          {"words", NDArray::of({words.size() / 2, 2}, words)},
          {"labels", NDArray::of({papers}, labels)},
          {"train", NDArray::range(0, 60, 1, DataType::Int64)},
          {"test", NDArray::range(60, papers, 1, DataType::Int64)}};
}

std::int64_t countOf(const SDVariable& numbers) { return max(numbers).eval().item<std::int64_t>() + 1; }

/// For each entry, how many there are with the same id.
SDVariable frequencies(const SDVariable& ids, std::int64_t count) {
  return segmentSum(cast(onesLike(ids), DataType::Float32), ids, count)[ids];
}

double testAccuracy(const Arrays& graph, std::uint64_t seed) {
  SameDiff sd({.seed = seed});
  const auto given = [&](const std::string& name) { return sd.constant(name, graph.at(name)); };
  auto labels = given("labels");
  const std::int64_t papers = labels.shape()[0];

  // Each paper is linked to itself too, and a link's weight is 1 / sqrt of the degrees at its ends.
  auto own = positionsAlong(labels, 0);
  auto links = concat({given("edges"), stackAlong({own, own}, 1)});
  const SDVariables ends = unstack(links, 1);
  auto weights = rsqrt(frequencies(ends[0], papers) * frequencies(ends[1], papers));
  const auto spread = [&](const SDVariable& x) {
    return sparseTensorDenseMatMul(links, weights, {papers, papers}, x);
  };

  auto words = given("words");
  const SDVariables uses = unstack(words, 1);
  const std::int64_t vocabulary = countOf(uses[1]);
  auto w = initializedVar(sd, "w", {vocabulary, 16}, initializers::xavierUniform());
  auto shares = dropout(1 / frequencies(uses[0], papers), 0.5);
  auto hidden = relu(spread(sparseTensorDenseMatMul(words, shares, {papers, vocabulary}, w)));
  auto logits = spread(layers::dense(dropout(hidden, 0.5), "out", countOf(labels), {.bias = false}));

  auto known = given("train");
  auto loss = sparseSoftmaxCrossEntropy(logits[known], labels[known]);
  Plan step = sd.compile({.updates = minimize(loss, Adam{0.01}, {.l2 = 5e-4, .regularized = {w}})});
  for (int i = 0; i < 200; ++i) step.run();

  auto unknown = given("test");
  return accuracy(logits[unknown], labels[unknown]).eval().item<double>();
}

void run(const Options& options) {
  const Arrays graph =
      options.at("data").empty()
          ? madeUpGraph()
          : loadArrays(options.at("data"), {.names = {"edges", "words", "labels", "train", "test"}});
  const std::int64_t seeds = options.number("seeds");
  double total = 0;
  std::cout << std::fixed << std::setprecision(1);
  for (std::int64_t seed = 0; seed < seeds; ++seed) {
    const double percent = 100 * testAccuracy(graph, seed);
    std::cout << "seed " << seed << ": " << percent << "%\n";
    total += percent;
  }
  std::cout << "mean test accuracy: " << total / static_cast<double>(seeds) << "%\n";
}

}  // namespace

int main(int argc, char** argv) { return runWith(argc, argv, {{"data", ""}, {"seeds", "10"}}, run); }
