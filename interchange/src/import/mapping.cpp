#include "import/mapping.hpp"

#include <algorithm>

#include "onnx/types.hpp"

namespace dodiff {
namespace detail::interchange {

bool listed(std::string_view word, std::string_view list) {
  return word.find(' ') == std::string_view::npos && !word.empty() &&
         fmt::format(" {} ", list).find(fmt::format(" {} ", word)) != std::string::npos;
}

namespace {

/// The values that follow the attribute's name, with spaces between. Empty if it takes any.
std::string valuesFor(const Mapping& row, std::string_view attribute) {
  const std::string list = fmt::format(" {} ", row.attributes);
  const std::size_t start = list.find(fmt::format(" {}=", attribute));
  if (start == std::string::npos) return {};
  std::string values = list.substr(start + attribute.size() + 2);
  values.resize(values.find(' '));
  std::ranges::replace(values, '|', ' ');
  return values;
}

}  // namespace

bool heeds(const Mapping& row, std::string_view attribute) {
  if (attribute.find_first_of("= ") != std::string_view::npos) return false;
  return listed(attribute, row.attributes) || !valuesFor(row, attribute).empty();
}

std::optional<std::string> objectionOf(const Mapping& row, std::string_view attribute,
                                       const AttributeData& value) {
  const std::string values = valuesFor(row, attribute);
  const auto* number = std::get_if<std::int64_t>(&value);
  const auto* text = std::get_if<std::string>(&value);
  if (values.empty() || (number == nullptr && text == nullptr)) return {};
  if (values == "type") {
    const auto type =
        fromOnnxType(number != nullptr && *number != 0 ? *number : 1);  // 0 leaves it to the default
    const auto* unsupported = std::get_if<Unsupported>(&type);
    return unsupported != nullptr ? std::optional(unsupported->what + " is not supported") : std::nullopt;
  }
  const std::string given = number != nullptr ? std::to_string(*number) : *text;
  if (listed(given, values)) return {};
  return fmt::format("attribute \"{}\" is {:?}, which is not supported; it may be: {}", attribute, given,
                     values);
}

Mapping direct(std::string_view foreignName, SDVariable (*function)(const Argument&),
               std::string_view opNames) {
  return {foreignName, [function](N n) { return function(n[0]); }, "", opNames};
}

Mapping direct(std::string_view foreignName, SDVariable (*function)(const Operand&, const Operand&),
               std::string_view opNames) {
  return {foreignName, [function](N n) { return function(n[0], n[1]); }, "", opNames};
}

Tables::Tables(std::initializer_list<Table> families) {
  for (const Table& family : families) {
    for (const Mapping& row : family) rows_.emplace(row.foreignName, row);
  }
}

const Mapping* Tables::find(std::string_view foreignName) const {
  const auto found = rows_.find(foreignName);
  return found == rows_.end() ? nullptr : &found->second;
}

const Mapping* Tables::findByOp(std::string_view opName) const {
  const auto found =
      std::ranges::find_if(rows_, [&](const auto& row) { return listed(opName, row.second.opNames); });
  return found == rows_.end() ? nullptr : &found->second;
}

namespace {

std::string foreignNameOf(const DifferentialFunction& op, const OpMappings& own, const Tables& tables,
                          std::string_view format) {
  if (const auto found = std::ranges::find(own, op.opName(), &OpMapping::opName); found != own.end())
    return found->foreignName;
  if (const Mapping* row = tables.findByOp(op.opName())) return std::string(row->foreignName);
  fail("no single operator of {} stands for \"{}\"", format, op.opName());
}

}  // namespace
}  // namespace detail::interchange

using namespace detail::interchange;

std::string onnxName(const DifferentialFunction& op, const OpMappings& own) {
  return foreignNameOf(op, own, onnxTables(), "ONNX");
}

std::string tensorflowName(const DifferentialFunction& op, const OpMappings& own) {
  return foreignNameOf(op, own, tensorFlowTables(), "TensorFlow");
}

}  // namespace dodiff
