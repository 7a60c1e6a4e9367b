#include <sstream>

#include "fixtures/fixture_file.hpp"

namespace {

NDArray integers(const std::vector<std::int64_t>& values) { return NDArray::of({values.size()}, values); }

}  // namespace

TEST_CASE("classification and regression metrics are scikit-learn's") {
  int count = 0;
  for (const Json& each : casesIn("training")) {
    if (!each.contains("predictions")) continue;
    INFO(each["name"]);
    ++count;
    const NDArray predictions = arrayOf(each["predictions"]);
    if (each.contains("targets")) {
      const auto [squared, absolute, rSquared] = evaluateRegression(predictions, arrayOf(each["targets"]));
      CHECK(roughly(doubles({squared, absolute, rSquared}), arrayOf(each["scores"])));
      continue;
    }
    Evaluation evaluation = evaluateClasses(predictions, arrayOf(each["labels"]));
    CHECK(evaluation.accuracy == each["accuracy"].get<double>());
    CHECK(equal(evaluation.confusion, arrayOf(each["confusion"])));
    evaluation.classes.insert(evaluation.classes.end(), {evaluation.macro, evaluation.weighted});
    std::vector<double> scores;
    for (const ClassScores& row : evaluation.classes)
      scores.insert(scores.end(), {row.precision, row.recall, row.f1, row.rocAuc});
    CHECK(roughly(doubles({scores.size() / 4, 4}, scores), arrayOf(each["scores"])));
  }
  CHECK(count == 4);
}

TEST_CASE("ROC AUC counts pairs, ties as halves, and tells confident logits apart") {
  CHECK(rocAuc(doubles({-3, 0, 0, 7}), integers({0, 1, 0, 1})) == 3.5 / 4);
  const NDArray logits = doubles({2, 2}, {0, 50, 0, 60});  // both softmaxes round to 1
  CHECK(evaluateClasses(logits, integers({0, 1})).macro.rocAuc == 1);
}

TEST_CASE("predicted classes are evaluated and printed") {
  const Evaluation evaluation =
      evaluateClasses(integers({0, 1, 1, 1}), integers({0, 0, 1, 1}), {{"cat", "dog", "eel"}});
  std::ostringstream text;
  text << evaluation;
  CHECK(text.str() ==
        "Accuracy 0.7500\n\n"
        "Precision  Recall      F1  ROC AUC  Examples  Class\n"
        "   1.0000  0.5000  0.6667        -         2  cat\n"
        "   0.6667  1.0000  0.8000        -         2  dog\n"
        "   0.0000  0.0000  0.0000        -         0  eel\n"
        "   0.8333  0.7500  0.7333        -         4  (mean)\n\n"
        "A row for each label, and a column for each prediction:\n"
        "1  1  0  cat\n0  2  0  dog\n0  0  0  eel\n");
}

TEST_CASE("accuracy is a variable, for sequences too") {
  SameDiff sd;
  const SDVariable scores = sd.constant(doubles({2, 2, 2}, {1, 0, 0, 1, 1, 0, 1, 0}));
  const NDArray labels = NDArray::of<std::uint8_t>({2, 2}, {0, 1, 1, 0});
  CHECK(accuracy(scores, sd.constant(labels)).eval().item<double>() == 0.75);
  CHECK(evaluateClasses(scores.getArr(), labels).accuracy == 0.75);
  CHECK(refuses([&] { accuracy(scores, sd.constant(integers({0, 1}))); }, "labels"));
}

TEST_CASE("evaluation refuses what it would misread") {
  const NDArray two = integers({0, 1});
  CHECK(refuses([&] { evaluateClasses(doubles({-2, 3}), two); }, "take the sigmoid"));
  CHECK(refuses([&] { evaluateClasses(doubles({2, 2}, {1, 0, notANumber, 0}), two); },
                "element 2 of the predictions is NaN"));
  CHECK(refuses([&] { evaluateClasses(doubles({0.1, 0.2}), integers({0, 2})); }, "no class from 0 to 1"));
  CHECK(refuses([&] { evaluateClasses(doubles({0.1, 0.2, 0.3}), two); }, "do not suit"));
  CHECK(refuses([&] { evaluateClasses(doubles({2, 2}, {1, 0, 0, 1}), doubles({2, 2}, {1, 0, 0, 1})); },
                "one-hot"));
  CHECK(refuses([&] { evaluateClasses(two, two, {{"one"}}); }, "2 classes, but 1 names"));
  CHECK(refuses([&] { rocAuc(doubles({1, 2}), integers({1, 1})); }, "both a 0 and a 1"));
  CHECK(refuses([&] { evaluateRegression(doubles({1, 2}), doubles({1, 2}, {1, 2})); }, "do not suit"));
  CHECK(evaluateRegression(doubles({2, 1}, {0.1, 0.1}), doubles({0.1, 0.1})).rSquared == 1);
}

TEST_CASE("labels of 1 with a last axis of 1 are not one-hot") {
  const NDArray ones = NDArray::ones({2, 2, 1});
  CHECK(evaluateClasses(ones, ones).accuracy == 1);
}

TEST_CASE("padding is left out of an accuracy and of an evaluation") {
  const NDArray scores = doubles({2, 2, 2}, {1, 0, 0, 1, 1, 0, notANumber, 0});
  const NDArray labels = NDArray::of<int>({2, 2}, {0, 1, 1, -100});
  const Evaluation evaluation = evaluateClasses(scores, labels, {.ignoredLabel = -100});
  CHECK(equal(evaluation.confusion, NDArray::of<std::int64_t>({2, 2}, {1, 0, 1, 1})));
  SameDiff sd;
  const SDVariable y = sd.constant(labels);
  CHECK(gives(accuracy(sd.constant(scores), y, {.weights = y >= 0}), NDArray::scalar(2 / 3.0)));
  CHECK(gives(accuracy(sd.constant(scores), y, {.weights = y > 1}), NDArray::scalar(0.0)));
}
