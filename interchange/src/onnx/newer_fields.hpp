// Fields that the headers of older releases of ONNX, such as Debian 12's, do not know. The parser keeps them
// by their numbers.
#pragma once

#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail::interchange {

template <class Field>
std::vector<Field> unknownFieldsOf(const google::protobuf::UnknownFieldSet& fields, int number) {
  std::vector<Field> found;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() != number) continue;
    if (field.type() != google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED ||
        !found.emplace_back().ParseFromString(field.length_delimited()))
      fail("it is damaged, in a function or in its metadata");
  }
  return found;
}

/// The values of a function's attributes that a call leaves out.
template <class Function>
std::vector<onnx::AttributeProto> defaultsOf(const Function& function) {
  if constexpr (requires { function.attribute_proto(); }) {
    return {function.attribute_proto().begin(), function.attribute_proto().end()};
  } else {
    return unknownFieldsOf<onnx::AttributeProto>(function.unknown_fields(), 11);
  }
}

/// A value of the metadata of a graph, a node or a value. Empty if there is none.
template <class Message>
std::string metadataOf(const Message& message, std::string_view key) {
  const auto among = [&](const auto& entries) {
    for (const onnx::StringStringEntryProto& entry : entries) {
      if (entry.key() == key) return entry.value();
    }
    return std::string();
  };
  if constexpr (requires { message.metadata_props(); }) {
    return among(message.metadata_props());
  } else {
    const int number = std::same_as<Message, onnx::GraphProto>  ? 16
                       : std::same_as<Message, onnx::NodeProto> ? 9
                                                                : 4;
    return among(unknownFieldsOf<onnx::StringStringEntryProto>(message.unknown_fields(), number));
  }
}

}  // namespace dodiff::detail::interchange
