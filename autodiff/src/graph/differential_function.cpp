#include "dodiff/autodiff/differential_function.hpp"

#include <utility>

#include <fmt/ranges.h>

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/prepared_op.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff {
namespace {

SDVariable checkedAt(const SDVariables& variables, int index, const DifferentialFunction& op,
                     std::string_view kind) {
  if (index < 0 || index >= std::ssize(variables)) {
    detail::fail("{} has no {} {}: it has {}", op.opName(), kind, index, variables.size());
  }
  return variables[index];
}

std::vector<std::string> namesOfHandles(const SDVariables& variables) {
  std::vector<std::string> names;
  for (const SDVariable& variable : variables) names.push_back(variable.name());
  return names;
}

std::vector<NDArray> viewsOf(const detail::Types& types, const void* const* data, bool readOnly) {
  std::vector<NDArray> views;
  views.reserve(types.size());
  for (const TensorType& type : types) {
    views.push_back(detail::ArrayAccess::view(type.shape, type.dataType, *data++, readOnly));
  }
  return views;
}

}  // namespace

int detail::hashOfName(std::string_view opName) {
  std::uint32_t hash = 2166136261U;  // 32-bit FNV-1a, less its top bit
  for (const char letter : opName) hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  return static_cast<int>(hash & 0x7FFFFFFFU);
}

DifferentialFunction::DifferentialFunction(SDVariables args) : args_(std::move(args)) {}

DifferentialFunction::~DifferentialFunction() = default;

int DifferentialFunction::opNum() const { return detail::hashOfName(opName()); }

OpType DifferentialFunction::opType() const { return OpType::Custom; }

Attributes DifferentialFunction::attributes() const { return {}; }

SDVariables DifferentialFunction::doDiff(const SDVariables& /*gradients*/) const {
  detail::fail("it has no gradient; override doDiff, or put stopGradient around its output");
}

bool DifferentialFunction::isStraightThrough() const { return false; }

std::unique_ptr<DifferentialFunction> DifferentialFunction::remade(const SDVariables& /*arguments*/,
                                                                   const Attributes& /*given*/) const {
  return nullptr;
}

SDVariables DifferentialFunction::batched(const detail::Batching& /*batching*/) const { return {}; }

SDVariables DifferentialFunction::differentiate(const SDVariables& gradients,
                                                const detail::ArgSet& /*wanted*/) const {
  SDVariables filled = gradients;
  for (std::size_t i = 0; i < filled.size(); ++i) {
    if (filled[i].empty()) filled[i] = zerosLike(outputs_[i]);
  }
  return doDiff(filled);
}

SDVariable DifferentialFunction::arg(int index) const { return checkedAt(args_, index, *this, "argument"); }

SDVariable DifferentialFunction::outputVariable(int index) const {
  return checkedAt(outputs_, index, *this, "output");
}

std::vector<std::string> DifferentialFunction::argNames() const { return namesOfHandles(args_); }

std::vector<std::string> DifferentialFunction::outputVariablesNames() const {
  return namesOfHandles(outputs_);
}

std::string DifferentialFunction::toString() const {
  std::vector<std::string> parts = argNames();
  for (const auto& [name, value] : attributes())
    parts.push_back(name + " = " + std::visit([](const auto& each) { return fmt::to_string(each); }, value));
  return fmt::format("{}{}{}({})", fmt::join(outputVariablesNames(), ", "), outputs_.empty() ? "" : " = ",
                     opName(), fmt::join(parts, ", "));
}

detail::OpTraits DifferentialFunction::plannerTraits() const { return {.pure = false, .builtIn = false}; }

detail::Kernel DifferentialFunction::prepareKernel(const detail::KernelRequest& request) const {
  return detail::kernelOfForward(*this, request);
}

detail::Kernel detail::kernelOfForward(const DifferentialFunction& op, const KernelRequest& request) {
  const auto run = [&op, inputs = Types(request.inputs.begin(), request.inputs.end()),
                    outputs = Types(request.outputs.begin(), request.outputs.end())](const Buffers& buffers) {
    callForward(op, viewsOf(inputs, buffers.inputs, true), viewsOf(outputs, buffers.outputs, false));
  };
  return {.run = run, .canFail = true};
}

}  // namespace dodiff
