#include "linalg/formulas/number.hpp"

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

void failOnZeroDivisor(std::int64_t dividend) { fail("{} is divided by the integer 0", dividend); }

}  // namespace dodiff::detail
