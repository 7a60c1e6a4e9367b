#include "regions/subroutine.hpp"

#include "autodiff/nesting.hpp"
#include "linalg/array/array_access.hpp"
#include "planner/lower.hpp"

namespace dodiff::detail {

Bindings bindTypes(const VariableList& parameters, InputTypes types) {
  Bindings bindings;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    bindings.emplace(parameters[i], withoutData(types[i].shape, types[i].dataType));
  }
  return bindings;
}

Subroutine::Subroutine(const VariableList& parameters, InputTypes types, const VariableList& results,
                       const KernelRequest& request, std::optional<std::size_t> changing, NonFinite nonFinite)
    : feeds_(parameters.size()) {
  requireStackForBody();
  std::unordered_map<const Variable*, std::size_t> places;
  for (std::size_t i = 0; i < parameters.size(); ++i) places.emplace(parameters[i], i);

  Program program =
      results.empty() ? Program() : lower(*results.front()->graph, results, bindTypes(parameters, types));
  std::erase_if(program.feeds, [&](ValueId id) {
    Value& value = program.values[id];
    const std::size_t place = places.at(value.variable);
    value.invariant = changing && place >= *changing;
    const NDArray* constant = request.constants[place];
    if (constant == nullptr || place < changing.value_or(0)) return false;
    value.source = Value::Source::Constant;
    value.array = *constant;
    return true;
  });
  program.passes = request.passes;
  if (nonFinite == NonFinite::Allowed) program.checksNonFinite = false;
  routine_ = std::make_shared<const Routine>(std::move(program));
  for (std::size_t feed = 0; feed < routine_->feeds().size(); ++feed) {
    feeds_[places.at(routine_->feeds()[feed].variable)] = feed;
  }
  for (const Routine::Output& output : routine_->outputs())
    resultBytes_.push_back(byteCount(output.type.shape, output.type.dataType));
}

void Subroutine::bind(void* frame, std::size_t parameter, const void* data) const {
  if (const auto& feed = feeds_[parameter]) routine_->bind(frame, *feed, data);
}

void Subroutine::copyResult(void* frame, std::size_t index, void* to) const {
  if (const void* from = result(frame, index); from != to) copyBytes(from, resultBytes_[index], to);
}

}  // namespace dodiff::detail
