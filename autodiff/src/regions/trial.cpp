#include "regions/trial.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "linalg/array_access.hpp"
#include "linalg/mix_bits.hpp"
#include "regions/region_op.hpp"
#include "regions/subroutine.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

std::size_t bytesOf(const TensorType& type) { return byteCount(type.shape, type.dataType); }

bool hasZero(const TensorType& type, const void* gaps) {
  return dispatch<types::differentiable>(type.dataType, [&]<class T>() {
    const T* first = static_cast<const T*>(gaps);
    return std::count(first, first + type.shape.elementCount(), T{0}) != 0;
  });
}

/// Moves 0 up and any other value toward 0, which is into the range of each op that has a singular point. The
/// distance is enough to survive being added to 1. It differs by element, so that no two cancel.
void nudge(const TensorType& type, std::size_t site, const void* values, const void* gaps, void* out) {
  dispatch<types::differentiable>(type.dataType, [&]<class T>() {
    using Real = RealOf<T>;
    const Real least = std::sqrt(std::numeric_limits<Real>::epsilon()) / 8;
    for (std::int64_t i = 0; i < type.shape.elementCount(); ++i) {
      const T value = static_cast<const T*>(values)[i];
      const Real step = least * (1 + static_cast<Real>(mixBits(mixBits(site + 1) + i) % 4096) / 4096);
      const T moved = value == T{0} ? T{step} : value * (1 - step);
      static_cast<T*>(out)[i] = static_cast<const T*>(gaps)[i] == T{0} ? moved : value;
    }
  });
}

void spoil(const TensorType& type, const void* tried, void* result) {
  dispatch<types::floating>(realTypeOf(type.dataType), [&]<class T>() {
    T* parts = static_cast<T*>(result);
    for (std::size_t i = 0; i < bytesOf(type) / sizeof(T); ++i) {
      if (std::isfinite(parts[i]) && !std::isfinite(static_cast<const T*>(tried)[i]))
        parts[i] = std::numeric_limits<T>::quiet_NaN();
    }
  });
}

/// Rather than a lack of memory or of stack, after which the trial would be missing for no good reason.
bool isOfValues(const Error& error) {
  const std::string_view message = error.what();
  return message.find("out of memory") == std::string_view::npos &&
         message.find("nest too deep") == std::string_view::npos;
}

/// Its arguments are the nudged variables and the held ones, which are its parameters; the gaps; and the
/// results as they were first computed.
class Trial final : public RegionOp {
 public:
  static constexpr std::string_view name = "trial";

  Trial(const SDVariables& arguments, const Attributes& given) : RegionOp(arguments, given) {
    if (sites_ > parameters().size() || arguments.size() != firstResult() + results_.size())
      fail("its arguments do not suit its attributes");
  }

  std::string_view opName() const override { return name; }

  Types calculateOutputTypes(InputTypes inputs) const override {
    for (std::size_t i = 0; i < sites_; ++i) {
      const Input nudged(*this, inputs, static_cast<int>(i));
      const Input gap(*this, inputs, static_cast<int>(firstGap() + i), "gap");
      nudged.requireType(types::differentiable);
      gap.requireSameTypeAs(nudged);
      gap.requireShape(nudged.shape);
    }
    const Types tried = typesOf(results_, inputs.first(firstGap()));
    for (std::size_t i = 0; i < tried.size(); ++i) {
      const Input result(*this, inputs, static_cast<int>(firstResult() + i));
      result.requireType(types::differentiable);
      if (!mayEqual(result.type(), tried[i])) fail("{} is not of the type and shape of its trial", result);
    }
    return {inputs.begin() + static_cast<std::ptrdiff_t>(firstResult()), inputs.end()};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    const auto typeOf = [](const NDArray& array) { return TensorType{array.dataType(), array.shape()}; };
    for (std::size_t i = 0; i < outputs.size(); ++i) copyValues(inputs[firstResult() + i], outputs[i]);
    const auto isMet = [&](const NDArray& gap) { return hasZero(typeOf(gap), rawData(gap)); };
    if (std::ranges::none_of(inputs.subspan(firstGap(), sites_), isMet)) return;

    std::vector<NDArray> values(inputs.begin(), inputs.end());
    for (std::size_t i = 0; i < sites_; ++i) {
      values[i] = allocateArray(inputs[i].shape(), inputs[i].dataType());
      nudge(typeOf(inputs[i]), i, rawData(inputs[i]), rawData(inputs[firstGap() + i]),
            writableData(values[i]));
    }
    try {
      const std::vector<NDArray> tried = evaluate(results_, values);
      for (std::size_t i = 0; i < outputs.size(); ++i)
        spoil(typeOf(outputs[i]), rawData(tried[i]), writableData(outputs[i]));
    } catch (const Error& error) {
      if (!isOfValues(error)) throw;
    }
  }

