// A model of another format, as plain data: what the readers give, and the writer takes.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff::detail::interchange {

using Integers = std::vector<std::int64_t>;
using Names = std::vector<std::string>;

/// Throws if bodies and functions lie too deep within each other, or a model comes to too many nodes.
void requireWithinLimits(int depth, std::int64_t nodes = 0);

/// The custom gradient around a var that has a doubt, and the note by which an export passes that on.
inline constexpr std::string_view maybeTied = "maybe_tied";

/// The note by which an export marks an initialiser that an import is not to train.
inline constexpr std::string_view frozenNote = "frozen";

/// What a reader has no room for. It is an error only if the outputs need it.
struct Unsupported {
  std::string what;  // such as "the type UINT64"
};

struct GraphData;
using Body = std::shared_ptr<const GraphData>;
using AttributeData = std::variant<std::int64_t, double, std::string, Integers, std::vector<double>, Names,
                                   NDArray, Body, Unsupported>;
using AttributesData = std::map<std::string, AttributeData>;

struct NodeData {
  std::string opType;
  Names inputs = {};  // an empty name leaves one out, as among the outputs
  Names outputs = {};
  AttributesData attributes = {};
  std::string name = {};
  int version = 0;
  Names after = {};       // values that must be computed first, but are not read
  Names implied = {};     // attributes that a mapping need not heed
  Body function = {};     // the model's own definition of the operator
  std::string note = {};  // what its exporter says of where it came from
};

/// An input or an output.
struct Declared {
  std::string name;
  std::variant<std::monostate, DataType, Unsupported> type = {};
  std::optional<Shape> shape = {};
};

struct Stored {
  std::string name;
  std::variant<NDArray, Unsupported> value;
  bool trained = true;     // if it is floating
  std::string doubt = {};  // if given, why it is an error to take its gradient
};

struct GraphData {
  std::vector<Declared> inputs, outputs;
  std::vector<Stored> stored;
  std::vector<NodeData> nodes;
};

std::vector<const GraphData*> bodiesOf(const NodeData& node);

/// The names that a node needs, those that its bodies take from outside included.
Names namesRead(const NodeData& node);

Names namesOf(const std::vector<Declared>& declared);

/// The nodes that the outputs need, each after those that it reads. Throws on a cycle, and on a name that is
/// defined twice.
std::vector<const NodeData*> nodesInOrder(const GraphData& graph, const Names& outputs);

}  // namespace dodiff::detail::interchange
