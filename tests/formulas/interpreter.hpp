// Formulas as formula.hpp defines them, one instruction at a time. It shares no code with the kernels.
#pragma once

#include <complex>
#include <cstdint>
#include <variant>
#include <vector>

#include "linalg/formulas/formula.hpp"

namespace dodiff::test {

/// In the order of DataType.
using Number = std::variant<bool, std::int8_t, std::uint8_t, std::int32_t, std::int64_t, float, double,
                            std::complex<float>, std::complex<double>>;

/// The number of a type that lies at an address.
Number numberAt(const void* address, DataType type);

/// How to find a function of the C library. This library's own have only their addresses.
enum class Callees { ByName, ByAddress };

/// Throws std::domain_error on an integer division by 0, and std::logic_error on a formula that is
/// ill-formed.
Number interpret(const detail::Formula& formula, const std::vector<Number>& inputs, Callees callees);

}  // namespace dodiff::test
