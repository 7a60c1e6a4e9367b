#include "dodiff/ops/math.hpp"

#include "autodiff/define_elementwise.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

struct Complex {
  static constexpr std::string_view name = "complex";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static auto kernel(T realPart, T imaginaryPart) {
    return number::complex(realPart, imaginaryPart);
  }
  static SDVariables doDiff(In g, In, In, In) { return {real(g), imag(g)}; }
};

struct Real {
  static constexpr std::string_view name = "real";
  static constexpr TypeSet types = types::complex;
  template <class T>
  static auto kernel(T z) {
    return number::realPart(z);
  }
  static SDVariables doDiff(In g, In, In) { return {makeComplex(g, 0)}; }
};

struct Imag {
  static constexpr std::string_view name = "imag";
  static constexpr TypeSet types = types::complex;
  template <class T>
  static auto kernel(T z) {
    return number::imaginaryPart(z);
  }
  static SDVariables doDiff(In g, In, In) { return {makeComplex(0, g)}; }
};

}  // namespace

void registerComplex(OpRegistry& registry) { registerElementwise<Complex, Real, Imag>(registry); }

}  // namespace detail

using namespace detail;

SDVariable makeComplex(const Operand& realPart, const Operand& imaginaryPart) {
  return applyElementwise<Complex>("makeComplex", realPart, imaginaryPart);
}
SDVariable real(const Argument& z) { return applyElementwise<Real>("real", z); }
SDVariable imag(const Argument& z) { return applyElementwise<Imag>("imag", z); }

}  // namespace dodiff
