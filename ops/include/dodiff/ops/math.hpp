// Elementwise mathematics. Shapes broadcast as in NumPy. Both operands have one type, which a plain
// number takes from the variable beside it. An array beside a variable is a constant.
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

/// Of Bool variables.
SDVariable logicalAnd(const Operand& a, const Operand& b);
SDVariable logicalOr(const Operand& a, const Operand& b);
SDVariable logicalXor(const Operand& a, const Operand& b);
SDVariable logicalNot(const Argument& x);

/// Of integer variables, bit by bit.
SDVariable bitwiseAnd(const Operand& a, const Operand& b);
SDVariable bitwiseOr(const Operand& a, const Operand& b);
SDVariable bitwiseXor(const Operand& a, const Operand& b);
SDVariable bitwiseNot(const Argument& x);

/// A right shift keeps the sign. A count that is negative, or the type's width or more, shifts all bits out.
SDVariable shiftLeft(const Operand& x, const Operand& count);
SDVariable shiftRight(const Operand& x, const Operand& count);

/// A left shift in which the bits that leave come in again. A negative count turns to the right.
SDVariable rotateBits(const Argument& x, const Operand& count);

/// How many bits are 1, in x's type.
SDVariable countBits(const Argument& x);

/// Of floating and complex variables. A complex number is NaN or infinite if either part is.
SDVariable isNaN(const Argument& x);
SDVariable isInf(const Argument& x);
SDVariable isFinite(const Argument& x);

/// The side that is not chosen cannot spoil a gradient, even where it is NaN or infinite.
SDVariable where(const Operand& condition, const Operand& ifTrue, const Operand& ifFalse);

/// NaN goes through from either side. A tie shares the gradient equally.
SDVariable maximum(const Operand& a, const Operand& b);
SDVariable minimum(const Operand& a, const Operand& b);

/// minimum(maximum(x, low), high). On a bound, x has the whole gradient.
SDVariable clip(const Argument& x, const Operand& low, const Operand& high);

/// Of floating variables. A half rounds to the even number.
SDVariable floor(const Argument& x);
SDVariable ceil(const Argument& x);
SDVariable round(const Argument& x);

/// The remainder that has b's sign. An integer b of 0 is an error.
SDVariable mod(const Operand& a, const Operand& b);

/// Of a complex number, the real modulus. Its slope at 0 is 0.
SDVariable abs(const Argument& x);

/// -1, 0, 1 or NaN.
SDVariable sign(const Argument& x);

/// x * x, 1 / x, the square root, and 1 over that.
SDVariable square(const Argument& x);
SDVariable reciprocal(const Argument& x);
SDVariable sqrt(const Argument& x);
SDVariable rsqrt(const Argument& x);
/// To the base e.
SDVariable exp(const Argument& x);
SDVariable log(const Argument& x);

/// Of floating variables: logarithms that are exact at the powers of their base, and the real cube root.
SDVariable log2(const Argument& x);
SDVariable log10(const Argument& x);
SDVariable cbrt(const Argument& x);

/// exp(x) - 1 and log(1 + x), accurate near 0.
SDVariable expm1(const Argument& x);
SDVariable log1p(const Argument& x);

/// log(exp(a) + exp(b)), without overflow.
SDVariable logAddExp(const Operand& a, const Operand& b);

/// At x = 0 it has its true derivatives for a whole exponent, and slope 0 in a positive exponent.
SDVariable pow(const Operand& x, const Operand& exponent);

/// In radians. Outside its domain, an inverse function is NaN.
SDVariable sin(const Argument& x);
SDVariable cos(const Argument& x);
SDVariable tan(const Argument& x);
SDVariable asin(const Argument& x);
SDVariable acos(const Argument& x);
SDVariable atan(const Argument& x);
SDVariable sinh(const Argument& x);
SDVariable cosh(const Argument& x);
SDVariable asinh(const Argument& x);
SDVariable acosh(const Argument& x);
SDVariable atanh(const Argument& x);

/// The length of (a, b), and the angle of (x, y). At the origin their slopes are 0.
SDVariable hypot(const Operand& a, const Operand& b);
SDVariable atan2(const Operand& y, const Operand& x);

/// The error function, and 1 less that, which stays accurate for large x.
SDVariable erf(const Argument& x);
SDVariable erfc(const Argument& x);

/// The standard normal distribution function, and its logarithm, which is accurate in both tails.
SDVariable normalCdf(const Argument& x);
SDVariable logNormalCdf(const Argument& x);

/// The gamma function.
SDVariable tgamma(const Argument& x);

/// log |gamma(x)|, its derivative, and that one's derivative of an order from 0 to 1000.
SDVariable lgamma(const Argument& x);
SDVariable digamma(const Argument& x);
SDVariable polygamma(int order, const Argument& x);

/// (Named so as not to clash with std::complex.)
SDVariable makeComplex(const Operand& realPart, const Operand& imaginaryPart);
/// The two parts, in the floating type of the same precision.
SDVariable real(const Argument& z);
SDVariable imag(const Argument& z);

}  // namespace dodiff
