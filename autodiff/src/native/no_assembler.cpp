// For the processors on which the interpreter runs every plan.

#include "native/assembler.hpp"

#ifndef __x86_64__

namespace dodiff::detail {

std::unique_ptr<Assembler> Assembler::make() { return nullptr; }

}  // namespace dodiff::detail

#endif