 private:
  std::size_t firstGap() const { return parameters().size(); }
  std::size_t firstResult() const { return firstGap() + sites_; }

  VariableList results() const override { return results_; }

  OpTraits plannerTraits() const override {
    OpTraits traits = traitsOfBody();
    for (std::size_t i = 0; i < sites_; ++i) traits.shapeOnly.remove(i);
    for (std::size_t i = 0; i < firstResult(); ++i) traits.bypassed.add(i);
    return traits;
  }

  /// The nudged values lie in scratch memory, after the body's frame.
  Kernel prepareKernel(const KernelRequest& request) const override {
    std::vector<const NDArray*> unchanged(request.constants.begin(), request.constants.end());
    std::fill_n(unchanged.begin(), sites_, nullptr);
    const Subroutine body(parameters(), request.inputs, results_,
                          {request.inputs, request.outputs, unchanged, {}, request.passes}, {},
                          NonFinite::Allowed);
    Kernel kernel{.scratchBytes = body.frameBytes()};
    std::vector<std::size_t> offsets;
    for (const TensorType& type : request.inputs.first(sites_))
      offsets.push_back(std::exchange(kernel.scratchBytes, kernel.scratchBytes + alignedSize(bytesOf(type))));
    for (std::size_t i = 0; i < results_.size(); ++i)
      kernel.inPlace.push_back(ArgSet::only(firstResult() + i));

    kernel.run = [this, body, offsets,
                  types = Types(request.inputs.begin(), request.inputs.end())](const Buffers& buffers) {
      const bool tried = meetsSingularPoint(types, buffers) && runBody(body, offsets, types, buffers);
      for (std::size_t i = 0; i < results_.size(); ++i) {
        const TensorType& type = types[firstResult() + i];
        const void* first = buffers.inputs[firstResult() + i];
        if (first != buffers.outputs[i]) copyBytes(first, bytesOf(type), buffers.outputs[i]);
        if (tried) spoil(type, body.result(buffers.scratch, i), buffers.outputs[i]);
      }
    };
    return kernel;
  }

  bool meetsSingularPoint(const Types& types, const Buffers& buffers) const {
    for (std::size_t gap = firstGap(); gap < firstResult(); ++gap) {
      if (hasZero(types[gap], buffers.inputs[gap])) return true;
    }
    return false;
  }

  /// Returns whether it ran to its end.
  bool runBody(const Subroutine& body, const std::vector<std::size_t>& offsets, const Types& types,
               const Buffers& buffers) const {
    body.open(buffers.scratch);
    for (std::size_t i = sites_; i < firstGap(); ++i) body.bind(buffers.scratch, i, buffers.inputs[i]);
    for (std::size_t i = 0; i < sites_; ++i) {
      void* nudged = static_cast<std::byte*>(buffers.scratch) + offsets[i];
      nudge(types[i], i, buffers.inputs[i], buffers.inputs[firstGap() + i], nudged);
      body.bind(buffers.scratch, i, nudged);
    }
    try {
      body.run(buffers.scratch);
      return true;
    } catch (const Error& error) {
      if (!isOfValues(error)) throw;
      return false;
    }
  }

  SDVariables differentiate(const SDVariables& gradients, const ArgSet& /*wanted*/) const override {
    return joined(SDVariables(firstResult()), gradients);
  }

  std::size_t sites_ = attribute<int>("nudged");
  VariableList results_ = variables("results");
};

}  // namespace

SDVariables addTrial(const TrialSpec& spec) {
  PassedList passed;
  for (const Variable* each : joined(spec.nudged, spec.held)) passed.push_back({each, Access::handle(*each)});
  return addRegionOp<Trial>(
      passed, joined(spec.gaps, handlesOf(spec.results)),
      {{"nudged", std::ssize(spec.nudged)}, {"results", variablesAttribute(spec.results)}});
}

void registerTrial(OpRegistry& registry) { registry.add(customOp(Trial::name, makeOp<Trial>)); }

}  // namespace dodiff::detail
