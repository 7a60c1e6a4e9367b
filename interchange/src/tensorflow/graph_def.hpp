// Parsing a GraphDef, and the values in it.
#pragma once

#include "graph_def.pb.h"
#include "model_bytes.hpp"
#include "tensorflow/types.hpp"

namespace dodiff::detail::interchange {

/// Binary or in text, as its content shows: TensorFlow writes either under any name.
graph_def::Graph parseGraphDef(const std::string& content);

AttributeData attributeOf(const graph_def::Value& value, ArrayBudget& budget);

}  // namespace dodiff::detail::interchange
