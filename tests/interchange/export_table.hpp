// The op table's cases, for exports.
#pragma once

#include <cmath>

#include <dodiff/interchange.hpp>

#include "op_table/table.hpp"

namespace dodiff::test {

/// Visits the real cases of each row but the random ones, with known sizes and with open ones. `outputs` are
/// the result and its gradients.
inline void forEachExport(
    const std::function<void(const std::string& name, Instance&, const SDVariables& outputs)>& visit) {
  for (const Row& row : allRows()) {
    if (row.name.starts_with("random") || row.name == "derive_key") continue;
    for (const DataType type : row.types) {
      if (type >= DataType::Complex64 || (type == DataType::Float64 && row.types[0] != type)) continue;
      for (std::size_t i = 0; i < 2 * row.cases.size(); ++i) {
        Instance instance(row, type, row.cases[i / 2],
                          i % 2 == 0 ? Leaves::KnownSizes : Leaves::UnknownSizes);
        SDVariables outputs;
        for (const SDVariable& output : instance.resultAndGradients())
          outputs.push_back(identityOf(output).rename("output" + std::to_string(outputs.size())));
        std::ostringstream name;
        name << row.name << '-' << type << '-' << i;
        visit(name.str(), instance, outputs);
      }
    }
  }
}

/// Functions of each pair of values, as a row of two.
inline std::vector<Row> pairRows() {
  using In = const SDVariable&;
  const std::map<std::string, SDVariable (*)(In)> functions = {
      {"norm1", [](In x) { return norm1(x, 1); }},
      {"norm2", [](In x) { return norm2(x, 1); }},
      {"mean", [](In x) { return mean(x, 1); }},
      {"max", [](In x) { return max(x, 1); }},
      {"min", [](In x) { return min(x, 1); }},
      {"argmax", [](In x) { return argmax(x, 1); }},
      {"argmin", [](In x) { return argmin(x, 1); }},
      {"logSumExp", [](In x) { return logSumExp(x, 1); }},
      {"softmax", [](In x) { return softmax(x); }},
      {"logSoftmax", [](In x) { return logSoftmax(x); }},
      {"standardDeviation", [](In x) { return standardDeviation(x, 1); }},
      {"layerNorm", [](In x) { return layerNorm(x, {}, {}); }},
      {"layerNorm with a gain and a bias",
       [](In x) {
         const SDVariable ones = x.sameDiff().constant(NDArray::ones({x.shape()[-1]}, x.dataType()));
         return layerNorm(x, ones * 2, ones * 0);
       }},
      {"rmsNorm", [](In x) { return rmsNorm(x, {}); }},
      {"maxPool", [](In x) { return maxPool1d(expandDims(x, 2), 2); }},
      {"sort", [](In x) { return sort(x, 1); }}};
  std::vector<Row> rows;
  for (const auto& [name, function] : functions) {
    const auto build = [apply = function](const SDVariables& x) {
      return stopGradient(apply(stackAlong(x, 1)));
    };
    rows.push_back({name + "OfPairs", floating, build, shaped({{{}, {}}})});
  }
  return rows;
}

/// Every choice of some extreme values, for so many inputs.
inline Arrays extremeFeeds(std::size_t inputs, DataType type) {
  std::vector<double> values = {notANumber};
  for (const double size :
       {0.0, 1e-30, 1e-10, 1e-4, 0.5, 1.0, 2.0, 4.0, 9.0, 20.0, 80.0, 1e10, 1e30, infinity})
    values.insert(values.end(), {size, -size});
  const auto count = static_cast<std::size_t>(std::pow(values.size(), inputs));
  Arrays feeds;
  for (std::size_t input = 0, period = 1; input < inputs; ++input, period *= values.size()) {
    std::vector<double> fed;
    for (std::size_t i = 0; i < count; ++i) fed.push_back(values[i / period % values.size()]);
    feeds["input" + std::to_string(input)] = doubles({count}, fed).castTo(type);
  }
  return feeds;
}

/// Visits the elementwise rows, and pairRows, with extremeFeeds. `outputs` are the result and its gradients.
inline void forEachExtremeExport(const std::function<void(const std::string& name, const Arrays& feeds,
                                                          const SDVariables& outputs)>& visit) {
  std::vector<Row> rows = elementwiseRows();
  std::ranges::move(pairRows(), std::back_inserter(rows));
  for (const Row& row : rows) {
    const Samples& first = row.cases.front();
    if (!std::ranges::all_of(first, [](const Sample& each) { return each.shape.rank() == 0 && !each.type; }))
      continue;
    for (const DataType type : floating) {
      if (std::ranges::count(row.types, type) == 0) continue;
      SameDiff sd;
      const Arrays feeds = extremeFeeds(first.size(), type);
      SDVariables inputs;
      for (const auto& [name, array] : feeds) inputs.push_back(sd.placeHolder(name, type, array.shape()));
      SDVariables outputs = {row.build(inputs)};
      if (isDifferentiable(outputs[0]))
        std::ranges::copy(gradients(outputs[0], inputs), std::back_inserter(outputs));
      for (std::size_t i = 0; i < outputs.size(); ++i)
        outputs[i] = identityOf(outputs[i]).rename("output" + std::to_string(i));
      visit(row.name + '-' + std::string(toString(type)) + "-extreme", feeds, outputs);
    }
  }
}

}  // namespace dodiff::test
