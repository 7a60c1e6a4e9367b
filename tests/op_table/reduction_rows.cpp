#include "op_table/table.hpp"

namespace dodiff::test {
namespace {

using In = const SDVariables&;
using List = std::vector<std::int64_t>;

void addSumRows(std::vector<Row>& rows) {
  const auto any = each({{}, {0}, {1}, {3, 13}, {150001}});
  const auto rank3 = each({{2, 0, 3}, {0, 2, 3}, {1, 1, 1}, {2, 3, 5}, {601, 3, 41}, {3, 9, 2100}});
  rows.push_back({"reduce_sum", numeric, [](In x) { return sum(x[0]); }, any});
  rows.push_back({"reduce_mean", differentiable, [](In x) { return mean(x[0]); }, any});
  for (const Axes& axes : {Axes{}, Axes{0}, Axes{1}, Axes{-1}, Axes{2, 0}, Axes{0, 1}}) {
    const ReduceAttrs attrs{.keepDims = axes.size() == 2};
    rows.push_back({"reduce_sum", numeric, [=](In x) { return sum(x[0], axes, attrs); }, rank3});
    rows.push_back(
        {"reduce_mean", floating, [=](In x) { return mean(x[0], axes, {!attrs.keepDims}); }, rank3});
  }
  rows.insert(rows.end(),
              {
                  {"term_count", differentiable, registered("term_count", {{"axes", List{0, -1}}}), rank3},
                  {"argmax", ordered, [](In x) { return argmax(x[0], 1); },
                   each({{0, 2}, {1, 1}, {3, 5, 2}, {4001, 10}})},
                  {"argmax", ordered, [](In x) { return argmax(x[0]); }, each({{}, {3, 5}})},
              });
}

void addFoldRows(std::vector<Row>& rows) {
  using Reduce = SDVariable (*)(const Argument&, const Axes&, const ReduceAttrs&);
  const auto add = [&](const std::string& name, const DataTypes& types, Reduce reduce) {
    const auto cases = each({{2, 3, 4}, {2, 0, 3}, {0, 2, 3}, {1, 1, 1}, {2, 2, 37}});
    for (const Axes& axes : {Axes{2, 0}, Axes{1}, Axes{}}) {
      rows.push_back(
          {name, types, [=](In x) { return reduce(x[0], axes, {.keepDims = axes.size() == 1}); }, cases});
    }
    rows.push_back({name, types, [=](In x) { return reduce(x[0], {}, {}); }, each({Shape{}})});
  };
  add("reduce_max", ordered, dodiff::max);
  add("reduce_min", ordered, dodiff::min);
  add("reduce_prod", numeric, prod);
  add("reduce_norm1", differentiable, norm1);
  add("reduce_norm2", differentiable, norm2);
  add("logSumExp()", floating, logSumExp);
  add("reduceAny()", {DataType::Bool}, reduceAny);
  add("reduceAll()", {DataType::Bool}, reduceAll);
  const auto matrices = each({{3, 4}, {0, 2}, {2, 37}});
  rows.push_back(
      {"variance()", differentiable, [](In x) { return variance(x[0], 1, {.correction = 1}); }, matrices});
  rows.push_back(
      {"standardDeviation()", differentiable, [](In x) { return standardDeviation(x[0], 1); }, matrices});
}

void addRunningRows(std::vector<Row>& rows) {
  const auto cases = each({{2, 4, 3}, {2, 0}, {0, 2}, {1, 1}, {2, 13}});
  for (const CumulativeAttrs attrs :
       {CumulativeAttrs{}, CumulativeAttrs{.exclusive = true, .reverse = true}}) {
    rows.push_back({"cumsum", numeric, [=](In x) { return cumsum(x[0], 1, attrs); }, cases});
    rows.push_back({"cumprod", numeric, [=](In x) { return cumprod(x[0], 1, attrs); }, cases});
  }
  rows.insert(rows.end(),
              {
                  {"linear_recurrence", differentiable,
                   registered("linear_recurrence", {{"axis", 0}, {"reverse", false}}),
                   shaped({{{4, 2}, {4, 2}}, {{0}, {0}}})},
                  {"argsort", reals, [](In x) { return sort(x[0], 1); }, cases},
                  {"topK()", reals, [](In x) { return topK(x[0], 2).values; },
                   each({{3, 5}, {2}, {0, 3}, {40, 101}})},
                  {"argmin", ordered, [](In x) { return argmin(x[0], 0); }, each({{3, 5}, {1}, {2, 0}})},
              });
}

}  // namespace

std::vector<Row> reductionRows() {
  std::vector<Row> rows;
  addSumRows(rows);
  addFoldRows(rows);
  addRunningRows(rows);
  return rows;
}

}  // namespace dodiff::test
