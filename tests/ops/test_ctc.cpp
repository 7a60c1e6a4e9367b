#include <cmath>

#include "support/support.hpp"

TEST_CASE("the CTC loss counts the alignments of uniform logits") {
  // Of 3^4 paths, 15 spell "ab" and 5 spell "aa". One spells nothing.
  SameDiff sd;
  const SDVariable logits = sd.var("logits", NDArray::zeros({4, 3, 3}, DataType::Float64));
  const SDVariable lengths = sd.constant(NDArray::of({3}, {2, 2, 0}));
  CHECK(gives(ctcLoss(logits, NDArray::of({3, 2}, {1, 2, 1, 1, -100, 77}),
                      {.labelLengths = lengths, .reduction = LossReduction::None}),
              doubles({std::log(81.0 / 15), std::log(81.0 / 5), std::log(81.0)}), 1e-14));
}

TEST_CASE("labels that cannot be aligned have an infinite CTC loss, and spoil no gradient") {
  SameDiff sd;
  NDArray scores = NDArray::normal({3, 2, 3}, 1, 1, DataType::Float64);
  scores.set({2, 1, 0}, notANumber);  // past the second sequence's end
  const SDVariable logits = sd.var("logits", scores);
  const SDVariable steps = sd.constant(NDArray::of({2}, {3, 2}));
  const SDVariable losses = ctcLoss(logits, NDArray::ones({2, 2}, DataType::Int32),
                                    {.logitLengths = steps, .reduction = LossReduction::None});
  CHECK(losses.eval().at<double>({1}) == infinity);
  const NDArray slope = grad(losses, logits).eval();
  CHECK(equal(slope[{Slice{}, 1}], NDArray::zeros({3, 3}, DataType::Float64)));
  // The first has one alignment: 1, blank, 1.
  CHECK(near(
      slope[{Slice{}, 0}],
      (softmax(logits[{Slice{}, 0}]) - oneHot(sd.constant(NDArray::of({3}, {1, 0, 1})), 3, DataType::Float64))
          .eval(),
      1e-13));
}

TEST_CASE("a long CTC loss keeps its digits in Float32") {
  const NDArray scores = NDArray::normal({2000, 1, 8}, 3, 1);
  const NDArray labels = randomIntegers({1, 200}, 7, 2) + 1;
  const auto slopeOf = [](auto& x, auto& y) { return grad(ctcLoss(x, y), x); };
  CHECK(near(compute(slopeOf, scores, labels).castTo(DataType::Float64),
             compute(slopeOf, scores.castTo(DataType::Float64), labels), 0, 1e-5));
}

TEST_CASE("the CTC loss refuses bad labels and lengths") {
  SameDiff sd;
  const SDVariable logits = sd.var("logits", NDArray::zeros({4, 1, 3}));
  const auto lossOf = [&](int label, const CtcAttrs& attrs) {
    return errorOf([&] { ctcLoss(logits, NDArray::of({1, 1}, {label}), attrs).eval(); });
  };
  const auto has = [](const std::string& error, const char* text) {
    return error.find(text) != std::string::npos;
  };
  CHECK(has(lossOf(0, {}), "a label is the blank"));
  CHECK(has(lossOf(3, {}), "out of range"));
  CHECK(has(lossOf(1, {.blank = 3}), "has 3 classes"));
  CHECK(
      has(lossOf(1, {.logitLengths = sd.constant(NDArray::of({1}, {5}))}), "from 0 to the number of steps"));
  CHECK(has(lossOf(1, {.batchFirst = true}), "must have shape [4, -1]"));
}
