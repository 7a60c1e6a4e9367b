// For the processors on which the interpreter runs every plan.

#include "native/assembler.hpp"

namespace dodiff::detail {

std::unique_ptr<Assembler> Assembler::make() { return nullptr; }

}  // namespace dodiff::detail
