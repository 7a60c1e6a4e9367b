#pragma once

#include "cpu/back_end.hpp"
#include "passes/passes.hpp"

namespace dodiff::detail {

/// From a lowered program to something that runs. This is the one place that chooses a back end.
inline std::unique_ptr<Executable> compiled(Program program) {
  const BackEnd& backEnd = cpuBackEnd();
  runPasses(program, backEnd);
  return backEnd.load(std::move(program));
}

}  // namespace dodiff::detail
