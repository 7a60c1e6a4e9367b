// Plain references for the ops whose `forward` only runs their prepared kernel, so that the reference
// evaluator is no second opinion on them. Each is written from the op's definition, in textbook loops, and
// shares no code with the library.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <dodiff/autodiff/differential_function.hpp>

#include "plain/tensor.hpp"

namespace dodiff::test::plain {

/// One node, with the values of its arguments.
struct Call {
  bool flag(const std::string& name) const { return attributeOf<bool>(attributes, name); }
  std::int64_t integer(const std::string& name) const { return attributeOf<std::int64_t>(attributes, name); }
  Real number(const std::string& name) const { return attributeOf<double>(attributes, name); }
  List list(const std::string& name) const { return attributeOf<List>(attributes, name); }

  /// The attribute "axis", counted from the first axis of one of the inputs.
  std::int64_t axisOf(const Tensor& x) const { return fromStart(integer("axis"), x.rank()); }

  Attributes attributes;
  Tensors inputs;
  DataType type;       // of the first output
  std::uint64_t seed;  // of the graph
  std::vector<DataType> inputTypes = {};
};

/// Something that must hold of an op's outputs, up to the scales of its right side.
struct Equation {
  std::string claim;
  Tensor left, right;
};

using Equations = std::vector<Equation>;

/// A formula computes the outputs. Where those are not unique, there are the equations that define them.
struct Reference {
  Tensors (*formula)(const Call& call) = nullptr;
  Equations (*equations)(const Call& call, const Tensors& outputs) = nullptr;
};

/// By opName.
using References = std::map<std::string, Reference>;

References attentionReferences();
References factorizationReferences();
References indexingReferences();
References primitiveReferences();
References randomReferences();
References reductionReferences();
References systemReferences();
References windowReferences();

}  // namespace dodiff::test::plain
