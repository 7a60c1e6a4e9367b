#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dodiff/autodiff/differential_function.hpp"

namespace dodiff {

/// Makes an op from what its args() and attributes() return. Throws Error if they do not suit it.
using OpFactory = std::function<std::unique_ptr<DifferentialFunction>(const SDVariables&, const Attributes&)>;

/// An op's name, its number within its family, and how to make it.
struct OpDefinition {
  std::string opName;
  OpType opType;
  int opNum;
  OpFactory factory;
};

/// Ops by name and by number.
class OpRegistry {
 public:
  /// Throws if the name is taken, or the number within its type.
  void add(OpDefinition definition);

  /// Adds an op that has the default opType and opNum.
  void add(const std::string& opName, OpFactory factory);

  /// Null if there is no such op.
  const OpDefinition* find(std::string_view opName) const;
  const OpDefinition* find(OpType opType, int opNum) const;

  /// In alphabetical order.
  std::vector<std::string> opNames() const;

 private:
  std::map<std::string, OpDefinition, std::less<>> definitions_;
};

}  // namespace dodiff
