#pragma once

#include "support/support.hpp"

namespace dodiff::test {

/// Whether both have the same names, with equal arrays.
inline Report equal(const Arrays& actual, const Arrays& expected) {
  for (const auto& [name, array] : expected) {
    if (!actual.contains(name)) return {false, name + " is missing"};
    if (const Report report = equal(actual.at(name), array); !report)
      return {false, name + ": " + report.text()};
  }
  return {actual.size() == expected.size(), std::to_string(actual.size()) + " arrays"};
}

/// The values of all vars and states.
inline Arrays storedValues(const SameDiff& sd) {
  Arrays values;
  for (const SDVariable& variable : sd.variables()) {
    if (variable.variableType() == VariableType::Variable || variable.variableType() == VariableType::State)
      values.emplace(variable.name(), variable.getArr());
  }
  return values;
}

}  // namespace dodiff::test
