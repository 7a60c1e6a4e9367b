#include <cmath>
#include <ostream>

#include "dodiff/train/evaluation.hpp"

#include "autodiff/text_table.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {

using namespace detail;

namespace {

TableRow rowOf(const std::string& name, const ClassScores& scores) {
  const auto text = [](double x) { return std::isnan(x) ? "-" : fmt::format("{:.4f}", x); };
  return {text(scores.precision),
          text(scores.recall),
          text(scores.f1),
          text(scores.rocAuc),
          std::to_string(scores.examples),
          name};
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Evaluation& evaluation) {
  constexpr std::size_t widestMatrix = 20;
  const std::size_t count = evaluation.classes.size();
  if (evaluation.classNames.size() != count ||
      (count != 0 && evaluation.confusion.shape() != Shape{count, count}))
    fail("an Evaluation needs a name, and a row and a column of confusion, for each class");
  std::vector<TableRow> rows = {{"Precision", "Recall", "F1", "ROC AUC", "Examples", "Class"}};
  for (std::size_t k = 0; k < count; ++k)
    rows.push_back(rowOf(evaluation.classNames[k], evaluation.classes[k]));
  rows.push_back(rowOf("(mean)", evaluation.macro));
  stream << fmt::format("Accuracy {:.4f}\n\n", evaluation.accuracy) << tableText(rows, 5);
  if (count == 0 || count > widestMatrix) return stream;

  const std::span<const std::int64_t> confusion = evaluation.confusion.values<std::int64_t>();
  rows.assign(count, {});
  for (std::size_t i = 0; i < confusion.size(); ++i) rows[i / count].push_back(std::to_string(confusion[i]));
  for (std::size_t k = 0; k < count; ++k) rows[k].push_back(evaluation.classNames[k]);
  return stream << "\nA row for each label, and a column for each prediction:\n" << tableText(rows, count);
}

}  // namespace dodiff
