#include "autodiff/required.hpp"

#include <algorithm>
#include <cmath>

#include "autodiff/dependence.hpp"
#include "autodiff/prepared_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "graph/body.hpp"
#include "linalg/array/array_access.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

/// Passes the first input on, unless an element of the second is `unmet`.
std::function<CCode()> requirementInC(const KernelRequest& request, const char* unmet) {
  constexpr const char* text = R"(
for (ptrdiff_t i = 0; i < checks; ++i) {
  if ($unmet) return $UNMET_REQUIREMENT;
}
for (ptrdiff_t i = 0; i < count; ++i) out0[i] = in0[i];)";
  return [unmet, type = request.inputs[0].dataType, count = request.inputs[0].shape.elementCount(),
          checks = request.inputs[1].shape.elementCount()] {
    return CCode{.type = type,
                 .text = text,
                 .sizes = {{"checks", checks}, {"count", count}},
                 .words = {{"unmet", unmet}},
                 .inPlace = {ArgSet::only(0)}};
  };
}

/// Passes the first input on, unless `check` throws. `unmet` is the same test in C.
template <class Check>
Kernel checkingKernel(const KernelRequest& request, const char* unmet, Check check) {
  const auto run = [check, bytes = byteCount(request.inputs[0].shape, request.inputs[0].dataType)](
                       const Buffers& buffers) {
    check(buffers);
    copyBytes(buffers.inputs[0], bytes, buffers.outputs[0]);
  };
  return {.run = run,
          .inPlace = {ArgSet::only(0)},
          .canFail = true,
          .dependence = &Dependence::elementByElement,
          .inC = requirementInC(request, unmet)};
}

class Require final : public PreparedOp<Require> {
 public:
  static constexpr std::string_view name = "require";
  static constexpr int arity = 2;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    Input(*this, inputs, 1, "condition").requireType(types::boolean);
    return {inputs[0]};
  }

  SDVariables doDiff(const SDVariables& gradients) const override { return {gradientAt(gradients, 0), {}}; }

 private:
  SDVariables batched(const Batching& batching) const override {
    return batching.again({batching.stacked(0), batching[1]});
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const auto check = [this, count = request.inputs[1].shape.elementCount()](const Buffers& buffers) {
      const bool* holds = buffers.input<bool>(1);
      if (const bool* first = std::find(holds, holds + count, false); first != holds + count) {
        if (count == 1) fail("{} {}", Input(arg()), demand_);
        fail("{} {}, but its element {} is not", Input(arg()), demand_, first - holds);
      }
    };
    return checkingKernel(request, "!in1[i]", check);
  }

  std::string demand_ = attribute<std::string>("demand");
};

class RequireZero final : public PreparedOp<RequireZero> {
 public:
  static constexpr std::string_view name = "require_zero";
  static constexpr int arity = 2;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    Input(*this, inputs, 1, "residue").requireType(types::differentiable);
    return {inputs[0]};
  }

  SDVariables doDiff(const SDVariables& gradients) const override { return {gradientAt(gradients, 0), {}}; }

 private:
  SDVariables batched(const Batching& batching) const override {
    return batching.again({batching.stacked(0), batching[1]});
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    return dispatch<types::floating>(realTypeOf(request.inputs[1].dataType), [&]<class T>() {
      const auto check = [this, count = byteCount(request.inputs[1].shape, request.inputs[1].dataType) /
                                        sizeof(T)](const Buffers& buffers) {
        const T* parts = buffers.input<T>(1);
        if (std::any_of(parts, parts + count, [](T part) { return std::abs(part) > 0; }))
          fail("{}", message_);
      };
      return checkingKernel(request, "fabs(in1[i]) > 0", check);
    });
  }

  std::string message_ = attribute<std::string>("message");
};

class RequireSuccess final : public PreparedOp<RequireSuccess> {
 public:
  static constexpr std::string_view name = "require_success";
  static constexpr int arity = 3;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    checkPredicate(Input(*this, inputs, 1, "condition"));
    Input(*this, inputs, 2, "figures").requireType(TypeSet::of(DataType::Float64));
    return {inputs[0]};
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {gradientAt(gradients, 0), {}, {}};
  }

 private:
  std::string messageWith(std::span<const double> figures) const {
    std::string text = message_;
    for (const double figure : figures) {
      if (const std::size_t place = text.find("{}"); place != std::string::npos)
        text.replace(place, 2, fmt::format("{:g}", figure));
    }
    return text;
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const auto check = [this, count = static_cast<std::size_t>(request.inputs[2].shape.elementCount())](
                           const Buffers& buffers) {
      if (!*buffers.input<bool>(1)) fail("{}", messageWith({buffers.input<double>(2), count}));
    };
    return checkingKernel(request, "!in1[i]", check);
  }

  std::string message_ = attribute<std::string>("message");
};

}  // namespace

SDVariable required(const SDVariable& x, const SDVariable& condition, const std::string& demand) {
  return addNode<Require>({x, condition}, {{"demand", demand}});
}

SDVariable unlessResidue(const SDVariable& x, const SDVariable& residue, const std::string& message) {
  return addNode<RequireZero>({x, residue}, {{"message", message}});
}

SDVariable unlessFailed(const SDVariable& x, const SDVariable& holds, const SDVariable& figures,
                        const std::string& message) {
  return addNode<RequireSuccess>({x, holds, figures}, {{"message", message}});
}

void registerRequire(OpRegistry& registry) { registerOps<Require, RequireZero, RequireSuccess>(registry); }

}  // namespace dodiff::detail
