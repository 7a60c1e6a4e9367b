// A program as a C function, which calls a function for each of its steps.
#pragma once

#include "c_source/c_file.hpp"
#include "c_source/c_workspace.hpp"

namespace dodiff::detail {

/// Its function is offered the parameters, the results, and then `workspace`. It computes the results in
/// their places, so these may overlap nothing; but one that is an edit must be where its parameter is.
struct CRoutine {
  CFunction::Arguments arguments(std::vector<std::string> pointers,
                                 const std::vector<std::string>& places) const;

  std::string statement(const std::vector<std::string>& pointers,
                        const std::vector<std::string>& places) const {
    return function.statement(arguments(pointers, places));
  }

  CFunction function;
  std::size_t parameterCount;
  std::vector<TensorType> results;
  CElements workspace;  // the start of each array, which it and its bodies use
};

/// The program has been through the passes, and holds nothing that requireExpressibleInC refuses.
CRoutine writeRoutine(CFile& file, const VariableList& parameters, const Program& program);

/// Between pointers of one type, of which `from` is a name. Nothing for no elements.
std::string copyStatement(const std::string& to, const std::string& from, std::int64_t count);

/// Throws one error, which lists all that C cannot express in a program that has been through the passes.
void requireExpressibleInC(const Program& program, const VariableList& feeds, const VariableList& outputs);

}  // namespace dodiff::detail
