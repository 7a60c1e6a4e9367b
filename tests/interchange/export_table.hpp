// The op table's cases, for exports.
#pragma once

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

}  // namespace dodiff::test
