#include "import/mapping.hpp"

namespace dodiff {
namespace detail::interchange {

bool listed(std::string_view word, std::string_view list) {
  return word.find(' ') == std::string_view::npos && !word.empty() &&
         fmt::format(" {} ", list).find(fmt::format(" {} ", word)) != std::string::npos;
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
