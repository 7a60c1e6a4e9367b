// Elementwise mathematics. Shapes broadcast as in NumPy. Both operands have one type, which a plain
// number takes from the variable beside it.
#pragma once

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// Integers wrap. Their division truncates, and a divisor of 0 is an error.
SDVariable operator+(const Operand& a, const Operand& b);
SDVariable operator-(const Operand& a, const Operand& b);
SDVariable operator*(const Operand& a, const Operand& b);
SDVariable operator/(const Operand& a, const Operand& b);
SDVariable operator-(const Argument& x);

/// These rebind the handle to a new variable.
SDVariable& operator+=(SDVariable& a, const Operand& b);
SDVariable& operator-=(SDVariable& a, const Operand& b);
SDVariable& operator*=(SDVariable& a, const Operand& b);
SDVariable& operator/=(SDVariable& a, const Operand& b);

/// These give Bool variables.
SDVariable operator==(const Operand& a, const Operand& b);
SDVariable operator!=(const Operand& a, const Operand& b);
SDVariable operator<(const Operand& a, const Operand& b);
SDVariable operator<=(const Operand& a, const Operand& b);
SDVariable operator>(const Operand& a, const Operand& b);
SDVariable operator>=(const Operand& a, const Operand& b);

/// The side that is not chosen cannot spoil a gradient, even where it is NaN or infinite.
SDVariable where(const Argument& condition, const Operand& ifTrue, const Operand& ifFalse);

/// NaN goes through from either side. A tie shares the gradient equally.
SDVariable maximum(const Operand& a, const Operand& b);
SDVariable minimum(const Operand& a, const Operand& b);

/// Of a complex number, the real modulus. Its slope at 0 is 0.
SDVariable abs(const Argument& x);

/// -1, 0, 1 or NaN.
SDVariable sign(const Argument& x);

SDVariable square(const Argument& x);
SDVariable reciprocal(const Argument& x);
SDVariable sqrt(const Argument& x);
SDVariable exp(const Argument& x);
SDVariable log(const Argument& x);

/// exp(x) - 1, accurate near 0.
SDVariable expm1(const Argument& x);

/// At x = 0 it has its true derivatives for a whole exponent, and slope 0 in a positive exponent.
SDVariable pow(const Operand& x, const Operand& exponent);

/// (Named so as not to clash with std::complex.)
SDVariable makeComplex(const Operand& realPart, const Operand& imaginaryPart);
SDVariable real(const Argument& z);
SDVariable imag(const Argument& z);

}  // namespace dodiff
